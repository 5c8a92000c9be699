#include "tracer/decode/executable.h"

#include "policy/util/alloc.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    HEADER_SIZE = 256,
    INTERPRETERS_MAX = 5
};

void executable_free(struct executable *executable)
{
    buf_free(&executable->interpreter);
    strv_free(&executable->prefix);
}

/* "#!INTERPRETER ARGUMENT": all that follows the interpreter is one word. */
static void split_script_line(char *line, struct strv *words)
{
    line[strcspn(line, "\n")] = '\0';
    for (size_t end = strlen(line); end && strchr(" \t", line[end - 1]); end--)
        line[end - 1] = '\0';
    line += strspn(line, " \t");
    size_t length = strcspn(line, " \t");
    const char *argument = line + length + strspn(line + length, " \t");
    if (length)
        strv_add_owned(words, xstrndup(line, length));
    if (*argument)
        strv_add(words, argument);
}

/* Fills `words` if the file is a script. */
static void inspect_file(const struct lookup *file, struct executable *out, struct strv *words)
{
    out->refusal = out->refusal ? out->refusal : file->refusal;
    out->image = file->object.id;
    if (file->error || !file->exists)
        out->error = file->error ? file->error : ENOENT;
    else if (!S_ISREG(out->image.mode) || !(out->image.mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        out->error = S_ISLNK(out->image.mode) ? ELOOP : EACCES;
    if (out->error)
        return;

    /* A program that its user cannot read runs non-dumpable, and so out of the tracer's sight. */
    union {
        char text[HEADER_SIZE];
        Elf32_Ehdr elf;
    } header = {{0}};
    AUTO_CLOSE int fd = object_reopen(&file->object);
    if (fd < 0 || read(fd, header.text, sizeof header.text - 1) < 0)
        out->refusal = REFUSAL_UNREADABLE;
    else if (memcmp(header.text, ELFMAG, SELFMAG) == 0 && MACHINE_RUNS_AS_32_BIT(header.elf))
        out->refusal = REFUSAL_FOREIGN_ABI;
    else if (header.text[0] == '#' && header.text[1] == '!')
        split_script_line(header.text + 2, words);
}

void executable_inspect(struct task *task, const struct lookup *file, struct executable *out)
{
    CLEANUP(lookup_release) struct lookup interpreter = {0};
    for (int level = 0; level < INTERPRETERS_MAX; level++) {
        AUTO_STRV struct strv words = {0};
        inspect_file(file, out, &words);
        if (!words.count)
            return;
        lookup_path(task, &(struct lookup_query){.dirfd = AT_FDCWD, .path = words.items[0]}, &interpreter);
        buf_set(&out->interpreter, interpreter.name.data);
        for (size_t i = 0; i < out->prefix.count; i++)
            strv_add(&words, out->prefix.items[i]);
        struct strv earlier = out->prefix;
        out->prefix = words;
        words = earlier;
        file = &interpreter;
    }
    out->error = ELOOP;
}
