#include "audit/steps/live/tracker.h"

#include "audit/read/denial.h"
#include "audit/report/shell.h"
#include "audit/steps/live/edit_run.h"
#include "audit/steps/live/handover.h"
#include "policy/glob.h"
#include "policy/match/regex.h"
#include "policy/rule.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"

#include <pthread.h>

#define LINGER_NS (2 * NS_PER_SECOND)

/* A child of the agent, with all its descendants. Until it has a step it is a helper: a known agent runs
 * git, hooks and servers that no tool call asked for, and their changes count as its own edits. */
struct branch {
    unsigned processes;
    int root;     /* the child's pid; 0 once it has ended */
    int namer;    /* the pid whose command line names the step; 0 until there is one */
    bool shell;   /* that command line was a shell's, with a script */
    bool went_on; /* it made a call after its root had ended */
    struct live_step step;

    /* About the agent that started it. */
    bool of_known, of_launcher;
    struct strv agent_argv;
};

struct member {
    int pid;
    struct branch *branch; /* NULL: it is the agent, or a launcher on the way to it */

    /* For an agent. */
    struct strv argv;
    bool known;    /* it is the one that the profile describes */
    bool launcher; /* whatever it starts is the agent */
    bool has_run_commands;
    bool inner; /* the agent started its own program, as codex does for each edit */
};

struct step_tracker {
    pthread_mutex_t lock;
    struct step_tracker_options options;
    struct regex **calls;
    size_t call_count;
    struct step_listener *listeners;
    size_t listener_count;

    struct map by_image, by_pid; /* of struct member; the second owns them */
    uint32_t last_number;
    struct live_step edits; /* its number is STEP_NONE while no run is open */
    struct edit_run run;
};

static void tell(const struct step_tracker *tracker, enum step_moment moment, const struct live_step *step)
{
    for (size_t i = 0; i < tracker->listener_count; i++)
        tracker->listeners[i].tell(tracker->listeners[i].context, moment, step);
}

static struct command_line line_of(const struct strv *argv)
{
    return (struct command_line){(const char *const *)argv->items, argv->count};
}

static void line_copy(struct command_line line, struct strv *out)
{
    strv_free(out);
    for (size_t i = 0; i < line.argc; i++)
        strv_add(out, line.argv[i]);
}

static char *line_join(struct command_line line)
{
    return strv_join(&(struct strv){(char **)line.argv, line.argc}, " ");
}

static void end_edits(struct step_tracker *tracker)
{
    if (tracker->edits.number == STEP_NONE)
        return;
    tracker->edits.end_ns = tracker->edits.gone_ns = tracker->run.last_ns;
    tell(tracker, STEP_ENDED, &tracker->edits);
    strv_free(&tracker->edits.command);
    free(tracker->edits.file);
    tracker->edits = (struct live_step){0};
    edit_run_reset(&tracker->run);
}

/* The caller tells the listeners, once it has named the step. */
static void begin(struct step_tracker *tracker, struct live_step *step, const struct member *member,
                  int64_t time_ns)
{
    end_edits(tracker);
    const struct branch *branch = member->branch;
    *step = (struct live_step){.number = ++tracker->last_number,
                               .kind = step == &tracker->edits ? STEP_EDITS : STEP_COMMAND,
                               .start_ns = time_ns,
                               .by_agent = branch ? branch->of_known : member->known};
    strv_add(&step->command, handover_program(line_of(branch ? &branch->agent_argv : &member->argv)));
}

/* Returns the moment to tell of: the command may take over a run of edits, which has begun already. */
static enum step_moment begin_command(struct step_tracker *tracker, struct member *member, int64_t time_ns)
{
    struct branch *branch = member->branch;
    if (!edit_run_feeds(&tracker->run, member->pid)) {
        begin(tracker, &branch->step, member, time_ns);
        return STEP_BEGAN;
    }
    free(TAKE(tracker->edits.file));
    branch->step = tracker->edits;
    branch->step.kind = STEP_COMMAND;
    tracker->edits = (struct live_step){0};
    edit_run_reset(&tracker->run);
    return STEP_NAMED;
}

/* A temporary file is known by the name that it ends up with. Returns whether the step's file changed. */
static bool name_file(struct live_step *step, const struct request *request)
{
    bool moves = step->file && request->operation == OP_RENAME && text_equal(step->file, request->target);
    if (!moves && (step->file || request->operation == OP_MKDIR || request->operation == OP_RMDIR))
        return false;
    free(step->file);
    step->file = xstrdup(moves ? request->second : request->target);
    return true;
}

