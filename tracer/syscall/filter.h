/* The seccomp filter, built from the syscall table. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

#include <stdbool.h>

struct filter_options {
    bool skip_reads;  /* read-only opens do not stop */
    bool count_forks; /* every new process stops first */
};

/* Fills `program` with BPF instructions. */
MUST_USE int filter_build(const struct filter_options *options, struct buf *program, struct error *err);

/* Sets no_new_privs and installs the program in the calling thread. */
MUST_USE int filter_install(const struct buf *program, struct error *err);
