/* The seccomp filter. generate/main.c makes it from the syscall table, during the build. */
#pragma once

#include "policy/util/error.h"

#include <linux/filter.h>
#include <stdbool.h>

struct filter_options {
    bool skip_reads;  /* read-only opens do not stop */
    bool count_forks; /* every new process stops first */
};

/* By `skip_reads`, and then by `count_forks`. */
extern const struct sock_fprog filter_programs[2][2];

/* Sets no_new_privs and installs the filter in the calling thread. */
MUST_USE int filter_install(const struct filter_options *options, struct error *err);
