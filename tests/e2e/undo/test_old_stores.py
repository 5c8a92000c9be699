"""A session of an earlier version gives the same diff, undo and report as it did there.

Each samples/format-N.tar.xz holds such a session, its workspace before and after, and what that version
printed for it. The session of format 2 has four steps, of which the last was undone.
"""

import hashlib
import json
import re
import struct
import time

import pytest
from harness import SOURCE
from observe import snapshot
from undoing import diff, undo

WRITTEN_IN = "/var/tmp/example/" + "w" * 103
SESSION_END_OFFSET = 40
HEADER_SIZE = 576
ADVICE = {"allow_with", "note"}  # It is worked out as the report is made, and may get better.


def renew_checksums(records):
    at = HEADER_SIZE
    while at < len(records) and (size := struct.unpack_from("I", records, at + 12)[0]):
        digest = hashlib.sha256(struct.pack("Q", at) + records[at + 8 : at + 16 + size]).digest()
        records[at : at + 8] = digest[:8]
        at += 16 + (size + 8) // 8 * 8


def unpack(box, number):
    """A journal names its workspace, some inodes and the time of the session's end. Unpacking changes all
    three, so they are put right."""
    old = box.root / "old"
    old.mkdir()
    archive = SOURCE / f"tests/e2e/undo/samples/format-{number}.tar.xz"
    box.native("tar", "-xpf", archive, "-C", old, check=True)
    box.work = (old / "work").rename(f"{box.root}/".ljust(len(WRITTEN_IN), "w"))
    box.sessions.parent.mkdir(parents=True)
    (old / "sessions").rename(box.sessions)

    [store] = box.sessions.glob("*/undo")
    inodes = {
        struct.pack("Q", int(inode)): struct.pack("Q", (box.work / name).lstat().st_ino)
        for name, inode in map(str.split, (old / "inodes").read_text().splitlines())
    }
    for journal in store / "journal", *store.glob("runs/*"):
        text = journal.read_bytes().replace(WRITTEN_IN.encode(), bytes(box.work))
        # In one pass, because a file's new inode can be another's old one.
        records = bytearray(re.sub(b"|".join(map(re.escape, inodes)), lambda found: inodes[found[0]], text))
        if journal.name == "journal":
            struct.pack_into("q", records, SESSION_END_OFFSET, time.time_ns())
        if number > 1:
            renew_checksums(records)
        journal.write_bytes(records)
    return old


def test_diff_and_undo_of_format_1(box):
    old = unpack(box, 1)
    after = snapshot(box.work, times=True)
    assert diff(box) == (old / "diff").read_text()
    assert diff(box, "--stat") == (old / "stat").read_text()
    assert "recorded without steps" in undo(box, "--step", "1", status=1).stderr

    assert undo(box, status=1).stdout == (old / "undo").read_text()
    before = snapshot(old / "before", times=True)
    assert snapshot(box.work, times=True) == {
        name: before[name] for name in before if "node_modules" not in name
    }

    assert box.cli("redo").returncode == 0
    assert snapshot(box.work, times=True) == after


def test_diff_and_undo_of_format_2(box):
    old = unpack(box, 2)
    # Unpacking gave every file a new ctime. That counts as a later change, which diff notes and undo skips.
    for step in "123":
        patch = re.sub("^# changed from outside.*\n", "", diff(box, "--step", step), flags=re.M)
        assert patch == (old / f"diff-{step}").read_text()

    undo(box, "--step", "3", "--force")
    assert (box.work / "edited").read_text() == "original\nfirst\n" and not (box.work / "made").exists()
    undo(box, "--force")
    assert snapshot(box.work, times=True) == snapshot(old / "before", times=True)

    for _ in range(3):
        box.cli("redo", "--force", check=True)
    assert (box.work / "regretted").exists() and (box.work / "made/file").exists()


def holds(new, old):
    """Whether the new value is the old one, but for fields that were added."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items() if key not in ADVICE)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("number", [1, 2])
def test_report(box, number):
    old = unpack(box, number)
    now = json.loads(box.cli("report", "--format", "json").stdout)
    then = json.loads((old / "report.json").read_text())
    for paths in *now["files"].values(), *then["files"].values():
        paths.sort()
    assert {key: now.get(key) for key in then if not holds(now.get(key), then[key])} == {}
    assert now["steps"] == then.get("steps", []) and box.cli("verify").returncode == 0
