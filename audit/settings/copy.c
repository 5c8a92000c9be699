#include "audit/settings/copy.h"

#include "audit/settings/sieve.h"
#include "policy/util/file.h"
#include "policy/util/resource.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define KINDS "audit/data/settings.yaml"
#define SIZE_LIMIT (256 << 10)
#define NOTICE \
    "A copy without comments, logins and unknown keys. The %s bundle of agenttrace opens the real file."

static const struct format {
    const char *name;
    bool (*sieve)(struct sieve *sieve, const struct buf *text, struct buf *out);
    const char *notice;
} formats[] = {
    {"ini", sieve_ini, "# " NOTICE "\n"},
    {"python-ini", sieve_python_ini, "# " NOTICE "\n"},
    {"properties", sieve_properties, "# " NOTICE "\n"},
    {"toml", sieve_toml, "# " NOTICE "\n"},
    {"yaml", sieve_yaml, "# " NOTICE "\n"},
    {"xml", sieve_xml, "<!-- " NOTICE " -->\n"},
};

static const struct format *format_of(const struct yaml_value *kind)
{
    for (size_t i = 0; kind && i < COUNT_OF(formats); i++)
        if (text_equal(formats[i].name, yaml_get(kind, "format")->text))
            return &formats[i];
    return NULL;
}

static void list_harmless_keys(const struct yaml_value *keys, struct sieve *sieve)
{
    for (size_t i = 0; i < yaml_length(keys); i++) {
        const char *glob = yaml_item(keys, i)->text;
        sieve_enter(sieve, glob, strlen(glob));
        /* In a glob, unlike in a key, a slash separates. */
        for (char *at = sieve->path.data; (at = strchr(at, '|'));)
            *at = '/';
        strv_add_owned(&sieve->harmless, buf_take(&sieve->path));
    }
}

static void sieve_free(struct sieve *sieve)
{
    strv_free(&sieve->harmless);
    buf_free(&sieve->path);
}

enum copy_result settings_copy(const char *kind, const struct buf *text, struct buf *out)
{
    const char *table = resource_find(KINDS);
    AUTO_YAML struct yaml_file *file = NULL;
    const struct yaml_value *kinds = NULL;
    struct error ignored;
    buf_set(out, "");
    if (yaml_parse(KINDS, table, strlen(table), &file, &ignored) < 0 || yaml_root(file, &kinds, &ignored) < 0)
        return COPY_FAILED;
    const struct yaml_value *entry = yaml_get(kinds, kind);
    const struct format *format = format_of(entry);
    CLEANUP(sieve_free) struct sieve sieve = {0};
    AUTO_BUF struct buf kept = {0};
    list_harmless_keys(yaml_get(entry, "keys"), &sieve);
    if (!format || !format->sieve(&sieve, text, &kept))
        return COPY_FAILED;
    if (!sieve.left_out) {
        buf_add(out, buf_str(text), text->length);
        return COPY_WHOLE;
    }
    buf_printf(out, format->notice, yaml_get(entry, "bundle")->text);
    buf_add_str(out, buf_str(&kept));
    return !kept.length && yaml_get(entry, "optional") ? COPY_NEEDLESS : COPY_PARTIAL;
}

enum copy_result settings_copy_file(const char *kind, const char *path, struct buf *out)
{
    struct open_how how = {.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS};
    AUTO_CLOSE int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    AUTO_BUF struct buf text = {0};
    struct stat found;
    if (fd < 0 || fstat(fd, &found) < 0 || !S_ISREG(found.st_mode) || fd_read_all(fd, SIZE_LIMIT, &text) < 0)
        return COPY_FAILED;
    return settings_copy(kind, &text, out);
}
