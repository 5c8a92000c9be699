/* Finds out through /proc which socket is the client's end of a connection to the gate. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>

/* The inode of the socket that is connected from `from` to 127.0.0.1 at `port`, or 0. */
uint64_t socket_owner_find_inode(const struct sockaddr_in *from, uint16_t port);
