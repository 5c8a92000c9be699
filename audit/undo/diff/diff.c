#include "audit/undo/diff/diff.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

/* git's own test for a binary file is a NUL among this many bytes. */
#define SNIFF_LENGTH 8000
#define TEXT_MAX (128u << 20)
#define NAME_WIDTH_MAX 60

/* `from` and `to` differ for a rename. */
struct pair {
    const struct entry *from, *to;
    bool same_contents, binary;
};

struct bulk {
    const char *path;
    size_t length;
    size_t added, changed, removed;
};

struct diff {
    const struct undo_plan *plan;
    bool stat;
    struct buf remarks;
    struct pair *pairs;
    size_t pair_count;
    struct map renamed_to; /* paths */
    struct bulk bulk;
};

static const char *shown(const struct diff *diff, const char *path)
{
    return path_in_workspace(path, diff->plan->store->workspace);
}

static void remark(struct diff *diff, const char *what, const char *path, const char *detail)
{
    buf_printf(&diff->remarks, "# %s: ", what);
    patch_quote(&diff->remarks, "", path);
    buf_printf(&diff->remarks, *detail ? " (%s)\n" : "\n", detail);
}

static void remark_gap(void *diff, const char *path, const char *reason)
{
    remark(diff, "not undoable", path, reason);
}

static void end_bulk(struct diff *diff)
{
    const struct bulk *bulk = &diff->bulk;
    if (bulk->added + bulk->changed + bulk->removed > 0) {
        AUTO_FREE char *path = xstrndup(bulk->path, bulk->length);
        AUTO_FREE char *counts = xasprintf("files: %zu added, %zu changed, %zu removed", bulk->added,
                                           bulk->changed, bulk->removed);
        remark(diff, "not shown", shown(diff, path), counts);
    }
    diff->bulk = (struct bulk){0};
}

static size_t bulk_length(const struct diff *diff, const struct entry *entry)
{
    return store_bulk_length(diff->plan->store, entry->path, S_ISDIR(entry->was.mode ?: entry->now.mode));
}

static void count_in_bulk(struct diff *diff, const struct entry *entry, size_t length)
{
    struct bulk *bulk = &diff->bulk;
    if (length != bulk->length || memcmp(entry->path, bulk->path, length) != 0) {
        end_bulk(diff);
        *bulk = (struct bulk){.path = entry->path, .length = length};
    }
    uint32_t was = git_mode(entry->was.mode), now = git_mode(entry->now.mode);
    bulk->added += !was && now;
    bulk->removed += was && !now;
    bulk->changed += was && now && (entry->action == ACTION_RESTORE || entry->was.mode != entry->now.mode);
}

static int open_before(const struct diff *diff, const struct entry *entry, struct contents *out)
{
    if (S_ISREG(entry->was.mode))
        return original_open(diff->plan, entry->original, out);
    *out = (struct contents){.fd = -1, .bytes = entry->was_link, .size = strlen(entry->was_link)};
    return 0;
}

static int open_after(const struct entry *entry, struct contents *out)
{
    if (S_ISREG(entry->now.mode))
        return contents_open_path(entry->path, &entry->now, out);
    const char *text = entry->now_link ?: "";
    *out = (struct contents){.fd = -1, .bytes = text, .size = strlen(text)};
    return 0;
}

static bool is_binary(const struct contents *contents)
{
    AUTO_BUF struct buf start = {0};
    return contents->size > TEXT_MAX || contents_read(contents, 0, SNIFF_LENGTH, &start) < 0 ||
           memchr(buf_str(&start), '\0', start.length);
}

static void remark_binary(struct diff *diff, const struct entry *entry)
{
    bool was = git_mode(entry->was.mode), is = git_mode(entry->now.mode);
    buf_add_str(&diff->remarks, "Binary files ");
    patch_quote(&diff->remarks, was ? "a/" : "", was ? shown(diff, entry->path) : "/dev/null");
    buf_add_str(&diff->remarks, " and ");
    patch_quote(&diff->remarks, is ? "b/" : "", is ? shown(diff, entry->path) : "/dev/null");
    buf_add_str(&diff->remarks, " differ\n");
}

static void add_file(struct diff *diff, const struct entry *entry)
{
    AUTO_CONTENTS struct contents before = NO_CONTENTS;
    AUTO_CONTENTS struct contents after = NO_CONTENTS;
    struct pair pair = {entry, entry, .same_contents = entry->action == ACTION_ATTRIBUTES};
    if (!pair.same_contents) {
        if (open_before(diff, entry, &before) < 0 || open_after(entry, &after) < 0) {
            remark(diff, "not shown", shown(diff, entry->path), strerror(errno));
            return;
        }
        pair.binary = is_binary(&before) || is_binary(&after);
        pair.same_contents = pair.binary && contents_equal(&before, &after);
        pair.binary &= !pair.same_contents;
    }
    if (pair.binary && !diff->stat)
        remark_binary(diff, entry);
    else
        *ARRAY_PUSH(diff->pairs, diff->pair_count) = pair;
}

static bool is_in_patch(const struct diff *diff, const struct entry *entry)
{
    return entry->selected && entry->action != ACTION_NONE &&
           path_below(entry->path, diff->plan->store->workspace) && bulk_length(diff, entry) == 0;
}

