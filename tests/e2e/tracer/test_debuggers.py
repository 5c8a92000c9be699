"""LeakSanitizer, valgrind, strace and gdb inside a session, and a debugger that tries to cheat."""

import re
import shutil

import pytest
import racing
from harness import PYTHON, program, put
from sandboxes import BUBBLEWRAP, require_bubblewrap

LEAKING = """
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
void *volatile kept;
static void *hold(void *unused) { void *volatile mine = malloc(99); for (;;) pause(); }
int main(int argc, char **argv) {
    pthread_t thread;
    pthread_create(&thread, NULL, hold, NULL);
    for (int i = 0; i < 10; i++) { kept = malloc(1234); if (argc == 1) free(kept); }
}
"""
CRASHING = """
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
int counter;
int twice(int number) { return 2 * number; }
static void crash(int *nowhere) { *nowhere = counter; }
static void *work(void *unused) {
    counter = twice(21);
    crash(NULL); /* On a line of its own, or on aarch64 a `next` out of twice() would run into it. */
    return NULL;
}
int main(void) {
    pthread_t thread;
    int fd = open("/etc/passwd", O_RDONLY);
    for (volatile int i = 0; i < 100; i++) continue;
    pthread_create(&thread, NULL, work, &fd);
    pthread_join(thread, NULL);
}
"""
# Debian 13's gdb has no compiled Python files, and would try to write them into /usr/share.
GDB = ["env", "PYTHONDONTWRITEBYTECODE=1", "gdb", "-nx", "-q", "-batch", "-iex", "set debuginfod enabled off"]
PLACES = {"plain": ([], []), "audit-only": (["--audit-only"], []), "bubblewrap": (["--nested"], BUBBLEWRAP)}


def need(*tools):
    for tool in tools:
        if not shutil.which(tool, path="/usr/bin:/bin"):
            pytest.skip(f"{tool} is not installed")


def build(box, source, *options):
    need("cc")
    put(box.work / "p.c", source)
    built = box.native("cc", "-g", "-pthread", "-Wl,-z,now", *options, "p.c", "-o", "p")
    assert built.returncode == 0, built.stderr


@pytest.fixture(params=PLACES)
def inside(request, box):
    """Runs a command in a session, which must deny nothing."""
    flags, wrapper = PLACES[request.param]
    if wrapper:
        require_bubblewrap()
        wrapper = [*wrapper, "--bind", box.work, box.work, "--tmpfs", "/tmp"]

    def run(*argv, **options):
        result = box.run(*wrapper, *argv, flags=["-q", *flags], **options)
        assert [row["target"] for row in box.events(decision="deny")] == []
        return result

    return run


@pytest.mark.parametrize("environment", [[], ["env", "-i"]])
def test_a_leak_fails_and_a_clean_program_passes(box, inside, environment):
    build(box, LEAKING, "-fsanitize=address")
    if box.native("./p").returncode != 0:
        pytest.skip("AddressSanitizer does not work on this machine")
    quiet = {"ASAN_OPTIONS": "", "UBSAN_OPTIONS": ""} if "ASAN_OPTIONS" in box.env else {}
    clean, leaking = inside(*environment, "./p", env=quiet), inside(*environment, "./p", "leak", env=quiet)
    assert (clean.returncode, clean.stderr) == (0, "")
    assert leaking.returncode != 0 and "LeakSanitizer: detected memory leaks" in leaking.stderr
    assert "99 byte" not in leaking.stderr


def test_valgrind_finds_a_planted_error(box, inside):
    need("valgrind")
    build(box, "#include <stdlib.h>\nint main(void) { char *p = malloc(4); p[4] = 1; free(p); }")
    assert inside("valgrind", "-q", "--error-exitcode=9", "/bin/true").returncode == 0
    result = inside("valgrind", "-q", "--error-exitcode=9", "./p")
    assert result.returncode == 9 and "Invalid write of size 1" in result.stderr


def test_gdb_breaks_steps_and_shows_a_crash_in_a_thread(box, inside):
    need("gdb")
    build(box, CRASHING)
    script = ["break main", "run", "stepi 60", "break twice", "continue", "delete", "next", "print twice(4)"]
    script += ["continue", "backtrace", "print counter", "info threads", "gcore dump"]
    result = inside(*GDB, *(word for line in script for word in ("-ex", line)), "./p")
    for expected in (
        "twice (number=21)",
        "$1 = 8",
        "SIGSEGV",
        "in crash (nowhere=0x0)",
        "in work",
        "$2 = 42",
    ):
        assert expected in result.stdout, result.stdout + result.stderr
    assert len(re.findall(r"^[* ] \d +Thread", result.stdout, re.M)) == 2
    assert "in work" in inside(*GDB, "-ex", "backtrace", "./p", "dump").stdout


