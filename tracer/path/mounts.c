#include "tracer/path/mounts.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tracer/task/procfs.h"

#include <sys/sysmacros.h>

/* The kernel writes a space, tab, newline or backslash as three octal digits. */
static char *unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return text;
}

static void add_line(struct mounts *mounts, char *line)
{
    enum {
        ID,
        PARENT,
        DEVICE,
        ROOT,
        POINT,
        FIELDS
    };
    char *fields[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        if (!(fields[i] = strsep(&line, " ")))
            return;
    char *type = line ? strstr(line, " - ") : NULL;
    if (!type)
        return;
    type += strlen(" - ");
    char *minor = NULL, *deleted = strstr(fields[ROOT], "//deleted");
    unsigned long major = strtoul(fields[DEVICE], &minor, 10);
    if (deleted)
        *deleted = '\0';
    *ARRAY_PUSH(mounts->items, mounts->count) = (struct mount){
        .id = strtoull(fields[ID], NULL, 10),
        .device = makedev(major, strtoul(minor + 1, NULL, 10)),
        .root = unescape(fields[ROOT]),
        .point = unescape(fields[POINT]),
        .type = strsep(&type, " "),
        .read_only = text_after(line, "ro") != NULL,
    };
}

void mounts_load(struct mounts *mounts, pid_t tid)
{
    mounts_free(mounts);
    if (procfs_read(tid, "mountinfo", &mounts->text) < 0)
        return;
    for (char *rest = mounts->text.data, *line; (line = strsep(&rest, "\n"));)
        add_line(mounts, line);
}

const struct mount *mounts_find(const struct mounts *mounts, uint64_t id)
{
    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->items[i].id == id)
            return &mounts->items[i];
    return NULL;
}

void mounts_free(struct mounts *mounts)
{
    buf_free(&mounts->text);
    free(mounts->items);
    *mounts = (struct mounts){0};
}
