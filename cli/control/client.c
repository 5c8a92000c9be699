#include "cli/control/client.h"

#include "audit/explain/remedy.h"
#include "audit/mask/mask.h"
#include "audit/read/denial.h"
#include "audit/read/setting.h"
#include "audit/record/value.h"
#include "cli/policy/setup.h"
#include "policy/revision.h"
#include "policy/util/alloc.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

void question_list_free(struct question_list *list)
{
    json_decref(list->texts);
    free(list->items);
    *list = (struct question_list){0};
}

int client_questions(const struct session_entry *session, struct question_list *list, struct error *err)
{
    AUTO_BUF struct buf answer = {0};
    question_list_free(list);
    /* Asking would wake the supervisor, and the user's shell would report that each time. */
    list->suspended = session_is_live(session) && control_read_suspended(session->directory, &answer);
    if (!list->suspended && control_request(session->directory, CONTROL_LIST, &answer, err) < 0)
        return -1;
    list->texts = json_loads(buf_str(&answer), 0, NULL);
    for (size_t i = 0; i < json_array_size(list->texts); i++) {
        struct waiting_question *question = ARRAY_PUSH(list->items, list->count);
        json_int_t id = 0, seq = 0, left = 0;
        if (json_unpack(json_array_get(list->texts, i), "{s:I, s:I, s:I, s:s, s:s, s:s}", "request", &id,
                        "seq", &seq, "seconds_left", &left, "summary", &question->summary, "text",
                        &question->text, "always", &question->always) < 0) {
            question_list_free(list);
            break;
        }
        question->id = (uint64_t)id;
        question->seq = seq;
        question->seconds_left = left;
    }
    if (!json_is_array(list->texts) && answer.length)
        return error_set(err, 0, "the supervisor's answer makes no sense; is it another version?");
    return 0;
}

int client_answer(const struct session_entry *session, uint64_t id, const char *word, struct error *err)
{
    AUTO_BUF struct buf answer = {0};
    AUTO_FREE char *request = xasprintf(CONTROL_ANSWER "%" PRIu64 " %s", id, word);
    return control_request(session->directory, request, &answer, err);
}

static int take_remedy(const struct remedy *remedy, int64_t seq, struct strv *words, struct error *err)
{
    if (!remedy->words.count && !remedy->rule.length)
        return error_set(err, 0, "no grant lifts the denial of event %" PRId64 "%s%s", seq,
                         remedy->note ? ": " : "", remedy->note ?: "");
    for (size_t i = 0; i < remedy->words.count; i += 2) {
        if (!grant_option_is_live(remedy->words.items[i]))
            return error_set(err, 0, "event %" PRId64 " needs %s, which only a new `agenttrace run` can take",
                             seq, remedy->flags.data);
        if (strstr(remedy->words.items[i + 1], MASK_TEXT))
            return error_set(err, 0,
                             "the record masks a secret in the name that event %" PRId64
                             " needs; give %s and the name yourself",
                             seq, remedy->words.items[i]);
        grant_words_add(words, remedy->words.items[i], remedy->words.items[i + 1]);
    }
    if (remedy->rule.length)
        grant_words_add(words, GRANT_RULE, remedy->rule.data);
    return 0;
}

int client_hint(struct reader *reader, int64_t seq, struct strv *words, struct error *err)
{
    const struct session *session = reader_session(reader);
    const struct recorded_event *event = NULL;
    int found = reader_event(reader, seq, &event, err);
    if (found == 0)
        return error_set(err, 0, "session %s has no event %" PRId64, session->start.id, seq);
    int denied = found < 0 ? -1 : denial_test(reader, event, err);
    if (denied < 0)
        return -1;
    if (!denied && !(DECISIONS_REFUSING >> event->decision & 1))
        return error_set(
            err, 0, "event %" PRId64 " was not denied; `agenttrace log --denied` lists those that were", seq);
    AUTO_POLICY struct policy *policy = setting_own_policy(session);
    AUTO_REMEDY struct remedy remedy = {0};
    remedy_find(policy_numbered(policy, event->policy), event, &remedy);
    return take_remedy(&remedy, seq, words, err);
}

int client_grant(const struct session_entry *session, const struct strv *words, struct buf *said,
                 struct error *err)
{
    AUTO_BUF struct buf request = {0};
    buf_add_str(&request, CONTROL_GRANT);
    strv_to_json(words, &request);
    return control_request(session->directory, request.data, said, err);
}

int client_stop(const struct session_entry *session, struct error *err)
{
    AUTO_BUF struct buf answer = {0};
    return control_request(session->directory, CONTROL_STOP, &answer, err);
}
