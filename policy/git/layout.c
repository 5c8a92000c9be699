#include "policy/git/layout.h"

#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/path.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <limits.h>

int git_file_open(const char *directory, const char *name, struct stat *info)
{
    AUTO_FREE char *path = path_child(directory, name);
    if (stat(path, info) < 0 || !S_ISREG(info->st_mode))
        return -1;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 && fstat(fd, info) == 0 && S_ISREG(info->st_mode) ? take_fd(&fd) : -1;
}

bool git_file_read(const char *directory, const char *name, size_t limit, struct buf *out)
{
    struct stat info;
    AUTO_CLOSE int fd = git_file_open(directory, name, &info);
    return fd >= 0 && fd_read_all(fd, limit, out) == 0;
}

char *git_path_resolve(const char *directory, const char *text)
{
    /* git drops only the line ends at the very end, so a name may hold others. */
    size_t length = strlen(text);
    while (length && strchr("\r\n", text[length - 1]))
        length--;
    AUTO_FREE char *path = xasprintf("%s/%.*s", *text == '/' ? "" : directory, (int)length, text);
    return realpath(path, NULL);
}

char *git_pointer_read(const char *directory, const char *name, const char *label)
{
    AUTO_BUF struct buf text = {0};
    const char *target =
        git_file_read(directory, name, PATH_MAX, &text) ? text_after(buf_str(&text), label) : NULL;
    return target ? git_path_resolve(directory, target) : NULL;
}

char *git_directory_of(const char *checkout)
{
    AUTO_FREE char *dot_git = path_child(checkout, ".git");
    struct stat info;
    if (stat(dot_git, &info) < 0)
        return NULL;
    return S_ISDIR(info.st_mode) ? realpath(dot_git, NULL) : git_pointer_read(checkout, ".git", "gitdir: ");
}

char *git_common_directory(const char *git_directory)
{
    return git_pointer_read(git_directory, "commondir", "") ?: xstrdup(git_directory);
}
