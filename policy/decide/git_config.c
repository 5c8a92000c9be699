/* Tells harmless changes to a git config from those that could make git run something.
 *
 * This reads a strict subset of git's syntax, and whatever lies outside it is not inert. Both texts
 * are reduced to their entries that are not known to be harmless; those must be the same, in order. */
#include "policy/decide.h"
#include "policy/util/text.h"
#include "policy/util/url.h"

#include <ctype.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
#define BLANKS " \t\r"

/* "*" stands for any subsection. */
static const char inert_keys[] =
    " core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.symlinks"
    " core.ignorecase core.precomposeunicode core.autocrlf core.safecrlf core.eol core.quotepath"
    " core.sparsecheckout core.sparsecheckoutcone core.untrackedcache core.abbrev core.longpaths"
    " index.sparse index.version init.defaultbranch"
    " extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.relativeworktrees"
    " user.name user.email author.name author.email committer.name committer.email user.useconfigonly"
    " branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base branch.*.gh-merge-base"
    " branch.autosetupmerge branch.autosetuprebase"
    " remote.*.fetch remote.*.push remote.*.tagopt remote.*.mirror remote.*.prune remote.*.promisor"
    " remote.*.partialclonefilter remote.*.gh-resolved remote.*.followremotehead"
    " submodule.active submodule.*.active submodule.*.branch"
    " pull.rebase pull.ff push.default push.autosetupremote push.followtags fetch.prune merge.ff"
    " merge.conflictstyle rebase.autostash rebase.autosquash rerere.enabled gc.auto maintenance.auto"
    " color.ui advice.detachedhead lfs.repositoryformatversion ";

static const char location_keys[] = " remote.*.url remote.*.pushurl remote.pushdefault branch.*.remote"
                                    " branch.*.pushremote submodule.*.url ";

struct reader {
    const char *at;
    struct buf section;    /* in lower case, with ".*" if it has a subsection */
    struct buf subsection; /* as written */
    struct buf *kept;
};

/* Git runs a helper for "NAME::..." and for schemes that it does not know, and hands ssh a host that may
 * pose as an option. */
static bool is_ordinary_location(const char *value)
{
    static const char *const schemes[] = {"https", "http", "ssh", "git", "file"};
    if (text_after(value + strspn(value, NAME_CHARACTERS "+."), "::"))
        return false;
    const char *rest = strstr(value, "://") ? NULL : value;
    struct span scheme = url_split(span_of(value)).scheme;
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (span_equal(scheme, schemes[i]))
            rest = value + scheme.length + strlen("://");
    return rest && rest[0] != '-' && !strstr(rest, "@-") && !strstr(rest, "[-") && !strpbrk(rest, "\"\\`$");
}

static void add_lower_case(struct buf *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        buf_add_char(out, (char)tolower((unsigned char)text[i]));
}

static bool read_header(struct reader *reader)
{
    const char *at = reader->at + 1;
    size_t length = strspn(at, NAME_CHARACTERS ".");
    buf_truncate(&reader->section, 0);
    buf_truncate(&reader->subsection, 0);
    add_lower_case(&reader->section, at, length);
    at += length;
    if (text_after(at, " \"")) {
        const char *start = at += 2;
        for (; *at && *at != '"' && *at != '\n'; at++)
            at += at[0] == '\\' && at[1] && at[1] != '\n';
        if (*at != '"')
            return false;
        buf_add_str(&reader->section, ".*");
        buf_add(&reader->subsection, start, (size_t)(at++ - start));
    }
    if (length == 0 || *at != ']')
        return false;
    reader->at = at + 1;
    return true;
}

/* The end of a value's last line, or NULL. A backslash continues the line, but not in a comment. */
static const char *find_value_end(const char *at)
{
    bool quoted = false;
    for (; *at && *at != '\n'; at++) {
        if (!quoted && (*at == '#' || *at == ';'))
            return strchrnul(at, '\n');
        quoted ^= *at == '"';
        if (*at == '\\' && (!*++at || !strchr("\n\\\"ntb", *at)))
            return NULL;
    }
    return quoted ? NULL : at;
}

static bool read_entry(struct reader *reader)
{
    size_t length = strspn(reader->at, NAME_CHARACTERS);
    const char *start = reader->at + length + strspn(reader->at + length, BLANKS);
    if (length == 0 || !strchr("=\n", *start))
        return false;
    start += *start == '=' ? 1 + strspn(start + 1, BLANKS) : 0;
    const char *end = find_value_end(start);
    if (!end)
        return false;
    AUTO_BUF struct buf key = {0};
    AUTO_BUF struct buf value = {0};
    buf_printf(&key, " %s.", buf_str(&reader->section));
    add_lower_case(&key, reader->at, length);
    buf_add_char(&key, ' ');
    buf_add(&value, start, (size_t)(end - start));
    reader->at = end;
    if (strstr(inert_keys, key.data) ||
        (strstr(location_keys, key.data) && is_ordinary_location(buf_str(&value))))
        return true;
    const struct buf *parts[] = {&key, &reader->subsection, &value};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buf_add(reader->kept, buf_str(parts[i]), parts[i]->length + 1);
    return true;
}

static bool keep_active_entries(const char *text, size_t length, struct buf *kept)
{
    AUTO_BUF struct buf copy = {0};
    if (length > 0)
        buf_add(&copy, text, length);
    struct reader reader = {.at = text_after(buf_str(&copy), "\xEF\xBB\xBF") ?: buf_str(&copy), .kept = kept};
    bool valid = strlen(buf_str(&copy)) == length;
    while (valid && *(reader.at += strspn(reader.at, BLANKS "\n"))) {
        if (*reader.at == '#' || *reader.at == ';')
            reader.at = strchrnul(reader.at, '\n');
        else
            valid = *reader.at == '[' ? read_header(&reader) : read_entry(&reader);
    }
    buf_free(&reader.section);
    buf_free(&reader.subsection);
    return valid;
}

bool git_config_change_is_inert(const char *before, size_t before_length, const char *after,
                                size_t after_length)
{
    AUTO_BUF struct buf old = {0};
    AUTO_BUF struct buf new = {0};
    return keep_active_entries(before, before_length, &old) &&
           keep_active_entries(after, after_length, &new) &&
           old.length == new.length &&memcmp(buf_str(&old), buf_str(&new), old.length) == 0;
}
