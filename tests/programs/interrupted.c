/* Makes calls while signals arrive, and prints what they returned. The output must not depend on
 * being supervised. Usage: interrupted storm|fifo|epoll restart|plain */
#include "tests/programs/slowness.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t alarms;
static int release_pipe[2] = {-1, -1};

/* Opens a file itself, so that one supervised call runs inside another's interruption. */
static void on_alarm(int signal)
{
    (void)signal;
    int saved = errno;
    close(open("/dev/null", O_RDONLY));
    if (++alarms == 5 && release_pipe[1] >= 0)
        close(release_pipe[1]);
    errno = saved;
}

static void start_alarms(bool restart, long microseconds)
{
    struct sigaction action = {.sa_handler = on_alarm, .sa_flags = restart ? SA_RESTART : 0};
    sigaction(SIGALRM, &action, NULL);
    struct itimerval timer = {{0, microseconds * slowness()}, {0, microseconds}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

/* Calls on regular files never give EINTR, and each must run exactly once. */
static int storm(bool restart)
{
    int failures = 0;
    start_alarms(restart, 2000);
    for (int i = 0; i < 400 || alarms < 20; i++) {
        int fd = open("fresh", O_WRONLY | O_CREAT | O_EXCL, 0600);
        failures += fd < 0 || close(fd) < 0;
        failures += rename("fresh", "moved") < 0;
        failures += unlink("moved") < 0;
        failures += mkdir("folder", 0700) < 0;
        failures += rmdir("folder") < 0;
    }
    printf("%d failures\n", failures);
    return 0;
}

/* The open sleeps. With SA_RESTART a writer comes after the fifth signal; without, none ever does. */
static int fifo(bool restart)
{
    if (mkfifo("fifo", 0600) < 0 || (restart && pipe(release_pipe) < 0))
        return 1;
    if (restart && fork() == 0) {
        char byte = 0;
        close(release_pipe[1]);
        _exit(read(release_pipe[0], &byte, 1) < 0 || open("fifo", O_WRONLY) < 0);
    }
    start_alarms(restart, 10000);
    int fd = open("fifo", O_RDONLY);
    printf("%s\n", fd < 0 ? strerror(errno) : "opened");
    wait(NULL);
    return unlink("fifo") < 0;
}

/* A signal that is ignored still wakes a traced task, which must not show as EINTR. */
static int epoll_while_children_exit(void)
{
    int interruptions = 0;
    int epoll = epoll_create1(0);
    for (int i = 0; i < 10; i++) {
        if (fork() == 0) {
            usleep(2000);
            _exit(0);
        }
        struct epoll_event event;
        interruptions += epoll_wait(epoll, &event, 1, 20) < 0;
        wait(NULL);
    }
    printf("%d interruptions\n", interruptions);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    bool restart = strcmp(argv[2], "restart") == 0;
    if (strcmp(argv[1], "storm") == 0)
        return storm(restart);
    return strcmp(argv[1], "fifo") == 0 ? fifo(restart) : epoll_while_children_exit();
}
