#include "tracer/gate/gate.h"

#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/thread.h"
#include "tracer/gate/connection.h"
#include "tracer/gate/judgement.h"

#define DEFAULT_TIMEOUT_MS 10000
#define SWEEP_INTERVAL_MS 5000
#define ANNOUNCEMENT_LIFE_NS (30 * NS_PER_SECOND)
#define DRAIN_TIME_NS (2 * NS_PER_SECOND)
#define DRAIN_INTERVAL_MS 5
#define STOP_TICKET UINT64_MAX

static void accept_clients(struct gate *gate)
{
    for (;;) {
        struct sockaddr_in from = {0};
        socklen_t length = sizeof from;
        int fd = accept4(gate->listener, (struct sockaddr *)&from, &length, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0 && errno == ECONNABORTED)
            continue;
        if (fd < 0)
            return;
        struct caller caller;
        connection_open(gate, fd, callers_claim(&gate->callers, &from, gate->port, &caller) ? &caller : NULL);
    }
}

static void on_listener(void *context, unsigned ready)
{
    (void)ready;
    accept_clients(context);
}

/* A client may write and exit at once, and end the session with it. Its data must still arrive. */
static void stop_when_drained(struct gate *gate)
{
    struct connection *each;
    LIST_FOREACH(each, &gate->connections, siblings)
    if (connection_has_undelivered(each) && clock_steady_ns() < gate->stop_deadline_ns) {
        watch_arm(gate->sweep, DRAIN_INTERVAL_MS);
        return;
    }
    loop_stop(gate->loop);
}

static void on_sweep(void *context, unsigned ready)
{
    (void)ready;
    struct gate *gate = context;
    if (gate->stop_deadline_ns) {
        stop_when_drained(gate);
        return;
    }
    /* The listener signals no second time for clients that were left waiting for want of descriptors. */
    accept_clients(gate);
    callers_expire(&gate->callers, clock_steady_ns() - ANNOUNCEMENT_LIFE_NS);
    struct connection *each;
    LIST_FOREACH(each, &gate->connections, siblings)
    way_record_traffic(each);
    watch_arm(gate->sweep, SWEEP_INTERVAL_MS);
}

static void on_mail(void *context, unsigned ready)
{
    struct gate *gate = context;
    struct letter letter;
    while (ready & READY_TO_READ && mailbox_take(gate->mailbox, &letter)) {
        if (letter.ticket == STOP_TICKET) {
            gate->stop_deadline_ns = clock_steady_ns() + DRAIN_TIME_NS;
            watch_arm(gate->sweep, 0);
        } else {
            connection_deliver(gate, &letter);
        }
    }
}

static void *serve(void *argument)
{
    struct gate *gate = argument;
    loop_run(gate->loop);
    for (struct connection *each = LIST_FIRST(&gate->connections), *following; each; each = following) {
        following = LIST_NEXT(each, siblings);
        connection_close(each, false);
    }
    return NULL;
}

static int open_listener(struct gate *gate, struct error *err)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    gate->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (gate->listener < 0 || bind(gate->listener, (struct sockaddr *)&address, length) < 0 ||
        listen(gate->listener, SOMAXCONN) < 0 ||
        getsockname(gate->listener, (struct sockaddr *)&address, &length) < 0)
        return error_set(err, errno, "cannot listen on 127.0.0.1");
    gate->port = ntohs(address.sin_port);
    return 0;
}

static int open_loop(struct gate *gate, struct error *err)
{
    gate->mailbox = mailbox_new(gate->options.resolver ? gate->options.resolver : lookup_system);
    gate->loop = loop_new();
    if (gate->mailbox && gate->loop) {
        gate->sweep = watch_timer(gate->loop, on_sweep, gate);
        gate->listener_watch = watch_descriptor(gate->loop, gate->listener, on_listener, gate);
        gate->mailbox_watch = watch_descriptor(gate->loop, mailbox_descriptor(gate->mailbox), on_mail, gate);
    }
    if (!gate->listener_watch || !gate->mailbox_watch)
        return error_set(err, errno, "cannot set up an event loop");
    watch_arm(gate->sweep, SWEEP_INTERVAL_MS);
    return 0;
}

static void gate_free(struct gate *gate)
{
    watch_free(gate->sweep);
    watch_free(gate->listener_watch);
    watch_free(gate->mailbox_watch);
    loop_free(gate->loop);
    mailbox_close(gate->mailbox);
    close_fd(&gate->listener);
    callers_expire(&gate->callers, INT64_MAX);
    map_free(&gate->waiting, NULL);
    free(gate->scratch);
    free(gate);
}

int gate_start(const struct gate_options *options, struct gate **out, struct error *err)
{
    struct gate *gate = xmalloc(sizeof *gate);
    *gate = (struct gate){.options = *options, .scratch = xmalloc(WIRE_CHUNK_SIZE)};
    if (!options->timeout_ms)
        gate->options.timeout_ms = DEFAULT_TIMEOUT_MS;
    callers_init(&gate->callers);
    if (open_listener(gate, err) < 0 || open_loop(gate, err) < 0 ||
        thread_start(&gate->thread, serve, gate, err) < 0) {
        gate_free(gate);
        return -1;
    }
    *out = gate;
    return 0;
}

uint16_t gate_port(const struct gate *gate)
{
    return gate->port;
}

bool gate_is_target(const struct gate *gate, const struct request *request)
{
    static const struct ip_address address = {AF_INET, {127, 0, 0, 1}};
    return request->operation != OP_BIND && !(request->facts & FACT_DATAGRAM) &&
           request->port == gate->port && ip_equal(&request->address, &address);
}

void gate_expect(struct gate *gate, const struct event *event, int socket)
{
    callers_announce(&gate->callers, event, socket);
}

void gate_answer(struct gate *gate, uint64_t ticket, bool proceed)
{
    mailbox_post(gate->mailbox, &(struct letter){.ticket = ticket, .code = proceed ? 0 : EACCES});
}

void gate_stop(struct gate *gate)
{
    if (!gate)
        return;
    mailbox_post(gate->mailbox, &(struct letter){.ticket = STOP_TICKET});
    pthread_join(gate->thread, NULL);
    gate_free(gate);
}
