/* Writes the seccomp filters of ../filter.h as C source. It runs during the build, because libseccomp takes
 * about as long to work one out as a short session lasts. Usage: filter_generate FILE */
#include "policy/util/file.h"
#include "tracer/arch/registers.h"
#include "tracer/pin/area.h"
#include "tracer/syscall/filter.h"
#include "tracer/syscall/ioctls.h"
#include "tracer/syscall/table.h"

#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define STOP SCMP_ACT_TRACE(0)

static struct scmp_arg_cmp masked(unsigned arg, uint64_t mask, uint64_t value)
{
    return SCMP_CMP(arg - 1, SCMP_CMP_MASKED_EQ, mask, value);
}

/* Event loops poll with 0 and sleep with -1 all the time, and a wait of under 16 ms cannot be late by much.
 * libseccomp tests an argument only once in a rule, so there is a rule for each bit that makes a longer one.
 */
static int add_long_waits(scmp_filter_ctx filter, int number, unsigned arg)
{
    const uint32_t sign = UINT32_C(1) << 31;
    int code = 0;
    for (uint32_t bit = 16; bit != sign && code == 0; bit <<= 1)
        code = seccomp_rule_add(filter, STOP, number, 1, masked(arg, sign | bit, bit));
    return code;
}

static int add_condition(scmp_filter_ctx filter, int number, const struct stop_condition *condition)
{
    if (condition->tests[0].test == STOP_IF_LONG_WAIT)
        return add_long_waits(filter, number, condition->tests[0].arg);
    struct scmp_arg_cmp tests[COUNT_OF(condition->tests)];
    unsigned count = 0;
    for (; count < COUNT_OF(tests) && condition->tests[count].test; count++) {
        unsigned arg = condition->tests[count].arg;
        uint32_t value = condition->tests[count].value;
        if (condition->tests[count].test == STOP_IF_BITS)
            tests[count] = masked(arg, value, value);
        else if (condition->tests[count].test == STOP_IF_EQUAL)
            tests[count] = masked(arg, UINT32_MAX, value);
        else if (condition->tests[count].test == STOP_IF_NOT_ZERO)
            tests[count] = SCMP_CMP(arg - 1, SCMP_CMP_NE, 0);
        else if (condition->tests[count].test == STOP_IF_NOT_NEGATIVE)
            tests[count] = masked(arg, UINT32_C(1) << 31, 0);
        else if (condition->tests[count].test == STOP_IF_HUGE)
            tests[count] = SCMP_CMP(arg - 1, SCMP_CMP_GE, AREA_MARGIN);
        else
            tests[count] = masked(arg, AREA_SURROUNDINGS_MASK, AREA_SURROUNDINGS);
    }
    return seccomp_rule_add_array(filter, STOP, number, count, tests);
}

static int add_writing_opens(scmp_filter_ctx filter, int number, unsigned flags_arg)
{
    static const unsigned writing[] = {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC};
    int code = 0;
    for (size_t i = 0; i < COUNT_OF(writing) && code == 0; i++)
        code = seccomp_rule_add(filter, STOP, number, 1, masked(flags_arg, writing[i], writing[i]));
    return code;
}

static int add_ioctls(scmp_filter_ctx filter)
{
    int code = 0;
    for (const struct ioctl_spec *each = ioctl_specs; each->name && code == 0; each++)
        code = seccomp_rule_add(filter, STOP, SYS_ioctl, 1, masked(ARG(1), UINT32_MAX, each->request));
    return code;
}

static int add_call(scmp_filter_ctx filter, int number, const struct filter_options *options)
{
    const struct syscall_spec *spec = syscall_find(number);
    if (spec->class == CALL_UNCLASSIFIED || spec->class == CALL_PASSES ||
        (spec->class == CALL_LIST && !options->skip_reads))
        return 0;
    if (spec->class == CALL_ABSENT)
        return seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), number, 0);
    if (spec->class == CALL_OPEN && spec->flags && options->skip_reads)
        return add_writing_opens(filter, number, spec->flags);
    if (number == SYS_ioctl)
        return add_ioctls(filter);
    if (!spec->when)
        return spec->class == CALL_CLONE && !options->count_forks ? 0
                                                                  : seccomp_rule_add(filter, STOP, number, 0);

    int code = 0;
    if (spec->class == CALL_CLONE && options->count_forks)
        code = seccomp_rule_add(filter, STOP, number, 1, masked(spec->flags, CLONE_THREAD, 0));
    for (const struct stop_condition *when = spec->when; when->tests[0].test && code == 0; when++)
        code = add_condition(filter, number, when);
    return code;
}

/* libseccomp cannot compare the call's number with a range, so these instructions come first. They
 * turn away unknown calls, x32 ones among them, and the unassigned numbers in the table's middle. */
static void add_range_checks(struct buf *program)
{
    const struct sock_filter load = BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    buf_add(program, &load, sizeof load);
    for (int first = 0, last = 0; first <= SYSCALL_LAST + 1; first = ++last) {
        if (first <= SYSCALL_LAST && syscall_find(first)->class != CALL_UNCLASSIFIED)
            continue;
        while (last < SYSCALL_LAST && syscall_find(last + 1)->class == CALL_UNCLASSIFIED)
            last++;
        const struct sock_filter check[] = {
            BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first, 0, 2),
            BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, first > SYSCALL_LAST ? UINT32_MAX : (uint32_t)last, 1, 0),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        };
        buf_add(program, check, sizeof check);
    }
}

static void build(const struct filter_options *options, struct buf *program)
{
    enum {
        BINARY_TREE = 2
    };
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int code = filter ? seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)) : -ENOMEM;
    code = code ?: seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, BINARY_TREE);
    for (int number = 0; number <= SYSCALL_LAST && code == 0; number++)
        code = add_call(filter, number, options);
    AUTO_CLOSE int file = memfd_create("filter", 0);
    code = code ?: seccomp_export_bpf(filter, file);
    seccomp_release(filter);

    AUTO_BUF struct buf body = {0};
    if (code || lseek(file, 0, SEEK_SET) < 0 ||
        fd_read_all(file, BPF_MAXINSNS * sizeof(struct sock_filter), &body) < 0)
        errx(1, "cannot build the seccomp filter: %s", strerror(code ? -code : errno));
    add_range_checks(program);
    buf_add(program, body.data, body.length);
}

static void print(FILE *out, const struct filter_options *options)
{
    AUTO_BUF struct buf program = {0};
    build(options, &program);
    const struct sock_filter *code = (const void *)program.data;
    size_t count = program.length / sizeof *code;
    fprintf(out, "[%d][%d] = {%zu, (struct sock_filter[]){\n", options->skip_reads, options->count_forks,
            count);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "    {%#x, %u, %u, %#x},\n", code[i].code, code[i].jt, code[i].jf, code[i].k);
    fputs("}},\n", out);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(64, "usage: filter_generate FILE");
    /* Without this, libseccomp would ask the kernel of the machine that builds what it can do. */
    seccomp_api_set(1);
    FILE *out = fopen(argv[1], "w");
    if (!out)
        err(1, "%s", argv[1]);
    fputs("#include \"tracer/syscall/filter.h\"\nconst struct sock_fprog filter_programs[2][2] = {\n", out);
    for (int skip_reads = 0; skip_reads < 2; skip_reads++)
        for (int count_forks = 0; count_forks < 2; count_forks++)
            print(out, &(struct filter_options){skip_reads, count_forks});
    fputs("};\n", out);
    if (fclose(out) != 0)
        err(1, "%s", argv[1]);
    return 0;
}
