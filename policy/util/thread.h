/* Background threads. They take no signals, which all belong to the tracer's thread. */
#pragma once

#include "policy/util/error.h"

#include <pthread.h>

MUST_USE int thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *err);

/* If the calling thread is on this processor, moves it to another. It stays free to go anywhere later. */
void thread_leave_processor(int processor);
