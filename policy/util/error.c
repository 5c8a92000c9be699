#include "policy/util/error.h"

#include <stdarg.h>
#include <string.h>

static void append_cause(struct error *err, const char *cause)
{
    size_t used = strlen(err->message);
    size_t room = sizeof err->message - used;
    if (room > 3)
        snprintf(err->message + used, room, ": %.*s", (int)room - 3, cause);
}

void error_fill(struct error *err, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->code = code;
    if (code)
        append_cause(err, strerror(code));
}

void error_add_context(struct error *err, const char *format, ...)
{
    struct error inner = *err;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    append_cause(err, inner.message);
}
