#include "audit/report/shell.h"

#include "policy/util/text.h"

#include <pcre2.h>

static const char *const shells[] = {"sh", "bash", "dash", "zsh", "ksh", "ash", "fish"};

static bool is_shell(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(shells); i++)
        if (text_equal(name, shells[i]))
            return true;
    return false;
}

bool shell_is_downloader(const char *name)
{
    return text_equal(name, "curl") || text_equal(name, "wget");
}

struct shell_call shell_call_parse(const char *const *argv, size_t argc)
{
    const char *name = argc ? path_basename(argv[0]) : "";
    struct shell_call call = {.is_shell = is_shell(name + (name[0] == '-'))};
    if (!call.is_shell)
        return call;

    bool has_script = false, from_stdin = false;
    size_t i = 1;
    call.reads_startup_files = name[0] == '-';
    for (; i < argc && (argv[i][0] == '-' || argv[i][0] == '+'); i++) {
        const char *option = argv[i];
        if (text_after(option, "--")) {
            call.reads_startup_files |= text_equal(option, "--login");
            i += text_equal(option, "--rcfile") || text_equal(option, "--init-file");
            continue;
        }
        has_script |= strchr(option, 'c') != NULL;
        from_stdin |= strchr(option, 's') != NULL;
        call.reads_startup_files |= strpbrk(option, "li") != NULL;
        i += strpbrk(option, "oO") != NULL;
    }
    call.script = has_script && i < argc ? argv[i] : NULL;
    call.reads_stdin = !has_script && (from_stdin || i >= argc);
    call.reads_startup_files |= call.reads_stdin;
    return call;
}

/* Appends one shell word without its quotes, and returns what follows it. */
static const char *unquote_word(const char *text, struct buf *out)
{
    for (char quote = 0; *text && (quote || *text != ' '); text++) {
        if (quote ? *text == quote : *text == '\'' || *text == '"')
            quote = quote ? 0 : *text;
        else if (*text == '\\' && text[1] && (!quote || (quote == '"' && strchr("\"\\$`", text[1]))))
            buf_add_char(out, *++text);
        else
            buf_add_char(out, *text);
    }
    return text;
}

#define JOBS_TRAP "trap 'jobs -p > \"$_bgpids_file\"' EXIT\n"

static const char *skip_blank(const char *text)
{
    return text + strspn(text, " \t\n");
}

bool shell_script_unwrap(const char *script, struct buf *out)
{
    /* claude: "source SNAPSHOT && ... && eval 'COMMAND' < /dev/null && pwd -P >| FILE" */
    const char *eval = strstr(script, "&& eval ");
    if (eval && strstr(eval, "&& pwd -P >|")) {
        unquote_word(eval + strlen("&& eval "), out);
        return true;
    }
    /* gemini: "shopt -u promptvars ...; { COMMAND }; __code=$?; ..." */
    const char *open = text_after(script, "shopt -u promptvars") ? strpbrk(script, "{(") : NULL;
    const char *status = open ? strstr(open, "__code=$?") : NULL;
    const char *close = status ? memrchr(open, *open == '{' ? '}' : ')', (size_t)(status - open)) : NULL;
    if (close) {
        open = skip_blank(open + 1);
        if (text_after(open, JOBS_TRAP) && open + strlen(JOBS_TRAP) <= close)
            open += strlen(JOBS_TRAP);
        while (close > open && strchr(" \n;", close[-1]))
            close--;
        buf_add(out, open, (size_t)(close - open));
        return true;
    }
    buf_add_str(out, skip_blank(script));
    return false;
}

#define COMMAND_START "(?:^|[;&|(\\n])\\s*+(?:sudo\\s+(?:-\\S+\\s+)*)?(?:[\\w/.]*/)?"
#define DOWNLOADER "(?:curl|wget)\\s"
#define INTERPRETER \
    "(?:(?:ba|da|z|k|a)?sh\\b(?!\\S*\\.)|(?:python[\\d.]*|perl|ruby|node)(?=\\s*(?:$|[;&)\\n]|-\\s|-$)))"

bool shell_script_runs_download(const char *script)
{
    static const char pattern[] = COMMAND_START DOWNLOADER
        "[^;\\n]*?(?<!\\|)(?=\\|(?!\\|))" COMMAND_START INTERPRETER "|" COMMAND_START
        "(?:(?:ba|da|z|k|a)?sh|eval|source|\\.)\\s+(?:-\\w+\\s+)*\"?(?:[$<]\\(|`)\\s*" DOWNLOADER;
    if (!strstr(script, "curl") && !strstr(script, "wget"))
        return false;

    int problem = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &problem, &offset, NULL);
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    bool found = pcre2_match(code, (PCRE2_SPTR)script, PCRE2_ZERO_TERMINATED, 0, 0, data, NULL) >= 0;
    pcre2_match_data_free(data);
    pcre2_code_free(code);
    return found;
}
