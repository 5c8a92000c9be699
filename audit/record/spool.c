#include "audit/record/spool.h"

#include "audit/record/schema.h"
#include "policy/util/alloc.h"
#include "policy/util/map.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define SPOOL_MAGIC "agenttrace spool " /* and one digit: the record format */
#define AMPLE_CAPACITY ((size_t)1 << 20)
#define FIRST_CAPACITY ((size_t)1 << 17) /* on a tmpfs, allocating more shows in the start-up time */
#define LEAST_CAPACITY ((size_t)1 << 15)

/* The file is this header, the ring, and a reserve of the ring's size. */
struct header {
    char magic[24];
    char session_id[80];
    uint64_t capacity;
    _Atomic uint64_t tail;
    _Atomic uint64_t head; /* moves only after the entry is whole */
};

struct frame {
    uint32_t length;
    uint32_t check;
};

/* Bytes of the file that serve as locks. */
enum lock {
    LOCK_SUPERVISOR,
    LOCK_RECOVERY,
};

struct spool {
    char *path;
    int fd;
    bool writable;
    int format;
    struct header *header;
    size_t mapped;
    size_t capacity; /* the header's, once checked */
    char session_id[80];
};

static char *ring(const struct spool *spool)
{
    return (char *)(spool->header + 1);
}

/* These locks belong to the open file: they end with its process, and another close does not drop them. */
static int lock(int fd, int command, enum lock which, short type)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = which, .l_len = 1};
    return TEMP_FAILURE_RETRY(fcntl(fd, command, &range)) < 0 ? -1 : range.l_type;
}

