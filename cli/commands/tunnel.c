#include "cli/command.h"
#include "cli/run/network/variables.h"
#include "policy/util/address.h"
#include "policy/util/file.h"
#include "policy/util/thread.h"
#include "tracer/gate/proto/http.h"

#define CHUNK_SIZE 65536

static int connect_to_gate(int *out, struct error *err)
{
    const char *address = getenv(GATE_VARIABLE);
    struct endpoint gate;
    if (!address || endpoint_parse(address, strlen(address), 0, &gate, err) < 0 || !gate.address.family)
        return error_set(err, 0, "tunnel works only inside a session that has a gate");
    struct sockaddr_storage to;
    socklen_t length = ip_to_sockaddr(&gate.address, gate.port, &to);
    *out = socket(to.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*out < 0 || connect(*out, (struct sockaddr *)&to, length) < 0)
        return error_set(err, errno, "cannot connect to the gate at %s", address);
    return 0;
}

/* Leaves in `rest` what came after the response's head. Returns the status, or -1. */
static int request_tunnel(int gate, const struct endpoint *destination, struct buf *rest, struct error *err)
{
    char target[ENDPOINT_SIZE];
    if (dprintf(gate, "CONNECT %s HTTP/1.1\r\n\r\n", endpoint_format(destination, target)) < 0)
        return error_set(err, errno, "cannot write to the gate");
    struct http_head head;
    enum parse_result result = PARSE_PARTIAL;
    while (result == PARSE_PARTIAL) {
        ssize_t count = read(gate, buf_reserve(rest, CHUNK_SIZE), CHUNK_SIZE);
        if (count <= 0)
            return error_set(err, count < 0 ? errno : 0, "the gate gave no answer");
        buf_truncate(rest, rest->length + count);
        result = http_parse_response((struct span){rest->data, rest->length}, &head, err);
    }
    if (result != PARSE_DONE)
        return -1;
    memmove(rest->data, rest->data + head.length, rest->length - head.length);
    buf_truncate(rest, rest->length - head.length);
    return head.status;
}

static int copy(int from, int to)
{
    char chunk[CHUNK_SIZE];
    ssize_t count;
    while ((count = TEMP_FAILURE_RETRY(read(from, chunk, sizeof chunk))) > 0)
        if (fd_write_all(to, chunk, count) < 0)
            return -1;
    return count;
}

static void *send_input(void *argument)
{
    int gate = (intptr_t)argument;
    copy(STDIN_FILENO, gate);
    shutdown(gate, SHUT_WR);
    return NULL;
}

static int tunnel(const struct arguments *arguments)
{
    const char *host = arguments_operand(arguments, 0), *port = arguments_operand(arguments, 1);
    struct endpoint destination;
    if (!endpoint_set_host(&destination, host, strlen(host)))
        return cli_failf(EXIT_USAGE, "tunnel: '%s' is not a host name or address", host);
    if (!port_parse(port, strlen(port), &destination.port))
        return cli_failf(EXIT_USAGE, "tunnel: '%s' is not a port", port);

    /* It stays open until the process ends, because the sending thread may still be using it. */
    int gate = -1;
    struct error err;
    AUTO_BUF struct buf rest = {0};
    int status = connect_to_gate(&gate, &err) < 0 ? -1 : request_tunnel(gate, &destination, &rest, &err);
    if (status < 0)
        return cli_fail(EXIT_NO, &err);

    /* After a refusal, what follows is the gate's explanation. */
    bool open = status == 200;
    int output = open ? STDOUT_FILENO : STDERR_FILENO;
    pthread_t sender;
    if (open && thread_start(&sender, send_input, (void *)(intptr_t)gate, &err) < 0)
        return cli_fail(EXIT_NO, &err);
    if (open)
        pthread_detach(sender);
    if (fd_write_all(output, buf_str(&rest), rest.length) < 0 || copy(gate, output) < 0)
        return cli_failf(EXIT_NO, "tunnel: %s", strerror(errno));
    return open ? 0 : EXIT_NO;
}

const struct command command_tunnel = {
    .name = "tunnel",
    .operands = "HOST PORT",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Inside a session, connect standard input and output through the gate",
    .description = "For programs that know no proxy variables. As ssh's ProxyCommand it is written "
                   "'agenttrace tunnel %h %p'; a session sets that up for git. The connection is judged and "
                   "recorded like any other.",
    .run = tunnel,
};
