"""Programs that the policy does not restrict behave as they do unsupervised."""

import os
import shutil
import signal
import socket

import pytest
from harness import AGENTTRACE, FAKE_KEY, PYTHON, program, wait_for
from observe import in_mount_namespace, is_gone, is_stopped, quoted, snapshot


def same_as_native(box, *argv, flags=(), **options):
    """Runs the command both ways in an empty workspace, compares all it did, and returns the result."""
    native = box.native(*argv, **options)
    native_tree = snapshot(box.work)
    shutil.rmtree(box.work)
    box.work.mkdir()
    traced = box.run(*argv, flags=["-q", *flags], **options)
    status = native.returncode if native.returncode >= 0 else 128 - native.returncode
    assert (traced.stdout, traced.stderr, traced.returncode) == (native.stdout, native.stderr, status)
    assert snapshot(box.work) == native_tree
    return traced


def same_in_bash(box, script, **options):
    return same_as_native(box, "bash", "-c", script, **options)


def same_in_python(box, code, **options):
    return same_as_native(box, PYTHON, "-c", code, **options)


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def operations(box, target):
    return [row["operation"] for row in box.events(kind="file", target=target)]


def need(tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")


# Status, signals and inherited state


@pytest.mark.parametrize("script", ["exit 0", "exit 3", "exit 255", "kill -TERM $$", "kill -KILL $$"])
def test_exit_status(box, script):
    same_in_bash(box, script)


def test_inherited_state(box):
    script = "umask; ulimit -Sa; ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; echo $0; cat"
    assert succeeded(same_in_bash(box, script, input="from stdin\n")).endswith("from stdin\n")


def test_ignored_and_blocked_signals_are_inherited(box):
    def prepare():
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGPIPE, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    succeeded(same_as_native(box, "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status", preexec_fn=prepare))


def test_broken_pipe(box):
    assert same_in_bash(box, "yes | head -1; echo ${PIPESTATUS[0]}").stdout == "y\n141\n"


def test_errno_values(box):
    code = """
import errno, os
os.mkdir("d"); open("d/f", "w").close(); os.symlink("loop", "loop"); os.symlink("gone", "dangling")
for call in ["open('missing', 0)", "open('d/f/x', 0)", "open('d/f/', 0)", "open('d', os.O_WRONLY)",
             "open('loop', 0)", "open('dangling', os.O_NOFOLLOW)", "open('', 0)", "open('x' * 300, 0)",
             "open('dangling', os.O_CREAT | os.O_EXCL)", "open('d/f', os.O_DIRECTORY)",
             "open('new/', os.O_CREAT)", "open('missing/../d/f', 0)", "open('f', 0, dir_fd=99)",
             "mkdir('d')", "mkdir('/')", "mkdir('/usr')", "rmdir('d')", "rmdir('d/.')", "rmdir('d/f')",
             "unlink('d')", "unlink('d/f/')", "rename('d', 'd/sub')", "rename('d/f', 'd')",
             "link('d', 'e')", "symlink('x', 'd')", "chmod('dangling', 0)", "truncate('d', 0)",
             "execv('missing', ['x'])", "execv('d/f', ['x'])", "kill(2 ** 22 + 1, 0)"]:
    try:
        eval("os." + call)
        print(call, "succeeded")
    except OSError as error:
        print(call, errno.errorcode[error.errno])
"""
    assert "succeeded" not in succeeded(same_in_python(box, code))


# Job control without a terminal (see test_terminal.py for the rest)


def test_stop_really_stops_a_child(box):
    code = """
import os, select, signal
reader, writer = os.pipe()
child = os.fork()
while child == 0:
    os.write(writer, b"x")
    select.select([], [], [], 0.002)
for stop in range(3):
    os.read(reader, 1)
    os.kill(child, signal.SIGSTOP)
    print("stopped by", os.WSTOPSIG(os.waitpid(child, os.WUNTRACED)[1]))
    while select.select([reader], [], [], 0)[0]:
        os.read(reader, 4096)
    print("silent:", not select.select([reader], [], [], 0.05)[0])
    os.kill(child, signal.SIGCONT)
    print("continued:", os.WIFCONTINUED(os.waitpid(child, os.WCONTINUED)[1]))
os.kill(child, signal.SIGSTOP)
os.kill(child, signal.SIGKILL)
print(os.waitpid(child, 0)[1])
"""
    assert succeeded(same_in_python(box, code)).count("True") == 6


def test_a_child_can_be_stopped_and_continued_from_outside(box):
    script = "exec 3<&0; sh -c 'echo $$; read line <&3; echo $line' & wait"
    run = box.spawn(AGENTTRACE, "run", "--", "sh", "-c", script, stdin=-1)
    child = int(run.stdout.readline())
    os.kill(child, signal.SIGSTOP)
    wait_for(lambda: is_stopped(child), "the child to stop")
    os.kill(child, signal.SIGCONT)
    assert run.communicate("awake\n", timeout=60)[0] == "awake\n"


# vfork, event order, threads


def test_vfork_300_times(box):
    code = "import subprocess\nprint(sum(subprocess.run(['true']).returncode == 0 for _ in range(300)))"
    assert succeeded(box.run(PYTHON, "-c", code)) == "300\n"
    assert len(box.events(kind="command", target=os.path.realpath("/bin/true"), errno=0)) == 300


def test_vfork_with_failing_execs_and_busy_threads(box):
    code = """
import os, subprocess
from concurrent.futures import ThreadPoolExecutor
def attempt(n):
    try:
        if n % 3 == 0:
            return os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)[1]
        return subprocess.run(["false" if n % 3 == 1 else "/missing"]).returncode
    except OSError as error:
        return error.errno
print(list(ThreadPoolExecutor(4).map(attempt, range(60))))
"""
    assert succeeded(same_in_python(box, code)) == f"{[0, 1, 2] * 20}\n"


def test_children_that_stop_before_their_parents_fork_event(box):
    succeeded(box.sh("seq 2000 | xargs -P32 -n1 true"))
    rows = box.query(
        "SELECT parent.program FROM processes AS child JOIN processes AS parent"
        " ON parent.id = child.parent_id WHERE child.program LIKE '%/true'"
    )
    assert [os.path.basename(row["program"]) for row in rows] == ["xargs"] * 2000


@pytest.mark.parametrize(
    "leader", ["time.sleep(60)", "while True: open('/dev/null').close()", "exit_thread()"]
)
def test_exec_from_a_second_thread(box, leader):
    code = f"""
import ctypes, os, threading, time
def exit_thread():
    ctypes.CDLL(None).syscall({{"x86_64": 60}}.get(os.uname().machine, 93), 0)
def replace():
    time.sleep(0.02)
    os.execv("/bin/sh", ["sh", "-c", f"test $$ = {{os.getpid()}} && echo same >out; exit 7"])
threading.Thread(target=replace).start()
{leader}
"""
    assert same_in_python(box, code).returncode == 7
    [row] = box.events(target=box.work / "out")
    assert row["program"] == os.path.realpath("/bin/sh")


def test_exit_while_other_threads_are_in_calls(box):
    code = """
import os, threading, time
def spin():
    while True:
        open("/dev/null").close()
for _ in range(6):
    threading.Thread(target=spin).start()
time.sleep(0.05)
os._exit(9)
"""
    assert same_in_python(box, code).returncode == 9


# Interrupted calls


@pytest.mark.parametrize(
    "case, handler, expected",
    [
        ("storm", "restart", "0 failures"),
        ("storm", "plain", "0 failures"),
        ("fifo", "restart", "opened"),
        ("fifo", "plain", "Interrupted system call"),
        ("epoll", "plain", "0 interruptions"),
    ],
)
def test_signals_during_calls(box, case, handler, expected):
    assert succeeded(same_as_native(box, program("interrupted"), case, handler)) == expected + "\n"


def test_a_restarted_call_keeps_its_one_row(box):
    succeeded(box.run(program("interrupted"), "fifo", "restart"))
    assert [row["errno"] for row in box.events(target=box.work / "fifo", operation="read")] == [0]


def test_300_pipelines_in_dash(box):
    need("dash")
    script = "i=0; while [ $i -lt 300 ]; do echo $i | cat >>out || echo failed; i=$((i+1)); done; wc -l <out"
    assert succeeded(same_as_native(box, "dash", "-c", script)) == "300\n"


# Left-over daemons


@pytest.mark.parametrize("body", ["exec sleep 999", 'trap "" TERM HUP; exec sleep 999', "kill -STOP $$"])
def test_a_daemon_neither_hangs_the_run_nor_survives_it(box, body):
    script = f"mkfifo ready; setsid sh -c 'echo $$ >ready; {body}' & cat ready; exit 5"
    result = box.sh(script)
    assert result.returncode == 5, result.stderr
    assert is_gone(int(result.stdout))


# Tasks that are not dumpable


def test_ssh_agent_starts_and_rules_hold_for_it(box):
    need("ssh-agent")
    listed = box.run("ssh-agent", "-a", box.work / "agent", "ssh-add", "-l")
    assert "no identities" in listed.stdout, listed.stderr
    refused = box.run("ssh-agent", "-a", box.outside / "agent", "true")
    assert refused.returncode != 0 and not (box.outside / "agent").exists()
    assert [row for row in box.events(decision="deny") if row["program"].endswith("/ssh-agent")]


def test_rules_hold_after_giving_up_dumpability(box):
    (box.work / "plain").write_text("readable")
    code = f"""
import ctypes
print(ctypes.CDLL(None).prctl(4, 0, 0, 0, 0), open("plain").read())
open("{box.key}").read()
"""
    result = box.run(PYTHON, "-c", code)
    assert result.stdout == "0 readable\n" and "PermissionError" in result.stderr
    assert box.events(target=box.key, decision="deny")
    assert FAKE_KEY not in result.stdout


# /proc/self, /dev/fd and memfd


@pytest.mark.parametrize(
    "script, expected",
    [
        ("diff <(echo a) <(echo a) && echo same", "same\n"),
        ("(echo x >/dev/stderr) 2>&1 | cat", "x\n"),
        ("echo x | cat /dev/stdin | tee /dev/fd/1 | cat", "x\nx\n"),
        ("echo x | tee >(cat) >/dev/null | cat", "x\n"),
        ("cat /proc/self/comm /proc/thread-self/comm", "cat\ncat\n"),
        ("echo x >f; exec 3<f; rm f; cat /dev/fd/3 /proc/$$/fd/3", "x\nx\n"),
        ("mkdir d; exec 3<d; echo x >/proc/self/fd/3/f; cat /proc/self/cwd/d/f", "x\n"),
        ("exec -a other /proc/self/exe -c 'echo $0'", "other\n"),
        ("cat <<<x; mkdir d; cd d; rmdir ../d; ls .. | wc -l", "x\n0\n"),
    ],
)
def test_magic_links(box, script, expected):
    assert succeeded(same_in_bash(box, script)) == expected


def test_memfd_and_unnamed_files(box):
    code = """
import os
fd = os.memfd_create("scratch", 0)
with open(f"/proc/self/fd/{fd}", "w") as again:
    again.write("memfd")
print(open(f"/dev/fd/{fd}").read(), flush=True)
unnamed = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o600)
os.write(unnamed, b"named later")
os.link(f"/proc/self/fd/{unnamed}", "named", dst_dir_fd=os.open(".", 0), follow_symlinks=True)
os.pwrite(fd, open("/bin/echo", "rb").read(), 0)
os.execv(f"/proc/self/fd/{fd}", ["echo", "ran"])
"""
    assert succeeded(same_in_python(box, code)) == "memfd\nran\n"


def test_socketpair_and_asyncio(box):
    code = """
import asyncio, socket
async def main():
    left, right = socket.socketpair()
    reader, _ = await asyncio.open_connection(sock=left)
    right.sendmsg([b"hello\\n"])
    print(await reader.readline())
asyncio.run(main())
"""
    assert succeeded(same_in_python(box, code)) == "b'hello\\n'\n"


# Operation classes


def test_o_creat_is_a_create_only_when_the_file_is_absent(box):
    succeeded(box.sh("echo x >/dev/null; echo x >f; echo x >f; echo x >>f"))
    assert operations(box, "/dev/null") == ["write"]
    assert operations(box, box.work / "f") == ["create", "write", "write"]


def test_calls_on_a_link_leave_its_target_alone(box):
    (box.work / "link").symlink_to(box.key)
    before = box.key.stat()
    succeeded(box.sh("touch -h link && chown -h $(id -u) link && mv link moved && rm moved"))
    assert box.key.stat() == before and not list(box.work.iterdir())
    assert operations(box, box.work / "link") == ["chmod", "chown", "rename"]
    assert operations(box, box.work / "moved") == ["delete"]
    assert not box.events(target=box.key)


# Paths relative to a descriptor


def test_find_rm_and_tar(box):
    script = """
        set -e
        mkdir -p tree/a/b/c 'tree/with space'; echo deep >tree/a/b/c/f; ln -s ../a tree/a/up
        ln tree/a/b/c/f tree/hard; chmod 640 tree/hard; mkfifo tree/pipe
        tar cf t.tar tree; mkdir out; tar xf t.tar -C out; rm t.tar
        find out | sort; find tree -name f -execdir cat {} +; cp -a tree copy; rm -r tree
    """
    succeeded(same_in_bash(box, script))
    assert "create" in operations(box, box.work / "copy/a/b/c/f") + operations(box, box.work / "copy/hard")
    assert "delete" in operations(box, box.work / "tree/a/b/c/f")
    assert "list" in operations(box, box.work / "out/tree/a/b/c")
    assert "mknod" in operations(box, box.work / "out/tree/pipe")


def test_a_tree_deeper_than_path_max(box):
    code = """
import os, subprocess
top = os.getcwd()
for _ in range(25):
    os.mkdir("d" * 200)
    os.chdir("d" * 200)
with open("f", "w") as file:
    file.write("deep")
print(open("f").read())
os.chdir(top)
subprocess.run(["rm", "-r", "d" * 200], check=True)
"""
    assert succeeded(same_in_python(box, code)) == "deep\n"


# Grants


@pytest.mark.parametrize("exists", [False, True])
def test_atomic_save_with_only_a_glob_granted(box, exists):
    if exists:
        (box.home / ".cfg").write_text("old\n")
    script = (
        "for n in 1 2; do echo $n >~/.cfg.tmp.$n && mv ~/.cfg.tmp.$n ~/.cfg; done; cat ~/.cfg; : >~/other"
    )
    result = box.sh(script, flags=["--rw", "~/.cfg*"])
    assert result.stdout == "2\n", result.stderr
    assert [row["target"] for row in box.events(decision="deny")] == [str(box.home / "other")]


def test_moves_between_two_grants(box):
    code = f"""
import os
other = "{box.outside}"
os.makedirs("d/sub"); open("f", "w").close()
os.link("f", other + "/link"); os.rename("f", other + "/f"); os.rename("d", other + "/d")
os.rename(other + "/d/sub", "sub"); os.link(other + "/f", "sub/back")
print(os.stat("sub/back").st_nlink)
"""
    assert succeeded(box.run(PYTHON, "-c", code, flags=["--rw", box.outside])) == "3\n"


def test_commit_in_a_linked_worktree(box):
    main = box.outside / "main"
    setup = (
        f"git init -q {main}; cd {main}; git commit -qm first --allow-empty; git worktree add -q {box.work}"
    )
    succeeded(box.native("sh", "-ec", setup))
    succeeded(box.sh("echo x >f && git add f && git commit -qm second && git checkout -qb topic"))
    assert not box.events(decision="deny")
    assert succeeded(box.native("git", "log", "--format=%s", "topic", cwd=main)) == "second\nfirst\n"


@pytest.mark.parametrize("policy", ["coding-agent", "strict"])
def test_a_system_file_that_is_a_symlink_into_run(box, policy):
    etc = box.root / "etc"
    etc.mkdir()
    for name in ("passwd", "group", "ld.so.cache"):
        shutil.copy(f"/etc/{name}", etc)
    (etc / "resolv.conf").symlink_to("../run/systemd/resolve/stub-resolv.conf")
    script = f"""
        mount -t tmpfs none /run && mount --bind {etc} /etc && mkdir -p /run/systemd/resolve &&
        echo nameserver 127.0.0.53 >/run/systemd/resolve/stub-resolv.conf &&
        {quoted(AGENTTRACE, "run", "--policy", policy, "--", "cat", "/etc/resolv.conf")}
    """
    assert succeeded(in_mount_namespace(box, script)) == "nameserver 127.0.0.53\n"


# No litter


def test_nothing_of_ours_appears_in_the_workspace(box):
    succeeded(box.native("sh", "-ec", "git init -q; echo a >f; echo b >g; git add .; git commit -qm first"))
    names = set(snapshot(box.work))
    status = "git status --porcelain --ignored"
    assert succeeded(box.sh(f"echo changed >f; rm g; {status}")) == " M f\n D g\n"
    assert set(snapshot(box.work)) == names - {"g"}


def test_output_carries_nothing_of_ours_while_the_command_runs(box):
    result = box.sh(f"echo first >&2; cat {box.key} 2>/dev/null; echo out; echo last >&2")
    assert result.stdout == "out\n"
    assert result.stderr.startswith("first\nlast\n") and ".ssh/id" in result.stderr


def test_inherited_descriptors_reach_the_command(box):
    left, right = socket.socketpair()
    with left, right:
        succeeded(box.run("bash", "-c", f"echo through >&{right.fileno()}", pass_fds=[right.fileno()]))
        assert left.recv(20) == b"through\n"
