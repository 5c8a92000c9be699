/* Options whose values are counts, durations and sizes. */
#include "cli/options/arguments.h"

#include "policy/util/units.h"

#include <limits.h>

/* Turns a parser's result into 0 or an exit status, and names the source of a bad value. */
static int conclude(const struct arguments *arguments, const char *name, bool parsed, bool zero,
                    struct error *err)
{
    if (parsed && !zero)
        return 0;
    if (parsed)
        error_fill(err, 0, "the value must be above zero");
    const char *origin = arguments_setting(arguments, name)->origin;
    error_add_context(err, "%s%s", origin ? "" : "--", origin ? origin : name);
    return origin ? EXIT_BAD_POLICY : EXIT_USAGE;
}

int arguments_count(const struct arguments *arguments, const char *name, unsigned *out, struct error *err)
{
    const char *text = arguments_value(arguments, name);
    if (!text)
        return 0;
    uint64_t count = 0;
    bool parsed = number_parse(text, INT_MAX, &count, err) == 0;
    *out = (unsigned)count;
    return conclude(arguments, name, parsed, count == 0, err);
}

int arguments_duration(const struct arguments *arguments, const char *name, int64_t *out_ms,
                       struct error *err)
{
    const char *text = arguments_value(arguments, name);
    if (!text)
        return 0;
    bool parsed = duration_parse(text, out_ms, err) == 0;
    return conclude(arguments, name, parsed, *out_ms == 0, err);
}

int arguments_size(const struct arguments *arguments, const char *name, uint64_t *out, struct error *err)
{
    const char *text = arguments_value(arguments, name);
    if (!text)
        return 0;
    bool parsed = size_parse(text, out, err) == 0;
    return conclude(arguments, name, parsed, *out == 0, err);
}
