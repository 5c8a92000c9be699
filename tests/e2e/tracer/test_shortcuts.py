"""Calls that take one stop are recorded as exactly as the others, and hold nobody up."""

import errno
import os
import subprocess

import pytest
from harness import AGENTTRACE, PYTHON, TIMEOUT, program, put, wait_for
from observe import in_mount_namespace, quoted, snapshot
from sandboxes import BUBBLEWRAP, needs_landlock, require_bubblewrap

CHANGES = [("create", "echo x >d/new"), ("mkdir", "mkdir d/new"), ("delete", "unlink d/old")]
CHANGES += [("rename", "mv d/old d/new")]


def python(box, script):
    result = box.run(PYTHON, "-c", script)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("operation, script", CHANGES)
@pytest.mark.parametrize("mode, code", [(0o700, 0), (0o500, errno.EACCES)])
def test_a_change_has_one_row_with_its_result(box, operation, script, mode, code):
    (box.work / "d").mkdir()
    (box.work / "d/old").write_text("old")
    (box.work / "d").chmod(mode)
    assert (box.sh(script).returncode == 0) == (code == 0)
    assert [row["errno"] for row in box.events(operation=operation)] == [code]
    assert bool(box.cli("diff", "--stat").stdout.strip()) == (code == 0)


BURST = """
import os, threading
def move(name):
    file = os.open(f"{name}-0", os.O_RDONLY)
    for turn in range(200):
        os.fchmod(file, 0o600 if turn % 2 else 0o640)
        os.rename(f"{name}-{turn}", f"{name}-{turn + 1}")
        if turn % 50 == 49:
            try:
                os.rename(f"{name}-{turn + 1}", "closed/in")
            except PermissionError:
                pass
    done.release()
    threading.Event().wait()
done = threading.Semaphore(0)
for name in "abcd":
    threading.Thread(target=move, args=[name], daemon=True).start()
for name in "abcd":
    done.acquire()
"""


def test_a_burst_of_changes_among_threads_is_recorded_and_undone(box):
    for name in "abcd":
        put(box.work / f"{name}-0", name)
    (box.work / "closed").mkdir(0o500)
    before = snapshot(box.work)
    python(box, BURST)
    moves = box.events(operation="rename")
    assert [row["errno"] for row in moves if "closed" not in row["detail"]] == [0] * 800
    assert [row["errno"] for row in moves].count(errno.EACCES) == 16
    assert [row["errno"] for row in box.events(operation="chmod")] == [0] * 800
    assert box.cli("undo").returncode == 0
    assert snapshot(box.work) == before


@pytest.mark.parametrize("end", ["os._exit(0)", "os.execv('/bin/true', ['true'])"])
def test_a_change_that_another_thread_cuts_off_is_a_success_only_if_it_ran(box, end):
    script = f"""
import os, threading, time
for child in range(20):
    if os.fork():
        os.wait()
        continue
    def move():
        for turn in range(10**6):
            os.rename(f"{{child}}-{{turn}}", f"{{child}}-{{turn + 1}}")
    open(f"{{child}}-0", "w").close()
    threading.Thread(target=move).start()
    while not any(name.startswith(f"{{child}}-") and int(name.split("-")[1]) > 50 for name in os.listdir()):
        time.sleep(0.001)
    {end}
"""
    python(box, script)
    last = dict(map(int, name.split("-")) for name in os.listdir(box.work))
    for child in last:
        rows = [row for row in box.events(operation="rename") if f"/{child}-" in row["target"]]
        # A pause ends the burst. A rename then takes two stops, and has no result if cut off between them.
        paused = any(b["time_ns"] - a["time_ns"] > 15e6 for a, b in zip(rows, rows[1:]))
        two_stops = paused or os.uname().machine == "aarch64"
        assert len(rows) >= last[child]
        for row in rows:
            turn = int(row["target"].rpartition("-")[2])
            if not (two_stops and turn == last[child] - 1 and row["errno"] is None):
                assert (row["errno"] == 0) == (turn < last[child]), row


def test_the_result_of_a_change_does_not_wait_for_a_sleeping_process(box):
    script = "import os, sys\nos.mkdir('made')\nsys.stdin.read()"
    run = box.spawn(AGENTTRACE, "run", "--", PYTHON, "-c", script, stdin=subprocess.PIPE)
    wait_for((box.work / "made").exists)
    assert box.cli("report").returncode == 0
    wait_for(lambda: box.events(operation="mkdir", errno=0), "the result")
    run.communicate()
    assert run.returncode == 0


