#include "tracer/gate/loop.h"

#include "policy/util/alloc.h"

#include <event2/event.h>
#include <event2/event_struct.h>

struct loop {
    struct event_base *base;
};

struct watch {
    struct event event;
    watch_handler *handler;
    void *context;
};

/* The terminal belongs to the command, and every failure shows in a return value too. */
static void discard_log(int severity, const char *message)
{
    (void)severity;
    (void)message;
}

struct loop *loop_new(void)
{
    event_set_log_callback(discard_log);
    struct event_config *config = event_config_new();
    if (!config)
        return NULL;
    event_config_require_features(config, EV_FEATURE_ET);
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    if (!base)
        return NULL;
    struct loop *loop = xmalloc(sizeof *loop);
    loop->base = base;
    return loop;
}

void loop_run(struct loop *loop)
{
    event_base_loop(loop->base, EVLOOP_NO_EXIT_ON_EMPTY);
}

void loop_stop(struct loop *loop)
{
    event_base_loopbreak(loop->base);
}

void loop_free(struct loop *loop)
{
    if (loop)
        event_base_free(loop->base);
    free(loop);
}

static void dispatch(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    struct watch *watch = argument;
    watch->handler(watch->context,
                   (what & EV_READ ? READY_TO_READ : 0) | (what & EV_WRITE ? READY_TO_WRITE : 0));
}

static struct watch *watch_new(struct loop *loop, int fd, short what, watch_handler *handler, void *context)
{
    struct watch *watch = xmalloc(sizeof *watch);
    *watch = (struct watch){.handler = handler, .context = context};
    event_assign(&watch->event, loop->base, fd, what, dispatch, watch);
    return watch;
}

static struct watch *watch_edges(struct loop *loop, int fd, short what, watch_handler *handler, void *context)
{
    struct watch *watch = watch_new(loop, fd, (short)(what | EV_ET | EV_PERSIST), handler, context);
    if (event_add(&watch->event, NULL) == 0)
        return watch;
    watch_free(watch);
    return NULL;
}

struct watch *watch_descriptor(struct loop *loop, int fd, watch_handler *handler, void *context)
{
    return watch_edges(loop, fd, EV_READ | EV_WRITE, handler, context);
}

struct watch *watch_input(struct loop *loop, int fd, watch_handler *handler, void *context)
{
    return watch_edges(loop, fd, EV_READ, handler, context);
}

struct watch *watch_timer(struct loop *loop, watch_handler *handler, void *context)
{
    return watch_new(loop, -1, 0, handler, context);
}

void watch_arm(struct watch *timer, int milliseconds)
{
    event_add(&timer->event, &(struct timeval){milliseconds / 1000, milliseconds % 1000 * 1000});
}

void watch_disarm(struct watch *timer)
{
    event_del(&timer->event);
}

void watch_free(struct watch *watch)
{
    if (watch)
        event_del(&watch->event);
    free(watch);
}
