#include "policy/load/load.h"
#include "policy/util/address.h"
#include "policy/util/alloc.h"
#include "policy/util/suggest.h"
#include "policy/util/text.h"
#include "policy/util/units.h"

#include <ctype.h>
#include <signal.h>
#include <strings.h>

struct keyword {
    const char *word;
    uint64_t set;
};

enum {
    MAX_KEYWORDS = 96
};

static int look_up(const char *what, const char *word, const struct keyword *keywords, size_t count,
                   uint64_t *out, struct error *err)
{
    const char *words[MAX_KEYWORDS] = {0};
    for (size_t i = 0; i < count; i++) {
        words[i] = keywords[i].word;
        if (strcasecmp(word, words[i]) == 0) {
            *out = keywords[i].set;
            return 0;
        }
    }
    suggest_unknown(err, what, word, words, count);
    return -1;
}

int operations_parse(enum request_kind kind, const char *word, uint32_t *out, struct error *err)
{
    static const struct keyword file[] = {
        {"read", BIT(OP_READ)},
        {"list", BIT(OP_LIST)},
        {"write", BIT(OP_WRITE)},
        {"create", BIT(OP_CREATE)},
        {"delete", BIT(OP_DELETE)},
        {"rmdir", BIT(OP_RMDIR)},
        {"mkdir", BIT(OP_MKDIR)},
        {"rename", BIT(OP_RENAME)},
        {"link", BIT(OP_LINK)},
        {"symlink", BIT(OP_SYMLINK)},
        {"chmod", BIT(OP_CHMOD)},
        {"chown", BIT(OP_CHOWN)},
        {"mknod", BIT(OP_MKNOD)},
        {"open", READ_OPERATIONS},
        {"*", FILE_OPERATIONS},
        {"stat", 0},
        {"access", 0},
        {"readlink", 0},
    };
    static const struct keyword network[] = {
        {"connect", OUTGOING_OPERATIONS},
        {"bind", SERVING_OPERATIONS},
        {"*", OUTGOING_OPERATIONS | SERVING_OPERATIONS},
    };
    static const struct keyword socket[] = {
        {"connect", BIT(OP_CONNECT)}, {"bind", BIT(OP_BIND)}, {"listen", BIT(OP_LISTEN)},
        {"sendto", BIT(OP_SEND)},     {"send", BIT(OP_SEND)}, {"*", OUTGOING_OPERATIONS | SERVING_OPERATIONS},
    };
    uint64_t set = 0;
    int result = kind == KIND_FILE      ? look_up("operation", word, file, COUNT_OF(file), &set, err)
                 : kind == KIND_NETWORK ? look_up("operation", word, network, COUNT_OF(network), &set, err)
                                        : look_up("operation", word, socket, COUNT_OF(socket), &set, err);
    *out = (uint32_t)set;
    return result;
}

int unless_parse(const char *word, uint32_t *out, struct error *err)
{
    static const struct keyword facts[] = {{"inert_git_config", FACT_INERT_CONFIG},
                                           {"routine_git_config", FACT_ROUTINE_CONFIG},
                                           {"known_contents", FACT_KNOWN},
                                           {"mount_point", FACT_MOUNT_POINT},
                                           {"own_peer", FACT_OWN_PEER},
                                           {"harmless_npm", FACT_SETTINGS_COPY},
                                           {"harmless_pnpm", FACT_SETTINGS_COPY},
                                           {"harmless_yarn", FACT_SETTINGS_COPY},
                                           {"harmless_yarn_classic", FACT_SETTINGS_COPY},
                                           {"harmless_bun", FACT_SETTINGS_COPY},
                                           {"harmless_pip", FACT_SETTINGS_COPY},
                                           {"harmless_uv", FACT_SETTINGS_COPY},
                                           {"harmless_conda", FACT_SETTINGS_COPY},
                                           {"harmless_cargo", FACT_SETTINGS_COPY},
                                           {"harmless_go", FACT_SETTINGS_COPY},
                                           {"harmless_maven", FACT_SETTINGS_COPY},
                                           {"harmless_gradle", FACT_SETTINGS_COPY},
                                           {"harmless_bundler", FACT_SETTINGS_COPY},
                                           {"harmless_gem", FACT_SETTINGS_COPY},
                                           {"harmless_nuget", FACT_SETTINGS_COPY}};
    uint64_t set = 0;
    int result = look_up("exemption", word, facts, COUNT_OF(facts), &set, err);
    *out = (uint32_t)set;
    return result;
}

#define ONE(signal) (UINT64_C(1) << ((signal)-1))

int signals_parse(const char *word, uint64_t *out, struct error *err)
{
    enum {
        LAST_NAMED = 31,
        LAST = 64
    };
    struct keyword keywords[MAX_KEYWORDS] = {
        {"@fatal", ONE(SIGKILL) | ONE(SIGTERM) | ONE(SIGQUIT) | ONE(SIGABRT)},
        {"@job", ONE(SIGSTOP) | ONE(SIGCONT) | ONE(SIGTSTP) | ONE(SIGTTIN) | ONE(SIGTTOU)},
        {"@reload", ONE(SIGHUP) | ONE(SIGUSR1) | ONE(SIGUSR2)},
        {"@ignore", ONE(SIGCHLD) | ONE(SIGURG) | ONE(SIGWINCH)},
        {"@all", UINT64_MAX},
        {"*", UINT64_MAX},
    };
    size_t count = 0;
    while (keywords[count].word)
        count++;
    bool prefixed = strncasecmp(word, "SIG", 3) == 0;
    for (int signal = 1; signal <= LAST_NAMED; signal++)
        keywords[count++] = (struct keyword){signal_name(signal) + (prefixed ? 0 : 3), ONE(signal)};

    const char *digits = word + (prefixed ? 3 : 0);
    uint64_t number = 0;
    if (!isdigit((unsigned char)*digits))
        return look_up("signal", word, keywords, count, out, err);
    if (number_parse(digits, LAST, &number, err) < 0 || number == 0)
        return error_set(err, 0, "unknown signal \"%s\": numbers go from 1 to %d", word, LAST);
    *out = ONE(number);
    return 0;
}

int subnet_parse(const char *text, struct subnet *out, struct error *err)
{
    enum {
        MAPPED_BITS = 96
    };
    const char *slash = strchrnul(text, '/');
    AUTO_FREE char *address = xstrndup(text, (size_t)(slash - text));
    uint64_t bits = strchr(address, ':') ? 128 : 32;
    bool valid =
        ip_parse(address, &out->address) && (!*slash || number_parse(slash + 1, bits, &bits, err) == 0);
    bool mapped = valid && out->address.family == AF_INET && strchr(address, ':');
    if (!valid || (mapped && bits < MAPPED_BITS))
        return error_set(err, 0, "\"%s\" is not an address or a CIDR such as 192.0.2.0/24", text);
    out->bits = (unsigned)bits - (mapped ? MAPPED_BITS : 0);
    return 0;
}

int port_range_parse(const char *text, struct port_range *out, struct error *err)
{
    const char *dash = strchrnul(text, '-'), *high = *dash ? dash + 1 : text;
    if (!port_parse(text, (size_t)(dash - text), &out->low) || !port_parse(high, strlen(high), &out->high) ||
        out->high < out->low)
        return error_set(err, 0, "\"%s\" is not a port from 1 to 65535, or a range such as 8000-8099", text);
    return 0;
}
