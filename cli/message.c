/* Everything that agenttrace says on stderr, and whether stdout takes colour. */
#include "cli/command.h"

#include "policy/util/escape.h"
#include "policy/util/text.h"

void cli_vsay(const char *format, va_list args)
{
    AUTO_FREE char *text = NULL;
    if (vasprintf(&text, format, args) < 0)
        abort();
    AUTO_BUF struct buf safe = {0};
    escape_terminal_lines(&safe, text);
    fprintf(stderr, "agenttrace: %s\n", buf_str(&safe));
}

void cli_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    cli_vsay(format, args);
    va_end(args);
}

int cli_failf(int status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    cli_vsay(format, args);
    va_end(args);
    return status;
}

int cli_fail(int status, const struct error *err)
{
    return cli_failf(status, "%s", err->message);
}

bool cli_colours_output(void)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) && !(terminal && text_equal(terminal, "dumb"));
}
