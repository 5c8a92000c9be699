#include "audit/undo/status.h"

int undo_status_read(const char *session_dir, struct undo_status *out, struct error *err)
{
    (void)session_dir;
    (void)err;
    *out = (struct undo_status){0};
    return 0;
}

void undo_status_free(struct undo_status *status)
{
    for (size_t i = 0; i < status->gap_count; i++)
        free(status->gaps[i].path);
    free(status->gaps);
    *status = (struct undo_status){0};
}
