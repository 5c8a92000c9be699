#include "policy/memory.h"
#include "policy/revision.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/thread.h"
#include "tracer/gate/judge/judgement.h"

#define DEFAULT_TIMEOUT_MS 10000
#define SWEEP_INTERVAL_MS 5000
#define ANNOUNCEMENT_LIFE_NS (30 * NS_PER_SECOND)
#define STOP_PATIENCE_MS 3000
#define STOP_TICKET UINT64_MAX
#define REVIEW_TICKET (UINT64_MAX - 1)

static const struct ip_address gate_address = {AF_INET, {127, 0, 0, 1}};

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
        client_open(gate, fd, callers_claim(&gate->callers, &from, gate->port, &caller) ? &caller : NULL);
    }
}

static void on_listener(void *context, unsigned ready)
{
    (void)ready;
    accept_clients(context);
}

static void close_clients(struct gate *gate)
{
    for (struct client *each = LIST_FIRST(&gate->clients), *following; each; each = following) {
        following = LIST_NEXT(each, siblings);
        if (!gate->stopping)
            judgement_record_failure(each);
        client_close(each);
    }
}

static void on_message(void *context, const struct message *message)
{
    struct gate *gate = context;
    if (!message || message->type == MESSAGE_READY)
        sem_post(&gate->started);
    if (message)
        client_take_message(gate, message);
    else if (gate->stopping)
        loop_stop(gate->loop);
    else
        close_clients(gate);
}

static void on_sweep(void *context, unsigned ready)
{
    (void)ready;
    struct gate *gate = context;
    if (gate->stopping) {
        loop_stop(gate->loop);
        return;
    }
    /* The listener signals no second time for clients that were left waiting for want of descriptors. */
    accept_clients(gate);
    callers_expire(&gate->callers, clock_steady_ns() - ANNOUNCEMENT_LIFE_NS);
    watch_arm(gate->sweep, SWEEP_INTERVAL_MS);
}

static void begin_stop(struct gate *gate)
{
    accept_clients(gate);
    gate->stopping = true;
    gate->failure = gate->link.failure;
    link_send(&gate->link, &(struct message){.type = MESSAGE_STOP});
    watch_arm(gate->sweep, gate->link.pid && !LIST_EMPTY(&gate->clients) ? STOP_PATIENCE_MS : 0);
}

static void on_mail(void *context, unsigned ready)
{
    struct gate *gate = context;
    struct letter letter;
    while (ready & READY_TO_READ && mailbox_take(gate->mailbox, &letter)) {
        if (letter.ticket == STOP_TICKET)
            begin_stop(gate);
        else if (letter.ticket == REVIEW_TICKET)
            review_all(gate);
        else
            client_take_letter(gate, &letter);
    }
}

static void *serve(void *argument)
{
    struct gate *gate = argument;
    if (gate->sites.names.count && !link_start(&gate->link))
        sem_post(&gate->started);
    loop_run(gate->loop);
    close_clients(gate);
    link_end(&gate->link);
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
    gate->mailbox = mailbox_new(gate->options.resolver);
    gate->loop = loop_new();
    if (gate->mailbox && gate->loop) {
        gate->sweep = watch_timer(gate->loop, on_sweep, gate);
        gate->listener_watch = watch_descriptor(gate->loop, gate->listener, on_listener, gate);
        gate->mailbox_watch = watch_descriptor(gate->loop, mailbox_descriptor(gate->mailbox), on_mail, gate);
    }
    if (!gate->listener_watch || !gate->mailbox_watch)
        return error_set(err, errno, "cannot set up an event loop");
    watch_arm(gate->sweep, SWEEP_INTERVAL_MS);
    gate->link = (struct link){.options = &gate->options,
                               .names = &gate->sites.names,
                               .loop = gate->loop,
                               .handler = on_message,
                               .context = gate};
    return link_init(&gate->link, err);
}

