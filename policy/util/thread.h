/* Background threads. They take no signals, which all belong to the tracer's thread. */
#pragma once

#include "policy/util/error.h"

#include <pthread.h>

MUST_USE int thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *err);