def test_a_rename_succeeds_while_what_it_replaces_comes_and_goes(box):
    script = """
import contextlib, os, time
child = os.fork()
while not child:
    with contextlib.suppress(OSError):
        os.mkdir("new")
        os.rmdir("new")
try:
    end = time.monotonic() + 4
    while time.monotonic() < end:
        os.mkdir("top/old")
        os.rename("top/old", "new")
        with contextlib.suppress(OSError):
            os.rmdir("new")
finally:
    os.kill(child, 9)
"""
    (box.work / "top").mkdir()
    # This rule makes the policy walk a directory that is moved.
    result = box.run(PYTHON, "-c", script, flags=["--deny", box.work / "top/**/secret"])
    assert result.returncode == 0, result.stderr


def test_a_known_directory_is_forgotten_when_a_symlink_takes_its_name(box):
    script = """
import os, threading
threading.Thread(target=threading.Event().wait, daemon=True).start()
def change():
    try:
        os.chmod("f", 0o600, dir_fd=os.open("d", os.O_PATH | os.O_NOFOLLOW))
        print("changed")
    except NotADirectoryError:
        print("no directory")
change()
os.rename("d", "old")
os.symlink("private", "d")
change()
"""
    put(box.work / "d/f", "")
    put(box.work / "private/f", "")
    result = box.run(PYTHON, "-c", script, flags=["--deny", box.work / "private/f"])
    assert result.stdout == "changed\nno directory\n", result.stderr
    assert (box.work / "private/f").stat().st_mode & 0o777 != 0o600


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("read", ["cat $PWD/open/f", "cat open/f", "cd open && cat f", "grep -rh . open"])
def test_a_sandbox_that_shows_another_file_at_a_name_is_judged_by_that_file(box, read, linked):
    require_bubblewrap()
    put(box.work / "private/f", "secret\n")
    put(box.work / "plain/f", "plain\n")
    put(box.work / "open/f", "other\n")
    if linked:
        (box.work / "open/f").unlink()
        os.link(box.work / "private/f", box.work / "open/f")
    for source, output in ("private", ""), ("plain", "plain\n"):
        mounts = ["--bind", box.work / source, box.work / "open", "--chdir", box.work]
        flags = ["--nested", "--deny", box.work / "private/f"]
        assert box.run(*BUBBLEWRAP, *mounts, "sh", "-c", read, flags=flags).stdout == output
        assert box.events(operation="read", target=box.work / source / "f")


@pytest.mark.parametrize("looks_at", ["calls", "addresses"])
def test_a_filter_of_the_program_sees_nothing_to_punish(box, looks_at):
    (box.work / "closed").mkdir(0o500)
    result = box.run(program("filtered"), looks_at, "new", "closed/new", "other")
    assert result.stdout.split() == ["0", str(errno.EACCES), "0"], result.stderr
    assert [row["errno"] for row in box.events(operation="create")] == [0, errno.EACCES, 0]


def test_a_read_in_a_sandbox_gives_up_the_lock_to_a_rename_and_a_mount(box):
    require_bubblewrap()
    script = """
import os, subprocess, threading
def read_and_spin():
    open("d/f").close()
    read.set()
    while True:
        pass
for change in "mv d e && mv e d", "unshare -Urm mount -t tmpfs none d":
    read = threading.Event()
    threading.Thread(target=read_and_spin, daemon=True).start()
    read.wait()
    subprocess.run(change, shell=True, check=True)
"""
    put(box.work / "d/f", "")
    result = box.run("unshare", "-Um", "--map-current-user", PYTHON, "-c", script, flags=["--nested"])
    assert result.returncode == 0, result.stderr
    assert [row["errno"] for row in box.events(operation="read", target=box.work / "d/f")] == [0, 0]


def test_a_main_thread_that_reads_and_ends_gives_up_the_lock(box):
    require_bubblewrap()
    script = """
import ctypes, os, threading
def move():
    while open("/proc/self/stat").read().split()[2] != "Z":
        pass
    os.rename("old", "new")
    os._exit(0)
libc = ctypes.CDLL(None)
ctypes.CDLL("libgcc_s.so.1")  # pthread_exit would load it, and stop for that.
threading.Thread(target=move).start()
os.open("old", os.O_RDONLY)
libc.pthread_exit(None)
"""
    put(box.work / "old", "")
    sandbox = [*BUBBLEWRAP, "--bind", box.work, box.work]
    result = box.run(*sandbox, PYTHON, "-c", script, flags=["--nested"], timeout=TIMEOUT / 10)
    assert result.returncode == 0 and (box.work / "new").exists(), result.stderr
    assert [row["errno"] for row in box.events(operation="read", target=box.work / "old")] == [0]


