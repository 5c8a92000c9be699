#include "audit/format/json.h"
#include "audit/format/phrase.h"
#include "audit/mask/mask.h"
#include "audit/steps/show.h"
#include "audit/undo/diff/diff.h"
#include "policy/util/alloc.h"

/* What a browser shows with ease. Each diff is a pass over the journal. */
#define MAX_DIFFS 500
#define MAX_DIFF_BYTES (100 << 10)

static int make_diff(struct undo_store *store, uint32_t step, struct buf *out, struct error *err)
{
    AUTO_UNDO_PLAN struct undo_plan *plan = NULL;
    const struct plan_options options = {.paths = &(struct strv){0}, .selection = {SCOPE_STEPS, step, step}};
    if (undo_plan_make(store, &options, &plan, err) < 0)
        return -1;
    AUTO_FREE char *text = NULL;
    size_t length = 0;
    FILE *memory = open_memstream(&text, &length);
    if (!memory)
        return error_set(err, errno, "cannot make the diff of step %u", step);
    int result = plan_write_diff(plan, (struct patch_style){0}, memory, err);
    fclose(memory);
    mask_text(NULL, MASK_COMMAND, text, out);
    if (out->length > MAX_DIFF_BYTES) {
        phrase_cut(out, MAX_DIFF_BYTES);
        buf_printf(out, "\n# cut short: agenttrace diff --step %u has the rest\n", step);
    }
    return result;
}

static bool changed_files(const struct step_effects *effects)
{
    for (enum change_kind change = 0; effects && change < CHANGE_COUNT; change++)
        if (effects->files[change].count)
            return true;
    return effects && effects->unattributed.count;
}

int steps_add_diffs(json_t *object, const struct step_list *list, const char *directory, struct error *err)
{
    AUTO_UNDO_STORE struct undo_store *store = NULL;
    if (undo_store_open(directory, 0, &store, err) < 0)
        return -1;
    size_t index, made = 0;
    json_t *step;
    json_array_foreach(json_object_get(object, "steps"), index, step)
    {
        AUTO_BUF struct buf diff = {0};
        uint32_t number = list->items[index].number;
        if (!changed_files(list->items[index].effects))
            continue;
        if (made++ >= MAX_DIFFS)
            buf_printf(&diff, "# not in this page: see agenttrace diff --step %u\n", number);
        else if (make_diff(store, number, &diff, err) < 0)
            return -1;
        json_object_set_new(step, "diff", json_text(buf_str(&diff)));
    }
    return 0;
}
