/* Where git, started in a checkout, finds its hooks and config and writes its commits. */
#pragma once

#include "policy/util/strv.h"

struct policy;

struct git_places {
    char *repository;         /* the checkout's own git directory, or NULL */
    struct strv dot_git;      /* the checkout's .git, if it exists */
    struct strv granted;      /* git directories outside the checkout that belong to it */
    struct strv others;       /* those that git uses besides: inside it, or named by a doubtful pointer */
    struct strv worktree;     /* a linked worktree's own part of its git directory */
    struct strv config_files; /* included by a config, or named by a variable */
    struct strv inner_hooks;  /* core.hooksPath and init.templateDir, in the workspace */
    struct strv outer_hooks;  /* the same, elsewhere */
};

/* Reads a few small files and runs nothing. The environment comes from the policy's variables. */
void git_places_find(struct policy *policy, const char *checkout, struct git_places *out);
void git_places_free(struct git_places *places);
