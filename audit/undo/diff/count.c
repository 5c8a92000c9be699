/* The length of the shortest edit script, by the greedy method of E. W. Myers (1986). Starting diff(1) for
 * each of ten thousand files would take ten times as long as undoing them. */
#include "audit/undo/diff/count.h"

#include "policy/util/alloc.h"

#include <string.h>
#include <sys/param.h>

#define EDITS_MAX 1000

/* Line i runs from starts[i] to starts[i + 1]. */
struct lines {
    const char **starts;
    long count;
};

static struct lines split(const struct buf *text)
{
    struct lines lines = {0};
    size_t count = 0;
    const char *at = buf_str(text), *end = at + text->length;
    for (; at < end; at = (const char *)(memchr(at, '\n', (size_t)(end - at)) ?: end - 1) + 1)
        *ARRAY_PUSH(lines.starts, count) = at;
    lines.count = (long)count;
    *ARRAY_PUSH(lines.starts, count) = end;
    return lines;
}

static bool lines_equal(struct lines a, long i, struct lines b, long j)
{
    long length = a.starts[i + 1] - a.starts[i];
    return length == b.starts[j + 1] - b.starts[j] && memcmp(a.starts[i], b.starts[j], (size_t)length) == 0;
}

/* reach[k] is how far into `a` the best path so far gets on diagonal k, where it is k lines less into `b`. */
static long count_edits(struct lines a, struct lines b)
{
    if (a.count == 0 || b.count == 0)
        return a.count + b.count;
    long diagonals[2 * EDITS_MAX + 3], *reach = diagonals + EDITS_MAX + 1;
    reach[1] = 0;
    for (long edits = 0; edits <= EDITS_MAX; edits++) {
        for (long k = -edits; k <= edits; k += 2) {
            long i = k == -edits  ? reach[k + 1]
                     : k == edits ? reach[k - 1] + 1
                                  : MAX(reach[k - 1] + 1, reach[k + 1]);
            while (i < a.count && i - k < b.count && lines_equal(a, i, b, i - k))
                i++;
            if (i >= a.count && i - k >= b.count)
                return edits;
            reach[k] = i;
        }
    }
    return -1;
}

bool lines_count_changes(const struct buf *before, const struct buf *after, struct line_counts *out)
{
    struct lines a = split(before), b = split(after);
    long edits = count_edits(a, b);
    if (edits >= 0)
        *out = (struct line_counts){(size_t)(edits + b.count - a.count) / 2,
                                    (size_t)(edits + a.count - b.count) / 2};
    free((void *)a.starts);
    free((void *)b.starts);
    return edits >= 0;
}
