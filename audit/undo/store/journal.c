#include "audit/undo/store/journal.h"

#include "audit/undo/fs/checksum.h"
#include "audit/undo/fs/git_index.h"
#include "policy/util/clock.h"

#include <assert.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

#define ALIGNMENT 8
#define WINDOW_GROWTH_MAX (256u << 10)
#define LENGTH_BITS 40

struct record_head {
    uint64_t checksum; /* of the rest of the record; format 1 lacks it */
    uint32_t type, size;
};

static_assert(sizeof(struct journal_header) % ALIGNMENT == 0, "records must stay aligned");

static uint64_t header_checksum(const struct journal_header *header)
{
    return checksum_bytes((uint64_t)header->session.from_ns, header, offsetof(struct journal_header, sealed));
}

static uint64_t record_checksum(const struct record_head *head, uint64_t offset)
{
    return checksum_bytes(offset, &head->type, sizeof *head - sizeof head->checksum + head->size);
}

static uint64_t with_check(uint64_t length)
{
    return length | checksum_bytes(length, "", 0) << LENGTH_BITS;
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
    struct record_head head = {.type = type, .size = (uint32_t)(fixed_size + tail_size)};
    buf_add(&journal->pending, &head, sizeof head);
    buf_add(&journal->pending, fixed, fixed_size);
    buf_add(&journal->pending, tail, tail_size);
    buf_add(&journal->pending, zeros, padded(head.size) - head.size);
}

void journal_add_text(struct journal *journal, enum record_type type, const char *text)
{
    journal_add(journal, type, "", 0, text, strlen(text));
}

void journal_add_about(struct journal *journal, enum record_type type, const void *fixed, size_t fixed_size,
                       const char *path)
{
    journal_add(journal, type, fixed, fixed_size, path, strlen(path));
}

void journal_add_name(struct journal *journal, const struct name_record *name, const char *path,
                      const char *link_text)
{
    AUTO_BUF struct buf tail = {0};
    buf_add(&tail, path, strlen(path) + 1);
    buf_add_str(&tail, link_text);
    journal_add(journal, RECORD_NAME, name, sizeof *name, tail.data, tail.length);
}

void journal_add_end(struct journal *journal, const char *path, bool final)
{
    struct node node;
    if (node_read_path(path, &node) < 0 || !node.mode)
        return;
    const struct end_record end = {node.identity, node.ctime_ns, git_index_checksum_at(path, &node),
                                   node.mode, final};
    journal_add_about(journal, RECORD_END, &end, sizeof end, path);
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

int journal_create(struct journal *journal, int dir, const char *name, uint64_t device)
{
    struct journal_header header = {.magic = JOURNAL_MAGIC, .device = device};
    *journal = (struct journal){.fd = openat(dir, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                                .length = sizeof header};
    if (journal->fd < 0 || getrandom(&header.token, sizeof header.token, 0) < 0)
        return -1;
    header.session.from_ns = header.session.until_ns = clock_wall_ns();
    header.checksum = header_checksum(&header);
    header.committed = with_check(journal->length);
    if (journal_patch(journal->fd, 0, &header, sizeof header) < 0)
        return -1;
    void *mapped = mmap(NULL, sizeof header, PROT_READ | PROT_WRITE, MAP_SHARED, journal->fd, 0);
    journal->header = mapped == MAP_FAILED ? NULL : mapped;
    return journal->header ? 0 : -1;
}

int journal_flush(struct journal *journal)
{
    struct buf *pending = &journal->pending;
    uint64_t needed = journal->length + pending->length;
    if (pending->length == 0)
        return 0;
    if (needed > journal->window_end && move_window(journal, needed) < 0)
        return -1;
    for (size_t at = 0; at < pending->length;) {
        struct record_head *head = (struct record_head *)(pending->data + at);
        head->checksum = record_checksum(head, journal->length + at);
        at += sizeof *head + padded(head->size);
    }
    memcpy(journal->window + (journal->length - journal->window_start), pending->data, pending->length);
    /* The length is written last, so all the records appear at once. */
    __atomic_store_n(&journal->header->committed, with_check(needed), __ATOMIC_RELEASE);
    journal->length = needed;
    buf_truncate(pending, 0);
    return 0;
}

void journal_close(struct journal *journal)
{
    unmap_window(journal);
    if (journal->header)
        munmap(TAKE(journal->header), sizeof *journal->header);
    buf_free(&journal->pending);
    close_fd(&journal->fd);
}

/* Reads the record at `offset`. Returns the offset of the next, or 0 when there is no whole record. */
static size_t read_record(const struct journal_view *view, size_t offset, struct record *record)
{
    struct record_head head = {0};
    size_t lacking = view->format == 1 ? sizeof head.checksum : 0, head_size = sizeof head - lacking;
    if (offset > view->end || view->end - offset < head_size)
        return 0;
    memcpy((char *)&head + lacking, view->bytes + offset, head_size);
    offset += head_size;
    if (head.size == 0 || view->end - offset < padded(head.size) || view->bytes[offset + head.size] != '\0')
        return 0;
    *record = (struct record){head.type, view->bytes + offset, head.size};
    return offset + padded(head.size);
}

/* Cuts the view back to the records that are as they were written. */
static void check_records(struct journal_view *view, uint64_t committed)
{
    uint64_t length = committed & ((UINT64_C(1) << LENGTH_BITS) - 1);
    bool known = committed == with_check(length);
    struct record record;
    size_t offset = view->start;
    for (size_t next; (!known || offset < length) && (next = read_record(view, offset, &record));
         offset = next) {
        const struct record_head *head = (const void *)(view->bytes + offset);
        if (head->checksum != record_checksum(head, offset))
            break;
    }
    view->end = offset;
    view->damaged = !known || offset != length;
}

int journal_map(int fd, struct journal_view *out, struct error *err)
{
    struct journal_header header = {0};
    struct stat status;
    /* The header comes first: a live journal grows, and is at least as long as it then said. */
    if (pread(fd, &header, sizeof header, 0) < 0 || fstat(fd, &status) < 0)
        return error_set(err, errno, "cannot read the undo journal");
    size_t size = (size_t)status.st_size;
    bool old = memcmp(header.magic, JOURNAL_MAGIC_1, sizeof header.magic) == 0;
    size_t start = old ? offsetof(struct journal_header, checksum) : sizeof header;
    if (size < start)
        return error_set(err, 0, "the undo journal is cut short");
    if (!old && (memcmp(header.magic, JOURNAL_MAGIC, sizeof header.magic) != 0 ||
                 header.checksum != header_checksum(&header)))
        return error_set(err, 0, "the undo journal is damaged, or comes from another version of agenttrace");
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        return error_set(err, errno, "cannot read the undo journal");
    *out = (struct journal_view){bytes, .length = size, .start = start, .end = size, .format = old ? 1 : 2};
    if (!old)
        check_records(out, header.committed);
    return 0;
}

void journal_unmap(struct journal_view *view)
{
    if (view->bytes)
        munmap((void *)view->bytes, view->length);
    *view = (struct journal_view){0};
}

bool journal_next(const struct journal_view *view, size_t *offset, struct record *record)
{
    size_t next = read_record(view, *offset, record);
    *offset = next ?: *offset;
    return next;
}
