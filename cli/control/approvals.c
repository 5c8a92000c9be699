#include "cli/control/approvals.h"

#include "cli/control/question.h"
#include "cli/control/scope.h"
#include "policy/revision.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <sys/queue.h>

/* How long after an answer the same process may still be busy with the same act. */
#define SAME_ACT_MS 3000

struct answer {
    const char *word; /* as `approve` sends it */
    const char *note; /* as the record keeps it */
    bool proceed;
    bool lasting;
};

static const struct answer answers[] = {
    {.word = "yes", .note = "yes", .proceed = true},
    {.word = "always", .note = "always", .proceed = true, .lasting = true},
    {.word = "no", .note = "no"},
    {.word = "never", .note = "no", .lasting = true},
};
static const struct answer timed_out = {.note = "timeout"};
static const struct answer unattended = {.note = "headless"};

struct question {
    TAILQ_ENTRY(question) link;
    uint64_t id;
    int64_t seq;
    int64_t deadline_ms;
    struct approval_waiter waiter;
    struct scope scope;
    json_t *description;
};

TAILQ_HEAD(questions, question);

/* An answer that settles later calls too. */
struct precedent {
    struct scope scope;
    const struct answer *answer;
    int64_t until_ms; /* unless the answer is lasting */
};

struct approvals {
    struct approvals_options options;
    pthread_mutex_t lock; /* guards what follows; never held while a waiter or the sink is called */
    struct questions open;
    struct precedent *precedents;
    size_t precedent_count;
    uint64_t last_id;
    int64_t paused_ms;       /* in all, so far */
    int64_t paused_since_ms; /* 0 while time runs */
    void (*asked)(void *context);
    void *asked_context;
};

/* Time stands still while the session is suspended. */
static int64_t now_ms(const struct approvals *approvals)
{
    return (approvals->paused_since_ms ?: clock_steady_ns() / NS_PER_MS) - approvals->paused_ms;
}

void approvals_pause(struct approvals *approvals, bool paused)
{
    pthread_mutex_lock(&approvals->lock);
    int64_t steady_ms = clock_steady_ns() / NS_PER_MS;
    approvals->paused_ms = steady_ms - now_ms(approvals);
    approvals->paused_since_ms = paused ? steady_ms : 0;
    pthread_mutex_unlock(&approvals->lock);
}

static void record_answer(const struct approvals *approvals, int64_t seq, const struct answer *answer)
{
    const struct event_sink *sink = approvals->options.sink;
    sink->note(sink->context, seq, NOTE_APPROVAL, answer->note);
}

/* Empties `settled`, and returns how many it held. The answer is in the record before the call is released.
 */
static size_t deliver(const struct approvals *approvals, struct questions *settled,
                      const struct answer *answer)
{
    size_t count = 0;
    for (struct question *question = TAILQ_FIRST(settled), *next; question; question = next, count++) {
        next = TAILQ_NEXT(question, link);
        if (answer) {
            record_answer(approvals, question->seq, answer);
            question->waiter.answer(question->waiter.context, question->waiter.ticket, answer->proceed);
        }
        scope_free(&question->scope);
        json_decref(question->description);
        free(question);
    }
    TAILQ_INIT(settled);
    return count;
}

static void settle(struct approvals *approvals, struct question *question, struct questions *settled)
{
    TAILQ_REMOVE(&approvals->open, question, link);
    TAILQ_INSERT_TAIL(settled, question, link);
}

struct approvals *approvals_new(const struct approvals_options *options)
{
    struct approvals *approvals = xcalloc(1, sizeof *approvals);
    approvals->options = *options;
    pthread_mutex_init(&approvals->lock, NULL);
    TAILQ_INIT(&approvals->open);
    return approvals;
}

void approvals_free(struct approvals *approvals)
{
    if (!approvals)
        return;
    deliver(approvals, &approvals->open, NULL);
    for (size_t i = 0; i < approvals->precedent_count; i++)
        scope_free(&approvals->precedents[i].scope);
    free(approvals->precedents);
    pthread_mutex_destroy(&approvals->lock);
    free(approvals);
}

void approvals_attend(struct approvals *approvals, void (*asked)(void *context), void *context)
{
    pthread_mutex_lock(&approvals->lock);
    approvals->asked = asked;
    approvals->asked_context = context;
    pthread_mutex_unlock(&approvals->lock);
}

static void drop_stale_precedents(struct approvals *approvals)
{
    size_t kept = 0;
    for (size_t i = 0; i < approvals->precedent_count; i++) {
        struct precedent *precedent = &approvals->precedents[i];
        if (precedent->answer->lasting || precedent->until_ms > now_ms(approvals))
            approvals->precedents[kept++] = *precedent;
        else
            scope_free(&precedent->scope);
    }
    approvals->precedent_count = kept;
}

/* The newest answer wins. */
static const struct answer *find_precedent(struct approvals *approvals, const struct asked_call *call)
{
    drop_stale_precedents(approvals);
    for (size_t i = approvals->precedent_count; i-- > 0;) {
        const struct precedent *precedent = &approvals->precedents[i];
        if (precedent->answer->lasting
                ? scope_covers(&precedent->scope, policy_current(approvals->options.policy), call)
                : asked_call_continues(&precedent->scope.call, precedent->answer->proceed, call))
            return precedent->answer;
    }
    return NULL;
}

