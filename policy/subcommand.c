#include "policy/subcommand.h"

#include "policy/util/text.h"

/* Lists of words, each with a space on both sides. */
#define TOOLS                                                                                                \
    " git hg svn jj gh glab docker podman kubectl helm terraform tofu aws gcloud az npm pnpm yarn bun deno " \
    "cargo rustup go pip pip3 pipx uv poetry conda gem bundle composer dotnet apt apt-get dnf brew "         \
    "systemctl "
#define GIT_OPTIONS_WITH_VALUE \
    " -C -c --git-dir --work-tree --namespace --config-env --attr-source --super-prefix --shallow-file "
#define GIT_SWITCHES                                                                                \
    " -p -P --paginate --no-pager --bare --no-replace-objects --no-lazy-fetch --no-optional-locks " \
    "--no-advice "                                                                                  \
    "--literal-pathspecs --no-literal-pathspecs --glob-pathspecs --noglob-pathspecs --icase-pathspecs "

static bool is_listed(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; length && !strchr(word, ' ') && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static bool is_one_of(const struct request *request, const char *tools)
{
    return request->kind == KIND_COMMAND &&
           (is_listed(tools, path_basename(request->target)) ||
            (request->second && is_listed(tools, path_basename(request->second))));
}

bool command_has_subcommands(const struct request *request)
{
    return is_one_of(request, TOOLS);
}

/* The arguments, as the tool sees them. */
struct words {
    const struct request *request;
    bool is_git;
    size_t first; /* 0 when git was called as git-push, which makes argv[0] the subcommand; else 1 */
};

static struct words words_of(const struct request *request)
{
    bool is_git = is_one_of(request, " git ");
    return (struct words){request, is_git,
                          !(is_git && request->argc && text_after(path_basename(request->argv[0]), "git-"))};
}

static const char *word_at(const struct words *words, size_t index)
{
    return index ? words->request->argv[index] : path_basename(words->request->argv[0]) + strlen("git-");
}

enum {
    STANDS_ALONE = 1,
    TAKES_NEXT = 2,
};

/* How the word may be read as an option; 0 when it is none. `cargo +nightly` names a toolchain. */
static unsigned option_readings(const struct words *words, const char *word, bool before_subcommand)
{
    if (word[0] != '-' || !word[1])
        return word[0] == '+' && before_subcommand ? STANDS_ALONE : 0;
    if (text_equal(word, "--") || (word[1] == '-' && strchr(word, '=')))
        return STANDS_ALONE;
    if (words->is_git && before_subcommand && is_listed(GIT_OPTIONS_WITH_VALUE, word))
        return TAKES_NEXT;
    return words->is_git && before_subcommand && is_listed(GIT_SWITCHES, word) ? STANDS_ALONE
                                                                               : STANDS_ALONE | TAKES_NEXT;
}

/* The index of the word where the reading with this number finds the subcommand; argc after the last. */
static size_t find_start(const struct words *words, size_t reading)
{
    unsigned reached = 1; /* bit N: some reading goes on N words from here */
    for (size_t i = words->first; i < words->request->argc && reached; i++, reached >>= 1) {
        unsigned readings = reached & 1 ? option_readings(words, word_at(words, i), true) : 0;
        if ((reached & 1) && !readings && reading-- == 0)
            return i;
        reached |= readings << 1;
    }
    return words->request->argc;
}

const char *subcommand_of(const struct request *request)
{
    const struct words words = words_of(request);
    size_t start = find_start(&words, 0);
    bool certain = start < request->argc && find_start(&words, 1) == request->argc;
    return certain && command_has_subcommands(request) ? word_at(&words, start) : NULL;
}

bool subcommand_join(const struct request *request, size_t reading, struct buf *out)
{
    const struct words words = words_of(request);
    size_t start = command_has_subcommands(request) ? find_start(&words, reading) : request->argc;
    for (size_t i = start; i < request->argc; i++)
        buf_printf(out, i > start ? " %s" : "%s", word_at(&words, i));
    return start < request->argc;
}

/* All readings are followed at once. Each of `states` is a set of how many wanted words a reading has found
 * by the time that it reaches this word, the next, and the one after that. */
enum subcommand_match subcommand_match(const struct request *request, const char *wanted)
{
    const char *parts[SUBCOMMAND_MAX_WORDS];
    size_t count = 0;
    for (; *(wanted += strspn(wanted, " ")) && count < SUBCOMMAND_MAX_WORDS; wanted += strcspn(wanted, " "))
        parts[count++] = wanted;
    const struct words words = words_of(request);
    unsigned states[3] = {1, 0, 0};
    bool found = false, missed = false;
    for (size_t i = words.first; i < request->argc && (states[0] | states[1]); i++) {
        const char *word = word_at(&words, i);
        for (size_t done = 0; done < count; done++) {
            if (!(states[0] >> done & 1))
                continue;
            unsigned readings = option_readings(&words, word, done == 0);
            size_t length = strcspn(parts[done], " ");
            if (readings) {
                states[1] |= readings & STANDS_ALONE ? 1U << done : 0;
                states[2] |= readings & TAKES_NEXT ? 1U << done : 0;
            } else if (strlen(word) != length || memcmp(word, parts[done], length) != 0) {
                missed = true;
            } else if (done + 1 == count) {
                found = true;
            } else {
                states[1] |= 1U << (done + 1);
            }
        }
        states[0] = states[1];
        states[1] = states[2];
        states[2] = 0;
    }
    /* A reading that runs out of words has no subcommand at all, so it is no other one. */
    return !found ? SUBCOMMAND_NO : missed ? SUBCOMMAND_PERHAPS : SUBCOMMAND_YES;
}

int subcommand_check(const char *wanted, struct error *err)
{
    size_t count = 0;
    bool plain = !strpbrk(wanted, "*?[{^$|\\\t\n");
    for (const char *at = wanted; *(at += strspn(at, " ")); at += strcspn(at, " "), count++)
        plain &= *at != '-' && *at != '+';
    if (plain && count > 0 && count <= SUBCOMMAND_MAX_WORDS)
        return 0;
    return error_set(err, 0,
                     "\"%.40s\" is not a subcommand: write up to %d plain words, such as push or \"remote "
                     "add\"; options and patterns go in args_patterns",
                     wanted, SUBCOMMAND_MAX_WORDS);
}
