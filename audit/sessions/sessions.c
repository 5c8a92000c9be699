#include "audit/sessions/sessions.h"

#include "audit/read/reader.h"
#include "audit/record/spool.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/file.h"
#include "policy/util/text.h"
#include "policy/util/tree.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <sys/stat.h>

/* "START_NS WORKSPACE", so that finding the last session opens no database. */
#define ORIGIN_FILE "origin"
#define ORIGIN_LIMIT (1 << 20)

#define HELPER_FILE "helper"

char *session_new_id(void)
{
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits)
        bits = (uint64_t)clock_wall_ns() * 0x9e3779b97f4a7c15U + (uint64_t)getpid() * 0x10000;
    return xasprintf("%012" PRIx64, bits >> 16);
}

int session_directory_make(const char *sessions, const char *id, const char *workspace, int64_t start_ns,
                           struct error *err)
{
    AUTO_FREE char *directory = xasprintf("%s/%s", sessions, id);
    if (directory_make(sessions, 0700, err) < 0)
        return -1;
    if (mkdir(directory, 0700) < 0)
        return error_set(err, errno, "cannot create %s", directory);
    AUTO_FREE char *path = xasprintf("%s/" ORIGIN_FILE, directory);
    AUTO_FREE char *origin = xasprintf("%" PRId64 " %s", start_ns, workspace ? workspace : "");
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && fd_write_all(fd, origin, strlen(origin)) == 0)
        return 0;
    error_fill(err, errno, "cannot write %s", path);
    unlink(path);
    rmdir(directory);
    return -1;
}

void session_mark_helper(const char *sessions, const char *id)
{
    AUTO_FREE char *path = xasprintf("%s/%s/" HELPER_FILE, sessions, id);
    (void)!mknod(path, S_IFREG | 0600, 0);
}

static bool is_helper(const struct session_entry *entry)
{
    AUTO_FREE char *path = xasprintf("%s/" HELPER_FILE, entry->directory);
    return access(path, F_OK) == 0;
}

int session_remove(const char *sessions, const char *id, struct error *err)
{
    AUTO_FREE char *directory = xasprintf("%s/%s", sessions, id);
    return tree_remove(directory, err);
}

/* The path that --db named, which another session may have taken since, or NULL. */
static char *database_elsewhere(const struct session_entry *entry)
{
    char target[PATH_MAX] = "";
    AUTO_FREE char *link = entry->id ? xasprintf("%s/" SESSION_DATABASE, entry->directory) : NULL;
    return link && readlink(link, target, sizeof target - 1) > 0 && *target == '/' ? xstrdup(target) : NULL;
}

bool session_is_live(const struct session_entry *entry)
{
    AUTO_FREE char *elsewhere = database_elsewhere(entry);
    if (elsewhere)
        return spool_is_held_by(elsewhere, entry->id);
    AUTO_FREE char *real = realpath(entry->database, NULL);
    return spool_is_held(real ?: entry->database);
}

int session_open(const struct session_entry *entry, struct reader **out, struct error *err)
{
    AUTO_FREE char *elsewhere = database_elsewhere(entry);
    const char *path = elsewhere ?: entry->database;
    AUTO_READER struct reader *reader = NULL;
    if (entry->id && access(path, F_OK) < 0 && errno == ENOENT)
        return error_set(err, 0,
                         "the record of session %s is gone from %s; if it was moved, give its new path",
                         entry->id, path);
    if (reader_open(path, &reader, err) < 0)
        return -1;
    if (elsewhere && !text_equal(reader_session(reader)->start.id, entry->id))
        return error_set(err, 0, "the record of session %s is gone: %s now holds another", entry->id, path);
    *out = TAKE(reader);
    return 0;
}

void session_entry_free(struct session_entry *entry)
{
    free(entry->id);
    free(entry->directory);
    free(entry->workspace);
    free(entry->database);
    *entry = (struct session_entry){0};
}

void session_list_free(struct session_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        session_entry_free(&list->items[i]);
    free(list->items);
    *list = (struct session_list){0};
}

/* Returns false when the directory is no session's. */
static bool load_entry(const char *sessions, const char *id, struct session_entry *out)
{
    AUTO_SESSION_ENTRY struct session_entry entry = {.id = xstrdup(id)};
    entry.directory = xasprintf("%s/%s", sessions, id);
    entry.database = xasprintf("%s/" SESSION_DATABASE, entry.directory);
    AUTO_FREE char *origin_path = xasprintf("%s/" ORIGIN_FILE, entry.directory);
    AUTO_BUF struct buf origin = {0};
    struct stat status;
    if (lstat(entry.database, &status) < 0 && lstat(origin_path, &status) < 0)
        return false;
    char *rest = NULL;
    if (file_read_at(AT_FDCWD, origin_path, ORIGIN_LIMIT, &origin) == 0)
        entry.start_ns = strtoll(buf_str(&origin), &rest, 10);
    entry.workspace = xstrdup(rest && *rest == ' ' ? rest + 1 : "");
    if (entry.start_ns <= 0)
        entry.start_ns = status.st_mtime * NS_PER_SECOND;
    entry.live = S_ISLNK(status.st_mode) ? session_is_live(&entry) : spool_is_held(entry.database);
    *out = entry;
    entry = (struct session_entry){0};
    return true;
}

