#include "tracer/gate/judge/mailbox.h"

#include "policy/util/alloc.h"
#include "policy/util/thread.h"

#include <netdb.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

/* Enough that names whose servers never answer do not delay the rest. */
#define WORKERS_MAX 128

struct envelope {
    STAILQ_ENTRY(envelope) next;
    struct letter letter;
    char host[HOST_SIZE];
};

STAILQ_HEAD(pile, envelope);

struct mailbox {
    pthread_mutex_t lock;
    int bell;
    lookup_function *resolver;
    struct pile orders;
    struct pile letters;
    unsigned workers;
    bool closed;
};

struct mailbox *mailbox_new(lookup_function *resolver)
{
    int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0)
        return NULL;
    struct mailbox *mailbox = xmalloc(sizeof *mailbox);
    *mailbox = (struct mailbox){.lock = PTHREAD_MUTEX_INITIALIZER, .bell = bell, .resolver = resolver};
    STAILQ_INIT(&mailbox->orders);
    STAILQ_INIT(&mailbox->letters);
    return mailbox;
}

int mailbox_descriptor(const struct mailbox *mailbox)
{
    return mailbox->bell;
}

static struct envelope *pile_take(struct pile *pile)
{
    struct envelope *first = STAILQ_FIRST(pile);
    if (first)
        STAILQ_REMOVE_HEAD(pile, next);
    return first;
}

/* With the lock held. */
static void deliver(struct mailbox *mailbox, struct envelope *envelope)
{
    STAILQ_INSERT_TAIL(&mailbox->letters, envelope, next);
    eventfd_write(mailbox->bell, 1);
}

void mailbox_post(struct mailbox *mailbox, const struct letter *letter)
{
    struct envelope *envelope = xcalloc(1, sizeof *envelope);
    envelope->letter = *letter;
    pthread_mutex_lock(&mailbox->lock);
    deliver(mailbox, envelope);
    pthread_mutex_unlock(&mailbox->lock);
}

bool mailbox_take(struct mailbox *mailbox, struct letter *out)
{
    eventfd_t rings;
    pthread_mutex_lock(&mailbox->lock);
    AUTO_FREE struct envelope *envelope = pile_take(&mailbox->letters);
    if (envelope)
        *out = envelope->letter;
    else
        eventfd_read(mailbox->bell, &rings);
    pthread_mutex_unlock(&mailbox->lock);
    return envelope != NULL;
}

static void unlock_and_free_if_last(struct mailbox *mailbox)
{
    bool last = mailbox->closed && !mailbox->workers;
    pthread_mutex_unlock(&mailbox->lock);
    if (!last)
        return;
    STAILQ_CONCAT(&mailbox->letters, &mailbox->orders);
    while (!STAILQ_EMPTY(&mailbox->letters))
        free(pile_take(&mailbox->letters));
    close(mailbox->bell);
    free(mailbox);
}

static void *work(void *argument)
{
    struct mailbox *mailbox = argument;
    struct envelope *order;
    pthread_mutex_lock(&mailbox->lock);
    while (!mailbox->closed && (order = pile_take(&mailbox->orders))) {
        pthread_mutex_unlock(&mailbox->lock);
        order->letter.code = mailbox->resolver(order->host, &order->letter.addresses);
        pthread_mutex_lock(&mailbox->lock);
        deliver(mailbox, order);
    }
    mailbox->workers--;
    unlock_and_free_if_last(mailbox);
    return NULL;
}

void mailbox_order_lookup(struct mailbox *mailbox, uint64_t ticket, const char *host)
{
    struct envelope *order = xcalloc(1, sizeof *order);
    order->letter = (struct letter){.ticket = ticket, .code = EAI_MEMORY};
    snprintf(order->host, sizeof order->host, "%s", host);

    pthread_t thread;
    struct error ignored;
    pthread_mutex_lock(&mailbox->lock);
    if (mailbox->workers < WORKERS_MAX && thread_start(&thread, work, mailbox, &ignored) == 0) {
        pthread_detach(thread);
        mailbox->workers++;
    }
    if (mailbox->workers)
        STAILQ_INSERT_TAIL(&mailbox->orders, order, next);
    else
        deliver(mailbox, order);
    pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_close(struct mailbox *mailbox)
{
    if (!mailbox)
        return;
    pthread_mutex_lock(&mailbox->lock);
    mailbox->closed = true;
    unlock_and_free_if_last(mailbox);
}
