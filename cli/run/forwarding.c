#include "cli/run/forwarding.h"

static int64_t on_event(void *context, const struct event *event, struct error *err)
{
    const struct event_sink *next = context;
    return next->event(next->context, event, err);
}

static void on_result(void *context, int64_t seq, int code)
{
    const struct event_sink *next = context;
    next->result(next->context, seq, code);
}

static void on_note(void *context, int64_t seq, enum note_kind kind, const char *text)
{
    const struct event_sink *next = context;
    next->note(next->context, seq, kind, text);
}

static void on_traffic(void *context, int64_t seq, uint64_t sent, uint64_t received)
{
    const struct event_sink *next = context;
    next->traffic(next->context, seq, sent, received);
}

static void on_image_started(void *context, const struct process_image *image)
{
    const struct event_sink *next = context;
    next->image_started(next->context, image);
}

static void on_image_ended(void *context, uint64_t id, int64_t end_ns, int wait_status)
{
    const struct event_sink *next = context;
    next->image_ended(next->context, id, end_ns, wait_status);
}

struct event_sink forwarding_sink(struct event_sink *next)
{
    return (struct event_sink){
        .context = next,
        .event = on_event,
        .result = on_result,
        .note = on_note,
        .traffic = on_traffic,
        .image_started = on_image_started,
        .image_ended = on_image_ended,
    };
}
