/* Reading and writing a tracee's memory with the tracee's own page permissions.
 * Each function returns 0 or an errno value: EFAULT where the kernel would give it too. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/strv.h"

#include <stdint.h>
#include <sys/types.h>

MUST_USE int memory_read(pid_t tid, uint64_t address, void *out, size_t length);
MUST_USE int memory_write(pid_t tid, uint64_t address, const void *bytes, size_t length);

/* Replaces `out`. ENAMETOOLONG when the string and its NUL exceed `limit`. */
MUST_USE int memory_read_string(pid_t tid, uint64_t address, size_t limit, struct buf *out);

/* Appends the strings of a NULL-terminated vector. E2BIG beyond what exec accepts. */
MUST_USE int memory_read_vector(pid_t tid, uint64_t address, struct strv *out);
