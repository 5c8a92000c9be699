#include "policy/util/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

/* Small enough to become nanoseconds and be added to a clock: 100 years. */
#define LONGEST_MS 3.15576e12L
#define LARGEST_SIZE 9e18L

int number_parse(const char *text, uint64_t max, uint64_t *out, struct error *err)
{
    bool digits = text[0] && !text[strspn(text, DIGITS)];
    errno = 0;
    uint64_t number = digits ? strtoull(text, NULL, 10) : 0;
    if (!digits)
        return error_set(err, 0, "\"%s\" is not a whole number", text);
    if (errno || number > max)
        return error_set(err, 0, "%s is too large (at most %" PRIu64 ")", text, max);
    *out = number;
    return 0;
}

/* Reads "12" or "1.5" and the spaces after it. strtod would also take signs, exponents and "inf". */
static bool read_amount(const char **text, long double *amount)
{
    const char *at = *text;
    long double digits = 0, scale = 1;
    bool seen = false, fraction = false;
    for (; isdigit((unsigned char)*at) || (*at == '.' && !fraction); at++) {
        if (*at == '.') {
            fraction = true;
            continue;
        }
        seen = true;
        digits = digits * 10 + (*at - '0');
        scale *= fraction ? 10 : 1;
    }
    *amount = digits / scale;
    *text = at + strspn(at, " ");
    return seen;
}

static long double unit_milliseconds(const char *unit, size_t length)
{
    static const struct {
        const char *names[5];
        long double milliseconds;
    } units[] = {
        {{"ns"}, 1e-6L},
        {{"us", "µs"}, 1e-3L},
        {{"ms"}, 1},
        {{"s", "sec", "secs", "second", "seconds"}, 1e3L},
        {{"m", "min", "mins", "minute", "minutes"}, 60e3L},
        {{"h", "hr", "hrs", "hour", "hours"}, 3600e3L},
        {{"d", "day", "days"}, 86400e3L},
        {{"w", "week", "weeks"}, 604800e3L},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        for (size_t j = 0; j < COUNT_OF(units[i].names) && units[i].names[j]; j++) {
            if (strlen(units[i].names[j]) == length && strncasecmp(units[i].names[j], unit, length) == 0)
                return units[i].milliseconds;
        }
    }
    return 0;
}

int duration_parse(const char *text, int64_t *milliseconds, struct error *err)
{
    long double total = 0;
    const char *at = text;
    do {
        bool first = at == text;
        long double amount = 0;
        bool numeric = read_amount(&at, &amount);
        size_t length = strcspn(at, DIGITS ". ");
        long double unit = first && !*at ? 1e3L : unit_milliseconds(at, length);
        if (!numeric || unit == 0)
            return error_set(err, 0, "\"%s\" is not a duration (write 30s, 5m or 1h30m)", text);
        total += amount * unit;
        at += length + strspn(at + length, " ");
    } while (*at);
    if (!(total <= LONGEST_MS))
        return error_set(err, 0, "the duration %s is too long", text);
    *milliseconds = (int64_t)(total + 0.9999999L);
    return 0;
}

int size_parse(const char *text, uint64_t *bytes, struct error *err)
{
    static const char prefixes[] = "kmgtp";
    const char *at = text;
    long double amount = 0;
    bool numeric = read_amount(&at, &amount);
    const char *prefix = *at ? strchr(prefixes, tolower((unsigned char)*at)) : NULL;
    if (prefix) {
        amount *= (long double)(UINT64_C(1) << (10 * (prefix - prefixes + 1)));
        at += tolower((unsigned char)at[1]) == 'i' ? 2 : 1;
    }
    if (!numeric || (*at && strcasecmp(at, "b") != 0))
        return error_set(err, 0, "\"%s\" is not a size (write 512M or 2G)", text);
    if (!(amount <= LARGEST_SIZE))
        return error_set(err, 0, "the size %s is too large", text);
    *bytes = (uint64_t)amount;
    return 0;
}
