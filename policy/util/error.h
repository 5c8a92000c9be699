/* Errors: a fallible function returns -1 and fills a struct that its caller owns. */
#pragma once

#include "policy/util/cleanup.h"

struct error {
    int code; /* an errno value, or 0 when the cause is not a system error */
    char message[1024];
};

/* Sets the message, followed by the text of `code` unless that is 0. */
void error_fill(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts "CONTEXT: " in front of the message. */
void error_add_context(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same two as expressions worth -1. As macros, they let the compiler and linter see that value. */
#define error_set(...)           \
    ({                           \
        error_fill(__VA_ARGS__); \
        -1;                      \
    })
#define error_prefix(...)               \
    ({                                  \
        error_add_context(__VA_ARGS__); \
        -1;                             \
    })
