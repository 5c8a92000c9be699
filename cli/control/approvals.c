#include "cli/control/approvals.h"

#include "cli/control/question.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/map.h"
#include "policy/util/text.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <sys/queue.h>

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
    char *scope;
    char *text;
};

TAILQ_HEAD(questions, question);

struct approvals {
    struct approvals_options options;
    pthread_mutex_t lock; /* guards what follows; never held while a waiter or the sink is called */
    struct questions open;
    struct map lasting; /* scope -> struct answer */
    uint64_t last_id;
    void (*asked)(void *context);
    void *asked_context;
};

static int64_t now_ms(void)
{
    return clock_steady_ns() / NS_PER_MS;
}

static void question_free(struct question *question)
{
    free(question->scope);
    free(question->text);
    free(question);
}

static void record_answer(const struct approvals *approvals, int64_t seq, const struct answer *answer)
{
    const struct event_sink *sink = approvals->options.sink;
    sink->note(sink->context, seq, NOTE_APPROVAL, answer->note);
}

/* Empties `settled`. The answer is in the record before the call is released. */
static void deliver(const struct approvals *approvals, struct questions *settled, const struct answer *answer)
{
    for (struct question *question = TAILQ_FIRST(settled), *next; question; question = next) {
        next = TAILQ_NEXT(question, link);
        if (answer) {
            record_answer(approvals, question->seq, answer);
            question->waiter.answer(question->waiter.context, question->waiter.ticket, answer->proceed);
        }
        question_free(question);
    }
    TAILQ_INIT(settled);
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
    map_free(&approvals->lasting, NULL);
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

enum hook_answer approvals_ask(struct approvals *approvals, const struct event *event, int64_t seq,
                               const struct approval_waiter *waiter)
{
    AUTO_FREE char *scope = question_scope(event);
    pthread_mutex_lock(&approvals->lock);
    const struct answer *known = approvals->asked ? map_get_str(&approvals->lasting, scope) : &unattended;
    if (!known) {
        int64_t timeout_ms =
            event->verdict.timeout_ms ? event->verdict.timeout_ms : approvals->options.timeout_ms;
        struct question *question = xmalloc(sizeof *question);
        *question = (struct question){.id = ++approvals->last_id,
                                      .seq = seq,
                                      .deadline_ms = now_ms() + timeout_ms,
                                      .waiter = *waiter,
                                      .scope = TAKE(scope),
                                      .text = question_describe(event, approvals->options.masker)};
        TAILQ_INSERT_TAIL(&approvals->open, question, link);
        approvals->asked(approvals->asked_context);
    }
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

void approvals_list(struct approvals *approvals, struct strv *out)
{
    pthread_mutex_lock(&approvals->lock);
    int64_t now = now_ms();
    for (struct question *question = TAILQ_FIRST(&approvals->open); question;
         question = TAILQ_NEXT(question, link))
        strv_add_owned(out,
                       xasprintf("%" PRIu64 " %s  denied in: %" PRId64 " s, unless answered\n", question->id,
                                 question->text, (question->deadline_ms - now + 999) / 1000));
    pthread_mutex_unlock(&approvals->lock);
}

static const struct answer *answer_named(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        if (text_equal(answers[i].word, word))
            return &answers[i];
    return NULL;
}

static void settle_scope(struct approvals *approvals, const char *scope, const struct answer *answer,
                         struct questions *settled)
{
    map_entry_str(&approvals->lasting, scope)->value = (void *)answer;
    for (struct question *question = TAILQ_FIRST(&approvals->open), *next; question; question = next) {
        next = TAILQ_NEXT(question, link);
        if (text_equal(question->scope, scope))
            settle(approvals, question, settled);
    }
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
        settle(approvals, question, &settled);
    if (question && answer->lasting)
        settle_scope(approvals, question->scope, answer, &settled);
    pthread_mutex_unlock(&approvals->lock);
    if (!question)
        return error_set(
            err, 0, "request %" PRIu64 " is not waiting: it was answered, timed out or was given up", id);
    deliver(approvals, &settled, answer);
    return 0;
}

int approvals_expire(struct approvals *approvals)
{
    struct questions settled = TAILQ_HEAD_INITIALIZER(settled);
    int64_t now = now_ms(), wait_ms = -1;
    pthread_mutex_lock(&approvals->lock);
    for (struct question *question = TAILQ_FIRST(&approvals->open), *next; question; question = next) {
        next = TAILQ_NEXT(question, link);
        int64_t left = question->deadline_ms - now;
        if (left <= 0)
            settle(approvals, question, &settled);
        else if (wait_ms < 0 || left < wait_ms)
            wait_ms = left;
    }
    pthread_mutex_unlock(&approvals->lock);
    deliver(approvals, &settled, &timed_out);
    return wait_ms > INT_MAX ? INT_MAX : (int)wait_ms;
}
