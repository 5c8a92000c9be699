/* Repeats one kind of call and prints the nanoseconds that each took. With IDLE, that many other processes
 * are alive meanwhile. Usage: calls open|missing|create|rename|exec COUNT [IDLE] */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int open_existing(long round)
{
    (void)round;
    return close(open("file", O_RDONLY));
}

static int open_missing(long round)
{
    (void)round;
    return open("missing", O_RDONLY) < 0 ? 0 : -1;
}

/* Alternates between making a file and removing it, under ever new names. */
static int create_or_remove(long round)
{
    char name[32];
    snprintf(name, sizeof name, "new-%ld", round / 2);
    return round % 2 ? unlink(name) : close(open(name, O_WRONLY | O_CREAT, 0600));
}

static int rename_to_and_fro(long round)
{
    return round % 2 ? rename("moved", "file") : rename("file", "moved");
}

static int spawn_and_wait(long round)
{
    (void)round;
    char name[] = "/bin/true";
    char *const argv[] = {name, NULL};
    pid_t child = 0;
    return posix_spawn(&child, name, NULL, NULL, argv, environ) != 0 || waitpid(child, NULL, 0) < 0 ? -1 : 0;
}

/* They end when this process does, because that closes the pipe. */
static int start_idlers(long count)
{
    int ends[2];
    if (pipe(ends) < 0)
        return -1;
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        char byte = 0;
        if (child < 0)
            return -1;
        if (child == 0)
            _exit(close(ends[1]) < 0 || read(ends[0], &byte, 1) < 0);
    }
    return 0;
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int measure(int (*call)(long), long count, long idlers)
{
    if (close(open("file", O_WRONLY | O_CREAT, 0600)) < 0 || start_idlers(idlers) < 0)
        return -1;
    double start = now_ns();
    for (long round = 0; round < count; round++)
        if (call(round) < 0)
            return -1;
    printf("%.0f\n", (now_ns() - start) / (double)count);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*call)(long);
    } kinds[] = {{"open", open_existing},
                 {"missing", open_missing},
                 {"create", create_or_remove},
                 {"rename", rename_to_and_fro},
                 {"exec", spawn_and_wait}};
    for (size_t i = 0; argc >= 3 && i < sizeof kinds / sizeof *kinds; i++) {
        if (strcmp(argv[1], kinds[i].name) != 0)
            continue;
        if (measure(kinds[i].call, strtol(argv[2], NULL, 10), argc > 3 ? strtol(argv[3], NULL, 10) : 0) == 0)
            return 0;
        perror(argv[1]);
        return 1;
    }
    fprintf(stderr, "usage: calls open|missing|create|rename|exec COUNT [IDLE]\n");
    return 2;
}