static int open_existing(const char *path, int access)
{
    return open(path, access | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

static bool has_supervisor(int fd)
{
    return lock(fd, F_OFD_GETLK, LOCK_SUPERVISOR, F_RDLCK) == F_WRLCK;
}

bool spool_is_held(const char *database)
{
    AUTO_FREE char *path = xasprintf("%s" SPOOL_SUFFIX, database);
    AUTO_CLOSE int fd = open_existing(path, O_RDONLY);
    return fd >= 0 && has_supervisor(fd);
}

bool spool_is_held_by(const char *database, const char *session_id)
{
    AUTO_FREE char *path = xasprintf("%s" SPOOL_SUFFIX, database);
    AUTO_CLOSE int fd = open_existing(path, O_RDONLY);
    struct header header = {0};
    /* A supervisor that has only just started has not put its name there yet. */
    return fd >= 0 && has_supervisor(fd) && pread(fd, &header, sizeof header, 0) >= 0 &&
           (!header.magic[0] || strncmp(header.session_id, session_id, sizeof header.session_id) == 0);
}

static int map(struct spool *spool, size_t size, struct error *err)
{
    void *memory = mmap(NULL, size, PROT_READ | (spool->writable ? PROT_WRITE : 0), MAP_SHARED, spool->fd, 0);
    if (memory == MAP_FAILED)
        return error_set(err, errno, "cannot map %s", spool->path);
    madvise(memory, size, MADV_RANDOM);   /* read-ahead would zero the whole ring at the first touch */
    madvise(memory, size, MADV_DONTFORK); /* a child's mapping would keep the lock alive */
    if (spool->header)
        munmap(spool->header, spool->mapped);
    spool->header = memory;
    spool->mapped = size;
    return 0;
}

static uint64_t file_size_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

/* With the blocks allocated now, a full disk is an error here and not a SIGBUS later. */
static int allocate(struct spool *spool, size_t capacity, struct error *err)
{
    size_t size = sizeof(struct header) + 2 * capacity;
    int code = size > file_size_limit() ? EFBIG : posix_fallocate(spool->fd, 0, (off_t)size);
    if (code)
        return error_set(err, code, "cannot make room in %s", spool->path);
    if (map(spool, sizeof(struct header) + capacity, err) < 0)
        return -1;
    spool->header->capacity = spool->capacity = capacity;
    return 0;
}

/* On a nearly full disk, most of the space is left to the database. */
static size_t affordable(int fd, size_t capacity)
{
    struct statvfs disk;
    uint64_t room = file_size_limit();
    if (fstatvfs(fd, &disk) == 0 && disk.f_blocks)
        room = MIN(room, disk.f_bavail * disk.f_frsize);
    while (capacity > LEAST_CAPACITY && capacity > room / 8)
        capacity /= 2;
    return capacity;
}

/* Copy-on-write would need new blocks for a store to the ring. Only btrfs knows this flag. */
static void forbid_copy_on_write(int fd)
{
    int flags;
    if (ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0) {
        flags |= FS_NOCOW_FL;
        ioctl(fd, FS_IOC_SETFLAGS, &flags);
    }
}

static struct spool *spool_new(const char *database)
{
    struct spool *spool = xcalloc(1, sizeof *spool);
    spool->path = xasprintf("%s" SPOOL_SUFFIX, database);
    spool->fd = -1;
    return spool;
}

int spool_create(const char *database, const char *session_id, struct spool **out, struct error *err)
{
    AUTO_SPOOL struct spool *spool = spool_new(database);
    spool->writable = true;
    spool->fd = open(spool->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (spool->fd < 0)
        return error_set(err, errno, "cannot create %s", spool->path);
    forbid_copy_on_write(spool->fd);
    int status = lock(spool->fd, F_OFD_SETLK, LOCK_SUPERVISOR, F_WRLCK) < 0
                     ? error_set(err, errno, "cannot lock %s", spool->path)
                     : allocate(spool, affordable(spool->fd, FIRST_CAPACITY), err);
    if (status < 0) {
        spool_remove(spool);
        return -1;
    }
    snprintf(spool->header->session_id, sizeof spool->header->session_id, "%s", session_id);
    spool->format = RECORD_FORMAT;
    snprintf(spool->header->magic, sizeof spool->header->magic, SPOOL_MAGIC "%d", RECORD_FORMAT);
    *out = TAKE(spool);
    return 0;
}

int spool_open_orphan(const char *database, struct spool **out, struct error *err)
{
    AUTO_SPOOL struct spool *spool = spool_new(database);
    struct stat status;
    if (lstat(spool->path, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    spool->writable = status.st_uid == geteuid() && (spool->fd = open_existing(spool->path, O_RDWR)) >= 0;
    if (!spool->writable && (spool->fd = open_existing(spool->path, O_RDONLY)) < 0)
        return errno == ENOENT ? 0 : error_set(err, errno, "cannot open %s", spool->path);
    if (has_supervisor(spool->fd))
        return 0;
    if (lock(spool->fd, F_OFD_SETLKW, LOCK_RECOVERY, spool->writable ? F_WRLCK : F_RDLCK) < 0 ||
        fstat(spool->fd, &status) < 0)
        return error_set(err, errno, "cannot lock %s", spool->path);
    if (status.st_nlink == 0 || (size_t)status.st_size < sizeof(struct header))
        return 0;
    if (map(spool, status.st_size, err) < 0)
        return -1;
    /* A starting supervisor takes its lock and then writes the magic. So the lock is checked again after the
     * magic is read: a spool that has a magic and no lock cannot be one that is just starting. */
    spool->format = spool->header->magic[strlen(SPOOL_MAGIC)] - '0';
    if (memcmp(spool->header->magic, SPOOL_MAGIC, strlen(SPOOL_MAGIC)) != 0 || spool->format < 1 ||
        spool->format > RECORD_FORMAT || has_supervisor(spool->fd))
        return 0;
    spool->capacity = spool->header->capacity;
    if (spool->capacity > spool->mapped - sizeof(struct header))
        return error_set(err, 0, "%s is truncated", spool->path);
    memcpy(spool->session_id, spool->header->session_id, sizeof spool->session_id - 1);
    *out = TAKE(spool);
    return 1;
}

bool spool_is_writable(const struct spool *spool)
{
    return spool->writable;
}

const char *spool_session_id(const struct spool *spool)
{
    return spool->session_id;
}

int spool_format(const struct spool *spool)
{
    return spool->format;
}

size_t spool_used(const struct spool *spool)
{
    return spool->header->head - spool->header->tail;
}

size_t spool_capacity(const struct spool *spool)
{
    return spool->capacity;
}

uint64_t spool_end(const struct spool *spool)
{
    return spool->header->head;
}

static uint32_t checksum(const char *entry, size_t length, uint64_t position)
{
    return (uint32_t)(hash_bytes(entry, length) + position + 1);
}

static void put(struct spool *spool, uint64_t position, const void *bytes, size_t length)
{
    size_t offset = position % spool->capacity, first = MIN(length, spool->capacity - offset);
    memcpy(ring(spool) + offset, bytes, first);
    memcpy(ring(spool), (const char *)bytes + first, length - first);
}

bool spool_append(struct spool *spool, const struct buf *entry)
{
    if (spool_used(spool) + sizeof(struct frame) + entry->length > spool->capacity)
        return false;
    uint64_t head = spool->header->head;
    struct frame frame = {entry->length, checksum(entry->data, entry->length, head)};
    put(spool, head, &frame, sizeof frame);
    put(spool, head + sizeof frame, entry->data, entry->length);
    atomic_store_explicit(&spool->header->head, head + sizeof frame + entry->length, memory_order_release);
    return true;
}

int spool_grow(struct spool *spool, const struct buf *entry, struct error *err)
{
    return allocate(spool, roundup(sizeof(struct frame) + entry->length, LEAST_CAPACITY), err);
}

void spool_make_ample(struct spool *spool)
{
    struct error ignored;
    size_t capacity = affordable(spool->fd, AMPLE_CAPACITY);
    if (!spool_used(spool) && capacity > spool->capacity)
        (void)!allocate(spool, capacity, &ignored);
}

int spool_read(const struct spool *spool, uint64_t from, struct buf *frames, struct error *err)
{
    uint64_t head = spool->header->head;
    buf_truncate(frames, 0);
    if (from >= head)
        return 0;
    if (head - from > spool->capacity)
        return error_set(err, ERANGE, "%s does not continue the database", spool->path);
    size_t offset = from % spool->capacity, first = MIN(head - from, spool->capacity - offset);
    buf_add(frames, ring(spool) + offset, first);
    buf_add(frames, ring(spool), head - from - first);
    return 0;
}

bool spool_next_entry(struct spool_cursor *cursor, const char **entry, size_t *length)
{
    struct frame frame;
    size_t left = cursor->end - cursor->at;
    if (left < sizeof frame)
        return false;
    memcpy(&frame, cursor->at, sizeof frame);
    *entry = cursor->at + sizeof frame;
    *length = frame.length;
    if (frame.length > left - sizeof frame || frame.check != checksum(*entry, *length, cursor->position))
        return false;
    cursor->at += sizeof frame + frame.length;
    cursor->position += sizeof frame + frame.length;
    return true;
}

void spool_release(struct spool *spool, uint64_t position)
{
    spool->header->tail = position;
}

void spool_yield_space(struct spool *spool)
{
    if (!spool_used(spool))
        spool->header->capacity = spool->capacity = 0;
    /* On failure the space merely stays taken. */
    (void)!ftruncate(spool->fd, (off_t)(sizeof(struct header) + spool->capacity));
}

void spool_remove(struct spool *spool)
{
    unlink(spool->path);
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    if (spool->header)
        munmap(spool->header, spool->mapped);
    close_fd(&spool->fd);
    free(spool->path);
    free(spool);
}
