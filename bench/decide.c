/* The cost of loading a policy and of one decision, in CPU time: with the default policy, and with
 * 10,000 path rules of several shapes on top of it. Each figure is the best of five rounds. */
#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"

enum {
    RULE_COUNT = 10000,
    ROUNDS = 5,
    DECISIONS = 200000
};

static int64_t cpu_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static struct policy *load(const struct buf *yaml)
{
    struct policy_context context = {
        .workspace = "/home/user/project", .home = "/home/user", .environment = environ};
    struct policy *policy = policy_new(&context);
    struct error err;
    if (policy_add_text(policy, "bench", yaml->data, yaml->length, &err) < 0 ||
        policy_finish(policy, &err) < 0) {
        fprintf(stderr, "%s\n", err.message);
        exit(1);
    }
    policy_protect(policy, &(struct protection){.path = "/usr/local/bin/agenttrace"});
    policy_protect(policy, &(struct protection){.path = "/home/user/.config/agenttrace"});
    policy_protect(policy,
                   &(struct protection){.path = "/home/user/.local/state/agenttrace", .hidden = true});
    return policy;
}

static double time_decision(const struct policy *policy, const struct request *request)
{
    int64_t best = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = cpu_ns();
        for (int i = 0; i < DECISIONS; i++)
            policy_decide(policy, request);
        int64_t spent = cpu_ns() - start;
        best = spent < best ? spent : best;
    }
    return (double)best / DECISIONS;
}

static double time_loading(const struct buf *yaml)
{
    int64_t best = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = cpu_ns();
        AUTO_POLICY struct policy *policy = load(yaml);
        int64_t spent = cpu_ns() - start;
        best = spent < best ? spent : best;
    }
    return (double)best / NS_PER_MS;
}

#define FILE_REQUEST(op, path)                                                           \
    {                                                                                    \
        .kind = KIND_FILE, .operation = (op), .target = (path), .program = "/usr/bin/cc" \
    }

int main(void)
{
    static const char *const argv[] = {"cc", "-c", "main.c"};
    static const struct {
        const char *label;
        struct request request;
    } cases[] = {
        {"read a system header", FILE_REQUEST(OP_READ, "/usr/include/x86_64-linux-gnu/bits/types.h")},
        {"read in the workspace", FILE_REQUEST(OP_READ, "/home/user/project/node_modules/pkg/lib/index.js")},
        {"write in the workspace", FILE_REQUEST(OP_WRITE, "/home/user/project/build/src/main.o")},
        {"read a credential", FILE_REQUEST(OP_READ, "/home/user/.ssh/id_ed25519")},
        {"read under a late rule", FILE_REQUEST(OP_READ, "/data/set9995/part/file.csv")},
        {"exec",
         {.kind = KIND_COMMAND,
          .operation = OP_EXEC,
          .target = "/usr/bin/gcc-12",
          .second = "/usr/bin/cc",
          .argv = argv,
          .argc = COUNT_OF(argv)}},
        {"connect",
         {.kind = KIND_NETWORK,
          .operation = OP_CONNECT,
          .target = "example.com:443",
          .second = "example.com",
          .port = 443}},
        {"rename (two names)",
         {.kind = KIND_FILE,
          .operation = OP_RENAME,
          .target = "/home/user/project/src/main.c.tmp",
          .second = "/home/user/project/src/main.c",
          .facts = FACT_REPLACES}},
    };
    static const char *const shapes[] = {"/data/set%d/**", "/home/user/project/mod%d/*.key", "**/secret%d",
                                         "/usr/include/gen%d*", "**/*.ext%d"};
    AUTO_BUF struct buf plain = {0};
    AUTO_BUF struct buf large = {0};
    buf_add_str(&plain, "extends: " POLICY_DEFAULT "\n");
    buf_printf(&large, "%sfile_rules:\n", plain.data);
    for (int i = 0; i < RULE_COUNT; i++) {
        buf_printf(&large, "- {name: r%d, decision: deny, paths: '", i);
        buf_printf(&large, shapes[i % COUNT_OF(shapes)], i);
        buf_add_str(&large, "'}\n");
    }
    AUTO_POLICY struct policy *small_policy = load(&plain);
    AUTO_POLICY struct policy *large_policy = load(&large);
    printf("%-26s %12s %14s\n", "", "default", "10,000 rules");
    printf("%-26s %9.2f ms %11.2f ms\n", "load", time_loading(&plain), time_loading(&large));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        printf("%-26s %9.0f ns %11.0f ns\n", cases[i].label, time_decision(small_policy, &cases[i].request),
               time_decision(large_policy, &cases[i].request));
    return 0;
}
