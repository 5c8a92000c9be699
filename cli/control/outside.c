#include "cli/control/outside.h"

#include "policy/util/alloc.h"
#include "policy/util/path.h"
#include "policy/util/text.h"
#include "policy/util/which.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"

bool outside_is_writable(const struct policy *policy, const char *directory)
{
    AUTO_FREE char *file = path_child(directory, "program");
    const struct request request = {
        .kind = KIND_FILE, .operation = OP_CREATE, .facts = FACT_MISSING, .target = file};
    return decision_grants(policy_decide(policy, &request).decision);
}

char *outside_search_path(const struct policy *policy)
{
    struct buf search = {0};
    AUTO_FREE char *given = xstrdup(getenv("PATH") ?: "");
    for (char *rest = given, *entry; (entry = strsep(&rest, ":"));) {
        AUTO_FREE char *resolved = entry[0] == '/' ? realpath(entry, NULL) : NULL;
        if (resolved && !outside_is_writable(policy, entry) && !outside_is_writable(policy, resolved))
            buf_printf(&search, "%s:", resolved);
    }
    buf_add_str(&search, SYSTEM_PATH);
    return buf_take(&search);
}

int outside_start(const struct policy *policy, const char *const *argv, const int stdio[3], struct error *err)
{
    AUTO_FREE char *search = outside_search_path(policy);
    AUTO_FREE char *program = which(argv[0], search);
    if (!program)
        return error_set(err, ENOENT, "cannot run %s", argv[0]);
    AUTO_STRV struct strv environment = {0};
    strv_add_owned(&environment, xasprintf("PATH=%s", search));
    for (char **entry = environ; *entry; entry++)
        if (!text_after(*entry, "PATH="))
            strv_add(&environment, *entry);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, "/");
    for (int fd = 0; fd < 3; fd++) {
        if (stdio[fd] < 0)
            posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(&actions, stdio[fd], fd);
    }
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    pid_t pid = -1;
    int code = posix_spawn(&pid, program, &actions, &attributes, (char *const *)argv, environment.items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code ? error_set(err, code, "cannot run %s", program) : pid;
}
