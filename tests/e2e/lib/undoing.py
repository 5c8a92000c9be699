"""Shared by the tests of diff and undo."""

import os
from pathlib import Path

from harness import PYTHON, SOURCE
from observe import snapshot

SEEDS = int(os.environ.get("TEST_UNDO_SEEDS", "3"))


def random_changes(seed, count, *more):
    return [PYTHON, SOURCE / "tests/e2e/lib/random_changes.py", seed, count, *more]


def state(box):
    """All that undo promises to restore: types, modes, contents, times, and which names are one file."""
    inodes = {}
    found = snapshot(box.work, times=True)
    for name in sorted(found):
        if found[name][0].startswith("-"):
            found[name] += (inodes.setdefault((box.work / name).lstat().st_ino, name),)
    return found, box.work.stat().st_mtime_ns


def prepare(box, script):
    """Runs a script unsupervised, and returns the state that it leaves."""
    box.native("sh", "-ec", script, check=True)
    return state(box)


def act(box, script, flags=(), **options):
    result = box.run("sh", "-ec", script, flags=flags, **options)
    assert result.returncode == 0, result.stderr
    return result


def undo(box, *args, status=0, **options):
    result = box.cli("undo", *args, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def diff(box, *args, **options):
    result = box.cli("diff", *args, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def displaced(result):
    """The folder in which an undo says it kept what it took away."""
    return Path(result.stderr.partition("is kept in ")[2].splitlines()[0])