static void gate_free(struct gate *gate)
{
    link_free(&gate->link);
    watch_free(gate->sweep);
    watch_free(gate->listener_watch);
    watch_free(gate->mailbox_watch);
    loop_free(gate->loop);
    mailbox_close(gate->mailbox);
    close_fd(&gate->listener);
    callers_expire(&gate->callers, INT64_MAX);
    map_free(&gate->waiting, NULL);
    map_free(&gate->by_id, NULL);
    sites_free(&gate->sites);
    sem_destroy(&gate->started);
    free(gate);
}

int gate_start(const struct gate_options *options, struct gate **out, struct error *err)
{
    struct gate *gate = xcalloc(1, sizeof *gate);
    gate->options = *options;
    gate->options.timeout_ms = options->timeout_ms ?: DEFAULT_TIMEOUT_MS;
    gate->options.resolver = options->resolver ?: lookup_system;
    callers_init(&gate->callers);
    sites_init(&gate->sites, &gate->options);
    sem_init(&gate->started, 0, 0);
    if (open_listener(gate, err) < 0 || open_loop(gate, err) < 0 ||
        thread_start(&gate->thread, serve, gate, err) < 0) {
        gate_free(gate);
        return -1;
    }
    if (gate->sites.names.count && (TEMP_FAILURE_RETRY(sem_wait(&gate->started)) < 0 || !gate->link.ready)) {
        gate_stop(gate, err);
        return -1;
    }
    *out = gate;
    return 0;
}

const char *gate_certificate(const struct gate *gate)
{
    return gate->sites.names.count ? buf_str(&gate->link.certificate) : "";
}

uint16_t gate_port(const struct gate *gate)
{
    return gate->port;
}

bool gate_is_target(const struct gate *gate, const struct request *request)
{
    return request->operation != OP_BIND && !(request->facts & FACT_DATAGRAM) &&
           request->port == gate->port && ip_equal(&request->address, &gate_address);
}

static struct caller caller_of(const struct socket_use *use)
{
    const struct event *event = use->event;
    const char *program = event->request.program, *ancestors = event->request.ancestors;
    return (struct caller){.process_id = event->process_id,
                           .pid = event->pid,
                           .program = program ? xstrdup(program) : NULL,
                           .ancestors = ancestors ? xstrdup(ancestors) : NULL,
                           .inode = use->inode};
}

void gate_expect(struct gate *gate, const struct socket_use *use)
{
    callers_announce(&gate->callers, caller_of(use), use->socket);
}

bool gate_divert(struct gate *gate, const struct socket_use *use, struct sockaddr_storage *address)
{
    const struct request *request = &use->event->request;
    const struct endpoint destination = {.address = request->address, .port = request->port};
    if (!request->port || (request->facts & (FACT_DATAGRAM | FACT_OWN_PEER)) ||
        (!policy_has_dormant_rules(policy_current(gate->options.policy), KIND_NETWORK) &&
         !sites_suspect(&gate->sites, &destination)))
        return false;
    struct caller caller = caller_of(use);
    caller.destination = destination;
    caller.seq = use->seq;
    caller.rule_name = use->event->verdict.rule_name;
    caller.awakenings = *gate->link.awakenings;
    callers_announce(&gate->callers, caller, use->socket);
    /* A stream socket's send reads AF_UNSPEC as AF_INET. */
    address->ss_family = address->ss_family ?: AF_INET;
    return direct_point(address, &gate_address, gate->port);
}

void gate_answer(struct gate *gate, uint64_t ticket, bool proceed)
{
    mailbox_post(gate->mailbox, &(struct letter){.ticket = ticket, .code = proceed ? 0 : EACCES});
}

uint64_t gate_awaken(struct gate *gate)
{
    uint64_t count = ++*gate->link.awakenings;
    mailbox_post(gate->mailbox, &(struct letter){.ticket = REVIEW_TICKET});
    return count;
}

int gate_stop(struct gate *gate, struct error *err)
{
    if (!gate)
        return 0;
    mailbox_post(gate->mailbox, &(struct letter){.ticket = STOP_TICKET});
    pthread_join(gate->thread, NULL);
    *err = gate->failure;
    gate_free(gate);
    return err->message[0] ? -1 : 0;
}
