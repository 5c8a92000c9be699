/* What the user can ask of a live session, for `allow`, `approve` and `watch`. Nothing here prints.
 * Each works while the session is suspended too. err->code is ECONNREFUSED once it has ended. */
#pragma once

#include "audit/read/reader.h"
#include "cli/control/protocol.h"

/* The texts are masked, and safe for a terminal. */
struct waiting_question {
    uint64_t id;
    int64_t seq;
    int64_t seconds_left;
    const char *summary; /* one line: "bash wants to exec git push origin" */
    const char *text;    /* several: who, what, the rule and why */
    const char *always;  /* what "always" and "never" would cover: "changing anything in /srv/data" */
};

struct question_list {
    struct waiting_question *items; /* oldest first */
    size_t count;
    bool suspended; /* the session is, as after Ctrl-Z, and no time runs out */
    struct json_t *texts;
};

/* Replaces the list, which starts zeroed. It is cheap enough to call ten times a second. */
MUST_USE int client_questions(const struct session_entry *session, struct question_list *list,
                              struct error *err);
void question_list_free(struct question_list *list);
#define AUTO_QUESTION_LIST CLEANUP(question_list_free)

/* `word` is yes, no, always or never. */
MUST_USE int client_answer(const struct session_entry *session, uint64_t id, const char *word,
                           struct error *err);

/* Appends the grant that the hint for a denial names, as words (see grant_words_add()). Fails, saying why,
 * when the event is no denial or nothing would lift it in a running session. */
MUST_USE int client_hint(struct reader *reader, int64_t seq, struct strv *words, struct error *err);

/* Grants the words, and replaces `said` with lines for the user: what that opens, and warnings.
 * To keep the grant for later sessions too, see cli/policy/saved.h. */
MUST_USE int client_grant(const struct session_entry *session, const struct strv *words, struct buf *said,
                          struct error *err);

/* Asks the session to end, and does not wait for that. */
MUST_USE int client_stop(const struct session_entry *session, struct error *err);
