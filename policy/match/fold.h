/* Matching names as a file system that folds case does, where SECRETS/ and secrets./ both open secrets/.
 *
 * File systems differ in what they fold, so two names count as alike here if any of them might think so:
 * names that differ in case, in how an accent is encoded, in characters that have no width, or in dots and
 * spaces at a component's end. */
#pragma once

#include "policy/match/pattern.h"

/* Replaces `out` with the form that the path shares with all that are alike. */
void fold_path(const char *path, struct buf *out);

/* Makes *out a pattern that matches the folded form of whatever `pattern` matches, and perhaps more. Returns
 * false, with *out untouched, if `pattern` itself is one. */
bool pattern_fold(const struct pattern *pattern, struct pattern *out);

/* Finds a path that is alike to `path` and that the pattern matches: for "/[A-Z]ork/.env" and "/work/.ENV"
 * that is
 * "/Work/.env". With `below`, it is enough that the pattern could match names below that path. */
bool pattern_respell(const struct pattern *pattern, const char *path, bool below, struct buf *out);