/* The new name of a file that only moved, or NULL. */
static const struct entry *moved_to(const struct diff *diff, const struct entry *entry)
{
    const struct entry *to = entry->original ? entry->original->anchor : NULL;
    bool moved = to && S_ISREG(entry->was.mode) && !entry->now.mode && !to->was.mode &&
                 !entry->original->edited_since && is_in_patch(diff, entry) && is_in_patch(diff, to);
    return moved ? to : NULL;
}

/* What a patch has no words for. */
static void remark_on(struct diff *diff, size_t index)
{
    const struct entry *entry = diff->plan->entries[index];
    const char *path = shown(diff, entry->path);
    uint32_t was = entry->was.mode, now = entry->now.mode;
    bool same_type = (was & S_IFMT) == (now & S_IFMT);
    bool leaf = index + 1 == diff->plan->count || diff->plan->entries[index + 1]->parent != entry;
    if (entry->changed_since)
        remark(diff, "changed since the session ended", path, "shown as it is now");
    if (same_type && was != now && (was != git_mode(was) || now != git_mode(now))) {
        AUTO_FREE char *modes = xasprintf("%04o => %04o", was & ALLPERMS, now & ALLPERMS);
        remark(diff, "mode changed", path, modes);
    }
    if (entry->xattrs_differ)
        remark(diff, "extended attributes changed", path, "");
    if (!same_type && was && !git_mode(was) && leaf)
        remark(diff, "removed", path, S_ISDIR(was) ? "an empty directory" : "a special file");
    if (!same_type && now && !git_mode(now) && leaf && !entry->holds)
        remark(diff, "added", path, S_ISDIR(now) ? "an empty directory" : "a special file");
}

static void sort_out(struct diff *diff, size_t index)
{
    const struct entry *entry = diff->plan->entries[index];
    if (!entry->selected || entry->action == ACTION_NONE)
        return;
    size_t length = bulk_length(diff, entry);
    if (entry->unreadable) {
        remark(diff, "not shown", shown(diff, entry->path), entry->problem);
    } else if (length > 0) {
        count_in_bulk(diff, entry, length);
    } else if (!is_in_patch(diff, entry)) {
        remark(diff, "deleted outside the workspace", entry->path, "");
    } else {
        const struct entry *to = moved_to(diff, entry);
        remark_on(diff, index);
        if (to && map_get_str(&diff->renamed_to, to->path) == entry)
            *ARRAY_PUSH(diff->pairs, diff->pair_count) = (struct pair){entry, to, .same_contents = true};
        else if ((git_mode(entry->was.mode) || git_mode(entry->now.mode)) &&
                 !map_get_str(&diff->renamed_to, entry->path))
            add_file(diff, entry);
    }
}

static int read_side(const struct pair *pair, const struct contents *contents, struct patch_side *side)
{
    side->size = contents->size;
    return pair->binary ? 0 : contents_read(contents, 0, TEXT_MAX, &side->text);
}

static int write_pair(const struct diff *diff, const struct pair *pair, struct patch_writer *writer,
                      struct error *err)
{
    struct patch_side before = {.path = shown(diff, pair->from->path),
                                .mode = git_mode(pair->from->was.mode)};
    struct patch_side after = {.path = shown(diff, pair->to->path), .mode = git_mode(pair->to->now.mode)};
    AUTO_CONTENTS struct contents old = NO_CONTENTS;
    AUTO_CONTENTS struct contents new = NO_CONTENTS;
    int result = 0;
    if (!pair->same_contents && (open_before(diff, pair->from, &old) < 0 || open_after(pair->to, &new) < 0 ||
                                 read_side(pair, &old, &before) < 0 || read_side(pair, &new, &after) < 0))
        result = error_set(err, errno, "cannot read %s", pair->to->path);
    else if (pair->binary)
        patch_write_binary_stat(writer, &before, &after);
    else
        result = patch_write_file(writer, &before, &after, err);
    buf_free(&before.text);
    buf_free(&after.text);
    return result;
}

int plan_write_diff(const struct undo_plan *plan, struct patch_style style, FILE *out, struct error *err)
{
    struct diff diff = {.plan = plan, .stat = style.stat};
    struct patch_writer writer = {.out = out, .style = style};
    plan_each_gap(plan, remark_gap, &diff);
    for (size_t i = 0; i < plan->count; i++) {
        const struct entry *to = moved_to(&diff, plan->entries[i]);
        if (to)
            map_entry_str(&diff.renamed_to, to->path)->value = plan->entries[i];
    }
    for (size_t i = 0; i < plan->count; i++)
        sort_out(&diff, i);
    end_bulk(&diff);
    patch_write_remarks(&writer, &diff.remarks);

    for (size_t i = 0; i < diff.pair_count; i++) {
        const struct pair *pair = &diff.pairs[i];
        size_t width = strlen(shown(&diff, pair->from->path)) +
                       (pair->to == pair->from ? 0 : strlen(" => ") + strlen(shown(&diff, pair->to->path)));
        if (width > (size_t)writer.name_width && width <= NAME_WIDTH_MAX)
            writer.name_width = (int)width;
    }
    int result = 0;
    for (size_t i = 0; i < diff.pair_count && result == 0 && !ferror(out); i++)
        result = write_pair(&diff, &diff.pairs[i], &writer, err);
    patch_write_totals(&writer);
    buf_free(&diff.remarks);
    map_free(&diff.renamed_to, NULL);
    free(diff.pairs);
    return result;
}
