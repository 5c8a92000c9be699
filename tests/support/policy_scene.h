/* Policies for unit tests, in made-up surroundings: the workspace /srv/project, the home /home/user. */
#pragma once

#include "policy/policy.h"

#define SCENE_WORKSPACE "/srv/project"
#define SCENE_HOME "/home/user"

/* Its environment has PATH, TOOL=/opt/tool, ODD=/data/[x]*{a,b}, EMPTY and SSH_AUTH_SOCK. */
struct policy *scene_policy_new(void);

/* These fail the test when the policy does not load. */
void scene_policy_add(struct policy *policy, const char *yaml);
void scene_policy_finish(struct policy *policy);
struct policy *scene_policy(const char *yaml);

/* The verdict as "DECISION RULE", with " walk" or " git-config" for an inquiry. The text is static. */
const char *scene_verdict(const struct policy *policy, struct request request);

struct request scene_file(enum operation operation, const char *path);
struct request scene_move(enum operation operation, const char *from, const char *to, uint32_t facts);

/* Either of `host` and `address` may be NULL. */
struct request scene_connect(const char *host, const char *address, uint16_t port);
struct request scene_socket(const char *path, uint32_t facts);
struct request scene_signal(int signal, uint32_t relations);

/* `argv` ends with NULL. */
struct request scene_exec(const char *file, const char *const *argv);
#define SCENE_EXEC(file, ...) scene_exec(file, (const char *const[]){__VA_ARGS__, NULL})

#define assert_verdict(policy, request, expected) \
    assert_string_equal(scene_verdict(policy, request), expected)
