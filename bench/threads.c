/* Work on several threads, and what one task's work costs another.
 *
 *     threads mix COUNT    48 threads each do COUNT rounds of fchmod, rename and pipe traffic
 *     threads stall        prints the nanoseconds of the slowest open while the directory "tree" is moved */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

enum {
    THREADS = 48
};

static long rounds;
static int pipes[THREADS][2];
static atomic_bool moved;

/* Each thread writes to its neighbour, so at any time some of them sleep in read. */
static void *mix(void *argument)
{
    size_t self = (size_t)argument;
    char names[2][32], message[64] = "";
    for (int i = 0; i < 2; i++)
        snprintf(names[i], sizeof names[i], "file-%zu-%d", self, i);
    int file = open(names[0], O_WRONLY | O_CREAT, 0600);
    for (long round = 0; round < rounds; round++) {
        MUST(fchmod(file, round % 2 ? 0600 : 0640) == 0);
        MUST(rename(names[round % 2], names[1 - round % 2]) == 0);
        MUST(write(pipes[(self + 1) % THREADS][1], message, sizeof message) == sizeof message);
        MUST(read(pipes[self][0], message, sizeof message) == sizeof message);
    }
    return NULL;
}

static void run_mix(void)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        MUST(pipe(pipes[i]) == 0);
    for (size_t i = 0; i < THREADS; i++)
        MUST(pthread_create(&threads[i], NULL, mix, (void *)i) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void *move_tree(void *unused)
{
    usleep(20000);
    MUST(rename("tree", "moved") == 0 && rename("moved", "tree") == 0);
    moved = true;
    return unused;
}

static void run_stall(void)
{
    pthread_t mover;
    long long slowest = 0;
    MUST(close(open("file", O_WRONLY | O_CREAT, 0600)) == 0);
    MUST(pthread_create(&mover, NULL, move_tree, NULL) == 0);
    while (!moved) {
        long long start = now_ns();
        MUST(close(open("file", O_WRONLY)) == 0);
        long long took = now_ns() - start;
        slowest = took > slowest ? took : slowest;
        usleep(500);
    }
    printf("%lld\n", slowest);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "mix") == 0) {
        rounds = strtol(argv[2], NULL, 10);
        run_mix();
    } else if (argc == 2 && strcmp(argv[1], "stall") == 0) {
        run_stall();
    } else {
        fprintf(stderr, "usage: threads mix COUNT | threads stall\n");
        return 2;
    }
    return 0;
}
