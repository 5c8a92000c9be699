#include "cli/run/daemons.h"

#include "policy/util/alloc.h"
#include "policy/util/escape.h"

static void move_gradle_registry(struct run *run)
{
    const char *own = run_getenv(run, "GRADLE_OPTS"), *moved = run_getenv(run, "GRADLE_USER_HOME");
    const char *home = moved && *moved ? moved : run_getenv(run, "HOME");
    if (!home)
        return;
    AUTO_FREE char *option = xasprintf("-Dorg.gradle.daemon.registry.base=%s%s/daemon/agenttrace-%s", home,
                                       home == moved ? "" : "/.gradle", run->session_id);
    AUTO_BUF struct buf options = {0};
    if (own)
        buf_printf(&options, "%s ", own);
    escape_shell(&options, option);
    run_setenv(run, "GRADLE_OPTS", options.data);
}

void daemons_keep_inside(struct run *run)
{
    move_gradle_registry(run);
    const char *given = run_getenv(run, "TMPDIR");
    AUTO_FREE char *socket =
        xasprintf("%s/sccache-%s", given && *given == '/' ? given : "/tmp", run->session_id);
    run_setenv(run, "SCCACHE_SERVER_UDS", socket);
}
