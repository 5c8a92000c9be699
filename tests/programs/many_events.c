/* many_events COUNT: tries to open COUNT different files that do not exist, each of which is one event. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (long i = 0; i < count; i++) {
        char name[64];
        snprintf(name, sizeof name, "missing-source-file-%ld.c", i);
        if (open(name, O_RDONLY) >= 0)
            return 1;
    }
    return 0;
}
