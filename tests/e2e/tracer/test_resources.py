"""What one task holds or waits for stops no other, and the supervisor's own means do not run out."""

import os
import resource
import subprocess

import pytest
from harness import AGENTTRACE, IS_ROOT, PYTHON, SOURCE, TIMEOUT
from sandboxes import enter


def test_a_fork_reads_in_a_thread_that_ends_and_then_again(box):
    """With proc_mem.force_override=ptrace, a descriptor of /proc/TID/mem lasts only as long as its thread."""
    code = """
import os, threading
if not os.fork():
    thread = threading.Thread(target=lambda: open("/etc/passwd").close())
    thread.start(); thread.join()
    while len(os.listdir("/proc/self/task")) > 1: pass
    print(open("/etc/passwd").read(4))
else:
    os.wait()
"""
    result = box.run(PYTHON, "-c", code)
    assert result.stdout == "root\n", result.stderr


@pytest.mark.parametrize("setting", ["wall", "bubblewrap"])
def test_there_can_be_more_processes_than_the_supervisor_has_descriptors(box, setting):
    code = """
import os
(ready, tell), (hold, release) = os.pipe(), os.pipe()
for _ in range(150):
    if not os.fork():
        os.close(release)
        try:
            os.write(tell, open("/etc/passwd", "rb").read(1))
        except OSError:
            os.write(tell, b"!")
        os._exit(len(os.read(hold, 1)))
print(b"".join(os.read(ready, 1) for _ in range(150)).count(b"r"))
"""
    flags, words = enter(setting, box.work)
    result = box.run(
        *words,
        PYTHON,
        "-Sc",
        code,
        flags=flags,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)),
    )
    assert result.stdout == "150\n", result.stderr


def test_threads_blocked_in_opens_cannot_fill_the_pinned_area(box):
    code = """
import os, threading
threading.stack_size(2 ** 16)
folder = os.path.abspath("/".join(["d" * 250] * 15))
os.makedirs(folder)
os.mkfifo(folder + "/fifo")
threads = [threading.Thread(target=os.open, args=[folder + "/fifo", os.O_RDONLY]) for _ in range(600)]
for thread in threads: thread.start()
os.rename(folder + "/fifo", folder + "/moved")
os.rename(folder + "/moved", folder + "/fifo")
os.open(folder + "/fifo", os.O_RDWR)
for thread in threads: thread.join()
print("done")
"""
    assert box.run(PYTHON, "-c", code).stdout == "done\n"


@pytest.mark.parametrize("address", [0x10000, 0x108000])
def test_programs_can_load_at_low_addresses(box, address):
    """Go puts programs for arm64 at the first of these, and valgrind loads programs at the second."""
    code = f"""
import ctypes
mmap = ctypes.CDLL(None).mmap
mmap.restype = ctypes.c_long
print(mmap(ctypes.c_long({address}), 4096, 3, 0x32, -1, 0), open("/etc/passwd").read(4))
"""
    assert box.run(PYTHON, "-c", code).stdout == box.native(PYTHON, "-c", code).stdout != ""


def stalling_server(box, stalling):
    """The words before a command that is to have a stalling mount at top/mount."""
    namespace = ["unshare", "--mount", *([] if IS_ROOT else ["--map-current-user", "--keep-caps"])]
    if not os.access("/dev/fuse", os.W_OK) or subprocess.run([*namespace, "true"]).returncode:
        pytest.skip("this user cannot mount a FUSE file system")
    (box.work / "top/mount").mkdir(parents=True)
    server = [PYTHON, SOURCE / "tests/e2e/lib/stalling_mount.py", box.work / "top/mount", stalling, box.work]
    return [*namespace, *server]


# One thread hangs on the mount. The main thread does a day's work meanwhile, and then ends the hang.
BESIDE_A_HUNG_CALL = """
import os, subprocess, sys, threading, time
hung = threading.Thread(target=lambda: print(eval(sys.argv[1]) or "returned"))
hung.start()
while not os.path.exists("stalled"): time.sleep(0.01)
work = "echo work >a; mv a b; mkdir c; ln -s c l; cp b l/; chmod 600 l/b; rm -r c l b"
subprocess.run(work, shell=True, check=True)
os.fchmod(os.memfd_create("nameless"), 0o600)
print("still hung:", hung.is_alive(), flush=True)
open("release", "w").close()
hung.join()
"""


@pytest.mark.parametrize(
    "stalling, call",
    [
        ("lookup", "open('top/mount/file').close()"),
        ("lookup", "open('link/file').close()"),
        ("open", "open('top/mount/file').close()"),
        ("read", "open('top/mount/file').read()"),
        ("rename", "os.rename('top/mount/one', 'top/mount/two')"),
        ("opendir", "os.rename('top', 'moved')"),
    ],
)
def test_a_hung_mount_holds_up_only_the_task_that_uses_it(box, stalling, call):
    server = stalling_server(box, stalling)
    (box.work / "link").symlink_to("top/mount")
    # This rule makes the policy walk a directory that is moved.
    flags = ["-q", "--deny", box.work / "top/**/secret"]
    command = [AGENTTRACE, "run", *flags, "--", PYTHON, "-c", BESIDE_A_HUNG_CALL, call]
    result = box.native(*server, *command, timeout=TIMEOUT / 4)
    assert result.stdout == "still hung: True\nreturned\n", result.stderr


def test_a_slow_change_that_nobody_waits_for_is_not_interrupted(box):
    # The child outlives the rename. Under any tracer, its SIGCHLD would interrupt the request.
    script = """
import os, time
parent_ended, parent_lives = os.pipe()
if os.fork():
    os.rename("top/mount/one", "top/mount/two")
else:
    os.close(parent_lives)
    while not os.path.exists("stalled"): time.sleep(0.01)
    time.sleep(0.3)
    open("release", "w").close()
    os.read(parent_ended, 1)
"""
    command = [AGENTTRACE, "run", "--", PYTHON, "-c", script]
    result = box.native(*stalling_server(box, "rename"), *command, timeout=TIMEOUT / 4)
    assert result.returncode == 0, result.stderr
    assert not (box.work / "interrupted").exists()


@pytest.mark.parametrize("name, moved", [("secret", False), ("plain", True)])
def test_a_large_tree_is_walked_to_its_end_before_it_moves(box, name, moved):
    # The walk outlasts the pause that ends a step, and undo's own walk comes between two of them.
    for number in range(8000):
        (box.work / f"top/{number // 100}/{number}").mkdir(parents=True)
    (box.work / "top/5/555" / name).touch()
    result = box.run("mv", "top", "moved", flags=["--deny", box.work / "top/**/secret"])
    assert (result.returncode == 0, (box.work / "moved").exists()) == (moved, moved)
