#include "tests/support/policy_scene.h"

#include "policy/util/address.h"
#include "tests/support/unit.h"

#include <string.h>

struct policy *scene_policy_new(void)
{
    static const char *const environment[] = {
        "PATH=/usr/bin:.:/home/user/.local/bin:/home/user/tools/node/bin",
        "TOOL=/opt/tool",
        "ODD=/data/[x]*{a,b}",
        "EMPTY=",
        "SSH_AUTH_SOCK=/srv/agent.sock",
        NULL,
    };
    return policy_new(&(struct policy_context){
        .workspace = SCENE_WORKSPACE, .home = SCENE_HOME, .environment = (char *const *)environment});
}

void scene_policy_add(struct policy *policy, const char *yaml)
{
    struct error err;
    if (policy_add_text(policy, "test.yaml", yaml, strlen(yaml), &err) < 0)
        fail_msg("%s", err.message);
}

void scene_policy_finish(struct policy *policy)
{
    struct error err;
    if (policy_finish(policy, &err) < 0)
        fail_msg("%s", err.message);
}

struct policy *scene_policy(const char *yaml)
{
    struct policy *policy = scene_policy_new();
    scene_policy_add(policy, yaml);
    scene_policy_finish(policy);
    return policy;
}

const char *scene_verdict(const struct policy *policy, struct request request)
{
    static const char *const inquiries[] = {"", " walk", " git-config"};
    static char text[256];
    struct verdict verdict = policy_decide(policy, &request);
    snprintf(text, sizeof text, "%s %s%s", decision_name(verdict.decision), verdict.rule_name,
             inquiries[verdict.inquiry]);
    return text;
}

struct request scene_file(enum operation operation, const char *path)
{
    return scene_move(operation, path, NULL, 0);
}

struct request scene_move(enum operation operation, const char *from, const char *to, uint32_t facts)
{
    return (struct request){
        .kind = KIND_FILE, .operation = operation, .target = from, .second = to, .facts = facts};
}

struct request scene_connect(const char *host, const char *address, uint16_t port)
{
    struct request request = {
        .kind = KIND_NETWORK, .operation = OP_CONNECT, .target = "", .second = host, .port = port};
    if (address)
        assert_true(ip_parse(address, &request.address));
    return request;
}

struct request scene_socket(const char *path, uint32_t facts)
{
    return (struct request){.kind = KIND_UNIX, .operation = OP_CONNECT, .target = path, .facts = facts};
}

struct request scene_signal(int signal, uint32_t relations)
{
    return (struct request){.kind = KIND_SIGNAL,
                            .operation = OP_SIGNAL,
                            .target = "500",
                            .signal = signal,
                            .recipient = 500,
                            .relations = relations};
}

struct request scene_exec(const char *file, const char *const *argv)
{
    struct request request = {
        .kind = KIND_COMMAND, .operation = OP_EXEC, .target = file, .second = argv[0], .argv = argv};
    while (argv[request.argc])
        request.argc++;
    return request;
}
