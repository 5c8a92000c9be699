#include "audit/report/commands.h"

#include "audit/format/phrase.h"
#include "audit/report/shell.h"
#include "policy/util/alloc.h"
#include "policy/util/progress.h"
#include "policy/util/text.h"

#include <ctype.h>

#define MAX_COMMANDS 5000
#define MAX_PROGRAMS 500
#define MAX_DOWNLOADS 20
#define MAX_FOLLOWED 4000000 /* images; later ones are only counted */
#define PIPELINE_SPAN 8      /* images between two members of one pipeline */

/* What /etc/profile, ~/.bashrc and their kin usually run. */
static const char *const startup_programs[] = {
    "id",   "locale", "dircolors", "lesspipe", "basename", "dirname", "tty",    "uname",   "run-parts",
    "tput", "mesg",   "hostname",  "groups",   "getent",   "cut",     "tr",     "sed",     "grep",
    "awk",  "cat",    "ls",        "readlink", "pyenv",    "rbenv",   "direnv", "manpath", "locale-check"};

/* Agents capture the user's shell set-up with scripts that hold these. */
static const char *const snapshot_marks[] = {"# Snapshot file", "SNAPSHOT_FILE=", "/shell_snapshots/",
                                             "__cc_lib_rest="};

/* codex runs each command's shell from another, which restores the snapshot and starts like this. */
#define SNAPSHOT_RESTORER "__CODEX_SNAPSHOT_"

/* What becomes of the programs that an image starts. */
enum role {
    ROLE_NESTED,   /* they are counted by name */
    ROLE_LAUNCHER, /* they are chosen commands */
    ROLE_STARTUP,  /* the same, unless they look like the work of start-up files */
    ROLE_AGENT,    /* shells with a script are chosen commands; the rest is more of the agent */
    ROLE_WRAPPER,  /* likewise, and no script is taken for a snapshot */
    ROLE_NOISE,    /* they are left out */
};

struct image {
    int pid;
    uint32_t owner;   /* the image that started the program which this one runs or is a fork of */
    uint16_t command; /* the number of the row whose exit status this image gives, or 0 */
    uint8_t role;
    bool front; /* `env` in front of the command, which it becomes by exec */
};

/* The latest process that could be one end of `curl ... | sh`. */
struct pipe_end {
    uint64_t id;
    uint32_t starter;
    int64_t end_ns;
    struct buf text;
};

struct collector {
    struct commands *out;
    bool has_agent;
    struct image *images; /* by id - 1 */
    size_t image_count;
    int64_t last_fork_ns;
    struct buf startup_script; /* of the latest ROLE_STARTUP shell */
    struct buf text;
    struct pipe_end downloader, shell;
};

static bool mentions(const char *script, const char *name)
{
    for (const char *at = script; *name && (at = strstr(at, name)); at++)
        if ((at == script || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[strlen(name)]))
            return true;
    return false;
}

static bool is_startup_noise(const struct collector *collector, const struct process_image *image)
{
    const char *name = path_basename(image->argc ? image->argv[0] : image->program);
    const char *script = buf_str(&collector->startup_script);
    /* An interactive shell has no script to compare with: there, only the time before the first command. */
    if (script[0] ? mentions(script, name) : collector->out->count > 0)
        return false;
    if (image->argc > 1 && shell_call_parse(image->argv, image->argc).is_shell)
        name = path_basename(image->argv[1]);
    for (size_t i = 0; i < COUNT_OF(startup_programs); i++)
        if (text_equal(name, startup_programs[i]))
            return script[0] || !(text_equal(name, "ls") || text_equal(name, "cat"));
    return false;
}

static bool is_snapshot(const char *script)
{
    for (size_t i = 0; i < COUNT_OF(snapshot_marks); i++)
        if (strstr(script, snapshot_marks[i]))
            return true;
    return false;
}

static uint16_t add_command(struct collector *collector, uint64_t process_id, bool wrapped)
{
    struct tally *chosen = &collector->out->chosen;
    const char *text = buf_str(&collector->text);
    struct command_row *row = TALLY_ROW(chosen, struct command_row, MAX_COMMANDS, text);
    collector->out->count++;
    if (!row)
        return 0;
    if (!row->count++) {
        row->text = tally_keep(chosen, text);
        row->process_id = process_id;
        row->wrapped = wrapped;
        row->number = (uint16_t)chosen->count;
    }
    return row->number;
}

static void add_other(struct collector *collector, const struct process_image *image)
{
    const char *name = path_basename(image->argc && image->argv[0][0] ? image->argv[0] : image->program);
    struct program_row *row = TALLY_ROW(&collector->out->others, struct program_row, MAX_PROGRAMS, name);
    if (row && !row->count++)
        row->name = tally_keep(&collector->out->others, name);
}

static enum role root_role(struct collector *collector, const struct shell_call *shell)
{
    if (!shell->is_shell)
        return collector->has_agent ? ROLE_AGENT : ROLE_LAUNCHER;
    buf_set(&collector->startup_script, shell->script ? shell->script : "");
    return shell->reads_startup_files ? ROLE_STARTUP : ROLE_LAUNCHER;
}

/* For a script that starts with "#!/usr/bin/env node", the kernel puts those two words in front. */
static void add_command_line(struct buf *out, const struct process_image *image)
{
    if (image->argc < 3 || !text_equal(image->argv[0], "/usr/bin/env") || !strchr(image->argv[2], '/') ||
        strpbrk(image->argv[1], "=-/")) {
        phrase_command(out, image->argv, image->argc);
        return;
    }
    phrase_command(out, image->argv + 2, image->argc - 2);
}

