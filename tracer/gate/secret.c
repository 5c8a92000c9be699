#include "tracer/gate/secret.h"

#include "policy/glob.h"
#include "policy/secrets.h"
#include "policy/util/text.h"

uint64_t secrets_bound_to(const struct secrets *secrets, const struct endpoint *site)
{
    char address[INET6_ADDRSTRLEN];
    const char *name = site->host[0] ? site->host : ip_format(&site->address, address);
    uint64_t mask = 0;
    for (size_t i = 0; i < secrets->count; i++) {
        const struct secret *secret = &secrets->items[i];
        for (size_t j = 0; j < secret->host_count; j++)
            if (secret->hosts[j].port == site->port &&
                glob_match_once(secret->hosts[j].glob, GLOB_DOMAIN, name))
                mask |= UINT64_C(1) << i;
    }
    return mask;
}

static bool is_open_to(const struct secret *secret, const char *program)
{
    if (!secret->entry || !secret_entry_limits_programs(secret->entry))
        return true;
    for (size_t i = 0; program && i < secret->agent_programs.count; i++)
        if (glob_match_once(secret->agent_programs.items[i], GLOB_PATH, program))
            return true;
    return program && secret_entry_lists_program(secret->entry, program);
}

uint64_t secrets_open_to(const struct secrets *secrets, const char *program)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < secrets->count; i++)
        mask |= (uint64_t)is_open_to(&secrets->items[i], program) << i;
    return mask;
}

uint64_t secrets_with_twins(const struct secrets *secrets, uint64_t mask)
{
    for (size_t i = 0; i < secrets->count; i++)
        for (size_t j = 0; (mask >> i & 1) && j < secrets->count; j++)
            mask |= (uint64_t)text_equal(secrets->items[i].stand_in, secrets->items[j].stand_in) << j;
    return mask;
}

void secrets_free(struct secrets *secrets)
{
    for (size_t i = 0; i < secrets->count; i++) {
        struct secret *secret = &secrets->items[i];
        for (size_t j = 0; j < secret->host_count; j++)
            free(secret->hosts[j].glob);
        void *parts[] = {secret->name,  secret->value,  secret->stand_in,
                         secret->hosts, secret->header, secret->git_header};
        for (size_t j = 0; j < COUNT_OF(parts); j++)
            free(parts[j]);
        strv_free(&secret->agent_programs);
    }
    free(secrets->items);
    *secrets = (struct secrets){0};
}
