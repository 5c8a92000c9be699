#include "tracer/gate/relay/relay.h"

#include "policy/util/clock.h"
#include "policy/util/file.h"
#include "policy/util/text.h"
#include "tracer/gate/relay/authority.h"
#include "tracer/gate/relay/cell.h"
#include "tracer/gate/relay/connection.h"

#include <sys/mman.h>

#define TRAFFIC_INTERVAL_MS 5000
#define DRAIN_TIME_NS (2 * NS_PER_SECOND)
#define DRAIN_INTERVAL_MS 1
#define ROOTS_MAX ((size_t)64 << 20)

struct process {
    struct relay relay;
    struct watch *sweep;
    int64_t stop_deadline_ns; /* 0 until MESSAGE_STOP */

    /* What the first messages bring. */
    struct strv names;
    struct buf roots;
    bool speaks_tls;
    unsigned secret_count;
};

/* A client may write and exit at once, and end the session with it. Its data must still arrive. */
static void stop_when_drained(struct process *process)
{
    struct relay *relay = &process->relay;
    bool waits = false;
    for (struct connection *each = LIST_FIRST(&relay->connections); each; each = LIST_NEXT(each, siblings))
        waits |= connection_has_undelivered(each) && clock_steady_ns() < process->stop_deadline_ns;
    for (struct connection *each = LIST_FIRST(&relay->connections), *following; each && !waits;
         each = following) {
        following = LIST_NEXT(each, siblings);
        connection_close(each, false);
    }
    if (waits || !channel_is_flushed(relay->channel))
        watch_arm(process->sweep, DRAIN_INTERVAL_MS);
    else
        _exit(0);
}

static void on_sweep(void *context, unsigned ready)
{
    (void)ready;
    struct process *process = context;
    if (process->stop_deadline_ns) {
        stop_when_drained(process);
        return;
    }
    for (struct connection *each = LIST_FIRST(&process->relay.connections); each;
         each = LIST_NEXT(each, siblings))
        connection_report_traffic(each, false);
    watch_arm(process->sweep, TRAFFIC_INTERVAL_MS);
}

/* No client's byte has been read yet: the supervisor sends clients only after MESSAGE_START. */
static int start(struct process *process, const struct message *message, struct error *err)
{
    struct relay *relay = &process->relay;
    AUTO_BUF struct buf certificate = {0}, roots = process->roots;
    AUTO_CLOSE int shared = message->fd;
    process->roots = (struct buf){0};
    relay->timeout_ms = message->code;
    relay->awakenings = mmap(NULL, sizeof *relay->awakenings, PROT_READ, MAP_SHARED, shared, 0);
    if (relay->awakenings == MAP_FAILED)
        return error_set(err, errno, "cannot share memory with the supervisor");
    relay->released = message->first;
    if ((process->speaks_tls && openssl_load(err) < 0) || cell_lock(err) < 0 ||
        (process->names.count && authority_make(&process->names, &certificate, err) < 0))
        return -1;
    /* Reading the roots takes a while, in which the command can start. */
    channel_send(relay->channel, &(struct message){MESSAGE_READY, .text = {certificate.data}});
    watch_arm(process->sweep, TRAFFIC_INTERVAL_MS);
    return process->speaks_tls ? cipher_set_up((struct span){buf_str(&roots), roots.length}, err) : 0;
}

static int take_setting(struct process *process, const struct message *message, struct error *err)
{
    struct relay *relay = &process->relay;
    switch (message->type) {
    case MESSAGE_PROXY:
        return proxy_parse(
            message->text[0],
            message->code == WAY_PLAIN_PROXY ? &relay->upstream.plain : &relay->upstream.tunnels, err);
    case MESSAGE_SECRET:
        needles_add(&relay->secrets, message->text[0], message->text[1],
                    UINT64_C(1) << process->secret_count);
        needles_add(&relay->stand_ins, message->text[1], message->text[0],
                    UINT64_C(1) << process->secret_count++);
        return 0;
    case MESSAGE_NAME:
        strv_add_unique(&process->names, message->text[0]);
        return 0;
    case MESSAGE_ROOTS: {
        AUTO_CLOSE int fd = message->fd;
        process->speaks_tls = true;
        return fd_read_all(fd, ROOTS_MAX, &process->roots) < 0
                   ? error_set(err, errno, "cannot read the roots")
                   : 0;
    }
    default:
        return start(process, message, err);
    }
}

static void on_message(void *context, const struct message *message)
{
    struct process *process = context;
    struct relay *relay = &process->relay;
    struct error err;
    if (!message)
        _exit(1);
    if (message->type <= MESSAGE_START) {
        if (take_setting(process, message, &err) == 0)
            return;
        channel_send(relay->channel, &(struct message){MESSAGE_READY, 1, .text = {err.message}});
        _exit(1);
    } else if (message->type == MESSAGE_RELEASE) {
        relay->released = message->first;
        for (struct connection *each = LIST_FIRST(&relay->connections); each;
             each = LIST_NEXT(each, siblings))
            connection_wake(each);
    } else if (message->type == MESSAGE_STOP) {
        process->stop_deadline_ns = clock_steady_ns() + DRAIN_TIME_NS;
        watch_arm(process->sweep, 0);
    } else {
        connection_deliver(relay, message);
    }
}

void relay_run_if_called(char *const *argv)
{
    static struct process process;
    struct relay *relay = &process.relay;
    if (!argv[0] || !text_equal(argv[0], RELAY_NAME))
        return;
    cell_enter();
    relay->loop = loop_new();
    relay->channel =
        relay->loop ? channel_open(relay->loop, RELAY_CHANNEL_FD, true, on_message, &process) : NULL;
    if (relay->channel) {
        process.sweep = watch_timer(relay->loop, on_sweep, &process);
        loop_run(relay->loop);
    }
    _exit(1);
}