/* Files a newly started program, and fills in its role. */
static void classify(struct collector *collector, const struct process_image *image,
                     const struct shell_call *shell, enum role parent, struct image *state)
{
    buf_truncate(&collector->text, 0);
    bool wrapped = shell->script && shell_script_unwrap(shell->script, &collector->text);
    bool from_agent = parent == ROLE_AGENT && shell->script && !wrapped;
    if (from_agent && text_after(shell->script, SNAPSHOT_RESTORER)) {
        state->role = ROLE_WRAPPER;
    } else if (parent == ROLE_NOISE || (parent == ROLE_STARTUP && is_startup_noise(collector, image)) ||
               (from_agent && is_snapshot(shell->script))) {
        state->role = ROLE_NOISE;
    } else if (parent == ROLE_NESTED ||
               ((parent == ROLE_AGENT || parent == ROLE_WRAPPER) && !shell->script)) {
        state->role = parent;
        add_other(collector, image);
    } else {
        if (!shell->script)
            add_command_line(&collector->text, image);
        state->role = ROLE_NESTED;
        state->command = add_command(collector, image->id, wrapped);
    }
}

/* Pipes are not in the record. But a downloader and a shell with nothing else to read, started together by
 * one parent, are a pipeline; unlike a search of the command line, this finds it in script files too. */
static void watch_pipelines(struct collector *collector, const struct recorded_process *process,
                            const struct shell_call *shell, uint32_t starter)
{
    const struct process_image *image = &process->image;
    if (!shell->reads_stdin && !shell_is_downloader(path_basename(image->argc ? image->argv[0] : "")))
        return;
    struct pipe_end *end = shell->reads_stdin ? &collector->shell : &collector->downloader;
    struct pipe_end *other = shell->reads_stdin ? &collector->downloader : &collector->shell;
    *end = (struct pipe_end){image->id, starter, process->ended ? process->end_ns : INT64_MAX, end->text};
    buf_truncate(&end->text, 0);
    phrase_command(&end->text, image->argv, image->argc);
    if (!other->id || other->starter != starter || image->id - other->id > PIPELINE_SPAN ||
        other->end_ns < collector->last_fork_ns)
        return;

    AUTO_FREE char *text = xasprintf("%s | %s", collector->downloader.text.data, collector->shell.text.data);
    struct piped_download *row =
        TALLY_ROW(&collector->out->downloads, struct piped_download, MAX_DOWNLOADS, text);
    if (row && !row->count++)
        row->text = tally_keep(&collector->out->downloads, text);
    other->id = end->id = 0;
}

static void add_process(struct collector *collector, const struct recorded_process *process)
{
    const struct process_image *image = &process->image;
    bool known_parent = image->parent_id && image->parent_id <= collector->image_count;
    struct image parent = known_parent ? collector->images[image->parent_id - 1] : (struct image){0};
    struct image state = {.pid = image->pid, .owner = parent.owner, .role = parent.role};

    if (image->forked) {
        collector->last_fork_ns = image->start_ns;
    } else {
        struct shell_call shell = shell_call_parse(image->argv, image->argc);
        state.owner = (uint32_t)image->id;
        state.command = parent.pid == image->pid ? parent.command : 0;
        if (image->parent_id && !(parent.front && parent.pid == image->pid)) {
            classify(collector, image, &shell, parent.role, &state);
        } else {
            state.role = root_role(collector, &shell);
            state.front = text_equal(path_basename(image->program), "env");
        }
        watch_pipelines(collector, process, &shell, parent.owner);
    }
    if (state.command && process->ended && process->wait_status != IMAGE_REPLACED) {
        struct command_row *row = collector->out->chosen.rows[state.command - 1];
        row->ended = true;
        row->wait_status = process->wait_status;
    }
    while (image->id <= MAX_FOLLOWED && collector->image_count < image->id)
        *ARRAY_PUSH(collector->images, collector->image_count) = state;
}

/* An agent that wraps the model's commands runs the others on its own account, to look around. */
static int compare_commands(const void *left, const void *right)
{
    const struct command_row *a = *(void *const *)left, *b = *(void *const *)right;
    return a->wrapped != b->wrapped ? b->wrapped - a->wrapped : a->number - b->number;
}

static int compare_programs(const void *left, const void *right)
{
    const struct program_row *a = *(void *const *)left, *b = *(void *const *)right;
    return a->count != b->count ? (a->count < b->count ? 1 : -1) : strcmp(a->name, b->name);
}

int commands_collect(struct reader *reader, struct commands *out, struct error *err)
{
    const struct session *session = reader_session(reader);
    struct collector collector = {.out = out, .has_agent = session->start.agent[0]};
    AUTO_PROGRESS struct progress progress = {.label = "reading processes",
                                              .total = session->totals.processes};
    const struct recorded_process *process = NULL;
    int more = 0;
    for (uint64_t id = 0; (more = reader_next_process(reader, id, &process, err)) > 0;
         id = process->image.id) {
        add_process(&collector, process);
        progress_update(&progress, id);
    }
    if (!out->count && collector.image_count && !collector.has_agent) {
        buf_truncate(&collector.text, 0);
        phrase_command(&collector.text, (const char *const *)session->start.command.items,
                       session->start.command.count);
        add_command(&collector, 1, false);
    }
    tally_sort(&out->chosen, compare_commands);
    tally_sort(&out->others, compare_programs);

    free(collector.images);
    buf_free(&collector.startup_script);
    buf_free(&collector.text);
    buf_free(&collector.downloader.text);
    buf_free(&collector.shell.text);
    return more;
}

void commands_free(struct commands *commands)
{
    tally_free(&commands->chosen);
    tally_free(&commands->others);
    tally_free(&commands->downloads);
}
