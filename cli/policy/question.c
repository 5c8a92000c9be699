#include "cli/policy/question.h"

#include "cli/directories.h"
#include "policy/util/address.h"
#include "policy/util/alloc.h"
#include "policy/util/http_path.h"
#include "policy/util/suggest.h"
#include "policy/util/text.h"
#include "policy/util/url.h"
#include "policy/util/which.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <strings.h>
#include <sys/stat.h>

static const char *keep(struct policy_question *question, char *text)
{
    strv_add_owned(&question->owned, text);
    return text;
}

static const char *resolve(struct policy_question *question, const char *given, bool follow)
{
    bool at_home = given[0] == '~' && (!given[1] || given[1] == '/');
    AUTO_FREE char *path = xasprintf("%s%s", at_home ? directories_home() : "", given + at_home);
    const char *name = path_basename(path);
    if (follow || !name[0] || text_equal(name, ".") || text_equal(name, ".."))
        return keep(question, directories_resolve(path));
    return keep(question, directories_resolve_parent(path));
}

/* Where the name would be found on PATH, or the name itself. */
static const char *find_program(struct policy_question *question, const char *name)
{
    if (strchr(name, '/'))
        return resolve(question, name, false);
    char *found = which(name, getenv("PATH"));
    return found ? keep(question, found) : name;
}

static const char *resolve_program(struct policy_question *question, const char *found)
{
    return strchr(found, '/') ? resolve(question, found, true) : found;
}

