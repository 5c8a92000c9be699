#include "policy/spelling.h"

#include "policy/decide/judge.h"
#include "policy/decide/spelling.h"
#include "policy/match/fold.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/utf8.h"

struct restrictions {
    struct path_index folded;
    const struct pattern **originals; /* for each entry of `folded` */
    struct pattern **owned;
    size_t owned_count;
};

static struct pattern *keep(struct restrictions *restrictions, struct pattern pattern)
{
    struct pattern *kept = xmalloc(sizeof *kept);
    *kept = pattern;
    return *ARRAY_PUSH(restrictions->owned, restrictions->owned_count) = kept;
}

/* A command rule can give a file's name alone. This makes a pattern for that name in any directory. */
static struct pattern pattern_of_name(const struct pattern *name)
{
    struct pattern path = {.prefix = xstrdup(""), .separator = '/'};
    ARRAY_PUSH(path.tokens, path.token_count)->type = TOKEN_GLOBSTAR;
    ARRAY_PUSH(path.tokens, path.token_count)->character = '/';
    if (name->prefix_length + name->token_count + 2 > PATTERN_MAX_TOKENS)
        return path;
    /* These two spare most paths a run of the automaton. */
    path.needle = *name->prefix ? xstrdup(name->prefix) : NULL;
    path.component = *name->prefix && !name->token_count ? xstrdup(name->prefix) : NULL;
    for (const char *at = name->prefix; *at;)
        ARRAY_PUSH(path.tokens, path.token_count)->character = utf8_take(&at);
    for (size_t i = 0; i < name->token_count; i++) {
        struct token *token = ARRAY_PUSH(path.tokens, path.token_count);
        *token = name->tokens[i];
        token->ranges = NULL;
        token->range_count = 0;
        for (size_t j = 0; j < name->tokens[i].range_count; j++)
            *ARRAY_PUSH(token->ranges, token->range_count) = name->tokens[i].ranges[j];
    }
    return path;
}

static void add(struct restrictions *restrictions, const struct rule *rule, const struct pattern *pattern)
{
    if (!pattern->separator)
        pattern = keep(restrictions, pattern_of_name(pattern));
    struct pattern folded;
    size_t count = restrictions->folded.count;
    *ARRAY_PUSH(restrictions->originals, count) = pattern;
    index_add(&restrictions->folded, rule,
              pattern_fold(pattern, &folded) ? keep(restrictions, folded) : pattern);
}

/* Everything that starts with the path, which takes in a database's side files. */
static struct pattern pattern_of_protection(const struct protection *protection)
{
    struct pattern pattern = {
        .prefix = xstrdup(protection->path), .prefix_length = strlen(protection->path), .separator = '/'};
    ARRAY_PUSH(pattern.tokens, pattern.token_count)->type = TOKEN_GLOBSTAR;
    return pattern;
}

struct restrictions *restrictions_new(const struct policy *policy)
{
    static const enum request_kind kinds[] = {KIND_FILE, KIND_UNIX, KIND_COMMAND};
    struct restrictions *restrictions = xcalloc(1, sizeof *restrictions);
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        for (size_t i = 0; i < policy->rules[kinds[k]].count; i++) {
            const struct rule *rule = policy->rules[kinds[k]].items[i];
            bool restricts = rule->decision != DECISION_ALLOW || rule->is_awaited;
            for (size_t j = 0; restricts && j < rule->subjects.count; j++)
                add(restrictions, rule, &rule->subjects.items[j].pattern);
        }
    }
    for (size_t i = 0; i < policy->protection_count; i++)
        add(restrictions, NULL, keep(restrictions, pattern_of_protection(&policy->protections[i])));
    return restrictions;
}

void restrictions_free(struct restrictions *restrictions)
{
    if (!restrictions)
        return;
    for (size_t i = 0; i < restrictions->owned_count; i++) {
        pattern_free(restrictions->owned[i]);
        free(restrictions->owned[i]);
    }
    free(restrictions->owned);
    free(restrictions->originals);
    index_free(&restrictions->folded);
    free(restrictions);
}

