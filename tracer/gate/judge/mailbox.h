/* Answers that reach the gate's thread from others: approvals, and the look-ups that it has ordered. */
#pragma once

#include "tracer/gate/lookup.h"

struct mailbox;

struct letter {
    uint64_t ticket;
    int code; /* an approval: 0 for yes. A look-up: 0, or an EAI_ code. */
    struct address_list addresses;
};

/* NULL, with errno set, on failure. */
MUST_USE struct mailbox *mailbox_new(lookup_function *resolver);

/* Becomes readable when a letter is posted. */
int mailbox_descriptor(const struct mailbox *mailbox);

void mailbox_post(struct mailbox *mailbox, const struct letter *letter);
bool mailbox_take(struct mailbox *mailbox, struct letter *out);

/* Resolves `host` on another thread, and posts the result under `ticket`. */
void mailbox_order_lookup(struct mailbox *mailbox, uint64_t ticket, const char *host);

/* Does not wait for look-ups, which cannot be cancelled: the last of them frees the mailbox. */
void mailbox_close(struct mailbox *mailbox);
