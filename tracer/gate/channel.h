/* One end of the socket between the supervisor and the relay. It never blocks. */
#pragma once

#include "policy/util/span.h"
#include "tracer/gate/loop.h"
#include "tracer/gate/messages.h"

struct channel;

/* Takes over the message's descriptor; its texts last for the call. `message` is NULL, once, when the other
 * end has closed or has sent something that is no message. */
typedef void message_handler(void *context, const struct message *message);

/* Takes over `fd`, a SOCK_SEQPACKET socket, also on failure. Without `takes_descriptors` none is received. */
MUST_USE struct channel *channel_open(struct loop *loop, int fd, bool takes_descriptors,
                                      message_handler *handler, void *context);

/* Takes over the message's descriptor. What the socket cannot take yet is sent later, in order. */
void channel_send(struct channel *channel, const struct message *message);

/* Whether all that was sent has reached the socket. */
bool channel_is_flushed(const struct channel *channel);

/* Not from within the handler. NULL is ignored. */
void channel_close(struct channel *channel);

/* Reads one packet. The texts point into it. */
bool message_decode(struct span packet, struct message *out);
