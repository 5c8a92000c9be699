#include "audit/undo/diff/patch.h"

#include "audit/undo/diff/binary.h"
#include "audit/undo/diff/count.h"
#include "audit/undo/diff/hunks.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"

#include <inttypes.h>
#include <sys/stat.h>

#define BAR_MAX 40

uint32_t git_mode(uint32_t mode)
{
    if (S_ISREG(mode))
        return S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
    return S_ISLNK(mode) ? S_IFLNK : 0;
}

static bool needs_escape(char c)
{
    return (unsigned char)c < ' ' || c == '\x7f' || c == '"' || c == '\\';
}

void patch_quote(struct buf *out, const char *prefix, const char *path)
{
    const char *quote = "";
    for (const char *c = path; *c; c++)
        quote = needs_escape(*c) ? "\"" : quote;
    buf_printf(out, "%s%s", quote, prefix);
    for (const char *c = path; *c; c++) {
        if (*c == '"' || *c == '\\')
            buf_printf(out, "\\%c", *c);
        else if (*c == '\n' || *c == '\t')
            buf_add_str(out, *c == '\n' ? "\\n" : "\\t");
        else if (needs_escape(*c))
            buf_printf(out, "\\%03o", (unsigned)*c);
        else
            buf_add_char(out, *c);
    }
    buf_add_str(out, quote);
}

static const char *hunk_colour(char first)
{
    return first == '+' ? "32" : first == '-' ? "31" : first == '@' ? "36" : "";
}

/* `colour` is an SGR code, or NULL for the lines of hunks. */
static void write_lines(const struct patch_writer *writer, const struct buf *lines, const char *colour)
{
    if (!writer->style.terminal) {
        fwrite(buf_str(lines), 1, lines->length, writer->out);
        return;
    }
    for (const char *line = buf_str(lines), *end = line + lines->length; line < end;) {
        const char *newline = memchr(line, '\n', (size_t)(end - line)) ?: end;
        const char *code = !writer->style.colour ? "" : colour ?: hunk_colour(*line);
        AUTO_BUF struct buf shown = {0};
        for (const char *part = line; part < newline; part += strnlen(part, (size_t)(newline - part)) + 1) {
            AUTO_FREE char *text = xstrndup(part, (size_t)(newline - part));
            buf_add_str(&shown, part == line ? "" : "\\x00");
            escape_terminal_lines(&shown, text);
        }
        if (*code)
            fprintf(writer->out, "\033[%sm%s\033[m\n", code, buf_str(&shown));
        else
            fprintf(writer->out, "%s\n", buf_str(&shown));
        line = newline + 1;
    }
}

void patch_write_remarks(const struct patch_writer *writer, const struct buf *lines)
{
    write_lines(writer, lines, "33");
}

static void add_path_line(struct buf *out, const char *start, const char *prefix, const char *path)
{
    buf_add_str(out, start);
    patch_quote(out, prefix, path);
    /* After "---" and "+++", a tab tells patch(1) where a name with spaces ends. */
    buf_add_str(out, *prefix && strchr(path, ' ') ? "\t\n" : "\n");
}

static void add_header(struct buf *out, const struct patch_side *before, const struct patch_side *after,
                       bool has_hunks)
{
    buf_add_str(out, "diff --git ");
    patch_quote(out, "a/", before->path);
    buf_add_char(out, ' ');
    patch_quote(out, "b/", after->path);
    buf_add_char(out, '\n');
    if (!before->mode)
        buf_printf(out, "new file mode %06o\n", after->mode);
    else if (!after->mode)
        buf_printf(out, "deleted file mode %06o\n", before->mode);
    else if (before->mode != after->mode)
        buf_printf(out, "old mode %06o\nnew mode %06o\n", before->mode, after->mode);
    if (!text_equal(before->path, after->path)) {
        buf_add_str(out, "similarity index 100%\n");
        add_path_line(out, "rename from ", "", before->path);
        add_path_line(out, "rename to ", "", after->path);
    }
    if (has_hunks) {
        add_path_line(out, "--- ", before->mode ? "a/" : "", before->mode ? before->path : "/dev/null");
        add_path_line(out, "+++ ", after->mode ? "b/" : "", after->mode ? after->path : "/dev/null");
    }
}

