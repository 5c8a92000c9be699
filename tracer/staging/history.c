#include "tracer/staging/history.h"

#include "policy/git/layout.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/map.h"
#include "policy/util/path.h"
#include "policy/util/text.h"
#include "tracer/staging/objects.h"

#include <endian.h>

enum {
    FILE_MAX = 256 << 20,
    REFS_MAX = 20000,
    REF_DEPTH_MAX = 16
};

/* An entry of a tree, or a commit that is still to be read. */
struct entry {
    mode_t mode;
    struct object_id id;
};

/* The different entries that one path has had, found as they are asked for. */
struct lineage {
    struct entry *items;
    size_t count;
    size_t consumed; /* how many entries of its directory, or commits, have been looked at */
    struct map seen;
};

struct history {
    struct timespec session_start;
    char *object_directory;
    struct buf tips; /* the texts of the files that name commits */
    size_t tips_read, ref_count;
    struct buf index;
    size_t id_size;
    struct lineage commits;
    struct map paths; /* to struct lineage; "" has the root trees */

    /* During one search. */
    struct objects *objects;
    size_t depth;
};

/* The time of a file's last change cannot be set back, so this tells the user's files from the session's. */
static bool read_unchanged(const struct history *history, const char *directory, const char *name,
                           struct buf *out)
{
    struct stat info;
    AUTO_CLOSE int fd = git_file_open(directory, name, &info);
    const struct timespec *start = &history->session_start;
    return fd >= 0 && fd_read_all(fd, FILE_MAX, out) == 0 && fstat(fd, &info) == 0 &&
           (info.st_ctim.tv_sec < start->tv_sec ||
            (info.st_ctim.tv_sec == start->tv_sec && info.st_ctim.tv_nsec < start->tv_nsec));
}

static void read_tips(struct history *history, const char *directory, const char *name)
{
    AUTO_BUF struct buf text = {0};
    if (history->tips.length < FILE_MAX && read_unchanged(history, directory, name, &text))
        buf_printf(&history->tips, "%s\n", buf_str(&text));
}

static void read_refs(struct history *history, const char *parent, const char *name, unsigned depth)
{
    AUTO_FREE char *directory = path_child(parent, name);
    AUTO_DIR DIR *entries = depth < REF_DEPTH_MAX ? opendir(directory) : NULL;
    for (const struct dirent *entry;
         entries && history->ref_count < REFS_MAX && (entry = readdir(entries));) {
        history->ref_count++;
        if (entry->d_name[0] != '.' && entry->d_type != DT_DIR)
            read_tips(history, directory, entry->d_name);
        if (entry->d_name[0] != '.' && entry->d_type != DT_REG)
            read_refs(history, directory, entry->d_name, depth + 1);
    }
}

struct history *history_read(const char *git_directory, struct timespec session_start)
{
    static const char *const own[] = {"HEAD",       "ORIG_HEAD",       "MERGE_HEAD",
                                      "FETCH_HEAD", "MERGE_AUTOSTASH", "rebase-merge/autostash"};
    AUTO_FREE char *common = git_common_directory(git_directory);
    struct history *history = xcalloc(1, sizeof *history);
    history->session_start = session_start;
    history->object_directory = path_child(common, "objects");
    for (size_t i = 0; i < COUNT_OF(own); i++)
        read_tips(history, git_directory, own[i]);
    read_refs(history, common, "refs", 0);
    read_tips(history, common, "logs/refs/stash");
    read_tips(history, common, "packed-refs");
    read_tips(history, git_directory, "logs/HEAD");
    if (!read_unchanged(history, git_directory, "index", &history->index))
        buf_free(&history->index);
    AUTO_BUF struct buf config = {0};
    bool sha256 = git_file_read(common, "config", FILE_MAX, &config) &&
                  strcasestr(buf_str(&config), "objectformat = sha256");
    history->id_size = sha256 ? OBJECT_ID_SHA256 : OBJECT_ID_SHA1;
    return history;
}

