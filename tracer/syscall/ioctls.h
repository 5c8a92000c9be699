/* The ioctl requests that stop.
 *
 * Most requests that change a file need a descriptor that can write, which was judged when it was opened. The
 * ones listed here work through a descriptor that can only read, or reach beyond the file. */
#pragma once

#include "policy/request.h"

enum ioctl_effect {
    IOCTL_CHANGES_ATTRIBUTES, /* judged like fchmod */
    IOCTL_SETS_OWNER,         /* names the process that gets the descriptor's signals */
    IOCTL_SETS_MODES,         /* of a terminal, whose time-out loop/restart.c has to know */
    IOCTL_REFUSED,
};

struct ioctl_spec {
    const char *name;
    uint32_t request;
    enum ioctl_effect effect;
    enum refusal refusal;
};

/* Ended by a row without a name. */
extern const struct ioctl_spec ioctl_specs[];

/* NULL for a request that does not stop. */
const struct ioctl_spec *ioctl_find(uint32_t request);
