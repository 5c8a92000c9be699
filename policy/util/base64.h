/* Base64 with the standard alphabet. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/span.h"

void base64_add(struct buf *out, struct span bytes);

/* Appends the bytes that `text` stands for, ignoring white space. Appends nothing if it is malformed. */
bool base64_add_decoded(struct buf *out, struct span text);
