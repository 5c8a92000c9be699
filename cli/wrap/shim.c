#include "cli/wrap/shim.h"

#include "cli/command.h"
#include "cli/directories.h"
#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"
#include "policy/util/which.h"

#include <fcntl.h>
#include <sys/stat.h>

#define SHIM_SIZE_LIMIT 32768

static const char heading[] = "#!/bin/sh\n"
                              "# An agenttrace shim. `agenttrace wrap uninstall` removes it.\n";

/* escape_shell() may write $'...', which not every /bin/sh reads. */
static void add_quoted(struct buf *out, const char *word)
{
    buf_add_char(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buf_add_str(out, "'\\'");
        buf_add_char(out, *word);
    }
    buf_add_char(out, '\'');
}

static void compose(const char *path, struct buf *out)
{
    buf_printf(out, "%sagenttrace=", heading);
    add_quoted(out, directories_binary());
    buf_add_str(
        out, "\nif [ ! -x \"$agenttrace\" ]; then\n"
             "    printf '%s: refusing to run unsupervised: %s is missing\\n' \"$0\" \"$agenttrace\" >&2\n");
    buf_printf(out, "    exit %d\nfi\nexec \"$agenttrace\" wrap launch -- ", EXIT_CANNOT_ENFORCE);
    add_quoted(out, path);
    buf_add_str(out, " \"$@\"\n");
}

static bool read_shim(const char *path, struct buf *text)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= SHIM_SIZE_LIMIT &&
           file_read_at(AT_FDCWD, path, SHIM_SIZE_LIMIT, text) == 0 && text_after(buf_str(text), heading);
}

bool shim_is(const char *path)
{
    AUTO_BUF struct buf text = {0};
    return read_shim(path, &text);
}

bool shim_is_current(const char *path)
{
    AUTO_BUF struct buf text = {0}, wanted = {0};
    compose(path, &wanted);
    return read_shim(path, &text) && text_equal(text.data, wanted.data);
}

int shim_write(const char *path, struct error *err)
{
    if (!*directories_binary())
        return error_set(err, 0, "cannot tell where agenttrace is without /proc");
    AUTO_BUF struct buf text = {0};
    compose(path, &text);
    return file_replace(path, text.data, text.length, 0755, err);
}

static char *moved_aside(const char *shim)
{
    AUTO_FREE char *aside = xasprintf("%s" PROFILE_ASIDE_SUFFIX, shim);
    return access(aside, X_OK) == 0 ? TAKE(aside) : NULL;
}

char *shim_real_program(const char *path)
{
    char *real = moved_aside(path);
    AUTO_STRV struct strv candidates = {0};
    which_all(path_basename(path), getenv("PATH"), &candidates);
    for (size_t i = 0; !real && i < candidates.count; i++) {
        AUTO_FREE char *resolved = directories_resolve(candidates.items[i]);
        real = shim_is(resolved) ? moved_aside(resolved) : xstrdup(candidates.items[i]);
    }
    return real;
}
