#include "cli/tasks/push.h"

#include "audit/mask/mask.h"
#include "audit/sessions/sessions.h"
#include "cli/tasks/setup.h"
#include "policy/util/alloc.h"
#include "policy/util/path.h"
#include "policy/util/text.h"

/* $1 is the root, $2 the line that git would give the hook, and the rest is the hook with its arguments. */
static const char hook_script[] = "cd \"$1\" && line=$2 && shift 2 && echo \"$line\" | \"$@\"";

struct outgoing {
    struct buf url, relative_url;
    struct buf tip;
    struct buf remote_tip; /* of the branch; empty if the remote lacks it */
    struct strv commits;   /* that the remote lacks */
};

static void outgoing_free(struct outgoing *outgoing)
{
    buf_free(&outgoing->url);
    buf_free(&outgoing->relative_url);
    buf_free(&outgoing->tip);
    buf_free(&outgoing->remote_tip);
    strv_free(&outgoing->commits);
}

static int check_setup(const struct pusher *pusher, struct error *err)
{
    json_auto_t *now = setup_describe(pusher->git, pusher->remote, err);
    return now ? setup_compare(progress_file_part(pusher->progress, "found"), now, err) : -1;
}

/* The remote itself is asked what it has, since an agent can write the remote-tracking branches. */
static int find_outgoing(const struct pusher *pusher, struct outgoing *out, struct error *err)
{
    const struct git *git = pusher->git;
    AUTO_BUF struct buf refs = {0}, commits = {0};
    AUTO_STRV struct strv words = {0};
    if (check_setup(pusher, err) < 0 || setup_check_programs(git, err) < 0 ||
        git_tip(git, &out->tip, err) < 0 ||
        setup_find_url(git, pusher->remote, &out->url, &out->relative_url, err) < 0 ||
        git_ask(git, GIT_WORDS("ls-remote", "--heads", "--", out->url.data), &refs, err) < 0)
        return -1;
    for (const char *const *word =
             GIT_WORDS("-c", "core.commitGraph=false", "rev-list", "--ignore-missing", out->tip.data);
         *word; word++)
        strv_add(&words, *word);
    for (char *rest = refs.data, *name = NULL; (name = strsep(&rest, "\n")) && name[0];) {
        const char *id = strsep(&name, "\t");
        strv_add_owned(&words, xasprintf("^%s", id));
        if (name && text_equal(name, git->branch))
            buf_set(&out->remote_tip, id);
    }
    if (git_ask(git, (const char *const *)words.items, &commits, err) < 0)
        return -1;
    const json_t *passed = progress_file_part(pusher->progress, "passed");
    for (char *rest = commits.data, *id = NULL; (id = strsep(&rest, "\n")) && id[0];) {
        if (!json_object_get(passed, id))
            return error_set(
                err, 0,
                "%s lacks commit %.12s, which no task made, so it has not been inspected. Push it yourself "
                "first, or fetch if the remote has moved on",
                pusher->remote, id);
        strv_add(&out->commits, id);
    }
    return 0;
}

int push_begin(const struct pusher *pusher, bool accept_changes, struct error *err)
{
    if (accept_changes || json_object_size(progress_file_part(pusher->progress, "found")) == 0) {
        json_t *setup = setup_describe(pusher->git, pusher->remote, err);
        if (!setup)
            return -1;
        json_object_set_new(pusher->progress->root, "found", setup);
    }
    CLEANUP(outgoing_free) struct outgoing outgoing = {0};
    return find_outgoing(pusher, &outgoing, err);
}

/* The hook may run the project's own scripts, which an agent has written to, so it gets a session. */
static int run_hook(const struct pusher *pusher, const struct outgoing *outgoing, const char *job_name,
                    struct error *err)
{
    const struct git *git = pusher->git;
    AUTO_BUF struct buf hook = {0}, url = {0};
    if (setup_find_hooks(git, &hook, err) < 0)
        return -1;
    buf_add_str(&hook, "/pre-push");
    if (access(hook.data, X_OK) < 0)
        return 0;
    mask_drop_logins(outgoing->url.data, &url);
    AUTO_FREE char *id = session_new_id(), *none = xasprintf("%0*d", (int)outgoing->tip.length, 0);
    AUTO_FREE char *line = xasprintf("%s %s %s %s", git->branch, outgoing->tip.data, git->branch,
                                     outgoing->remote_tip.data ?: none);
    AUTO_CHILD_END struct child_end end = {0};
    child_run(pusher->leader,
              &(struct child_order){ROLE_GIT, id, job_name,
                                    .command = GIT_WORDS("/bin/sh", "-c", hook_script, "pre-push", git->root,
                                                         line, hook.data, pusher->remote, url.data)},
              &end);
    return end.status
               ? error_set(err, 0, "the pre-push hook failed with status %d; see `agenttrace report %s`",
                           end.status, id)
               : check_setup(pusher, err);
}

int push_branch(const struct pusher *pusher, const char *job_name, struct error *err)
{
    CLEANUP(outgoing_free) struct outgoing outgoing = {0};
    if (find_outgoing(pusher, &outgoing, err) < 0)
        return -1;
    if (!outgoing.commits.count)
        return 0;
    if (run_hook(pusher, &outgoing, job_name, err) < 0)
        return -1;
    /* git runs in "/", where a relative URL would lead elsewhere. A refspec without "+" never forces. */
    AUTO_FREE char *rewrite =
        outgoing.relative_url.length
            ? xasprintf("url.%s.insteadOf=%s", outgoing.url.data, outgoing.relative_url.data)
            : xstrdup("push.default=nothing");
    AUTO_FREE char *refspec = xasprintf("%s:%s", outgoing.tip.data, pusher->git->branch);
    if (git_do(pusher->git,
               GIT_WORDS("-c", rewrite, "push", "--quiet", "--no-verify", "--no-follow-tags",
                         "--recurse-submodules=no", "--", pusher->remote, refspec),
               err) < 0)
        return -1;
    return (int)outgoing.commits.count;
}

void push_end(const struct pusher *pusher)
{
    struct error ignored;
    if (check_setup(pusher, &ignored) == 0)
        json_object_del(pusher->progress->root, "found");
}
