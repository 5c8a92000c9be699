/* Text files compiled into the binary: everything below policy/data, audit/data and cli/data. */
#pragma once

struct resource {
    const char *name; /* the path from the project's root */
    const char *text;
};

/* Sorted by name, and ended by a row of NULLs. The build generates it. */
extern const struct resource resources[];

/* The named file's text, or NULL. */
const char *resource_find(const char *name);

#define RESOURCE_EMBED(symbol, file)                                                                       \
    __asm__(".pushsection .rodata\n" #symbol ":\n.incbin \"" file "\"\n.byte 0\n.popsection\n");           \
    extern const char symbol[] __attribute__((visibility("hidden"))) /* NOLINT(bugprone-macro-parentheses) \
                                                                      */
