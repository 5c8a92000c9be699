/* Where agenttrace keeps its files, by the XDG rules. Results are absolute, have the symlinks of their
 * existing part resolved, and last until the program ends. Nothing here creates a directory.
 * Call these on the main thread. */
#pragma once

const char *directories_home(void);     /* $HOME, else the password database's, else "/" */
const char *directories_config(void);   /* $XDG_CONFIG_HOME/agenttrace */
const char *directories_data(void);     /* $XDG_DATA_HOME/agenttrace */
const char *directories_state(void);    /* $XDG_STATE_HOME/agenttrace */
const char *directories_sessions(void); /* its sessions/, which holds one directory for each session */
const char *directories_binary(void);   /* the running agenttrace; "" when /proc is not mounted */

/* The nearest directory at or above `start` (absolute) whose .git is not empty, or NULL.
 * The caller frees it. */
char *directories_git_root(const char *start);

/* The workspace when none is given: the git root, else the working directory. The caller frees it.
 * NULL, with errno set, when the working directory is gone. */
char *directories_workspace(void);

/* `path` made absolute, with the symlinks of its existing part resolved. The caller frees it. */
char *directories_resolve(const char *path);

/* The same, but the last component, which must be a name, stays as it is. */
char *directories_resolve_parent(const char *path);
