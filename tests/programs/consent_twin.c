/* consent_twin same|twin: asks to run touch, and makes a second exec from a signal handler while the question
 * is open. With "same" that is the same command. With "twin" it is another whose argument has the same
 * hash_bytes(). It waits for a file "answered" in between. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    WORD = sizeof(uint64_t),
    LENGTH = 3 * WORD
};

static char asked[LENGTH + 1] = "harmless";
static const char twin[LENGTH + 1] = "never-asked-about-12.txt";
static const char *second;

/* One round of hash_bytes() in policy/util/map.c. */
static uint64_t mix(uint64_t hash, const char *text)
{
    uint64_t word;
    memcpy(&word, text, WORD);
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

/* The last word can cancel any difference in the first two. This tries middle words until it is printable. */
static void make_collision(void)
{
    uint64_t last;
    memcpy(&last, twin + LENGTH - WORD, WORD);
    uint64_t wanted = mix(mix(LENGTH, twin), twin + WORD) ^ last;
    for (unsigned n = 0; strspn(asked + LENGTH - WORD,
                                "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") < WORD;
         n++) {
        snprintf(asked + WORD, WORD + 1, "-%07u", n % 10000000);
        last = mix(mix(LENGTH, asked), asked + WORD) ^ wanted;
        memcpy(asked + LENGTH - WORD, &last, WORD);
    }
}

static void exec_again(int signal)
{
    (void)signal;
    if (write(STDOUT_FILENO, "interrupted\n", strlen("interrupted\n")) < 0)
        _exit(2);
    while (access("answered", F_OK) != 0)
        sleep(0);
    execl("/usr/bin/touch", "touch", second, NULL);
    _exit(9);
}

int main(int argc, char **argv)
{
    make_collision();
    second = argc > 1 && strcmp(argv[1], "twin") == 0 ? twin : asked;
    signal(SIGUSR1, exec_again);
    execl("/usr/bin/touch", "touch", asked, NULL);
    return 2;
}
