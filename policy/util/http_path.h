/* The one normalisation of a request's path. It makes no system call. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"
#include "policy/util/span.h"

/* How `judged` spells a slash or backslash that was not a plain "/" in the request. */
#define HTTP_INNER_SLASH "%2F"

/* Reads the path at the start of `target`, and ignores the query. Appends two forms of it:
 *
 *     target   /a/%2e%2e/@scope%2fname//%61/?q
 *     sent     /@scope%2fname//%61/       without dot segments, and otherwise as it was spelled
 *     judged   /@scope%2Fname/a           decoded, and without empty segments
 *
 * In `judged` only '/', '%', '?' and '#' stay escaped. Fails for a path that servers could read in ways
 * that `judged` does not show, such as "a%2F..%2Fb". The error quotes nothing. */
MUST_USE int http_path_normalise(struct span target, struct buf *sent, struct buf *judged, struct error *err);
