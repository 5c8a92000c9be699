#include "tests/support/undo_scene.h"

#include "audit/undo/diff/diff.h"
#include "audit/undo/restore/restore.h"
#include "audit/undo/store/runs.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/tree.h"
#include "tests/support/unit.h"

#include <inttypes.h>
#include <string.h>

static char *make_directory_in(const char *parent)
{
    AUTO_FREE char *template = xasprintf("%s/undo-test-XXXXXX", parent);
    assert_non_null(mkdtemp(template));
    return realpath(template, NULL);
}

void scene_make(struct scene *scene, const char *store_parent)
{
    *scene = (struct scene){.root = make_directory_in("/tmp")};
    scene->workspace = path_child(scene->root, "work");
    scene->sessions = make_directory_in(store_parent ?: scene->root);
    scene->session = make_directory_in(scene->sessions);
    assert_int_equal(mkdir(scene->workspace, 0755), 0);
    assert_int_equal(chdir(scene->workspace), 0);
    sem_init(&scene->resumed, 0, 0);
}

static void resume(void *context, uint64_t ticket)
{
    (void)ticket;
    sem_post(&((struct scene *)context)->resumed);
}

static uint32_t step_of(void *context, const struct event *event)
{
    (void)event;
    return ((struct scene *)context)->step;
}

static bool owns(void *context, int pid)
{
    return ((struct scene *)context)->owns_itself && pid == getpid();
}

static void count_unkept(void *context, const char *path, const char *reason)
{
    (void)reason;
    ((struct scene *)context)->unkept += path != NULL;
}

void scene_next_step(struct scene *scene)
{
    keeper_begin_step(scene->keeper, ++scene->step);
}

void scene_start(struct scene *scene, uint64_t cap)
{
    AUTO_STRV struct strv rebuildable = {0};
    strv_add(&rebuildable, "node_modules");
    struct keeper_options options = {scene->session, scene->workspace, cap,  &rebuildable, resume, step_of,
                                     owns,           count_unkept,     scene};
    struct error err;
    assert_int_equal(keeper_new(&options, &scene->keeper, &err), 0);
    scene_next_step(scene);
}

void scene_end(struct scene *scene)
{
    keeper_close(TAKE(scene->keeper));
}

void scene_remove(struct scene *scene)
{
    struct error err;
    assert_int_equal(chdir("/"), 0);
    assert_int_equal(tree_remove(scene->sessions, &err), 0);
    assert_int_equal(tree_remove(scene->root, &err), 0);
    free(scene->root);
    free(scene->workspace);
    free(scene->sessions);
    free(scene->session);
}

struct call {
    struct event event;
    char *target, *second;
};

/* The name with its directory resolved, as the tracer gives it; NULL when there is no such directory. */
static char *resolve(const char *path)
{
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *parent = slash ? xstrndup(path, (size_t)(slash - path)) : xstrdup(".");
    AUTO_FREE char *real = realpath(parent, NULL);
    return real ? path_child(real, slash ? slash + 1 : path) : NULL;
}

static int begin(struct scene *scene, struct call *call, enum operation operation, const char *target,
                 const char *second, uint32_t facts)
{
    struct stat status;
    *call = (struct call){.target = resolve(target), .second = second ? resolve(second) : NULL};
    facts |= lstat(target, &status) < 0 ? FACT_MISSING : S_ISDIR(status.st_mode) ? FACT_DIRECTORY : 0;
    call->event = (struct event){
        .request = {.operation = operation, .facts = facts, .target = call->target, .second = call->second},
        .verdict.decision = operation == OP_DELETE ? DECISION_SOFT_DELETE : DECISION_ALLOW,
        .enforced = true};
    struct error why = {.code = ENOENT};
    enum keeper_answer answer = !call->target || (second && !call->second) ? KEEPER_REFUSE : KEEPER_PROCEED;
    while (answer != KEEPER_REFUSE && scene->keeper &&
           (answer = keeper_before(scene->keeper, &call->event, 1, &why)) == KEEPER_WAIT) {
        sem_wait(&scene->resumed);
        scene->waits++;
    }
    if (answer == KEEPER_PROCEED)
        return 0;
    free(call->target);
    free(call->second);
    return why.code;
}

static int end(const struct scene *scene, struct call *call, int result)
{
    int code = result < 0 ? errno : 0;
    if (scene->keeper)
        keeper_after(scene->keeper, &call->event, code);
    free(call->target);
    free(call->second);
    return code;
}

static int write_file(const char *path, char byte, size_t size, int flags)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | flags, 0644);
    AUTO_FREE char *bytes = memset(xmalloc(size + 1), byte, size);
    return fd < 0 ? -1 : fd_write_all(fd, bytes, size);
}

int scene_write(struct scene *scene, const char *path, char byte, size_t size, int flags)
{
    struct call call;
    return begin(scene, &call, OP_WRITE, path, NULL, 0)
               ?: end(scene, &call, write_file(path, byte, size, flags));
}

