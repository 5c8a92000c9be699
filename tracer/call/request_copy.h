/* Requests that outlive the buffers that they were decoded into. */
#pragma once

#include "policy/request.h"
#include "policy/util/alloc.h"

/* The request with all its strings, in one block that the caller ends with free(). */
NEVER_NULL struct request *request_copy(const struct request *request);

/* Whether two requests ask for the very same thing, byte for byte. */
bool request_equal(const struct request *a, const struct request *b);