static int newest_first(const void *left, const void *right)
{
    const struct session_entry *a = left, *b = right;
    return a->start_ns != b->start_ns ? (a->start_ns < b->start_ns ? 1 : -1) : strcmp(a->id, b->id);
}

static int list_with_prefix(const char *sessions, const char *prefix, struct session_list *out,
                            struct error *err)
{
    *out = (struct session_list){0};
    AUTO_DIR DIR *directory = opendir(sessions);
    if (!directory)
        return errno == ENOENT ? 0 : error_set(err, errno, "cannot list the sessions in %s", sessions);
    for (const struct dirent *child; (child = readdir(directory));) {
        struct session_entry entry;
        if (child->d_name[0] != '.' && text_after(child->d_name, prefix) &&
            load_entry(sessions, child->d_name, &entry))
            *ARRAY_PUSH(out->items, out->count) = entry;
    }
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, newest_first);
    return 0;
}

int sessions_list(const char *sessions, struct session_list *out, struct error *err)
{
    return list_with_prefix(sessions, "", out, err);
}

static int hand_over(struct session_entry *entry, struct session_entry *out)
{
    *out = *entry;
    *entry = (struct session_entry){0};
    return 0;
}

static int find_last(const char *sessions, const struct session_query *query, struct session_entry *out,
                     struct error *err)
{
    AUTO_SESSION_LIST struct session_list list = {0};
    if (sessions_list(sessions, &list, err) < 0)
        return -1;
    struct session_entry *newest = NULL;
    for (size_t i = 0; i < list.count; i++) {
        struct session_entry *entry = &list.items[i];
        /* One whose record is gone still counts: `undo` must not fall back on an older session. */
        if ((query->live_only && !entry->live) || is_helper(entry))
            continue;
        if (query->workspace && text_equal(entry->workspace, query->workspace))
            return hand_over(entry, out);
        newest = newest ? newest : entry;
    }
    if (newest)
        return hand_over(newest, out);
    if (query->live_only)
        return error_set(err, 0, "no session is running");
    return error_set(err, 0, "there is no session in %s yet: start one with `agenttrace run -- COMMAND`",
                     sessions);
}

/* The newest session with that very file gives its directory: an older one may have had the same --db. */
static int find_path(const char *sessions, const char *path, struct session_entry *out, struct error *err)
{
    struct stat wanted, other;
    if (stat(path, &wanted) < 0)
        return error_set(err, errno, "cannot read %s", path);
    AUTO_FREE char *inside = xasprintf("%s/" SESSION_DATABASE, path);
    if (S_ISDIR(wanted.st_mode) && stat(inside, &wanted) == 0)
        path = inside;

    AUTO_SESSION_LIST struct session_list list = {0};
    struct error ignored; /* a file can be read where the state directory cannot */
    (void)!sessions_list(sessions, &list, &ignored);
    for (size_t i = 0; i < list.count; i++) {
        struct session_entry *entry = &list.items[i];
        if (stat(entry->database, &other) == 0 && other.st_dev == wanted.st_dev &&
            other.st_ino == wanted.st_ino) {
            free(entry->database);
            entry->database = realpath(path, NULL);
            if (!entry->database)
                return error_set(err, errno, "cannot read %s", path);
            return hand_over(entry, out);
        }
    }
    *out = (struct session_entry){.database = xstrdup(path)};
    out->live = session_is_live(out);
    return 0;
}

static int find_named(const char *sessions, const char *name, struct session_entry *out, struct error *err)
{
    if (strpbrk(name, "/."))
        return find_path(sessions, name, out, err);
    AUTO_SESSION_LIST struct session_list list = {0};
    if (*name && list_with_prefix(sessions, name, &list, err) < 0)
        return -1;
    if (list.count == 1)
        return hand_over(&list.items[0], out);
    if (list.count > 1)
        return error_set(err, 0, "`%s` is ambiguous: %zu sessions start so, among them %s and %s", name,
                         list.count, list.items[0].id, list.items[1].id);
    if (access(name, F_OK) == 0)
        return find_path(sessions, name, out, err);
    return error_set(err, 0, "there is no session `%s`: `agenttrace sessions` lists them", name);
}

int sessions_find(const char *sessions, const struct session_query *query, struct session_entry *out,
                  struct error *err)
{
    if (!query->name || text_equal(query->name, "last"))
        return find_last(sessions, query, out, err);
    AUTO_SESSION_ENTRY struct session_entry entry = {0};
    if (find_named(sessions, query->name, &entry, err) < 0)
        return -1;
    if (query->live_only && !entry.live)
        return error_set(err, 0, "session %s is not running", entry.id ? entry.id : query->name);
    return hand_over(&entry, out);
}
