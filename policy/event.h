/* What the tracer tells the record. Both sides include only this; cli/ joins them. */
#pragma once

#include "policy/decide.h"
#include "policy/util/error.h"

/* One program in one process: a fork starts an image, and an exec ends one and starts another. */
struct process_image {
    uint64_t id; /* from 1, in order of appearance */
    /* The image that this one came from (0: none). After fork and exec it is the image that forked. */
    uint64_t parent_id;
    int pid;
    bool forked; /* a copy of its parent that has not called exec */
    const char *program;
    const char *const *argv;
    size_t argc;
    const char *cwd;
    int64_t start_ns;
};

/* The wait status of an image that ended by exec. */
#define IMAGE_REPLACED (-1)

#define RESULT_NOT_OBSERVED (-1)

struct event {
    int64_t time_ns;
    uint64_t process_id;
    int pid;
    struct request request;
    struct verdict verdict;
    bool enforced; /* false under --audit-only, unless the verdict is fixed */
    int result;    /* 0 or an errno value when already known, else RESULT_NOT_OBSERVED */
    uint32_t step; /* set on the way to the record, and not by the tracer; 0: none */
};

/* Text attached to an event afterwards. The numbers are stored in records. */
enum note_kind {
    NOTE_STACK,    /* one frame a line: "SYMBOL+0xOFFSET (MODULE)" */
    NOTE_APPROVAL, /* "yes", "always", "no", "timeout" or "headless" */
    NOTE_REDIRECT, /* what ran, or was opened, instead */
    NOTE_REASON,   /* why a call that the policy allowed was refused or failed */
    NOTE_STATUS,   /* the status of the response to an HTTP request, in decimal */
};

/* Any thread may call these. Arguments are borrowed for the call. */
struct event_sink {
    void *context;

    /* Returns the event's sequence number (from 1) once it would survive kill -9, or 0 when it is left
     * out by choice (log_allowed: false). Returns -1 when it cannot be kept: the call must not run. */
    int64_t (*event)(void *context, const struct event *event, struct error *err);

    /* These ignore a `seq` of 0, and leave a failure for the next event() to report.
     * A later result replaces an earlier one. */
    void (*result)(void *context, int64_t seq, int code);
    void (*note)(void *context, int64_t seq, enum note_kind kind, const char *text);
    void (*traffic)(void *context, int64_t seq, uint64_t sent, uint64_t received);
    void (*image_started)(void *context, const struct process_image *image);
    void (*image_ended)(void *context, uint64_t id, int64_t end_ns, int wait_status);
};
