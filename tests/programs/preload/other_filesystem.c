/* For LD_PRELOAD: statfs gives the type OTHER_FILESYSTEM_TYPE to every path that starts with
 * OTHER_FILESYSTEM_PATH. A test cannot mount NFS or vfat as an ordinary user. */
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

int statfs(const char *file, struct statfs *buf)
{
    const char *start = getenv("OTHER_FILESYSTEM_PATH"), *type = getenv("OTHER_FILESYSTEM_TYPE");
    int result = (int)syscall(SYS_statfs, file, buf);
    if (result == 0 && start && type && strncmp(file, start, strlen(start)) == 0)
        buf->f_type = strtol(type, NULL, 0);
    return result;
}
