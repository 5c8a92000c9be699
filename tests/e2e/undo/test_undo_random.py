"""After random changes under `run`, `undo` gives back the tree exactly. TEST_UNDO_SEEDS asks for more."""

import os
import shutil
import tempfile
import time

import pytest
from harness import AGENTTRACE, wait_for
from observe import is_gone, on_small_disk, quoted, snapshot
from undoing import SEEDS, diff, random_changes, state, undo

seeds = pytest.mark.parametrize("seed", range(SEEDS))


def build(box, seed):
    box.native(*random_changes(seed, 150, "build"), check=True)
    return state(box)


def change(box, seed, count=200):
    before = build(box, seed)
    result = box.run(*random_changes(seed + 1, count))
    assert result.returncode == 0, result.stderr
    assert state(box) != before
    return before


@pytest.fixture(params=["same file system", "another file system"])
def store(box, request):
    if request.param == "same file system":
        yield
        return
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == box.work.stat().st_dev:
        pytest.skip("/dev/shm is no other file system here")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        box.env["XDG_STATE_HOME"] = folder
        yield


@seeds
def test_the_tree_comes_back(box, store, seed):
    before = change(box, 100 + seed)
    undo(box)
    assert state(box) == before
    assert diff(box) == ""


@seeds
def test_with_three_processes_changing_the_same_names(box, store, seed):
    before = build(box, 600 + seed)
    box.sh(" & ".join(quoted(*random_changes(3 * seed + n, 200)) for n in range(3)) + "; wait", check=True)
    undo(box)
    assert state(box) == before


@seeds
def test_the_session_sees_what_it_would_without_a_store(box, seed):
    build(box, 200 + seed)
    twin = box.outside / "twin"
    box.native("cp", "-a", box.work, twin, check=True)
    box.native(*random_changes(seed, 200), cwd=twin, check=True)
    box.run(*random_changes(seed, 200), check=True)
    assert snapshot(box.work) == snapshot(twin)


@seeds
def test_after_kill_9_of_the_supervisor(box, store, seed):
    before = build(box, 300 + seed)
    run = box.spawn(
        AGENTTRACE, "run", "--", "sh", "-c", 'echo $$; exec "$@"', "sh", *random_changes(seed, 10**9)
    )
    tracee = int(run.stdout.readline())
    assert run.stdout.readline() == "under way\n"
    time.sleep(seed % 4 * 0.003)  # Only varies where the kill lands.
    run.kill()
    run.wait()
    wait_for(lambda: is_gone(tracee), "the tracee to die")
    undo(box)
    assert state(box) == before


@seeds
def test_an_undo_that_is_killed_at_any_point_can_be_run_again(box, store, seed):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    before = change(box, 400 + seed)
    calls = ["renameat2", "unlinkat", "linkat", "mkdirat", "utimensat", "symlinkat", "fchownat"]
    kills = 0
    for attempt in range(14):
        call = calls[(attempt + seed) % len(calls)]
        inject = f"--inject={call}:signal=KILL:when={1 + (attempt * 5 + seed) % 6}"
        kills += (
            box.native("strace", "-o", "/dev/null", f"--trace={call}", inject, AGENTTRACE, "undo").returncode
            < 0
        )
    assert kills > 0
    undo(box)
    assert state(box) == before


def leave_room(kibibytes):
    """A command that fills the rest of the disk. Were it ever quite full, the record could fail."""
    return f'fallocate -l $(($(df -k --output=avail "$DISK" | tail -1) - {kibibytes}))K "$DISK/filler"'


@seeds
def test_with_a_full_disk_nothing_is_lost(box, seed):
    """The store's disk has room for the record and one or two of the large files, and stays full for undo."""
    build(box, 500 + seed)
    for name in "wxyz":
        (box.work / name).write_bytes(os.urandom(900_000))
    before = state(box)
    agent = f"""echo >{box.outside}/go; read line
        for f in w x; do rm $f; done; for f in y z; do echo >$f; done
        {quoted(*random_changes(seed, 200))}"""
    script = f"""
        mkfifo {box.outside}/go || exit
        (read line <{box.outside}/go; {leave_room(1500)}; echo) |
            {quoted(AGENTTRACE, "run", "--rw", box.outside, "--", "sh", "-c", agent)}
        cat /dev/zero >>"$DISK/filler"
        {AGENTTRACE} undo
    """
    result = on_small_disk(box, "64m", script)
    for line in result.stderr.splitlines():
        if "kept in /var/tmp/agenttrace-displaced-" in line:
            shutil.rmtree(line.partition("kept in ")[2])
    assert result.returncode == 0, result.stdout + result.stderr
    assert "rm: cannot remove 'x': No space left on device" in result.stderr
    assert state(box) == before