static uint32_t add_edit(struct step_tracker *tracker, const struct member *member, const struct event *event)
{
    bool begins = tracker->edits.number == STEP_NONE || !edit_run_continues(&tracker->run, event);
    if (begins)
        begin(tracker, &tracker->edits, member, event->time_ns);
    if (name_file(&tracker->edits, &event->request) || begins)
        tell(tracker, begins ? STEP_BEGAN : STEP_NAMED, &tracker->edits);
    edit_run_add(&tracker->run, event);
    return tracker->edits.number;
}

static void start_branch(struct member *member, const struct member *agent)
{
    struct branch *branch = xmalloc(sizeof *branch);
    *branch = (struct branch){
        .processes = 1, .root = member->pid, .of_known = agent->known, .of_launcher = agent->launcher};
    line_copy(line_of(&agent->argv), &branch->agent_argv);
    member->branch = branch;
}

static void leave_branch(struct step_tracker *tracker, struct member *member, int64_t time_ns,
                         int wait_status)
{
    struct branch *branch = TAKE(member->branch);
    struct live_step *step = &branch->step;
    bool last = --branch->processes == 0, returns = branch->root == member->pid;
    if (returns) {
        branch->root = 0;
        step->wait_status = wait_status;
    }
    if (step->number != STEP_NONE && (returns || last)) {
        step->end_ns = step->end_ns ?: time_ns;
        step->gone_ns = last ? time_ns : 0;
        /* A sandbox's last process follows its first by a moment, and is no background job. */
        step->background = !last || branch->went_on || time_ns - step->end_ns > LINGER_NS;
        tell(tracker, last ? STEP_ENDED : STEP_RETURNED, step);
    }
    if (!last)
        return;
    strv_free(&step->command);
    strv_free(&branch->agent_argv);
    free(branch);
}

static bool is_shell_call(const struct step_tracker *tracker, struct command_line line)
{
    if (!tracker->call_count)
        return shell_call_parse(line.argv, line.argc).script != NULL;
    AUTO_FREE char *text = line_join(line);
    for (size_t i = 0; i < tracker->call_count; i++)
        if (regex_match(tracker->calls[i], text, strlen(text)) == REGEX_YES)
            return true;
    return false;
}

/* A step is named by its first program. An agent's shell call is named by the script instead, which may
 * lie behind a sandbox, and behind a first shell that only sets up the environment. */
static bool name_step(const struct member *member, struct command_line line)
{
    struct branch *branch = member->branch;
    const char *script = shell_call_parse(line.argv, line.argc).script;
    bool better = script && branch->of_known && (!branch->shell || branch->namer == member->pid);
    if (branch->namer && !better)
        return false;
    AUTO_BUF struct buf command = {0};
    if (script)
        shell_script_unwrap(script, &command);
    script = script ? buf_str(&command) : NULL;
    if (script && branch->shell && text_equal(script, branch->step.command.items[0]))
        return false;
    line_copy(script ? (struct command_line){&script, 1} : line, &branch->step.command);
    branch->namer = member->pid;
    branch->shell = script != NULL;
    return true;
}

static bool is_named(const struct step_tracker *tracker, struct command_line line)
{
    return strv_contains(&tracker->options.names, handover_program(line));
}

/* Whether a process of a branch turns out to be the agent itself. */
static bool takes_over(const struct step_tracker *tracker, const struct member *member,
                       struct command_line line)
{
    const struct branch *branch = member->branch;
    if (is_named(tracker, line))
        return !branch->of_known || branch->step.number == STEP_NONE;
    if (branch->root != member->pid || branch->step.number != STEP_NONE || branch->of_known)
        return false;
    /* Some agents keep one shell, and type their commands into it. */
    return branch->of_launcher || handover_passes_arguments(line_of(&branch->agent_argv), line) ||
           shell_call_parse(line.argv, line.argc).reads_stdin;
}

/* bash runs the b of `a; b` without a fork. It is a command like a, unless the script said exec. */
static bool runs_last_command(const struct member *agent)
{
    struct command_line own = line_of(&agent->argv);
    const char *script = shell_call_parse(own.argv, own.argc).script;
    return script && agent->has_run_commands && !agent->launcher && !strstr(script, "exec ");
}

