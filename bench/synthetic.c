/* Writes a synthetic session through the real recorder, then reads it back, and prints what both cost.
 *
 *     synthetic FILE.db EVENTS [PERCENT_OF_NEW_PATHS]
 *
 * The session is a large build: compilers that read shared headers, look for missing ones and write objects,
 * with some connections and denials. By default one path in ten has not been seen before. */
#include "audit/read/reader.h"
#include "audit/record/recorder.h"
#include "audit/sessions/sessions.h"
#include "policy/util/clock.h"
#include "policy/util/units.h"

#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define HOME "/home/user"
#define WORKSPACE HOME "/project"
#define COMPILER "/usr/lib/gcc/x86_64-linux-gnu/12/cc1"
#define EVENTS_PER_PROCESS 200
#define HEADERS 3000

static const char policy[] =
    "version: 1\n"
    "name: synthetic\n"
    "file_rules:\n"
    "  - {name: credentials, paths: ['${HOME}/.ssh/**'], decision: deny}\n"
    "  - {name: workspace, paths: ['${PROJECT_ROOT}/**'], decision: allow}\n"
    "  - {name: system, paths: ['/usr/**'], operations: [read, list], decision: allow}\n"
    "command_rules:\n"
    "  - {name: commands, commands: ['*'], decision: allow}\n"
    "network_rules:\n"
    "  - {name: network, domains: ['*.example.com'], decision: allow}\n";

static const char bindings[] = "{\"variables\":{\"HOME\":\"" HOME "\",\"PROJECT_ROOT\":\"" WORKSPACE
                               "\",\"GIT_ROOT\":\"" WORKSPACE "\"}}";

struct generator {
    struct event_sink sink;
    uint64_t random;
    uint64_t new_percent;
    uint64_t new_paths;
    uint64_t process;
    char target[256];
    const char *argv[6];
};

static unsigned below(struct generator *generator, unsigned limit)
{
    generator->random = generator->random * 6364136223846793005U + 1442695040888963407U;
    return (generator->random >> 33) % limit;
}

static int pid_of(uint64_t process)
{
    return (int)(100000 + process % 4000000);
}

static void make_exec(struct generator *generator, struct event *event)
{
    struct event_sink *sink = &generator->sink;
    if (generator->process > 1)
        sink->image_ended(sink->context, generator->process, event->time_ns, 0);
    generator->process++;
    snprintf(generator->target, sizeof generator->target, "src/unit_%llu.c",
             (unsigned long long)generator->process);
    generator->argv[4] = generator->target;
    event->request = (struct request){.kind = KIND_COMMAND,
                                      .operation = OP_EXEC,
                                      .program = "/usr/bin/make",
                                      .target = COMPILER,
                                      .second = COMPILER,
                                      .argv = generator->argv,
                                      .argc = 5,
                                      .depth = 1};
    event->verdict.rule_name = "commands";
    struct process_image image = {.id = generator->process,
                                  .parent_id = 1,
                                  .pid = pid_of(generator->process),
                                  .program = COMPILER,
                                  .argv = generator->argv,
                                  .argc = 5,
                                  .cwd = WORKSPACE,
                                  .start_ns = event->time_ns};
    sink->image_started(sink->context, &image);
}

/* Returns the call's result. */
static int make_call(struct generator *generator, struct event *event)
{
    struct request *request = &event->request;
    *request = (struct request){.program = COMPILER, .target = generator->target};
    unsigned rare = below(generator, 10000);
    if (rare == 0) {
        request->target = HOME "/.ssh/id_ed25519";
        event->verdict = (struct verdict){.decision = DECISION_DENY, .rule_name = "credentials"};
        return EACCES;
    }
    if (rare < 5) {
        *request = (struct request){.kind = KIND_NETWORK,
                                    .operation = OP_CONNECT,
                                    .program = COMPILER,
                                    .target = "cache.example.com:443",
                                    .second = "cache.example.com",
                                    .address = {AF_INET, {192, 0, 2, 1}},
                                    .port = 443};
        event->verdict.rule_name = "network";
        return 0;
    }
    if (below(generator, 100) < generator->new_percent) {
        unsigned long long n = generator->new_paths++;
        snprintf(generator->target, sizeof generator->target, WORKSPACE "/build/module_%llu/object_%llu.o",
                 n / 20, n);
        request->operation = OP_CREATE;
        request->facts = FACT_MISSING;
        event->verdict.rule_name = "workspace";
        return 0;
    }
    unsigned header = below(generator, HEADERS);
    snprintf(generator->target, sizeof generator->target, "/usr/include/library_%u/header_%u.h", header / 30,
             header);
    request->facts = header % 2 ? FACT_MISSING : 0;
    event->verdict.rule_name = "system";
    return header % 2 ? ENOENT : 0;
}