struct search {
    const struct restrictions *restrictions;
    enum request_kind kind;
    const char *path;
    struct buf folded;
    const char *directory; /* the same, with a slash after it */
    struct strv *out;
};

static bool is_of_kind(const struct index_entry *entry, const void *context)
{
    return !entry->rule || entry->rule->kind == ((const struct search *)context)->kind;
}

static void add_spelling(const struct search *search, const struct index_entry *entry, bool below)
{
    const struct pattern *original =
        search->restrictions->originals[entry - search->restrictions->folded.entries];
    AUTO_BUF struct buf spelling = {0};
    if ((below || !pattern_match(original, search->path)) &&
        pattern_respell(original, search->path, below, &spelling) && !text_equal(spelling.data, search->path))
        strv_add_unique(search->out, spelling.data);
}

static void add_spelling_for_below(const struct index_entry *entry, void *context)
{
    const struct search *search = context;
    struct outlook outlook;
    pattern_outlook(entry->pattern, search->directory, &outlook);
    /* Most patterns hold at any depth of the workspace, and spell out no name of this path but the
     * workspace's. */
    const struct pattern *original =
        search->restrictions->originals[entry - search->restrictions->folded.entries];
    bool spelled_alike = outlook.idle && text_after(search->path, original->prefix);
    if (outlook.reach != REACH_NONE && !spelled_alike && is_of_kind(entry, search))
        add_spelling(search, entry, true);
}

bool request_brings_names_below(const struct request *request)
{
    if (request->kind != KIND_FILE)
        return false;
    return request->operation == OP_SYMLINK ||
           ((request_new_name(request) || request->operation == OP_DELETE) &&
            (request->facts & (FACT_DIRECTORY | FACT_SYMLINK)));
}

void policy_respell(const struct policy *policy, const struct request *request, const char *path,
                    struct strv *out)
{
    if (request->kind > KIND_UNIX || request->kind == KIND_NETWORK || path[0] != '/' || !path[1])
        return;
    const struct path_index *index = &policy->restrictions->folded;
    struct search search = {
        .restrictions = policy->restrictions, .kind = request->kind, .path = path, .out = out};
    fold_path(path, &search.folded);
    const struct index_entry *entry = NULL;
    while ((entry = index_find(index, search.folded.data, entry, is_of_kind, &search)))
        add_spelling(&search, entry, false);
    if (request_brings_names_below(request) && !(request->facts & FACT_CARRIED)) {
        AUTO_FREE char *directory = outlook_directory(search.folded.data);
        search.directory = directory;
        index_visit(index, search.folded.data, true, add_spelling_for_below, &search);
    }
    buf_free(&search.folded);
}

/* Adds the verdict on another spelling. If only a default denies that spelling, it is ignored: it just means
 * that the rule which allows the name is written in the spelling that the caller used. */
static struct verdict merge(struct verdict verdict, struct verdict other)
{
    if (!other.rule && !other.fixed && !other.inquiry)
        return verdict;
    /* Where a redirect leads is worked out from the name as it was given, which the rule does not match. */
    if (other.decision == DECISION_REDIRECT)
        other.decision = DECISION_DENY;
    struct verdict stricter = verdict_stricter(verdict, other);
    if (stricter.decision != DECISION_DENY && !stricter.inquiry)
        stricter.inquiry = verdict.inquiry ?: other.inquiry;
    return stricter;
}

struct verdict judge_spellings(const struct policy *policy, const struct request *request,
                               request_judge *judge)
{
    AUTO_STRV struct strv targets = {0};
    AUTO_STRV struct strv new_names = {0};
    policy_respell(policy, request, request->target, &targets);
    if (request_new_name(request))
        policy_respell(policy, request, request->second, &new_names);
    struct verdict verdict = judge(policy, request);
    for (size_t i = 0; i < targets.count + new_names.count; i++) {
        struct request other = *request;
        if (i < targets.count)
            other.target = targets.items[i];
        else
            other.second = new_names.items[i - targets.count];
        verdict = merge(verdict, judge(policy, &other));
    }
    return verdict;
}