/* Seen at the attempt, so that a denied command is a step too. The line is seen again when it runs. */
static void on_exec(struct step_tracker *tracker, struct member *member, struct command_line line,
                    int64_t time_ns)
{
    if (!member->branch && runs_last_command(member))
        start_branch(member, member);
    struct branch *branch = member->branch;
    if (!branch)
        return;
    if (takes_over(tracker, member, line)) {
        member->launcher = branch->of_launcher;
        member->inner = branch->of_known;
        strv_free(&member->argv);
        leave_branch(tracker, member, time_ns, 0);
        return;
    }
    bool begins = branch->step.number == STEP_NONE;
    if (begins && branch->of_known && (branch->root != member->pid || !is_shell_call(tracker, line)))
        return;
    enum step_moment moment = begins ? begin_command(tracker, member, time_ns) : STEP_NAMED;
    if (name_step(member, line) || begins)
        tell(tracker, moment, &branch->step);
}

/* A change to the user's files, or a refusal that the user will want to find. */
static bool is_edit(const struct step_tracker *tracker, const struct event *event)
{
    const struct request *request = &event->request;
    const struct verdict *verdict = &event->verdict;
    bool reads = request->operation == OP_READ || request->operation == OP_LIST;
    if (request->facts & (FACT_SCRATCH | FACT_FUTILE | FACT_SPECIAL | FACT_UNNAMED))
        return false;
    if (verdict->decision == DECISION_DENY)
        return !text_after(verdict->rule_name, "agent-optional") && !request_lists_processes(request) &&
               !(reads && request->facts & FACT_MISSING);
    if (reads ||
        (text_after(verdict->rule_name, "agent-") &&
         !(tracker->options.workspace_is_state && path_below(request->target, tracker->options.workspace))))
        return false;
    /* A private home and its temporary directory are granted too, and hold none of the user's files. */
    return path_below(request->target, tracker->options.workspace) ||
           (verdict->rule && verdict->rule->is_grant && !text_after(verdict->rule_name, "private-"));
}

static void notice_transcript(struct step_tracker *tracker, const struct request *request)
{
    const struct strv *globs = &tracker->options.transcripts;
    if (request->operation != OP_WRITE && request->operation != OP_CREATE)
        return;
    for (size_t i = 0; i < globs->count; i++)
        if (glob_match_once(globs->items[i], GLOB_PATH, request->target)) {
            free(tracker->run.transcript);
            tracker->run.transcript = xstrdup(request->target);
            if (tracker->options.transcript_opened)
                tracker->options.transcript_opened(tracker->options.context, request->target);
        }
}

static uint32_t step_of(const struct member *member)
{
    return member && member->branch ? member->branch->step.number : STEP_NONE;
}

/* For a process that has no step. A subshell's first change is the start of a command. */
static uint32_t on_edit(struct step_tracker *tracker, struct member *member, const struct event *event)
{
    if (!member->branch || member->branch->of_known || member->branch->of_launcher) {
        member->has_run_commands = true;
        return add_edit(tracker, member, event);
    }
    tell(tracker, begin_command(tracker, member, event->time_ns), &member->branch->step);
    return step_of(member);
}

static struct member *find_image(const struct step_tracker *tracker, uint64_t id)
{
    return map_get(&tracker->by_image, &id, sizeof id);
}

uint32_t step_tracker_event(struct step_tracker *tracker, const struct event *event)
{
    const struct request *request = &event->request;
    pthread_mutex_lock(&tracker->lock);
    struct member *member = find_image(tracker, event->process_id);
    if (member && request->kind == KIND_COMMAND && !(request->facts & FACT_FUTILE))
        on_exec(tracker, member, (struct command_line){request->argv, request->argc}, event->time_ns);
    uint32_t number = step_of(member);
    if (number != STEP_NONE && !member->branch->root && request->kind != KIND_SIGNAL)
        member->branch->went_on = true;
    if (member && number == STEP_NONE && request->kind == KIND_FILE) {
        if (is_edit(tracker, event))
            number = on_edit(tracker, member, event);
        else if (member->known)
            notice_transcript(tracker, request);
    }
    pthread_mutex_unlock(&tracker->lock);
    return number;
}

uint32_t step_tracker_change(struct step_tracker *tracker, const struct event *event)
{
    pthread_mutex_lock(&tracker->lock);
    struct member unseen = {0}, *member = find_image(tracker, event->process_id) ?: &unseen;
    uint32_t number = step_of(member) ?: on_edit(tracker, member, event);
    pthread_mutex_unlock(&tracker->lock);
    return number;
}

