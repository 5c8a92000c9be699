/* Claude Code's settings: its `sandbox`, and the `permissions` that are about files, commands and hosts. */
#include "policy/import/sandbox.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <ctype.h>

/* In the order in which Claude Code tries them. */
enum answer {
    ANSWER_DENY,
    ANSWER_ASK,
    ANSWER_ALLOW,
};

/* Relative paths start from the project, but in the user's own settings from ~/.claude. */
static bool is_user_settings(const char *source)
{
    AUTO_FREE char *usual = xasprintf("%s/.claude/settings.json", getenv("HOME") ?: "");
    AUTO_FREE char *users = realpath(usual, NULL), *given = realpath(source, NULL);
    return users && given && text_equal(users, given);
}

/* As in .gitignore, a bare name is found at any depth. Two slashes start an absolute path. */
static void add_path(const struct sandbox *sandbox, const char *pattern, enum answer answer, struct strv *out)
{
    AUTO_BUF struct buf glob = {0};
    const char *relative = text_after(pattern, "./") ?: pattern, *slash = strchrnul(relative, '/');
    bool bare = !*slash || !slash[1] || text_equal(slash, "/**");
    if (text_after(pattern, "//"))
        pattern++;
    else if (*pattern == '/')
        buf_add_str(&glob, sandbox->base);
    else if (!text_after(pattern, "~/"))
        buf_add_str(&glob, bare && answer != ANSWER_ALLOW ? "./**/" : "./");
    import_escape(text_after(pattern, "./") ?: pattern, "*?[]\\", &glob);
    import_add_tree(out, glob.data);
}

/* "git push *" is the command git, with arguments that match "^push( |$)". A star spans words. */
static void add_command(struct sandbox *sandbox, const char *name, const char *pattern, enum answer answer)
{
    AUTO_STRV struct strv commands = {0}, patterns = {0};
    AUTO_BUF struct buf text = {0}, command = {0}, regex = {0};
    for (const char *at = pattern; *at; at++)
        if (!strchr("\"'\\", *at))
            buf_add_char(&text, text_equal(at, ":*") ? ' ' : *at);
    size_t length = strcspn(buf_str(&text), " *");
    const char *rest = buf_str(&text) + length;
    bool open_name = *rest == '*';
    AUTO_FREE char *word = xstrndup(buf_str(&text), length);
    import_escape(word, "", &command);
    buf_add_str(&command, open_name ? "*" : "");
    strv_add(&commands, buf_str(&command));

    rest += *rest != '\0';
    if (!(open_name && !*rest) && !text_equal(rest + strspn(rest, " "), "*")) {
        buf_add_str(&regex, !open_name ? "^" : *rest == ' ' ? "(^| )" : "");
        for (rest += strspn(rest, " "); *rest && !text_equal(rest, " *"); rest++) {
            if (*rest == '*' || (ispunct((unsigned char)*rest) && !strchr("-_/=:,@", *rest)))
                buf_add_char(&regex, *rest == '*' ? '.' : '\\');
            buf_add_char(&regex, *rest);
        }
        buf_add_str(&regex, *rest ? "( |$)" : "$");
        strv_add(&patterns, regex.data);
    }
    import_add_rule(&sandbox->command_rules,
                    &(struct import_rule){name, .commands = &commands, .args_patterns = &patterns,
                                          .decision = answer == ANSWER_DENY ? "deny" : "approve"});
}

/* Returns why the entry is lost, or NULL. `what` is the text in brackets, and "" if there is none. */
static const char *add_permission(struct sandbox *sandbox, const char *entry, const char *tool,
                                  const char *what, enum answer answer)
{
    struct strv *const reads[] = {&sandbox->hidden, &sandbox->ask_read, NULL};
    struct strv *const edits[] = {&sandbox->deny_write, &sandbox->ask_write, &sandbox->allow_write};
    struct strv *const hosts[] = {&sandbox->denied_hosts, &sandbox->asked_hosts, &sandbox->allowed_hosts};
    const char *host = text_after(what, "domain:");
    bool is_bash = text_equal(tool, "Bash"), is_read = text_equal(tool, "Read");
    if (answer == ANSWER_ALLOW && (is_bash || is_read))
        return NULL;
    if (is_bash && (!*what || text_equal(what, "*")))
        buf_printf(&sandbox->command_rules, "  - {name: Bash-%s, context: [nested], decision: %s}\n",
                   answer == ANSWER_DENY ? "deny" : "ask", answer == ANSWER_DENY ? "deny" : "approve");
    else if (is_bash && (strpbrk(what, "|&;<>$`") || *what == ' ' || *what == ':'))
        return "a policy sees each program that starts, and no shell syntax";
    else if (is_bash)
        add_command(sandbox, entry, what, answer);
    else if (is_read && *what)
        add_path(sandbox, what, answer, reads[answer]);
    /* Claude Code never consults Write(path), so it opens nothing. As a limit, its meaning is clear. */
    else if (*what && (text_equal(tool, "Edit") || (answer != ANSWER_ALLOW && text_equal(tool, "Write"))))
        add_path(sandbox, what, answer, edits[answer]);
    else if (text_equal(tool, "WebFetch") && host && *host && !text_equal(host, "*"))
        strv_add_unique(hosts[answer], host);
    else
        return "it is about a tool of Claude Code's, not about a path, command or host";
    return NULL;
}

