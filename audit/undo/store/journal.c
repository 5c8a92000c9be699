#include "audit/undo/store/journal.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <assert.h>
#include <fnmatch.h>
#include <sys/mman.h>

#define ALIGNMENT 8
#define WINDOW_GROWTH_MAX (256u << 10)

struct record_head {
    uint32_t type, size;
};

static_assert(sizeof(struct journal_header) % ALIGNMENT == 0, "records must stay aligned");
static_assert(sizeof(struct name_record) == 112 && sizeof(struct file_state) == 32,
              "a new layout needs a new JOURNAL_MAGIC");

const char *gap_reason(enum gap gap)
{
    static const char *const reasons[GAP_COUNT] = {
        [GAP_NONE] = "",
        [GAP_REBUILDABLE] = "a rebuildable tree, which is not kept",
        [GAP_CAP] = "the undo store's size cap was reached",
        [GAP_UNREADABLE] = "it could not be read",
        [GAP_UNSEEN] = "its earlier state could not be read or stored",
    };
    return reasons[gap < GAP_COUNT ? gap : GAP_UNREADABLE];
}

struct object_name object_name(uint32_t file, enum keeping kept)
{
    struct object_name name;
    snprintf(name.text, sizeof name.text, "%u%s", file, kept == KEPT_AS_LINK ? ".link" : "");
    return name;
}

static bool has_ancestor(const char *relative, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = relative; (at = strstr(at, name)); at += length)
        if ((at == relative || at[-1] == '/') && at[length] == '/')
            return true;
    return false;
}

/* As fnmatch(), but a component of two stars stands for any number of directories. */
static bool fits_from_here(const char *pattern, const char *path)
{
    const char *rest = text_after(pattern, "**/");
    const char *slash = strchr(path, '/'), *end = strchr(pattern, '/');
    if (rest)
        return fits_from_here(rest, path) || (slash && fits_from_here(pattern, slash + 1));
    if (!end || !strstr(pattern, "**/"))
        return fnmatch(pattern, path, FNM_PATHNAME) == 0;
    AUTO_FREE char *wanted = xstrndup(pattern, (size_t)(end - pattern));
    AUTO_FREE char *name = slash ? xstrndup(path, (size_t)(slash - path)) : NULL;
    return name && fnmatch(wanted, name, 0) == 0 && fits_from_here(end + 1, slash + 1);
}

bool tree_is_rebuildable(const struct strv *patterns, const char *relative)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        if (strchr(pattern, '/')) {
            if (fits_from_here(pattern + (pattern[0] == '/'), relative))
                return true;
        } else if (fnmatch(pattern, path_basename(relative), 0) == 0) {
            /* src/target is a module, and .git/refs/heads/target holds branches. */
            if (!has_ancestor(relative, "src") && !has_ancestor(relative, ".git"))
                return true;
        }
    }
    return false;
}

/* There is always at least one byte of padding, which ends the text. */
static size_t padded(size_t size)
{
    return (size + ALIGNMENT) & ~(size_t)(ALIGNMENT - 1);
}

void journal_add(struct journal *journal, enum record_type type, const void *fixed, size_t fixed_size,
                 const void *tail, size_t tail_size)
{
    static const char zeros[ALIGNMENT];
    struct record_head head = {type, (uint32_t)(fixed_size + tail_size)};
    buf_add(&journal->pending, &head, sizeof head);
    buf_add(&journal->pending, fixed, fixed_size);
    buf_add(&journal->pending, tail, tail_size);
    buf_add(&journal->pending, zeros, padded(head.size) - head.size);
}

void journal_add_text(struct journal *journal, enum record_type type, const char *text)
{
    journal_add(journal, type, "", 0, text, strlen(text));
}

void journal_add_name(struct journal *journal, const struct name_record *name, const char *path,
                      const char *link_text)
{
    AUTO_BUF struct buf tail = {0};
    buf_add(&tail, path, strlen(path) + 1);
    buf_add_str(&tail, link_text);
    journal_add(journal, RECORD_NAME, name, sizeof *name, tail.data, tail.length);
}

