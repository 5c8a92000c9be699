"""A session of agenttrace 0.1.0 gives the same diff, undo and report as it did there.

samples/format-1.tar.xz holds such a session, its workspace before and after, and what 0.1.0 printed for it.
"""

import json
import struct
import time

import pytest
from harness import SOURCE
from observe import snapshot
from undoing import diff, undo

WRITTEN_IN = "/var/tmp/example/" + "w" * 103
SESSION_END_OFFSET = 40
ADVICE = {"allow_with", "note"}  # It is worked out as the report is made, and may get better.


@pytest.fixture(name="old")
def old_session(box):
    """A journal names its workspace, some inodes and the time of the session's end. Unpacking changes all
    three, so they are put right. Format 1 has no checksums."""
    old = box.root / "old"
    old.mkdir()
    archive = SOURCE / "tests/e2e/undo/samples/format-1.tar.xz"
    box.native("tar", "-xpf", archive, "-C", old, check=True)
    box.work = (old / "work").rename(f"{box.root}/".ljust(len(WRITTEN_IN), "w"))
    box.sessions.parent.mkdir(parents=True)
    (old / "sessions").rename(box.sessions)

    [journal] = box.sessions.glob("*/undo/journal")
    records = bytearray(journal.read_bytes().replace(WRITTEN_IN.encode(), bytes(box.work)))
    for name, inode in map(str.split, (old / "inodes").read_text().splitlines()):
        records = records.replace(
            struct.pack("Q", int(inode)), struct.pack("Q", (box.work / name).stat().st_ino)
        )
    struct.pack_into("q", records, SESSION_END_OFFSET, time.time_ns())
    journal.write_bytes(records)
    return old


def test_diff_and_undo(box, old):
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


def holds(new, old):
    """Whether the new value is the old one, but for fields that were added."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items() if key not in ADVICE)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_report(box, old):
    now = json.loads(box.cli("report", "--format", "json").stdout)
    then = json.loads((old / "report.json").read_text())
    for paths in *now["files"].values(), *then["files"].values():
        paths.sort()
    assert {key: now.get(key) for key in then if not holds(now.get(key), then[key])} == {}
    assert now["steps"] == [] and box.cli("verify").returncode == 0
