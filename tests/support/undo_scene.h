/* A workspace and an undo store without a tracer: each function tells the keeper of a change as the tracer
 * would, then makes it. Paths are relative to the workspace. Those that return int give 0 or an errno value.
 */
#pragma once

#include "audit/undo/capture/keeper.h"
#include "audit/undo/restore/plan.h"

#include <semaphore.h>

struct scene {
    char *root, *workspace, *sessions, *session;
    struct keeper *keeper;
    sem_t resumed;
    unsigned waits, unkept;
    uint32_t step;    /* of the changes; scene_start() begins step 1 */
    bool owns_itself; /* the files that the test has open count as the session's */
};

/* Makes the directories, and enters the workspace. The store goes below `store_parent`, unless that is NULL.
 */
void scene_make(struct scene *scene, const char *store_parent);
void scene_start(struct scene *scene, uint64_t cap);
void scene_next_step(struct scene *scene);
void scene_end(struct scene *scene);
void scene_remove(struct scene *scene);

/* Before scene_start() and after scene_end(), these change the workspace unobserved. */
int scene_write(struct scene *scene, const char *path, char byte, size_t size, int flags);
int scene_remove_path(struct scene *scene, const char *path);
int scene_rename(struct scene *scene, const char *from, const char *to, unsigned flags);
int scene_link(struct scene *scene, const char *from, const char *to);
int scene_symlink(struct scene *scene, const char *text, const char *path);
int scene_mkdir(struct scene *scene, const char *path);
int scene_chmod(struct scene *scene, const char *path, mode_t mode);

struct undo_result {
    bool refused;    /* nothing was done: the store is damaged, or there is nothing to redo */
    size_t problems; /* entries that were skipped or not undoable */
    char text[8192]; /* "[PATH] REASON" for each */
};

/* With SCOPE_RUNS, redoes. `path` may be NULL. */
struct undo_result scene_take_back(const struct scene *scene, struct selection selection, const char *path,
                                   bool force);

/* Undoes everything, or one path. Returns how many entries were skipped or not undoable. */
size_t scene_undo(const struct scene *scene, const char *path, bool force);

/* A diff with --stat, and a description of every name, mode, time, link count and content in the workspace.
 * The caller frees them. */
char *scene_diff(const struct scene *scene, struct selection selection);
char *scene_snapshot(const struct scene *scene);
