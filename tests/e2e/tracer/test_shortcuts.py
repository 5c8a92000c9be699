"""Calls that take one stop are recorded as exactly as the others, and hold nobody up."""

import errno

import pytest
from harness import AGENTTRACE, PYTHON
from observe import in_mount_namespace, quoted

CHANGES = [("create", "echo x >d/new"), ("mkdir", "mkdir d/new"), ("delete", "unlink d/old")]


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