static struct member *on_fork(struct step_tracker *tracker, const struct process_image *image)
{
    struct member *member = xmalloc(sizeof *member), *parent = find_image(tracker, image->parent_id);
    *member = (struct member){.pid = image->pid};
    map_entry(&tracker->by_pid, &image->pid, sizeof image->pid)->value = member;
    if (parent && parent->branch) {
        member->branch = parent->branch;
        member->branch->processes++;
    } else if (parent) {
        parent->has_run_commands = true;
        start_branch(member, parent);
    }
    return member;
}

static void on_program(struct step_tracker *tracker, struct member *member, const struct process_image *image)
{
    struct command_line line = {image->argv, image->argc};
    on_exec(tracker, member, line, image->start_ns);
    if (member->branch)
        return;
    line_copy(line, &member->argv);
    member->known |= is_named(tracker, line);
    member->has_run_commands = false;
    /* npx starts the package's program through a shell, and a shell with one command is a launcher too. */
    const char *script = shell_call_parse(line.argv, line.argc).script;
    bool only_starts = script && (member->launcher || !strpbrk(script, ";&|\n`(<>"));
    member->launcher = !member->known && (only_starts || handover_is_launcher(line));
}

void step_tracker_image_started(struct step_tracker *tracker, const struct process_image *image)
{
    pthread_mutex_lock(&tracker->lock);
    struct member *member =
        image->forked ? on_fork(tracker, image) : map_get(&tracker->by_pid, &image->pid, sizeof image->pid);
    if (member)
        map_entry(&tracker->by_image, &image->id, sizeof image->id)->value = member;
    if (member && !image->forked)
        on_program(tracker, member, image);
    pthread_mutex_unlock(&tracker->lock);
}

static void on_exit_of(struct step_tracker *tracker, struct member *member, int64_t end_ns, int wait_status)
{
    map_remove(&tracker->by_pid, &member->pid, sizeof member->pid);
    if (member->branch)
        leave_branch(tracker, member, end_ns, wait_status);
    else if (!member->inner)
        end_edits(tracker);
    strv_free(&member->argv);
    free(member);
}

void step_tracker_image_ended(struct step_tracker *tracker, uint64_t id, int64_t end_ns, int wait_status)
{
    pthread_mutex_lock(&tracker->lock);
    struct member *member = map_remove(&tracker->by_image, &id, sizeof id);
    if (member && wait_status != IMAGE_REPLACED)
        on_exit_of(tracker, member, end_ns, wait_status);
    pthread_mutex_unlock(&tracker->lock);
}

int step_tracker_new(const struct step_tracker_options *options, struct step_tracker **out, struct error *err)
{
    struct step_tracker *tracker = xmalloc(sizeof *tracker);
    *tracker = (struct step_tracker){.lock = PTHREAD_MUTEX_INITIALIZER, .options = *options};
    for (size_t i = 0; i < options->calls.count; i++) {
        struct regex **regex = ARRAY_PUSH(tracker->calls, tracker->call_count);
        if (regex_compile(options->calls.items[i], false, regex, err) < 0) {
            step_tracker_free(tracker);
            return -1;
        }
    }
    *out = tracker;
    return 0;
}

void step_tracker_listen(struct step_tracker *tracker, struct step_listener listener)
{
    pthread_mutex_lock(&tracker->lock);
    *ARRAY_PUSH(tracker->listeners, tracker->listener_count) = listener;
    pthread_mutex_unlock(&tracker->lock);
}

void step_tracker_close(struct step_tracker *tracker)
{
    if (!tracker)
        return;
    pthread_mutex_lock(&tracker->lock);
    for (struct map_entry *entry; (entry = map_next(&tracker->by_pid, NULL));)
        on_exit_of(tracker, entry->value, clock_wall_ns(), 0);
    map_free(&tracker->by_image, NULL);
    end_edits(tracker);
    tracker->listener_count = 0;
    pthread_mutex_unlock(&tracker->lock);
}

void step_tracker_free(struct step_tracker *tracker)
{
    if (!tracker)
        return;
    tracker->listener_count = 0;
    step_tracker_close(tracker);
    for (size_t i = 0; i < tracker->call_count; i++)
        regex_free(tracker->calls[i]);
    map_free(&tracker->by_pid, NULL);
    free(tracker->run.transcript);
    free(tracker->calls);
    free(tracker->listeners);
    free(tracker);
}
