#include "cli/run/features.h"

#include "policy/util/alloc.h"

static const struct feature *const table[] = {
    &feature_steps,    &feature_profile,  &feature_environment, &feature_home,
    &feature_network,  &feature_optional, &feature_undo,        &feature_limits,
    &feature_headless, &feature_control,  &feature_confinement,
};

struct features {
    void *states[COUNT_OF(table)];
};

typedef int phase_function(struct run *run, void *state, struct error *err);

static phase_function *function_of(const struct feature *feature, enum feature_phase phase)
{
    switch (phase) {
    case PHASE_LAYERS:
        return feature->layers;
    case PHASE_PREPARE:
        return feature->prepare;
    case PHASE_START:
        return feature->start;
    case PHASE_READY:
        return feature->ready;
    }
    return NULL;
}

struct features *features_new(void)
{
    struct features *features = xmalloc(sizeof *features);
    for (size_t i = 0; i < COUNT_OF(table); i++)
        features->states[i] = xcalloc(1, table[i]->state_size);
    return features;
}

int features_advance(struct features *features, enum feature_phase phase, struct run *run, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(table) && status == 0; i++) {
        phase_function *function = function_of(table[i], phase);
        if (function)
            status = function(run, features->states[i], err);
    }
    return status;
}

void features_describe(struct features *features, const struct run *run, struct buf *out)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i]->describe)
            table[i]->describe(run, features->states[i], out);
}

int features_admit(struct features *features, const struct run *run, const struct opening *opening,
                   struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i]->admit && table[i]->admit(run, features->states[i], opening, err) < 0)
            return -1;
    return 0;
}

void features_follow_policy(struct features *features, struct run *run, const struct policy *next)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i]->follow_policy)
            table[i]->follow_policy(run, features->states[i], next);
}

void features_finish(struct features *features, struct run *run)
{
    for (size_t i = COUNT_OF(table); i-- > 0;)
        if (table[i]->finish)
            table[i]->finish(run, features->states[i]);
    for (size_t i = 0; i < COUNT_OF(table); i++)
        free(features->states[i]);
    free(features);
}

const struct cli_option *features_options(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i]->options && index-- == 0)
            return table[i]->options;
    return NULL;
}
