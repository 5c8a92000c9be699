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
    struct patch_style style;
    const char *top;  /* the directory at which the patch's paths start */
    struct map added; /* struct identity -> the entry of a new name */
    struct buf remarks;
    struct pair *pairs;
    size_t pair_count;
    struct map renamed_to; /* paths */
    struct bulk bulk;
};

static const char *shown(const struct diff *diff, const char *path)
{
    const char *workspace = diff->plan->store->extent.workspace;
    return path_in_workspace(path, path_below(path, workspace) ? diff->top : workspace);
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
    return extent_bulk_length(&diff->plan->store->extent, entry->path,
                              S_ISDIR(entry->was.mode ?: entry_end(entry)->mode));
}

static void count_in_bulk(struct diff *diff, const struct entry *entry, size_t length)
{
    struct bulk *bulk = &diff->bulk;
    if (length != bulk->length || memcmp(entry->path, bulk->path, length) != 0) {
        end_bulk(diff);
        *bulk = (struct bulk){.path = entry->path, .length = length};
    }
    uint32_t was = git_mode(entry->was.mode), now = git_mode(entry_end(entry)->mode);
    bulk->added += !was && now;
    bulk->removed += was && !now;
    bulk->changed +=
        was && now && (entry->change == ACTION_RESTORE || entry->was.mode != entry_end(entry)->mode);
}

static bool is_binary(const struct contents *contents)
{
    AUTO_BUF struct buf start = {0};
    return contents->size > TEXT_MAX || contents_read(contents, 0, SNIFF_LENGTH, &start) < 0 ||
           memchr(buf_str(&start), '\0', start.length);
}

static void remark_binary(struct diff *diff, const struct entry *entry)
{
    bool was = git_mode(entry->was.mode), is = git_mode(entry_end(entry)->mode);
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
    struct pair pair = {entry, entry, .same_contents = entry->change == ACTION_ATTRIBUTES};
    if (entry->after && entry->after->original && entry->after->original->gap) {
        remark(diff, "not shown", shown(diff, entry->path), entry->after->original->gap);
        return;
    }
    if (entry->original && entry->original->source == SOURCE_NONE)
        return; /* It has been named as not undoable. */
    if (!pair.same_contents) {
        if (entry_open_was(diff->plan, entry, &before) < 0 || entry_open_end(diff->plan, entry, &after) < 0) {
            remark(diff, "not shown", shown(diff, entry->path), strerror(errno));
            return;
        }
        pair.binary = is_binary(&before) || is_binary(&after);
        pair.same_contents = pair.binary && contents_equal(&before, &after);
        pair.binary &= !pair.same_contents;
    }
    bool fits = before.size <= TEXT_MAX && after.size <= TEXT_MAX;
    if (pair.binary && !diff->style.stat && !(diff->style.binary && fits))
        remark_binary(diff, entry);
    else
        *ARRAY_PUSH(diff->pairs, diff->pair_count) = pair;
}

static bool is_in_patch(const struct diff *diff, const struct entry *entry)
{
    return entry->selected && entry->change != ACTION_NONE &&
           path_below(entry->path, diff->plan->store->extent.workspace) && bulk_length(diff, entry) == 0;
}

static bool has_same_contents(const struct diff *diff, const struct entry *from, const struct entry *to)
{
    AUTO_CONTENTS struct contents before = NO_CONTENTS;
    AUTO_CONTENTS struct contents after = NO_CONTENTS;
    return entry_open_was(diff->plan, from, &before) == 0 && entry_open_end(diff->plan, to, &after) == 0 &&
           contents_equal(&before, &after);
}

/* The new name of a file that only moved, or NULL. */
static const struct entry *moved_to(const struct diff *diff, const struct entry *entry)
{
    if (!S_ISREG(entry->was.mode) || entry_end(entry)->mode || entry->original->edited_since ||
        !is_in_patch(diff, entry))
        return NULL;
    const struct entry *to = entry->original->anchor;
    if (to && !to->after && !to->was.mode && is_in_patch(diff, to))
        return to;
    /* A later step has moved or changed it again. */
    to = map_get(&diff->added, &entry->was.identity, sizeof entry->was.identity);
    return to && has_same_contents(diff, entry, to) ? to : NULL;
}

static void find_moves(struct diff *diff)
{
    const struct undo_plan *plan = diff->plan;
    for (size_t i = 0; i < plan->count; i++) {
        struct entry *entry = plan->entries[i];
        if (entry->after && !entry->was.mode && S_ISREG(entry_end(entry)->mode) && is_in_patch(diff, entry))
            map_entry(&diff->added, &entry_end(entry)->identity, sizeof(struct identity))->value = entry;
    }
    for (size_t i = 0; i < plan->count; i++) {
        const struct entry *to = moved_to(diff, plan->entries[i]);
        if (to)
            map_entry_str(&diff->renamed_to, to->path)->value = plan->entries[i];
    }
}