@needs_landlock(1)
def test_what_the_landlock_rules_of_the_program_refuse_has_one_row_and_its_error(box):
    script = """
import ctypes, os, struct
CREATE_RULESET, RESTRICT_SELF, WRITE_FILE, READ_FILE = 444, 446, 2, 4
libc = ctypes.CDLL(None)
rules = libc.syscall(CREATE_RULESET, struct.pack("Q", WRITE_FILE | READ_FILE), 8, 0)
assert libc.syscall(RESTRICT_SELF, rules, 0) == 0
for name, flags in ("new", os.O_CREAT | os.O_EXCL | os.O_WRONLY), ("old", os.O_RDONLY):
    try:
        os.open(name, flags)
    except OSError as error:
        print(error.errno)
"""
    put(box.work / "old", "")
    assert python(box, script) == f"{errno.EACCES}\n" * 2
    for name in "new", "old":
        assert [row["errno"] for row in box.events(target=box.work / name)] == [errno.EACCES]


def test_changes_that_a_sandbox_refuses_to_parallel_jobs_have_one_row_each(box):
    require_bubblewrap()
    put(box.work / "old", "")
    job = "for turn in $(seq 10); do true >new; mkdir new; unlink old; mv old new; done"
    box.run(*BUBBLEWRAP, "sh", "-c", f"{job} & {job} & {job} & wait", flags=["--nested"])
    for operation in "create", "mkdir", "delete", "rename":
        rows = [row for row in box.events(operation=operation) if row["target"].startswith(str(box.work))]
        assert [row["errno"] for row in rows] == [errno.EROFS] * 30


def test_changes_that_fail_amid_other_jobs_have_one_row_each(box):
    (box.work / "closed").mkdir(0o500)
    job = "for turn in $(seq 20); do true >closed/$job$turn; mkdir $job-$turn; done"
    box.sh(f"for job in a b c; do {job} & done; wait")
    assert [row["errno"] for row in box.events(operation="create")] == [errno.EACCES] * 60


def test_a_busy_process_gives_up_the_lock_to_a_rename(box):
    script = """
import os
if os.fork() == 0:
    while not os.path.exists("made"):
        pass
    os.rename("made", "moved")
    os._exit(0)
os.open("made", os.O_CREAT | os.O_WRONLY)
while not os.path.exists("moved"):
    pass
"""
    python(box, script)
    assert [row["errno"] for row in box.events(operation="create")] == [0]


def test_a_blocking_write_is_not_cut_short_by_a_rename(box):
    script = """
import os, select
reader, writer = os.pipe()
parent = os.getpid()
if os.fork() == 0:
    os.close(writer)
    select.select([reader], [], [])
    while open(f"/proc/{parent}/stat").read().split()[2] != "S":
        pass
    os.rename("made", "moved")
    while os.read(reader, 65536):
        pass
    os._exit(0)
os.open("made", os.O_CREAT | os.O_WRONLY)
print(os.write(writer, bytes(1000000)))
"""
    assert python(box, script) == "1000000\n"
    assert (box.work / "moved").exists()


def test_a_descriptor_of_a_symlink_is_no_directory(box):
    script = """
import os, threading
threading.Thread(target=threading.Event().wait, daemon=True).start()
for name in "link", "d":
    try:
        os.chmod("f", 0o600, dir_fd=os.open(name, os.O_PATH | os.O_NOFOLLOW))
        print("changed")
    except NotADirectoryError:
        print("no directory")
"""
    (box.work / "d").mkdir()
    (box.work / "d/f").touch()
    (box.work / "link").symlink_to("d")
    assert python(box, script) == "no directory\nchanged\n"


@pytest.mark.parametrize("read", ["os.readv(zero, [room])", "libc.getrandom(room, len(room), 0)"])
def test_a_long_read_of_a_device_is_not_cut_short_by_a_rename(box, read):
    script = f"""
import ctypes, mmap, os
libc = ctypes.CDLL(None)
memory = mmap.mmap(-1, 1 << 26)
room = (ctypes.c_char * len(memory)).from_buffer(memory)
zero = os.open("/dev/zero", os.O_RDONLY)
memory[:8] = b"unfilled"
reader, writer = os.pipe()
if os.fork() == 0:
    while memory[:8] == b"unfilled":
        pass
    os.rename("made", "moved")
    os.read(reader, 1)  # An early SIGCHLD would cut the read short too.
    os._exit(0)
os.open("made", os.O_CREAT | os.O_WRONLY)
print(len(room) - {read})
os.write(writer, b"x")
os.wait()
"""
    assert python(box, script) == "0\n"


def test_a_create_that_fails_after_it_made_the_file_keeps_its_error(box):
    script = """
import os
try:
    os.open(f"ram/{os.getpid()}", os.O_CREAT | os.O_EXCL | os.O_WRONLY | os.O_DIRECT)
except OSError as error:
    print(error.errno)
"""
    (box.work / "ram").mkdir()
    command = quoted(PYTHON, "-c", script)
    result = in_mount_namespace(box, f"mount -t ramfs none ram && {command} && {AGENTTRACE} run -- {command}")
    assert result.stdout == f"{errno.EINVAL}\n" * 2, result.stderr
