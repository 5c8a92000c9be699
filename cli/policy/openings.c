#include "cli/policy/openings.h"

#include "policy/util/escape.h"
#include "policy/util/text.h"

bool opening_is_link(const struct openings *openings, size_t index)
{
    return index + 1 < openings->count && openings->items[index + 1].through_link;
}

static const char *verb_of(const struct opening *opening)
{
    switch (opening->kind) {
    case KIND_FILE:
        return !opening->changes ? "read" : opening->reads ? "read and change" : "change";
    case KIND_COMMAND:
        return "run";
    case KIND_SIGNAL:
        return "send signal";
    default:
        return opening->serves ? "listen at" : "connect to";
    }
}

static const char *obstacle_hint(const struct opening *opening)
{
    if (text_after(opening->obstacle, "flag-deny"))
        return ": --deny beats every grant";
    if (text_equal(opening->obstacle, "self-protection"))
        return ": agenttrace's own files are closed to every session";
    return opening->through_link ? "; to open what a symlink leads to, name that itself" : "";
}

int openings_describe(const struct openings *openings, const struct policy *next, struct buf *out,
                      struct error *err)
{
    AUTO_BUF struct buf warnings = {0};
    bool effective = false, socket = false;
    for (size_t i = 0; i < openings->count; i++) {
        const struct opening *opening = &openings->items[i];
        if (opening_is_link(openings, i))
            continue;
        if (opening->obstacle) {
            error_fill(err, 0, "%s stays denied by the rule %s%s", opening->subject, opening->obstacle,
                       obstacle_hint(opening));
            escape_line(&warnings, "warning: %s", err->message);
            continue;
        }
        effective = true;
        socket |= opening->kind == KIND_UNIX && !opening->serves;
        if (opening->through_link)
            escape_line(out, "  %s %s (where %s leads)", verb_of(opening), opening->subject,
                        opening[-1].subject);
        else
            escape_line(out, "  %s %s", verb_of(opening), opening->subject);
        if (opening->credential)
            escape_line(&warnings,
                        "warning: %s holds credentials, which every command of the session can read",
                        opening->subject);
    }
    if (openings->count && !effective)
        return -1;
    if (!openings->count)
        escape_line(out, "  nothing that was not granted already");
    buf_add_str(out, buf_str(&warnings));
    const struct strv *own = policy_warnings(next);
    for (size_t i = 0; i < own->count; i++)
        escape_line(out, "warning: %s", own->items[i]);
    if (socket && !own->count)
        escape_line(out, "warning: a program behind a socket acts outside the session, where no rule holds");
    return 0;
}
