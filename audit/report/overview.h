/* Several sessions in one view: a line for each, and their findings, denials and hosts added up. */
#pragma once

#include "audit/report/layout.h"

/* `struct overview o = {0}` is empty. */
struct overview {
    json_t *sessions;  /* an object for each; docs/reference/json.md lists the fields */
    struct report sum; /* only its findings, denials and hosts; it has no session */
};

/* Keeps nothing of `report`. */
void overview_add(struct overview *overview, const struct report *report);

/* After the last overview_add(), and before what follows. */
void overview_finish(struct overview *overview);

void overview_lay_out(struct page *page, const struct overview *overview);

/* A new reference. */
MUST_USE json_t *overview_json(const struct overview *overview);

void overview_free(struct overview *overview);
