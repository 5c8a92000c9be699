#include "tracer/confine/privileges.h"

#include "policy/util/alloc.h"

#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define CAPABILITY(number) (UINT64_C(1) << (number))

/* To unpack files for other owners, and to run helpers as other users (apt's _apt) and end them. */
#define PACKAGE_CAPABILITIES                                                         \
    (CAPABILITY(CAP_CHOWN) | CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_FOWNER) | \
     CAPABILITY(CAP_FSETID) | CAPABILITY(CAP_KILL) | CAPABILITY(CAP_SETGID) | CAPABILITY(CAP_SETUID))

static void cleanup_capabilities(cap_t *capabilities)
{
    cap_free(*capabilities);
}

static bool parse_id(const char *text, unsigned *id)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long long value = strtoull(text, NULL, 10);
    *id = (unsigned)value;
    return digits > 0 && text[digits] == '\0' && value < UINT32_MAX;
}

static void load_groups(struct privileges *privileges)
{
    int count = 32;
    do
        privileges->groups = xreallocarray(privileges->groups, (size_t)count, sizeof(gid_t));
    while (getgrouplist(privileges->user, privileges->gid, privileges->groups, &count) < 0);
    privileges->group_count = count;
}

int privileges_set_user(struct privileges *privileges, const char *name, struct error *err)
{
    AUTO_FREE char *user = xstrdup(name);
    char *group = strchr(user, ':');
    if (group)
        *group++ = '\0';

    bool numeric = parse_id(user, &privileges->uid);
    const struct passwd *account = numeric ? getpwuid(privileges->uid) : getpwnam(user);
    if (!account && !numeric)
        return error_set(err, 0, "there is no user named \"%s\"", user);
    privileges->user = xstrdup(account ? account->pw_name : user);
    privileges->home = account ? xstrdup(account->pw_dir) : NULL;
    privileges->uid = account ? account->pw_uid : privileges->uid;
    privileges->gid = account ? account->pw_gid : privileges->uid;

    if (group && !parse_id(group, &privileges->gid)) {
        const struct group *entry = getgrnam(group);
        if (!entry)
            return error_set(err, 0, "there is no group named \"%s\"", group);
        privileges->gid = entry->gr_gid;
    }
    load_groups(privileges);
    return 0;
}

static uid_t final_uid(const struct privileges *privileges)
{
    return privileges->user ? privileges->uid : geteuid();
}

static uint64_t kept_capabilities(const struct privileges *privileges)
{
    if (privileges->keep_all)
        return UINT64_MAX;
    if (final_uid(privileges) != 0)
        return 0;
    return (privileges->keep_packages ? PACKAGE_CAPABILITIES : 0) |
           (privileges->keep_setfcap ? CAPABILITY(CAP_SETFCAP) : 0);
}

/* Without CAP_SETPCAP the set cannot shrink, and need not: under no_new_privs no exec draws on it. */
static int limit_bounding_set(uint64_t kept, struct error *err)
{
    for (cap_value_t number = 0; number < cap_max_bits(); number++) {
        if ((kept & CAPABILITY(number)) || cap_drop_bound(number) == 0)
            continue;
        return errno == EPERM ? 0 : error_set(err, errno, "cannot drop capability %d", number);
    }
    return 0;
}

static int limit_process_sets(uint64_t kept, struct error *err)
{
    CLEANUP(cleanup_capabilities) cap_t held = cap_get_proc();
    if (!held)
        return error_set(err, errno, "cannot read the capabilities");
    for (cap_value_t number = 0; number < cap_max_bits(); number++) {
        if (kept & CAPABILITY(number))
            continue;
        cap_set_flag(held, CAP_PERMITTED, 1, &number, CAP_CLEAR);
        cap_set_flag(held, CAP_EFFECTIVE, 1, &number, CAP_CLEAR);
    }
    /* The kernel keeps the ambient set within the inheritable one, so this empties both. */
    if (cap_clear_flag(held, CAP_INHERITABLE) < 0 || cap_set_proc(held) < 0)
        return error_set(err, errno, "cannot drop the capabilities");
    return 0;
}

static int become_user(const struct privileges *privileges, struct error *err)
{
    uid_t uid = privileges->uid;
    gid_t gid = privileges->gid;
    if (setgroups((size_t)privileges->group_count, privileges->groups) < 0 || setresgid(gid, gid, gid) < 0 ||
        setresuid(uid, uid, uid) < 0)
        return error_set(err, errno, "cannot become user %s", privileges->user);
    /* A change of user makes a process non-dumpable, which hides it from its own /proc entries. */
    prctl(PR_SET_DUMPABLE, 1);
    return 0;
}

int privileges_apply(const struct privileges *privileges, struct error *err)
{
    uint64_t kept = kept_capabilities(privileges);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_set(err, errno, "cannot set no_new_privs");
    if (limit_bounding_set(kept, err) < 0 || (privileges->user && become_user(privileges, err) < 0))
        return -1;
    return privileges->keep_all ? 0 : limit_process_sets(kept, err);
}

bool privileges_can_write(const struct privileges *privileges, const char *directory)
{
    const mode_t needed = S_IWUSR | S_IXUSR;
    struct stat found;
    if (stat(directory, &found) == 0 && found.st_uid == final_uid(privileges) &&
        (found.st_mode & needed) == needed)
        return true;

    pid_t child = fork();
    if (child == 0) {
        struct error err;
        _exit(privileges_apply(privileges, &err) == 0 && access(directory, W_OK | X_OK) < 0 &&
              errno == EACCES);
    }
    int status = 0;
    return child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || status == 0;
}

bool privileges_obey_file_modes(bool obey)
{
    static const cap_value_t overriding[] = {CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH};
    CLEANUP(cleanup_capabilities) cap_t held = cap_get_proc();
    for (size_t i = 0; held && i < COUNT_OF(overriding); i++) {
        cap_flag_value_t permitted = CAP_CLEAR;
        cap_get_flag(held, overriding[i], CAP_PERMITTED, &permitted);
        cap_set_flag(held, CAP_EFFECTIVE, 1, &overriding[i], obey ? CAP_CLEAR : permitted);
    }
    return held && cap_set_proc(held) == 0;
}

void privileges_free(struct privileges *privileges)
{
    free(privileges->user);
    free(privileges->home);
    free(privileges->groups);
    *privileges = (struct privileges){0};
}