static int generate(struct generator *generator, uint64_t count, struct error *err)
{
    struct event_sink *sink = &generator->sink;
    struct process_image make = {.id = ++generator->process,
                                 .pid = pid_of(1),
                                 .program = "/usr/bin/make",
                                 .argv = (const char *[]){"make"},
                                 .argc = 1,
                                 .cwd = WORKSPACE,
                                 .start_ns = clock_wall_ns()};
    sink->image_started(sink->context, &make);
    for (uint64_t i = 0; i < count; i++) {
        struct event event = {.time_ns = clock_wall_ns(), .enforced = true, .result = RESULT_NOT_OBSERVED};
        int result = 0;
        if (i % EVENTS_PER_PROCESS == 0)
            make_exec(generator, &event);
        else
            result = make_call(generator, &event);
        event.process_id = i % EVENTS_PER_PROCESS ? generator->process : 1;
        event.pid = pid_of(event.process_id);
        int64_t seq = sink->event(sink->context, &event, err);
        if (seq < 0)
            return -1;
        sink->result(sink->context, seq, result);
    }
    sink->image_ended(sink->context, generator->process, clock_wall_ns(), 0);
    if (generator->process > 1)
        sink->image_ended(sink->context, 1, clock_wall_ns(), 0);
    return 0;
}

static int write_session(const char *path, uint64_t count, uint64_t new_percent, struct error *err)
{
    AUTO_FREE char *id = session_new_id();
    AUTO_STRV struct strv command = {0};
    AUTO_STRV struct strv variables = {0};
    strv_add(&command, "make");
    strv_add(&variables, "HOME=" HOME);
    strv_add(&variables, "PROJECT_ROOT=" WORKSPACE);
    struct recorder_options options = {
        .database = path,
        .start = {.id = id,
                  .command = command,
                  .cwd = WORKSPACE,
                  .workspace = WORKSPACE,
                  .home = HOME,
                  .policy_name = "synthetic",
                  .policy = policy,
                  .policy_state = bindings,
                  .variables = variables},
        .environment = (char *[]){(char[]){"API_KEY=a-secret-value"}, (char[]){"TOKEN=another-one"}, NULL},
    };
    struct recorder *recorder;
    if (recorder_create(&options, &recorder, err) < 0)
        return -1;
    struct generator generator = {.sink = recorder_sink(recorder),
                                  .new_percent = new_percent,
                                  .argv = {"cc1", "-quiet", "-O2", "-Iinclude"}};
    struct session_totals totals;
    int status = generate(&generator, count, err);
    if (status == 0)
        status = recorder_finish(recorder, &(struct session_end){.cause = "exited"}, &totals, err);
    recorder_free(recorder);
    return status;
}

static int read_session(const char *path, struct error *err)
{
    AUTO_READER struct reader *reader = NULL;
    AUTO_SCAN struct scan *scan = NULL;
    if (reader_open(path, &reader, err) < 0 || scan_open(reader, NULL, &scan, err) < 0)
        return -1;
    const struct recorded_event *event;
    int found;
    while ((found = scan_next(scan, &event, err)) > 0)
        continue;
    return found;
}

static int measure(const char *path, uint64_t count, uint64_t new_percent, struct error *err)
{
    int64_t start = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID), own = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (write_session(path, count, new_percent, err) < 0)
        return -1;
    own = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - own;
    int64_t written = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    struct rusage usage;
    struct stat file;
    getrusage(RUSAGE_SELF, &usage);
    if (stat(path, &file) < 0)
        return error_set(err, errno, "cannot find %s", path);
    if (read_session(path, err) < 0)
        return -1;
    double events = count ? (double)count : 1;
    printf("events                %llu\n", (unsigned long long)count);
    printf("file                  %.1f bytes an event\n", (double)file.st_size / events);
    printf("caller's CPU time     %.0f ns an event\n", (double)own / events);
    printf("writer's CPU time     %.0f ns an event\n", (double)(written - start - own) / events);
    printf("memory while writing  %.1f MiB\n", (double)usage.ru_maxrss / 1024);
    printf("scan's CPU time       %.0f ns an event\n",
           (double)(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - written) / events);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc > 4) {
        fputs("usage: synthetic FILE.db EVENTS [PERCENT_OF_NEW_PATHS]\n", stderr);
        return 64;
    }
    struct error err;
    uint64_t count, new_percent = 10;
    if (number_parse(argv[2], INT64_MAX, &count, &err) == 0 &&
        (argc < 4 || number_parse(argv[3], 100, &new_percent, &err) == 0) &&
        measure(argv[1], count, new_percent, &err) == 0)
        return 0;
    fprintf(stderr, "synthetic: %s\n", err.message);
    return 1;
}