static void write_stat_line(struct patch_writer *writer, const struct patch_side *before,
                            const struct patch_side *after, const char *figures)
{
    AUTO_BUF struct buf name = {0};
    AUTO_BUF struct buf line = {0};
    patch_quote(&name, "", before->path);
    if (!text_equal(before->path, after->path)) {
        buf_add_str(&name, " => ");
        patch_quote(&name, "", after->path);
    }
    buf_printf(&line, " %-*s | %s\n", writer->name_width, name.data, figures);
    write_lines(writer, &line, "");
    writer->files++;
}

static struct line_counts count_hunks(const struct buf *hunks)
{
    struct line_counts counts = {0};
    for (size_t i = 1; i < hunks->length; i++) {
        counts.added += hunks->data[i - 1] == '\n' && hunks->data[i] == '+';
        counts.removed += hunks->data[i - 1] == '\n' && hunks->data[i] == '-';
    }
    return counts;
}

static void write_stat(struct patch_writer *writer, const struct patch_side *before,
                       const struct patch_side *after, struct line_counts counts)
{
    size_t added = counts.added, removed = counts.removed;
    size_t total = added + removed, scale = total > BAR_MAX ? total : BAR_MAX;
    AUTO_BUF struct buf figures = {0};
    buf_printf(&figures, "%4zu%s", total, total ? " " : "");
    for (size_t i = 0; i * scale < added * BAR_MAX; i++)
        buf_add_char(&figures, '+');
    for (size_t i = 0; i * scale < removed * BAR_MAX; i++)
        buf_add_char(&figures, '-');
    write_stat_line(writer, before, after, figures.data);
    writer->insertions += added;
    writer->deletions += removed;
}

int patch_write_file(struct patch_writer *writer, const struct patch_side *before,
                     const struct patch_side *after, struct error *err)
{
    if (before->mode && after->mode && S_ISLNK(before->mode) != S_ISLNK(after->mode) && !writer->style.stat) {
        const struct patch_side nothing = {.path = before->path};
        return patch_write_file(writer, before, &nothing, err) < 0
                   ? -1
                   : patch_write_file(writer, &nothing, after, err);
    }
    AUTO_BUF struct buf hunks = {0};
    AUTO_BUF struct buf header = {0};
    struct line_counts counts = {0};
    if (!writer->style.stat || !lines_count_changes(&before->text, &after->text, &counts)) {
        if (hunks_make(&before->text, &after->text, &hunks, err) < 0)
            return -1;
        counts = count_hunks(&hunks);
    }
    if (counts.added + counts.removed == 0 && before->mode == after->mode &&
        text_equal(before->path, after->path))
        return 0;
    if (writer->style.stat) {
        write_stat(writer, before, after, counts);
        return 0;
    }
    add_header(&header, before, after, hunks.length > 0);
    write_lines(writer, &header, "1");
    write_lines(writer, &hunks, NULL);
    return 0;
}

void patch_write_binary(struct patch_writer *writer, const struct patch_side *before,
                        const struct patch_side *after)
{
    const struct patch_side nothing = {.path = before->path};
    AUTO_BUF struct buf text = {0};
    if (writer->style.stat) {
        buf_printf(&text, " Bin %" PRIu64 " -> %" PRIu64 " bytes", before->size, after->size);
        write_stat_line(writer, before, after, text.data);
    } else if (before->mode && after->mode && S_ISLNK(before->mode) != S_ISLNK(after->mode)) {
        patch_write_binary(writer, before, &nothing);
        patch_write_binary(writer, &nothing, after);
    } else {
        add_header(&text, before, after, false);
        binary_patch_add(&text, before, after);
        write_lines(writer, &text, "");
    }
}

void patch_write_totals(const struct patch_writer *writer)
{
    if (writer->style.stat && writer->files)
        fprintf(writer->out, " %zu file%s changed, %zu insertion%s(+), %zu deletion%s(-)\n", writer->files,
                writer->files == 1 ? "" : "s", writer->insertions, writer->insertions == 1 ? "" : "s",
                writer->deletions, writer->deletions == 1 ? "" : "s");
}