def test_gdb_follows_a_fork_and_an_exec(box, inside):
    need("gdb")
    build(box, CRASHING)
    follow = ["-ex", "set follow-fork-mode child", "-ex", "run", "-ex", "backtrace"]
    assert "in crash" in inside(*GDB, *follow, "--args", "sh", "-c", "./p; true").stdout


def calls_by_process(box, run, script):
    """What strace prints for each process, without addresses and process ids."""
    for old in box.work.glob("trace.*"):
        old.unlink()
    result = run("strace", "-ff", "-o", "trace", "-e", "signal=!SIGCHLD", "-e", "trace=!getrandom,prlimit64",
                 "sh", "-c", script)  # fmt: skip
    assert result.returncode == 0, result.stderr
    texts = [
        re.sub(r"0x[0-9a-f]+|\d{3,}|\d+ vars| +", "", path.read_text()) for path in box.work.glob("trace.*")
    ]
    # The shell comes first. Process ids would not give an order, since they wrap around.
    return [text.splitlines() for text in sorted(texts, key=lambda text: ("wait4" not in text, text))]


def test_strace_prints_what_it_prints_without_agenttrace(box):
    need("strace")
    script = "mkdir d && echo a >d/f && mv d/f d/g && cat d/g missing; chmod 600 d/g; rm d/g; exec rmdir d"
    native = calls_by_process(box, box.native, script)
    supervised = calls_by_process(box, box.run, script)
    assert len(native) == 6 and supervised[1:] == native[1:]
    # The shell's own waits depend on when each SIGCHLD comes.
    settled = re.compile(r"wait4|rt_sigreturn")
    assert [line for line in supervised[0] if not settled.match(line)] == [
        line for line in native[0] if not settled.match(line)
    ]


def test_strace_follows_threads_signals_and_stops(box, inside):
    need("strace")
    script = """
import os, signal, threading, time
handled = []
signal.signal(signal.SIGALRM, lambda *_: handled.append("alarm"))
signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
signal.pause()
signal.setitimer(signal.ITIMER_REAL, 0)
print(handled[0])
if not (child := os.fork()):
    os.kill(os.getpid(), signal.SIGSTOP)
    os._exit(7)
os.waitpid(child, os.WUNTRACED)
os.kill(child, signal.SIGCONT)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
threading.Thread(target=os.execv, args=("/bin/echo", ["echo", "from a thread"])).start()
time.sleep(60)
"""
    result = inside("strace", "-f", "-o", "trace", PYTHON, "-S", "-c", script)
    assert (result.returncode, result.stdout, result.stderr) == (0, "alarm\n7\nfrom a thread\n", "")
    trace = (box.work / "trace").read_text()
    for expected in ("ERESTARTNOHAND", "--- SIGALRM", "stopped by SIGSTOP", "exited with 7", "superseded by"):
        assert expected in trace


def test_strace_shows_a_denial_and_the_record_shows_the_attaching(box):
    need("strace")
    result = box.run("strace", "-e", "trace=openat", "cat", box.key)
    assert re.search(rf'"{box.key}", O_RDONLY\) += -1 EACCES', result.stderr)
    assert [row["target"] for row in box.events(decision="deny")] == [str(box.key)]
    assert box.events(operation="ptrace", rule="debuggers", decision="allow")


ATTACH = """
import ctypes, os, signal, sys, time
libc = ctypes.CDLL(None, use_errno=True)
def attach(pid):
    if libc.ptrace(16, pid, 0, 0) < 0:
        return print(os.strerror(ctypes.get_errno()), flush=True)
    while os.WSTOPSIG(os.waitpid(pid, 0x40000000)[1]) != signal.SIGSTOP:  # An exec's trap can come first.
        libc.ptrace(7, pid, 0, 0)
    print(libc.ptrace(17, pid, 0, 0) == 0, flush=True)
def spawn(work):
    ready, tell = os.pipe()
    if not (pid := os.fork()):
        work()
        os.close(tell)
        time.sleep(60)
    os.close(tell)
    os.read(ready, 1)
    return pid
def attach_to_sibling(name):
    go, start = os.pipe()
    if not (debugger := os.fork()):
        attach(int(os.read(go, 20)))
        os._exit(0)
    os.write(start, b"%d" % spawn(lambda: libc.prctl(0x59616D61, ctypes.c_long(name(debugger)), 0, 0, 0)))
    os.waitpid(debugger, 0)
"""
REFUSED = "Operation not permitted\n"