static int read_permissions(struct sandbox *sandbox, const struct yaml_value *permissions,
                            struct import *import, struct error *err)
{
    static const char *const keys[] = {"deny", "ask", "allow", "additionalDirectories", NULL};
    AUTO_STRV struct strv directories = {0};
    if (import_lose_others(import, permissions, keys, err) < 0 ||
        yaml_texts(import_get(permissions, "additionalDirectories"), &directories, err) < 0)
        return -1;
    for (size_t i = 0; i < directories.count; i++) {
        AUTO_BUF struct buf glob = {0};
        import_escape(directories.items[i], "", &glob);
        import_add_tree(&sandbox->allow_write, buf_str(&glob));
    }
    for (enum answer answer = ANSWER_DENY; answer <= ANSWER_ALLOW; answer++) {
        const struct yaml_value *list = import_get(permissions, keys[answer]);
        for (size_t i = 0; i < yaml_length(list); i++) {
            const struct yaml_value *item = yaml_item(list, i);
            const char *entry = "";
            if (yaml_text(item, &entry, err) < 0)
                return -1;
            const char *bracket = strchrnul(entry, '(');
            if (*bracket && !text_ends_with(entry, ")"))
                return yaml_fail(item, err, "\"%s\" lacks its closing bracket", entry);
            AUTO_FREE char *tool = xstrndup(entry, (size_t)(bracket - entry));
            AUTO_FREE char *what = *bracket ? xstrndup(bracket + 1, strlen(bracket) - 2) : xstrdup("");
            const char *why = add_permission(sandbox, entry, tool, what, answer);
            if (why)
                import_lose(import, item, "%s %s: %s", keys[answer], entry, why);
        }
    }
    return 0;
}

/* Beyond srt's, Claude Code's sandbox protects what Claude Code loads, and what would make a bare repository
 * of the project. */
static const char protections[] =
    "  - name: claude-settings\n"
    "    paths:\n"
    "      - \"**/.claude/{settings.json,settings.local.json,scheduled_tasks.json}\"\n"
    "      - \"**/.claude/{skills,agents,commands,hooks,workflows}/**\"\n"
    "      - \"~/.claude/{CLAUDE.md,plugins/{cache,installed_plugins.json}}{,/**}\"\n"
    "      - \"./{HEAD,objects/**,refs/**}\"\n"
    "    except: [\"./**/node_modules/**\"]\n"
    "    operations: [" IMPORT_CHANGING "]\n"
    "    decision: deny\n";

/* Claude Code runs outside its own sandbox, and writes its state. Here it runs inside, so this rule stands
 * where its profile's rules go in front of it. */
static const char state[] = "  - name: claude-state\n"
                            "    paths: [\"~/.claude.json\", \"~/.claude/**\"]\n"
                            "    except: [\"~/.claude/debug/**\"]\n"
                            "    operations: [" IMPORT_CHANGING "]\n"
                            "    decision: deny\n";

int import_claude_code(const struct yaml_value *document, struct import *out, struct error *err)
{
    AUTO_SANDBOX struct sandbox sandbox = {.base = is_user_settings(document->source) ? "~/.claude" : ".",
                                           .late_file_rules = state};
    const struct yaml_value *settings = import_get(document, "sandbox");
    bool enabled = false;
    import_add_tree(&sandbox.allow_write, ".");
    if (import_lose_others(out, document, YAML_WORDS("$schema", "sandbox", "permissions"), err) < 0 ||
        yaml_bool(import_get(settings, "enabled"), &enabled, err) < 0 ||
        sandbox_read(&sandbox, settings,
                     YAML_WORDS("enabled", "autoAllowBashIfSandboxed", "failIfUnavailable"), out, err) < 0 ||
        read_permissions(&sandbox, import_get(document, "permissions"), out, err) < 0)
        return -1;
    if (!enabled)
        import_lose(out, settings ?: document,
                    "the sandbox is not enabled in this file; the policy applies it all the same");
    import_lose(out, document,
                "Claude Code's own questions: a command or a read that no rule names is allowed, and such a "
                "host or write is denied; run with --ask to be asked about those");
    if (!sandbox.writes_open)
        buf_add_str(&sandbox.file_rules, protections);
    sandbox_write(&sandbox, document, out);
    return 0;
}
