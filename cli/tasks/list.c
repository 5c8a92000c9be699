#include "cli/tasks/list.h"

#include "cli/run/headless/text.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/path.h"
#include "policy/util/text.h"

#include <sys/stat.h>

/* The key leaves the name out, so that inserting or renumbering tasks does not run the finished ones again.
 * Tasks with the same text are told apart by their order. */
static void add_job(struct job_list *list, const char *name, const char *text, const char *title, bool ticked)
{
    size_t twins = 0;
    for (size_t i = 0; text && i < list->count; i++)
        twins += text_equal(list->items[i].text, text);
    AUTO_FREE char *identity = xasprintf("%zu %s", twins, text ?: title);
    title += strspn(title, "# \t\r\n");
    *ARRAY_PUSH(list->items, list->count) =
        (struct job){xstrdup(name), text ? xstrdup(text) : NULL, xstrndup(title, strcspn(title, "\r\n")),
                     digest_of(identity, strlen(identity)), ticked};
}

static int is_task_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && !text_ends_with(entry->d_name, "~");
}

static int add_file(struct job_list *list, const char *directory, const char *name, struct error *err)
{
    AUTO_FREE char *path = path_child(directory, name), *text = NULL;
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return 0;
    if (task_text_read_file(path, &text, err) < 0)
        return -1;
    if (!text[0])
        return error_set(err, 0, "%s is empty", path);
    add_job(list, name, text, text, false);
    return 0;
}

static int read_directory(const char *directory, struct job_list *list, struct error *err)
{
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_task_file, versionsort), status = 0;
    if (count < 0)
        return error_set(err, errno, "cannot list %s", directory);
    for (int i = 0; i < count; i++) {
        status = status ?: add_file(list, directory, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    return status;
}

/* For "- [ ] text" or "1. [x] text", gives what stands in the box and the text after it. Else NULL. */
static const char *find_box(const char *line, bool *ticked)
{
    size_t digits = strspn(line, "0123456789");
    if (!line[digits] || !strchr(digits ? ".)" : "-*+", line[digits]))
        return NULL;
    const char *box = line + digits + 1;
    box += strspn(box, " \t");
    if (box[0] != '[' || !box[1] || !strchr(" xX", box[1]) || box[2] != ']' || !strchr(" \t", box[3]))
        return NULL;
    *ticked = box[1] != ' ';
    return box + 3 + strspn(box + 3, " \t");
}

struct item {
    struct buf text;
    size_t indent;
    bool open, ticked;
};

static int close_item(struct item *item, struct job_list *list, struct error *err)
{
    if (!item->open)
        return 0;
    AUTO_FREE char *name = xasprintf("%zu", list->count + 1), *text = task_text_trim(buf_str(&item->text));
    item->open = false;
    if (!text[0])
        return error_set(err, 0, "item %s is empty", name);
    add_job(list, name, text, text, item->ticked);
    return 0;
}

/* What is indented further than an item belongs to it, a nested checklist too. */
static int read_checklist(char *text, struct job_list *list, struct error *err)
{
    struct item item = {0};
    bool in_code = false;
    int status = 0;
    for (char *line; status == 0 && (line = strsep(&text, "\n"));) {
        size_t indent = strspn(line, " \t");
        if (item.open && (indent > item.indent || !line[indent])) {
            buf_printf(&item.text, "\n%s", line);
            continue;
        }
        status = close_item(&item, list, err);
        in_code ^= text_after(line + indent, "```") != NULL;
        const char *start = in_code ? NULL : find_box(line + indent, &item.ticked);
        item.open = start != NULL;
        item.indent = indent;
        buf_set(&item.text, start ?: "");
    }
    status = status ?: close_item(&item, list, err);
    buf_free(&item.text);
    return status;
}

static int read_many(const char *path, struct job_list *list, struct error *err)
{
    struct stat info;
    AUTO_FREE char *text = NULL;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) {
        if (read_directory(path, list, err) < 0)
            return -1;
        return list->count ? 0 : error_set(err, 0, "%s holds no file", path);
    }
    if (task_text_read_file(path, &text, err) < 0)
        return -1;
    if (read_checklist(text, list, err) < 0)
        return error_prefix(err, "%s", path);
    return list->count
               ? 0
               : error_set(err, 0, "%s has no line like \"- [ ] task\"; for one task, use --task @FILE",
                           path);
}

int job_list_read(const struct arguments *arguments, struct job_list *out, struct error *err)
{
    const char *many = arguments_value(arguments, "tasks"), *one = arguments_value(arguments, "task");
    if (many && one)
        return error_set(err, 0, "--task and --tasks exclude each other");
    if (many)
        return read_many(many, out, err) < 0 ? error_prefix(err, "--tasks") : 0;
    AUTO_FREE char *text = NULL;
    if (one && task_text_read(one, &text, err) < 0)
        return error_prefix(err, "--task");
    const struct strv *command = arguments_operands(arguments);
    AUTO_BUF struct buf title = {0};
    buf_add_str(&title, "Run ");
    escape_shell_words(&title, (const char *const *)command->items, command->count);
    add_job(out, "1", text, text ?: title.data, false);
    return 0;
}

void job_list_free(struct job_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].name);
        free(list->items[i].text);
        free(list->items[i].title);
    }
    free(list->items);
}
