#include "audit/settings/sieve.h"

#include "audit/mask/mask.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

#define PLAIN "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_:./-"

/* Quotes would turn `true`, `3` and Ruby's `:sources` into strings, so they are added only where needed. */
static void add_scalar(const char *text, struct buf *out)
{
    if (*text && *text != '-' && !text[strspn(text, PLAIN)] && !text_ends_with(text, ":"))
        buf_add_str(out, text);
    else
        yaml_quote(text, out);
}

/* Appends what is kept of a value, as it stands after its key's colon or its dash. */
static void add_value(struct sieve *sieve, const struct yaml_value *value, int indent, struct buf *out)
{
    AUTO_BUF struct buf kept = {0};
    if (value->type == YAML_TEXT && sieve_value(sieve, value->text, &kept)) {
        buf_add_char(out, ' ');
        add_scalar(buf_str(&kept), out);
    }
    for (size_t i = 0; i < value->count; i++) {
        const char *key = value->type == YAML_MAP ? value->items[i]->key : NULL;
        size_t parent = key ? sieve_enter(sieve, key, strlen(key)) : sieve->path.length;
        buf_truncate(&kept, 0);
        if (key && (mask_name_is_secret(key, strlen(key)) || mask_finds_secret(NULL, MASK_VALUES, key)))
            sieve->left_out = true;
        else
            add_value(sieve, value->items[i], indent + 2, &kept);
        buf_truncate(&sieve->path, parent);
        sieve->left_out |= !kept.length;
        if (!kept.length)
            continue;
        buf_printf(out, "\n%*s", indent, "");
        if (key)
            add_scalar(key, out);
        buf_printf(out, "%c%s", key ? ':' : '-', kept.data);
    }
}

bool sieve_yaml(struct sieve *sieve, const struct buf *text, struct buf *out)
{
    AUTO_YAML struct yaml_file *file = NULL;
    const struct yaml_value *root = NULL;
    struct error ignored;
    if (yaml_parse("settings", buf_str(text), text->length, &file, &ignored) < 0 ||
        yaml_root(file, &root, &ignored) < 0)
        return false;
    /* The parser does not report comments. */
    sieve->left_out |= memchr(buf_str(text), '#', text->length) != NULL;
    AUTO_BUF struct buf kept = {0};
    add_value(sieve, root, 0, &kept);
    buf_printf(out, "---%s\n", kept.length ? kept.data : " {}");
    return true;
}