void journal_add_xattrs(struct journal *journal, struct xattrs_record record, const char *path,
                        const struct buf *xattrs)
{
    AUTO_BUF struct buf tail = {0};
    buf_add(&tail, path, strlen(path) + 1);
    buf_add(&tail, buf_str(xattrs), xattrs->length);
    journal_add(journal, RECORD_XATTRS, &record, sizeof record, tail.data, tail.length);
}

int journal_patch(int fd, size_t offset, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return -1;
        done += written < 0 ? 0 : (size_t)written;
    }
    return 0;
}

static void unmap_window(struct journal *journal)
{
    if (journal->window)
        munmap(TAKE(journal->window), journal->window_end - journal->window_start);
}

/* Maps the next stretch of the file. Its blocks are allocated first, so that a full disk shows here. */
static int move_window(struct journal *journal, uint64_t needed)
{
    uint64_t start = journal->length & ~((uint64_t)getpagesize() - 1);
    uint64_t end = needed + (journal->length < WINDOW_GROWTH_MAX ? journal->length : WINDOW_GROWTH_MAX);
    if (posix_fallocate(journal->fd, (off_t)start, (off_t)(end - start)) != 0) {
        end = needed;
        if ((errno = posix_fallocate(journal->fd, (off_t)start, (off_t)(end - start))) != 0)
            return -1;
    }
    char *window = mmap(NULL, end - start, PROT_READ | PROT_WRITE, MAP_SHARED, journal->fd, (off_t)start);
    if (window == MAP_FAILED)
        return -1;
    unmap_window(journal);
    journal->window = window;
    journal->window_start = start;
    journal->window_end = end;
    return 0;
}

int journal_flush(struct journal *journal)
{
    struct buf *pending = &journal->pending;
    uint64_t head = 0;
    uint64_t needed = journal->length + pending->length + sizeof head;
    if (pending->length == 0)
        return 0;
    if (needed > journal->window_end && move_window(journal, needed) < 0)
        return -1;
    /* A zero head ends the journal. The first is written last, so all the records appear at once. */
    char *at = journal->window + (journal->length - journal->window_start);
    memcpy(at + sizeof head, pending->data + sizeof head, pending->length - sizeof head);
    memset(at + pending->length, 0, sizeof head);
    memcpy(&head, pending->data, sizeof head);
    __atomic_store_n((uint64_t *)at, head, __ATOMIC_RELEASE);
    journal->length += pending->length;
    buf_truncate(pending, 0);
    return 0;
}

void journal_release(struct journal *journal)
{
    unmap_window(journal);
    buf_free(&journal->pending);
}

int journal_map(int fd, struct journal_view *out, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_set(err, errno, "cannot read the undo journal");
    if ((size_t)status.st_size < sizeof(struct journal_header))
        return error_set(err, 0, "the undo journal is cut short");
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        return error_set(err, errno, "cannot read the undo journal");
    *out = (struct journal_view){bytes, (size_t)status.st_size};
    if (memcmp(bytes, JOURNAL_MAGIC, strlen(JOURNAL_MAGIC)) == 0)
        return 0;
    journal_unmap(out);
    return error_set(err, 0, "the undo journal is damaged, or comes from another version of agenttrace");
}

void journal_unmap(struct journal_view *view)
{
    if (view->bytes)
        munmap((void *)view->bytes, view->length);
    *view = (struct journal_view){0};
}

size_t journal_offset_after(const struct journal_view *view, const struct record *record)
{
    return record->body ? (size_t)(record->body - view->bytes) + padded(record->size)
                        : sizeof(struct journal_header);
}

bool journal_next(const struct journal_view *view, struct record *record)
{
    size_t offset = journal_offset_after(view, record);
    struct record_head head;
    if (view->length - offset < sizeof head)
        return false;
    memcpy(&head, view->bytes + offset, sizeof head);
    offset += sizeof head;
    if (head.size == 0 || view->length - offset < padded(head.size) ||
        view->bytes[offset + head.size] != '\0')
        return false;
    *record = (struct record){head.type, view->bytes + offset, head.size};
    return true;
}
