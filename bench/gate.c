/* Measures the gate against direct connections on loopback: throughput, time to connect, and many tunnels.
 *
 *     build/bench/gate build/agenttrace
 *
 * The server runs here. The client is this program again: once by itself, and once inside a session, so the
 * gate's figures include the tracer's stop and the record's row. */
#include "policy/util/address.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/thread.h"

#include <err.h>
#include <netinet/tcp.h>
#include <spawn.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#define STREAM_BYTES (INT64_C(4) << 30)
#define CONNECTIONS 1000
#define CHUNK_SIZE (256 * 1024)
#define SERVER_HOST "127.0.0.1"
#define PING 'p'

static char chunk[CHUNK_SIZE];

/* Echoes a lone PING, discards all else, and closes when the client does. */
static void *serve(void *argument)
{
    int listener = *(int *)argument, poller = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event ready = {.events = EPOLLIN, .data.fd = listener};
    epoll_ctl(poller, EPOLL_CTL_ADD, listener, &ready);
    while (epoll_wait(poller, &ready, 1, -1) == 1) {
        if (ready.data.fd == listener) {
            ready.data.fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
            epoll_ctl(poller, EPOLL_CTL_ADD, ready.data.fd, &ready);
        } else if (recv(ready.data.fd, chunk, sizeof chunk, 0) <= 0) {
            close(ready.data.fd);
        } else if (chunk[0] == PING) {
            send(ready.data.fd, chunk, 1, MSG_NOSIGNAL);
        }
    }
    return NULL;
}

static socklen_t parse_address(const char *text, struct sockaddr_storage *out)
{
    struct endpoint endpoint;
    struct error error;
    if (endpoint_parse(text, strlen(text), 0, &endpoint, &error) < 0)
        errx(1, "%s: %s", text, error.message);
    return ip_to_sockaddr(&endpoint.address, endpoint.port, out);
}

static int open_connection(const char *server)
{
    const char *gate = getenv("AGENTTRACE_GATE");
    struct sockaddr_storage address;
    socklen_t length = parse_address(gate ? gate : server, &address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, (struct sockaddr *)&address, length) < 0)
        err(1, "connect");
    char reply[256] = "";
    if (gate && (dprintf(fd, "CONNECT %s HTTP/1.1\r\n\r\n", server) < 0 ||
                 recv(fd, reply, sizeof reply - 1, 0) <= 0 || !strstr(reply, " 200 ")))
        errx(1, "the gate refused: %s", reply);
    return fd;
}

static void ping(int fd)
{
    char byte = PING;
    if (send(fd, &byte, 1, 0) != 1 || recv(fd, &byte, 1, 0) != 1)
        err(1, "ping");
}

static double gigabits_per_second(const char *server)
{
    AUTO_CLOSE int fd = open_connection(server);
    int64_t start = clock_steady_ns();
    for (int64_t sent = 0; sent < STREAM_BYTES; sent += sizeof chunk)
        if (send(fd, chunk, sizeof chunk, 0) != sizeof chunk)
            err(1, "send");
    if (shutdown(fd, SHUT_WR) < 0 || recv(fd, chunk, 1, 0) != 0)
        err(1, "the end of the stream");
    return 8.0 * STREAM_BYTES / (clock_steady_ns() - start);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Each connection stays open, so the last is made beside all the others. */
static int run_client(const char *server)
{
    static int open[CONNECTIONS];
    static int64_t times[CONNECTIONS];
    double speed = gigabits_per_second(server);
    for (int i = 0; i < CONNECTIONS; i++) {
        int64_t start = clock_steady_ns();
        ping(open[i] = open_connection(server));
        times[i] = clock_steady_ns() - start;
    }
    for (int i = 0; i < CONNECTIONS; i++)
        ping(open[i]);
    qsort(times, CONNECTIONS, sizeof *times, compare_times);
    int64_t median = times[CONNECTIONS / 2];
    printf("%-6s %5.1f Gbit/s; connect and first byte back in %.3f ms (median); %d open at once\n",
           getenv("AGENTTRACE_GATE") ? "gate" : "direct", speed, (double)median / NS_PER_MS, CONNECTIONS);
    return 0;
}

static void run_command(const char *const *argv)
{
    pid_t pid;
    int status;
    if (posix_spawn(&pid, argv[0], NULL, NULL, (char *const *)argv, environ) != 0 ||
        waitpid(pid, &status, 0) < 0 || status)
        errx(1, "%s failed", argv[0]);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "--client") == 0)
        return run_client(argv[2]);
    if (argc != 2)
        errx(64, "usage: gate PATH-OF-AGENTTRACE");

    struct sockaddr_storage address;
    socklen_t length = parse_address(SERVER_HOST, &address);
    static int listener;
    listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    pthread_t thread;
    struct error error;
    if (bind(listener, (struct sockaddr *)&address, length) < 0 || listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &length) < 0 ||
        thread_start(&thread, serve, &listener, &error) < 0)
        err(1, "cannot start the server");

    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *server = xasprintf(SERVER_HOST ":%u", ntohs(((struct sockaddr_in *)&address)->sin_port));
    run_command((const char *[]){self, "--client", server, NULL});
    run_command(
        (const char *[]){argv[1], "run", "-q", "--allow", server, "--", self, "--client", server, NULL});
    return 0;
}