static void lineage_clear(struct lineage *lineage)
{
    free(lineage->items);
    map_free(&lineage->seen, NULL);
}

static void lineage_free(void *lineage)
{
    lineage_clear(lineage);
    free(lineage);
}

void history_free(struct history *history)
{
    if (!history)
        return;
    free(history->object_directory);
    buf_free(&history->tips);
    buf_free(&history->index);
    lineage_clear(&history->commits);
    map_free(&history->paths, lineage_free);
    free(history);
}

static void lineage_add(struct lineage *lineage, mode_t mode, const struct object_id *id)
{
    uint8_t key[sizeof mode + sizeof *id];
    memcpy(key, &mode, sizeof mode);
    memcpy(key + sizeof mode, id, sizeof *id);
    struct map_entry *seen = map_entry(&lineage->seen, key, sizeof key);
    if (!seen->value)
        *ARRAY_PUSH(lineage->items, lineage->count) = (struct entry){mode, *id};
    seen->value = lineage;
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

/* A ref's line starts with one id, and a reflog's with two. */
static void queue_tips(struct history *history)
{
    const char *tips = buf_str(&history->tips), *line = tips + history->tips_read;
    for (struct object_id id; *line; line = next_line(line))
        for (const char *at = line; object_id_parse(at, &id); at += *at == ' ') {
            lineage_add(&history->commits, 0, &id);
            at += 2 * (size_t)id.size;
        }
    history->tips_read = (size_t)(line - tips);
}

/* Reads the next commit or tag. Its parents go to the end of the queue, so the nearest commits come first. */
static bool extend_roots(struct history *history, struct lineage *roots)
{
    if (roots->consumed == history->commits.count || roots->consumed >= history->depth)
        return false;
    AUTO_BUF struct buf text = {0};
    struct object_id id = history->commits.items[roots->consumed++].id;
    enum object_type type = objects_read(history->objects, &id, &text);
    if (type != OBJECT_COMMIT && type != OBJECT_TAG)
        return true;
    for (const char *line = buf_str(&text); *line && *line != '\n'; line = next_line(line)) {
        const char *tree = text_after(line, "tree ");
        const char *earlier = text_after(line, type == OBJECT_TAG ? "object " : "parent ");
        if (tree && object_id_parse(tree, &id))
            lineage_add(roots, S_IFDIR, &id);
        if (earlier && object_id_parse(earlier, &id))
            lineage_add(&history->commits, 0, &id);
    }
    return true;
}

/* A tree is a row of "MODE NAME", a NUL and an id. */
static void add_from_tree(const struct history *history, struct object_id id, const char *name, size_t length,
                          struct lineage *lineage)
{
    AUTO_BUF struct buf tree = {0};
    if (objects_read(history->objects, &id, &tree) != OBJECT_TREE)
        return;
    for (size_t at = 0, size; at < tree.length; at += size + id.size) {
        char *space = NULL;
        size = strlen(tree.data + at) + 1;
        mode_t mode = (mode_t)strtoul(tree.data + at, &space, 8);
        if (at + size + id.size <= tree.length && *space == ' ' && strlen(space + 1) == length &&
            memcmp(space + 1, name, length) == 0) {
            memcpy(id.bytes, tree.data + at + size, id.size);
            lineage_add(lineage, mode, &id);
            return;
        }
    }
}

/* Entry number `position` of the path that the first `length` bytes spell, or NULL after the last. */
static const struct entry *entry_at(struct history *history, const char *path, size_t length, size_t position)
{
    struct map_entry *slot = map_entry(&history->paths, path, length);
    struct lineage *lineage = slot->value = slot->value ?: xcalloc(1, sizeof *lineage);
    const char *slash = memrchr(path, '/', length), *name = slash ? slash + 1 : path;
    while (lineage->count <= position) {
        if (length == 0) {
            if (!extend_roots(history, lineage))
                return NULL;
            continue;
        }
        const struct entry *parent =
            entry_at(history, path, slash ? (size_t)(slash - path) : 0, lineage->consumed);
        if (!parent)
            return NULL;
        lineage->consumed++;
        if (S_ISDIR(parent->mode))
            add_from_tree(history, parent->id, name, length - (size_t)(name - path), lineage);
    }
    return &lineage->items[position];
}

static uint32_t big_endian_at(const struct buf *bytes, size_t offset)
{
    uint32_t number;
    memcpy(&number, bytes->data + offset, sizeof number);
    return be32toh(number);
}

/* The format is that of gitformat-index(5). In version 4, a name says how much of the one before to drop. */
static bool find_in_index(const struct history *history, const char *path, struct entry *out)
{
    enum {
        HEADER = 12,
        MODE_AT = 24,
        ID_AT = 40,
        MORE_FLAGS = 0x40
    };
    const struct buf *index = &history->index;
    if (index->length < HEADER)
        return false;
    AUTO_BUF struct buf name = {0};
    bool compressed = big_endian_at(index, 4) == 4;
    size_t start = HEADER, flags = ID_AT + history->id_size;
    for (uint32_t left = big_endian_at(index, 8); left && start + flags + 4 < index->length; left--) {
        size_t at = start + flags + (index->data[start + flags] & MORE_FLAGS ? 4 : 2), dropped = 0;
        for (bool more = compressed; more && at < index->length; at++) {
            more = index->data[at] & 0x80;
            dropped = (dropped << 7) + (index->data[at] & 0x7f) + more;
        }
        buf_add_str(&name, "");
        buf_truncate(&name, compressed && dropped < name.length ? name.length - dropped : 0);
        buf_add_str(&name, index->data + at);
        if (text_equal(buf_str(&name), path)) {
            *out = (struct entry){big_endian_at(index, start + MODE_AT), {.size = (uint8_t)history->id_size}};
            memcpy(out->id.bytes, index->data + start + ID_AT, history->id_size);
            return true;
        }
        at += strlen(index->data + at) + 1;
        start = compressed ? at : start + (at - start + 7) / 8 * 8;
    }
    return false;
}

/* With core.autocrlf or eol=crlf, git writes a blob with every line ending in CRLF. */
static void restore_line_ends(const struct buf *contents, struct buf *out)
{
    for (size_t i = 0; i < contents->length; i++) {
        if (contents->data[i] == '\n' && (i == 0 || contents->data[i - 1] != '\r')) {
            buf_set(out, "");
            buf_add(out, contents->data, contents->length);
            return;
        }
        if (contents->data[i] != '\r' || contents->data[i + 1] != '\n')
            buf_add_char(out, contents->data[i]);
    }
}

static bool fits(const struct entry *entry, const struct version *version, const struct object_id ids[2])
{
    if (!version)
        return !S_ISDIR(entry->mode);
    mode_t compared = S_ISLNK(version->mode) ? S_IFMT : S_IFMT | S_IXUSR;
    return !((entry->mode ^ version->mode) & compared) &&
           (memcmp(&entry->id, &ids[0], sizeof *ids) == 0 || memcmp(&entry->id, &ids[1], sizeof *ids) == 0);
}

bool history_holds(struct history *history, const char *path, const struct version *version, size_t depth)
{
    struct object_id ids[2] = {0};
    if (version) {
        AUTO_BUF struct buf plain = {0};
        restore_line_ends(&version->contents, &plain);
        ids[0] = object_id_of(history->id_size, OBJECT_BLOB, buf_str(&version->contents),
                              version->contents.length);
        ids[1] = object_id_of(history->id_size, OBJECT_BLOB, buf_str(&plain), plain.length);
    }
    queue_tips(history);
    history->objects = objects_open(history->object_directory);
    history->depth = depth;
    struct entry staged;
    bool found = find_in_index(history, path, &staged) && fits(&staged, version, ids);
    const struct entry *entry;
    for (size_t i = 0; !found && (entry = entry_at(history, path, strlen(path), i)); i++)
        found = fits(entry, version, ids);
    objects_close(TAKE(history->objects));
    return found;
}