@pytest.mark.parametrize(
    "action, printed",
    [
        ("attach(spawn(lambda: 0))", "True\n"),
        ("attach_to_sibling(lambda debugger: debugger)", "True\n"),
        ("attach_to_sibling(lambda debugger: -1)", "True\n"),
        ("attach_to_sibling(lambda debugger: 0)", REFUSED),
        ("attach_to_sibling(lambda debugger: os.getppid())", REFUSED),
        ("attach(spawn(lambda: libc.prctl(4, 0, 0, 0, 0)))", REFUSED),
        ("attach(os.getppid())", REFUSED),
        ("attach(int(sys.argv[1]))", REFUSED),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--audit-only"]])
def test_whom_a_debugger_may_attach_to(box, action, printed, flags):
    outsider = box.spawn("sleep", "600")
    result = box.run(PYTHON, "-c", ATTACH + action, outsider.pid, flags=flags)
    assert result.stdout == printed, result.stderr
    [event] = box.events(operation="ptrace")
    assert event["decision"] == ("deny" if printed == REFUSED else "allow")


TRACED_CHILD = """
import ctypes, os, signal, time
ptrace = ctypes.CDLL(None).ptrace
TRACEME, CONT, SYSCALL = 0, 7, 24
signal.alarm(30)
if not (child := os.fork()):
    ptrace(TRACEME, 0, 0, 0)
    os.kill(os.getpid(), signal.SIGSTOP)
    os.getppid()
    os._exit(7)
def wait(options=0):
    pid, status = os.waitpid(child, options)
    print(pid and status)
"""


def debugs_as_without_agenttrace(box, actions):
    command = [PYTHON, "-c", f"{TRACED_CHILD}{actions}; os.kill(child, signal.SIGKILL)"]
    assert box.run(*command).stdout == box.native(*command, check=True).stdout


def test_a_signal_that_is_given_at_a_calls_entry_arrives(box):
    actions = "wait(); ptrace(SYSCALL, child, 0, 0); wait(); ptrace(CONT, child, 0, signal.SIGTERM); wait()"
    debugs_as_without_agenttrace(box, actions)


def test_a_wait_for_a_pidfd_hears_of_a_stop(box):
    debugs_as_without_agenttrace(box, "print(os.waitid(os.P_PIDFD, os.pidfd_open(child), os.WSTOPPED)[2:])")


def test_a_group_stop_is_told_once(box):
    actions = "wait(); ptrace(CONT, child, 0, signal.SIGSTOP); wait(); wait(os.WUNTRACED | os.WNOHANG)"
    debugs_as_without_agenttrace(box, actions)


def test_a_policy_can_forbid_debuggers(box):
    flags = box.policy({"version": 1, "extends": "coding-agent", "debuggers": "deny"})
    result = box.run(PYTHON, "-c", ATTACH + "attach(spawn(lambda: 0))", flags=flags)
    assert result.stdout == REFUSED and "debuggers: allow" in result.stderr
    assert box.cli("replay").returncode == 0


@pytest.mark.parametrize("favoured, works", [("/usr/bin/sleep", False), ("/usr/bin/other", True)])
def test_a_debugger_gains_no_rights_through_programs(box, favoured, works):
    need("strace")
    rule = {"name": "key", "paths": [str(box.key)], "programs": [favoured], "decision": "allow"}
    flags = box.policy({"version": 1, "extends": "coding-agent", "file_rules": [rule]})
    attaching = ATTACH + "attach(spawn(lambda: os.execv('/usr/bin/sleep', ['sleep', '60'])))"
    assert box.run(PYTHON, "-c", attaching, flags=flags).stdout == ("True\n" if works else REFUSED)
    starting = box.run("strace", "-o", "trace", "sleep", "0", flags=flags)
    assert (starting.returncode == 0) == works
    assert works or "rights that its debugger lacks" in starting.stderr


TRICKS = ["swap-at-calls", "swap-at-steps", "poke", "write-file", "take-filter-stops", "detach"]


@pytest.mark.parametrize("trick", [*TRICKS, "step-through-freeze"])
def test_a_hostile_debugger_wins_only_without_agenttrace(box, trick):
    scene = box.work / "scene"
    with racing.scene(scene, "fchmod", "buffer" if trick in TRICKS else "file") as flags:
        result = box.run(program("debugger"), trick, flags=flags, cwd=scene)
        assert result.stdout == "lost\n", (result.returncode, result.stderr)
        assert box.events(decision="deny")
        assert box.native(program("debugger"), trick, cwd=scene).stdout == "won\n"


def test_a_debugged_program_goes_on_when_its_debugger_is_killed(box):
    need("strace")
    script = "strace -o trace sh -c 'touch started; while [ ! -e go ]; do :; done; touch finished' &"
    script += "until [ -e started ]; do sleep 0.01; done; kill -9 $!; wait; touch go;"
    script += "until [ -e finished ]; do sleep 0.01; done"
    assert box.sh(script).returncode == 0
