/* Finds out through /proc who holds the client's end of a connection to the gate. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* The inode of the socket that is connected from `from` to 127.0.0.1 at `port`, or 0. */
uint64_t holder_find_socket(const struct sockaddr_in *from, uint16_t port);

bool holder_has_socket(int pid, uint64_t inode);
