#include "tracer/loop/errand.h"

#include "policy/util/thread.h"
#include "tracer/loop/wake.h"

/* Whichever side lets go last destroys the errand. */
static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    errand->run(errand);
    pthread_mutex_lock(&errand->lock);
    bool last = errand->abandoned;
    errand->done = true;
    pthread_mutex_unlock(&errand->lock);
    if (last)
        errand->destroy(errand);
    else
        wake_now();
    return NULL;
}

void errand_start(struct errand *errand)
{
    pthread_t thread;
    struct error unused;
    errand->started = true;
    if (thread_start(&thread, run_errand, errand, &unused) == 0)
        pthread_detach(thread);
    else
        run_errand(errand);
}

void errand_release(struct errand *errand)
{
    if (!errand)
        return;
    pthread_mutex_lock(&errand->lock);
    bool last = errand->done || !errand->started;
    errand->abandoned = true;
    pthread_mutex_unlock(&errand->lock);
    if (last)
        errand->destroy(errand);
}

bool errand_enter(struct errand *errand)
{
    pthread_mutex_lock(&errand->lock);
    if (!errand->abandoned)
        return true;
    pthread_mutex_unlock(&errand->lock);
    return false;
}

void errand_leave(struct errand *errand)
{
    pthread_mutex_unlock(&errand->lock);
}