/* What a patch has no words for. */
static void remark_on(struct diff *diff, size_t index)
{
    const struct entry *entry = diff->plan->entries[index];
    const char *path = shown(diff, entry->path);
    uint32_t was = entry->was.mode, now = entry_end(entry)->mode;
    bool same_type = (was & S_IFMT) == (now & S_IFMT);
    bool leaf = index + 1 == diff->plan->count || diff->plan->entries[index + 1]->parent != entry;
    AUTO_FREE char *changed = xasprintf("changed %s", plan_later_words(diff->plan));
    if (entry->changed_since && !entry->after)
        remark(diff, changed, path, "shown as it is now");
    /* What a later step did to it is no part of the patch. */
    if (entry->conflict && (entry->touches.shared || entry->touches.interrupted || !entry->touches.later))
        remark(diff, "may hold changes by others", path, entry->conflict);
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
    if (!entry->selected || entry->change == ACTION_NONE)
        return;
    size_t length = bulk_length(diff, entry);
    if (entry->unreadable) {
        remark(diff, "not shown", shown(diff, entry->path), entry->problem);
    } else if (length > 0) {
        count_in_bulk(diff, entry, length);
    } else if (!is_in_patch(diff, entry)) {
        const char *what = !entry_end(entry)->mode ? "deleted" : entry->was.mode ? "changed" : "added";
        AUTO_FREE char *words = xasprintf("%s outside the workspace", what);
        if (!entry->parent || entry->parent->was.mode)
            remark(diff, words, entry->path, "");
    } else {
        const struct entry *to = moved_to(diff, entry);
        remark_on(diff, index);
        if (to && map_get_str(&diff->renamed_to, to->path) == entry)
            *ARRAY_PUSH(diff->pairs, diff->pair_count) = (struct pair){entry, to, .same_contents = true};
        else if ((git_mode(entry->was.mode) || git_mode(entry_end(entry)->mode)) &&
                 !map_get_str(&diff->renamed_to, entry->path))
            add_file(diff, entry);
    }
}

static int read_side(bool whole, const struct contents *contents, struct patch_side *side)
{
    side->size = contents->size;
    return whole ? contents_read(contents, 0, TEXT_MAX, &side->text) : 0;
}

static int write_pair(const struct diff *diff, const struct pair *pair, struct patch_writer *writer,
                      struct error *err)
{
    struct patch_side before = {.path = shown(diff, pair->from->path),
                                .mode = git_mode(pair->from->was.mode)};
    struct patch_side after = {.path = shown(diff, pair->to->path),
                               .mode = git_mode(entry_end(pair->to)->mode)};
    AUTO_CONTENTS struct contents old = NO_CONTENTS;
    AUTO_CONTENTS struct contents new = NO_CONTENTS;
    bool whole = !pair->binary || !diff->style.stat;
    int result = 0;
    if (!pair->same_contents &&
        (entry_open_was(diff->plan, pair->from, &old) < 0 || entry_open_end(diff->plan, pair->to, &new) < 0 ||
         read_side(whole, &old, &before) < 0 || read_side(whole, &new, &after) < 0))
        result = error_set(err, errno, "cannot read %s", pair->to->path);
    else if (pair->binary)
        patch_write_binary(writer, &before, &after);
    else
        result = patch_write_file(writer, &before, &after, err);
    buf_free(&before.text);
    buf_free(&after.text);
    return result;
}

/* `git apply` takes a patch's paths from the top of the repository, wherever it is run. */
static char *find_top(const char *workspace)
{
    for (size_t length = strlen(workspace); length > 1; length = path_parent_length_of(workspace, length)) {
        AUTO_FREE char *git = xasprintf("%.*s/.git", (int)length, workspace);
        AUTO_FREE char *head = path_child(git, "HEAD");
        if (access(head, F_OK) == 0 || (errno == ENOTDIR && access(git, F_OK) == 0))
            return xstrndup(workspace, length);
    }
    return xstrdup(workspace);
}

int plan_write_diff(const struct undo_plan *plan, struct patch_style style, FILE *out, struct error *err)
{
    AUTO_FREE char *top = find_top(plan->store->extent.workspace);
    struct diff diff = {.plan = plan, .style = style, .top = top};
    struct patch_writer writer = {.out = out, .style = style};
    plan_each_gap(plan, remark_gap, &diff);
    find_moves(&diff);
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
    map_free(&diff.added, NULL);
    free(diff.pairs);
    return result;
}
