/* reach WAY ADDRESS PORT: sends one byte without the proxy, and prints 0 or the errno value. */
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

static long attempt(const char *way, const struct addrinfo *to)
{
    int fast_open = strstr(way, "fastopen") ? MSG_FASTOPEN : 0;
    int fd = socket(to->ai_family, strstr(way, "tcp") ? SOCK_STREAM : SOCK_DGRAM, 0);
    char byte = 'x';
    struct iovec data = {&byte, 1};
    struct mmsghdr message = {
        .msg_hdr = {
            .msg_name = to->ai_addr, .msg_namelen = to->ai_addrlen, .msg_iov = &data, .msg_iovlen = 1}};
    /* An IPv4 datagram socket takes AF_UNSPEC for AF_INET. */
    if (strstr(way, "unspec"))
        to->ai_addr->sa_family = AF_UNSPEC;

    if (strstr(way, "sendto"))
        return sendto(fd, &byte, 1, fast_open, to->ai_addr, to->ai_addrlen);
    if (strstr(way, "sendmsg"))
        return sendmsg(fd, &message.msg_hdr, fast_open);
    if (strstr(way, "sendmmsg"))
        return sendmmsg(fd, &message, 1, fast_open);
    return connect(fd, to->ai_addr, to->ai_addrlen) < 0 ? -1 : send(fd, &byte, 1, 0);
}

int main(int argc, char **argv)
{
    struct addrinfo *to, numeric = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
    if (argc != 4 || getaddrinfo(argv[2], argv[3], &numeric, &to) != 0)
        return 64;
    printf("%d\n", attempt(argv[1], to) < 0 ? errno : 0);
    freeaddrinfo(to);
    return 0;
}