int scene_remove_path(struct scene *scene, const char *path)
{
    struct call call;
    struct stat status;
    bool directory = lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
    return begin(scene, &call, directory ? OP_RMDIR : OP_DELETE, path, NULL, 0)
               ?: end(scene, &call, remove(path));
}

int scene_rename(struct scene *scene, const char *from, const char *to, unsigned flags)
{
    struct call call;
    return begin(scene, &call, OP_RENAME, from, to, flags & RENAME_EXCHANGE ? FACT_EXCHANGE : 0)
               ?: end(scene, &call, renameat2(AT_FDCWD, from, AT_FDCWD, to, flags));
}

int scene_link(struct scene *scene, const char *from, const char *to)
{
    struct call call;
    return begin(scene, &call, OP_LINK, from, to, 0) ?: end(scene, &call, link(from, to));
}

int scene_symlink(struct scene *scene, const char *text, const char *path)
{
    struct call call;
    return begin(scene, &call, OP_SYMLINK, path, NULL, 0) ?: end(scene, &call, symlink(text, path));
}

int scene_mkdir(struct scene *scene, const char *path)
{
    struct call call;
    return begin(scene, &call, OP_MKDIR, path, NULL, 0) ?: end(scene, &call, mkdir(path, 0755));
}

int scene_chmod(struct scene *scene, const char *path, mode_t mode)
{
    struct call call;
    return begin(scene, &call, OP_CHMOD, path, NULL, 0)
               ?: end(scene, &call, fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW));
}

static void add_problem(void *context, const char *path, const char *reason)
{
    struct undo_result *result = context;
    size_t length = strlen(result->text);
    snprintf(result->text + length, sizeof result->text - length, "[%s] %s\n", path, reason);
}

struct undo_result scene_take_back(const struct scene *scene, struct selection selection, const char *path,
                                   bool force)
{
    AUTO_UNDO_STORE struct undo_store *store = NULL;
    AUTO_STRV struct strv paths = {0};
    AUTO_RESTORATION struct restoration done = {0};
    struct undo_result result = {0};
    struct error err;
    if (path)
        strv_add_owned(&paths, path_child(scene->workspace, path));
    result.refused = undo_store_open(scene->session, STORE_WRITABLE, &store, &err) < 0 ||
                     (selection.scope == SCOPE_RUNS && !runs_find_redo(store, &selection)) ||
                     store_restore(store, &(struct plan_options){&paths, selection, force}, &done, &err) < 0;
    if (result.refused)
        return result;
    result.problems = plan_each_gap(done.plan, add_problem, &result);
    for (size_t i = 0; i < done.plan->count; i++) {
        const struct entry *entry = done.plan->entries[i];
        if (entry->selected && entry->problem && *entry->problem) {
            add_problem(&result, path_in_workspace(entry->path, scene->workspace), entry->problem);
            result.problems++;
        }
    }
    return result;
}

size_t scene_undo(const struct scene *scene, const char *path, bool force)
{
    struct undo_result result = scene_take_back(scene, (struct selection){0}, path, force);
    assert_false(result.refused);
    print_message("%s", result.text);
    return result.problems;
}

char *scene_diff(const struct scene *scene, struct selection selection)
{
    AUTO_UNDO_STORE struct undo_store *store = NULL;
    AUTO_UNDO_PLAN struct undo_plan *plan = NULL;
    const struct plan_options options = {.paths = &(struct strv){0}, .selection = selection};
    struct error err;
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    assert_int_equal(undo_store_open(scene->session, 0, &store, &err), 0);
    assert_int_equal(undo_plan_make(store, &options, &plan, &err), 0);
    assert_int_equal(plan_write_diff(plan, (struct patch_style){.stat = true}, out, &err), 0);
    fclose(out);
    return text;
}

static void describe(const char *path, struct buf *out)
{
    struct place place = {AT_FDCWD, path};
    struct node node;
    AUTO_BUF struct buf contents = {0};
    AUTO_STRV struct strv names = {0};
    assert_int_equal(node_read(place, &node), 0);
    if (S_ISREG(node.mode))
        assert_int_equal(file_read_at(AT_FDCWD, path, SIZE_MAX / 2, &contents), 0);
    else
        assert_int_equal(S_ISDIR(node.mode) ? node_list(place, &names) : node_read_link(place, &contents), 0);
    buf_printf(out, "%s %o %ld.%09ld links %u %" PRIx64 "\n", path, node.mode, node.mtime.tv_sec,
               node.mtime.tv_nsec, S_ISREG(node.mode) ? node.links : 0,
               hash_bytes(buf_str(&contents), contents.length));
    strv_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_child(path, names.items[i]);
        describe(child, out);
    }
}

char *scene_snapshot(const struct scene *scene)
{
    struct buf out = {0};
    describe(scene->workspace, &out);
    return buf_take(&out);
}