static const char *find_interpreter(struct policy_question *question, const char *script)
{
    char line[256] = {0};
    AUTO_CLOSE int fd = script[0] == '/' ? open(script, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    if (fd < 0 || pread(fd, line, sizeof line - 1, 0) < 0 || !text_after(line, "#!"))
        return NULL;
    char *name = line + 2 + strspn(line + 2, " \t");
    name[strcspn(name, " \t\n")] = '\0';
    return name[0] ? resolve(question, name, true) : NULL;
}

static void ask_exec(struct policy_question *question, const struct strv *words)
{
    struct request *request = &question->request;
    request->kind = KIND_COMMAND;
    request->second = find_program(question, words->items[1]);
    request->target = resolve_program(question, request->second);
    request->interpreter = find_interpreter(question, request->target);
    request->argv = (const char *const *)words->items + 1;
    request->argc = words->count - 1;
}

static int ask_file(struct policy_question *question, const struct strv *words, struct error *err)
{
    struct request *request = &question->request;
    enum operation operation = request->operation;
    bool follows = operation <= OP_CREATE || operation == OP_CHMOD || operation == OP_CHOWN;
    bool moves = operation == OP_RENAME || operation == OP_LINK;
    if (words->count > (moves || operation == OP_SYMLINK ? 3U : 2U))
        return error_set(err, 0, "too many paths for %s", operation_name(operation));
    struct stat info;
    request->kind = KIND_FILE;
    request->target = resolve(question, words->items[1], follows);
    if (lstat(request->target, &info) == 0)
        request->facts = S_ISDIR(info.st_mode) ? FACT_DIRECTORY : S_ISLNK(info.st_mode) ? FACT_SYMLINK : 0;
    if (words->count < 3)
        return 0;
    request->second = moves ? resolve(question, words->items[2], false) : words->items[2];
    if (operation == OP_RENAME && lstat(request->second, &info) == 0)
        request->facts |= FACT_REPLACES | (S_ISDIR(info.st_mode) ? FACT_SECOND_DIRECTORY : 0);
    return 0;
}

static int ask_socket(struct policy_question *question, const struct strv *words, struct error *err)
{
    struct request *request = &question->request;
    const char *target = words->items[1];
    if (target[0] == '@' || (strchr(target, '/') && !strstr(target, "://"))) {
        request->kind = KIND_UNIX;
        request->target = target[0] == '@' ? target : resolve(question, target, true);
        return 0;
    }
    struct endpoint endpoint;
    char text[ENDPOINT_SIZE];
    if (endpoint_parse(target, strlen(target), 0, &endpoint, err) < 0 || endpoint.port == 0)
        return error_set(err, 0, "\"%s\" is not HOST:PORT, a socket's path or @NAME", target);
    /* To bind, the unspecified address means every interface; endpoint_parse() reads it as loopback. */
    if (request->operation == OP_BIND && (text_after(target, "0.0.0.0:") || text_after(target, "[::]:")))
        memset(endpoint.address.bytes, 0, sizeof endpoint.address.bytes);
    request->kind = KIND_NETWORK;
    request->target = keep(question, xstrdup(endpoint_format(&endpoint, text)));
    request->address = endpoint.address;
    request->port = endpoint.port;
    if (text_equal(endpoint.host, "localhost"))
        ip_parse("127.0.0.1", &request->address);
    else if (endpoint.host[0])
        request->second = keep(question, xstrdup(endpoint.host));
    if (words->count > 3 || (words->count == 3 && !ip_parse(words->items[2], &request->address)))
        return error_set(err, 0, "only the address that the name resolves to may follow %s", target);
    return 0;
}

static int ask_request(struct policy_question *question, const char *method, const char *address,
                       struct error *err)
{
    struct url url = url_split(span_of(address));
    struct endpoint endpoint;
    char host[ENDPOINT_SIZE];
    AUTO_BUF struct buf sent = {0}, judged = {0};
    if (!url_is_web(&url))
        return error_set(err, 0, "write: METHOD URL, as in: GET https://example.com/path");
    if (endpoint_parse(url.authority.data, url.authority.length, url_scheme_port(url.scheme), &endpoint,
                       err) < 0 ||
        http_path_normalise(span_split(&url.rest, '#'), &sent, &judged, err) < 0)
        return error_prefix(err, "the gate would refuse this URL");
    char *upper = xstrdup(method);
    for (char *c = upper; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    struct request *request = &question->request;
    request->kind = KIND_HTTP;
    request->operation = OP_REQUEST;
    request->second = keep(question, upper);
    request->target = keep(question, xasprintf("%s%s", endpoint_format(&endpoint, host), judged.data));
    request->port = endpoint.port;
    return 0;
}

static int parse_signal(const char *word, int *out, struct error *err)
{
    for (int signal = 1; signal < NSIG; signal++) {
        AUTO_FREE char *number = xasprintf("%d", signal);
        const char *name = signal_name(signal);
        if (strcasecmp(word, name) == 0 || strcasecmp(word, name + strlen("SIG")) == 0 ||
            text_equal(word, number)) {
            *out = signal;
            return 0;
        }
    }
    return error_set(err, 0, "unknown signal \"%s\"", word);
}

static int ask_signal(struct policy_question *question, const struct strv *words, struct error *err)
{
    static const struct {
        const char *name;
        uint32_t relations;
    } recipients[] = {
        {"self", RELATION_SELF | RELATION_SESSION},
        {"children", RELATION_CHILD | RELATION_DESCENDANT | RELATION_SESSION},
        {"descendants", RELATION_DESCENDANT | RELATION_SESSION},
        {"siblings", RELATION_SIBLING | RELATION_SESSION},
        {"parent", RELATION_PARENT | RELATION_SESSION},
        {"session", RELATION_SESSION},
        {"external", RELATION_EXTERNAL},
        {"user", RELATION_EXTERNAL | RELATION_USER},
        {"system", RELATION_EXTERNAL | RELATION_SYSTEM},
    };
    struct request *request = &question->request;
    request->kind = KIND_SIGNAL;
    request->target = words->count > 2 ? words->items[2] : "";
    request->second = words->count > 3 ? words->items[3] : NULL;
    for (size_t i = 0; i < COUNT_OF(recipients); i++) {
        if (text_equal(request->target, recipients[i].name))
            request->relations = recipients[i].relations;
    }
    request->recipient = request->relations & RELATION_SYSTEM ? 1 : getpid();
    if (!request->relations || words->count > 4)
        return error_set(err, 0,
                         "write: signal SIGNAL RECIPIENT [PROGRAM], where RECIPIENT is self, children, "
                         "descendants, siblings, parent, session, external, user or system");
    return parse_signal(words->items[1], &request->signal, err);
}

static int parse_operation(const char *word, enum operation *out, struct error *err)
{
    const char *names[OP_SYSCALL];
    const char *meant = strcasecmp(word, "open") == 0     ? "read"
                        : strcasecmp(word, "sendto") == 0 ? "send"
                                                          : word;
    for (enum operation operation = 0; operation < OP_SYSCALL; operation++) {
        names[operation] = operation_name(operation);
        if (strcasecmp(meant, names[operation]) == 0) {
            *out = operation;
            return 0;
        }
    }
    suggest_unknown(err, "operation", word, names, COUNT_OF(names));
    return -1;
}

int policy_question_parse(const struct strv *words, const char *program, struct policy_question *out,
                          struct error *err)
{
    struct request *request = &out->request;
    if (program)
        request->program = resolve_program(out, find_program(out, program));
    if (words->count == 3 && (text_equal(words->items[0], "http") || text_equal(words->items[0], "request")))
        return ask_request(out, words->items[1], words->items[2], err);
    /* DELETE is a method before a URL, and a file operation before a path. */
    struct url url = url_split(span_of(words->items[1]));
    if (words->count == 2 && url_is_web(&url) && !text_equal(words->items[0], "connect"))
        return ask_request(out, words->items[0], words->items[1], err);
    if (parse_operation(words->items[0], &request->operation, err) < 0)
        return -1;
    if (!words->items[1][0])
        return error_set(err, 0, "the target is empty");
    if (request->operation == OP_EXEC) {
        ask_exec(out, words);
        return 0;
    }
    if (request->operation == OP_SIGNAL)
        return ask_signal(out, words, err);
    return request->operation <= OP_MKNOD ? ask_file(out, words, err) : ask_socket(out, words, err);
}

void policy_question_free(struct policy_question *question)
{
    strv_free(&question->owned);
}