static void open_question(struct approvals *approvals, const struct event *event, int64_t seq,
                          const struct approval_waiter *waiter)
{
    struct question *question = xmalloc(sizeof *question);
    *question = (struct question){
        .id = ++approvals->last_id,
        .seq = seq,
        .deadline_ms = now_ms(approvals) + (event->verdict.timeout_ms ?: approvals->options.timeout_ms),
        .waiter = *waiter,
    };
    scope_choose(&question->scope, policy_current(approvals->options.policy), event);
    question->description =
        question_describe(event, buf_str(&question->scope.description), approvals->options.masker);
    TAILQ_INSERT_TAIL(&approvals->open, question, link);
    approvals->asked(approvals->asked_context);
}

enum hook_answer approvals_ask(struct approvals *approvals, const struct event *event, int64_t seq,
                               const struct approval_waiter *waiter)
{
    const struct asked_call call = {
        .request = event->request, .rule = event->verdict.rule_name, .pid = event->pid};
    pthread_mutex_lock(&approvals->lock);
    const struct answer *known = approvals->asked ? find_precedent(approvals, &call) : &unattended;
    if (!known)
        open_question(approvals, event, seq, waiter);
    pthread_mutex_unlock(&approvals->lock);
    if (!known)
        return HOOK_PARK;
    record_answer(approvals, seq, known);
    return known->proceed ? HOOK_PROCEED : HOOK_REFUSE;
}

void approvals_withdraw(struct approvals *approvals, void *context, uint64_t ticket)
{
    struct questions settled = TAILQ_HEAD_INITIALIZER(settled);
    pthread_mutex_lock(&approvals->lock);
    struct question *question = TAILQ_FIRST(&approvals->open);
    while (question && (question->waiter.context != context || question->waiter.ticket != ticket))
        question = TAILQ_NEXT(question, link);
    if (question)
        settle(approvals, question, &settled);
    pthread_mutex_unlock(&approvals->lock);
    deliver(approvals, &settled, NULL);
}

json_t *approvals_list(struct approvals *approvals)
{
    json_t *list = json_array();
    pthread_mutex_lock(&approvals->lock);
    for (struct question *question = TAILQ_FIRST(&approvals->open); question;
         question = TAILQ_NEXT(question, link)) {
        json_t *item = json_deep_copy(question->description);
        json_object_set_new(item, "request", json_integer((json_int_t)question->id));
        json_object_set_new(item, "seq", json_integer(question->seq));
        json_object_set_new(item, "seconds_left",
                            json_integer((question->deadline_ms - now_ms(approvals) + 999) / 1000));
        json_array_append_new(list, item);
    }
    pthread_mutex_unlock(&approvals->lock);
    return list;
}

static const struct answer *answer_named(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        if (text_equal(answers[i].word, word))
            return &answers[i];
    return NULL;
}

/* Settles the question and the open ones that the answer covers, and keeps it for those to come. */
static void apply(struct approvals *approvals, struct question *answered, const struct answer *answer,
                  struct questions *settled)
{
    settle(approvals, answered, settled);
    const struct scope *scope = &answered->scope;
    for (struct question *question = TAILQ_FIRST(&approvals->open), *next; question; question = next) {
        next = TAILQ_NEXT(question, link);
        if (asked_call_equal(&scope->call, &question->scope.call) ||
            (answer->lasting &&
             scope_covers(scope, policy_current(approvals->options.policy), &question->scope.call)))
            settle(approvals, question, settled);
    }
    *ARRAY_PUSH(approvals->precedents, approvals->precedent_count) =
        (struct precedent){*scope, answer, now_ms(approvals) + SAME_ACT_MS};
    answered->scope = (struct scope){0};
}

int approvals_answer(struct approvals *approvals, uint64_t id, const char *word, struct error *err)
{
    const struct answer *answer = answer_named(word);
    if (!answer)
        return error_set(err, 0, "unknown answer '%s'", word);

    struct questions settled = TAILQ_HEAD_INITIALIZER(settled);
    pthread_mutex_lock(&approvals->lock);
    struct question *question = TAILQ_FIRST(&approvals->open);
    while (question && question->id != id)
        question = TAILQ_NEXT(question, link);
    if (question)
        apply(approvals, question, answer, &settled);
    pthread_mutex_unlock(&approvals->lock);
    if (!question)
        return error_set(
            err, 0, "request %" PRIu64 " is not waiting: it was answered, timed out or was given up", id);
    deliver(approvals, &settled, answer);
    return 0;
}

size_t approvals_review(struct approvals *approvals)
{
    struct questions settled = TAILQ_HEAD_INITIALIZER(settled);
    const struct policy *policy = policy_current(approvals->options.policy);
    pthread_mutex_lock(&approvals->lock);
    for (struct question *question = TAILQ_FIRST(&approvals->open), *next; question; question = next) {
        next = TAILQ_NEXT(question, link);
        if (decision_grants(policy_decide(policy, &question->scope.call.request).decision))
            settle(approvals, question, &settled);
    }
    pthread_mutex_unlock(&approvals->lock);
    return deliver(approvals, &settled, answer_named("yes"));
}

int approvals_expire(struct approvals *approvals)
{
    struct questions settled = TAILQ_HEAD_INITIALIZER(settled);
    pthread_mutex_lock(&approvals->lock);
    int64_t wait_ms = -1;
    for (struct question *question = TAILQ_FIRST(&approvals->open); question;) {
        int64_t left = question->deadline_ms - now_ms(approvals);
        if (left <= 0)
            apply(approvals, question, &timed_out, &settled);
        else if (wait_ms < 0 || left < wait_ms)
            wait_ms = left;
        /* apply() may have settled later questions too. */
        question = left <= 0 ? TAILQ_FIRST(&approvals->open) : TAILQ_NEXT(question, link);
    }
    pthread_mutex_unlock(&approvals->lock);
    deliver(approvals, &settled, &timed_out);
    return wait_ms > INT_MAX ? INT_MAX : (int)wait_ms;
}
