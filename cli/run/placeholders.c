#include "cli/run/placeholders.h"

#include "cli/directories.h"
#include "policy/util/file.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <sys/file.h>

#define LIST_NAME "placeholders" /* paths, each ended by a NUL */
#define LIST_SIZE_LIMIT (16 << 20)

void placeholders_hold(struct placeholders *placeholders)
{
    if (placeholders->held)
        return;
    AUTO_CLOSE int fd = open(directories_state(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_SH) == 0)
        *placeholders = (struct placeholders){.held = true, .state_directory = take_fd(&fd)};
}

void placeholders_add(const struct placeholders *placeholders, const struct strv *directories)
{
    if (!placeholders->held || directories->count == 0)
        return;
    AUTO_BUF struct buf text = {0};
    for (size_t i = 0; i < directories->count; i++)
        buf_add(&text, directories->items[i], strlen(directories->items[i]) + 1);
    AUTO_CLOSE int list =
        openat(placeholders->state_directory, LIST_NAME, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (list >= 0)
        (void)!fd_write_all(list, text.data, text.length);
}

static void remove_empty(int state_directory)
{
    AUTO_BUF struct buf text = {0};
    if (file_read_at(state_directory, LIST_NAME, LIST_SIZE_LIMIT, &text) < 0)
        return;
    AUTO_STRV struct strv paths = {0};
    strv_add_packed(&paths, &text);
    strv_sort(&paths);
    for (size_t i = paths.count; i-- > 0;) { /* children first */
        /* A session may have put a symlink on the way. */
        AUTO_FREE char *resolved = realpath(paths.items[i], NULL);
        if (resolved && text_equal(resolved, paths.items[i]))
            rmdir(resolved);
    }
    unlinkat(state_directory, LIST_NAME, 0);
}

void placeholders_release(struct placeholders *placeholders)
{
    if (!placeholders->held)
        return;
    if (flock(placeholders->state_directory, LOCK_EX | LOCK_NB) == 0)
        remove_empty(placeholders->state_directory);
    close_fd(&placeholders->state_directory);
    placeholders->held = false;
}
