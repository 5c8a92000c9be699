/* dist_generate KIND OUTPUT INPUT */
#include "cli/dist/generate/generate.h"
#include "policy/util/file.h"
#include "policy/util/text.h"

#include <fcntl.h>

#define INPUT_MAX ((size_t)1 << 20)
#define MARKER "@GENERATED@\n"
#define TITLE(name, section) \
    ".TH " name " " section " \"\" \"agenttrace " AGENTTRACE_VERSION "\"\n.nh\n.ad l\n"

static const struct kind {
    const char *name;
    const char *preamble;
    void (*generate)(struct buf *out); /* NULL: the input is Markdown, not a template */
} kinds[] = {
    {"command-page", TITLE("AGENTTRACE", "1"), generate_command_page},
    {"policy-page",
     TITLE("AGENTTRACE\\-POLICY",
           "5") ".SH NAME\nagenttrace\\-policy \\- the format of agenttrace's policies\n",
     NULL},
    {"bash", "", generate_bash},
    {"zsh", "", generate_zsh},
    {"fish", "", generate_fish},
};

static int generate(const struct kind *kind, const char *output, const char *input, struct error *err)
{
    AUTO_BUF struct buf source = {0}, text = {0};
    if (file_read_at(AT_FDCWD, input, INPUT_MAX, &source) < 0)
        return error_set(err, errno, "cannot read %s", input);
    buf_add_str(&text, kind->preamble);
    if (kind->generate) {
        const char *marker = strstr(buf_str(&source), MARKER);
        if (!marker)
            return error_set(err, 0, "%s has no place marked for generated text", input);
        buf_add(&text, source.data, marker - source.data);
        kind->generate(&text);
        buf_add_str(&text, marker + strlen(MARKER));
    } else {
        generate_from_markdown(source.data, &text);
        buf_add_str(&text, ".SH SEE ALSO\n.BR agenttrace (1)\n");
    }
    return file_replace(output, text.data, text.length, 0644, err);
}

int main(int argc, char **argv)
{
    struct error err;
    for (size_t i = 0; argc == 4 && i < COUNT_OF(kinds); i++)
        if (text_equal(argv[1], kinds[i].name))
            return generate(&kinds[i], argv[2], argv[3], &err) < 0 ? cli_fail(EXIT_NO, &err) : 0;
    return cli_failf(EXIT_USAGE, "usage: dist_generate KIND OUTPUT INPUT");
}
