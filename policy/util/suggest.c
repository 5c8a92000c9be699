#include "policy/util/suggest.h"

#include "policy/util/buf.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

enum {
    LONGEST = 63
};

static bool alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b) || (strchr("-_", a) && strchr("-_", b));
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t rows, const char *b, size_t columns)
{
    unsigned char cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                best = least(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = least(best, cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                best = least(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}

const char *suggest_closest(const char *word, const char *const *candidates, size_t count)
{
    size_t length = strlen(word);
    if (length == 0 || length > LONGEST)
        return NULL;
    size_t tolerance = length < 5 ? 1 : length < 10 ? 2 : 3;
    const char *best = NULL;
    size_t best_distance = tolerance + 1;
    for (size_t i = 0; i < count; i++) {
        size_t other = strlen(candidates[i]), shared = least(length, other);
        if (other > LONGEST)
            continue;
        size_t distance = edit_distance(word, length, candidates[i], other);
        if (shared >= 3 && strncasecmp(word, candidates[i], shared) == 0)
            distance = least(distance, tolerance);
        if (distance < best_distance) {
            best = candidates[i];
            best_distance = distance;
        }
    }
    return best;
}

void suggest_unknown(struct error *err, const char *what, const char *word, const char *const *candidates,
                     size_t count)
{
    const char *closest = suggest_closest(word, candidates, count);
    if (closest) {
        error_fill(err, 0, "unknown %s \"%s\"; did you mean \"%s\"?", what, word, closest);
        return;
    }
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < count; i++)
        buf_printf(&list, "%s%s", i ? ", " : "", candidates[i]);
    error_fill(err, 0, "unknown %s \"%s\"; expected one of: %s", what, word, buf_str(&list));
}
