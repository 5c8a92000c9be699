/* On an emulated processor a stop takes so long that a storm of signals would leave no time for the program.
 */
#pragma once

#include <stdlib.h>

/* What the time between two signals is multiplied by. */
static inline int slowness(void)
{
    const char *text = getenv("TEST_SLOWNESS");
    long factor = text ? strtol(text, NULL, 10) : 1;
    return factor > 1 ? (int)factor : 1;
}
