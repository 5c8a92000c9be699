#include "policy/util/digest.h"

#include "policy/util/cleanup.h"

#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <sys/stat.h>

static struct digest finish(struct sha256_ctx *hash)
{
    uint8_t bytes[SHA256_DIGEST_SIZE];
    struct digest digest = {0};
    sha256_digest(hash, sizeof bytes, bytes);
    base16_encode_update(digest.hex, sizeof bytes, bytes);
    return digest;
}

struct digest digest_of(const void *bytes, size_t length)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, length, bytes);
    return finish(&hash);
}

struct digest digest_of_path(const char *path)
{
    char block[1 << 16];
    struct stat info = {0};
    struct sha256_ctx hash;
    sha256_init(&hash);
    mode_t kind = lstat(path, &info) == 0 ? info.st_mode & (S_IFMT | S_IXUSR) : 0;
    sha256_update(&hash, sizeof kind, (const uint8_t *)&kind);
    AUTO_CLOSE int fd = S_ISREG(kind) ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
    ssize_t length = S_ISLNK(kind) ? readlink(path, block, sizeof block) : read(fd, block, sizeof block);
    for (; length > 0; length = read(fd, block, sizeof block))
        sha256_update(&hash, (size_t)length, (const uint8_t *)block);
    return finish(&hash);
}
