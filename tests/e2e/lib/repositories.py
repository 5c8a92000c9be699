"""Shared by the tests of start-up files."""

import json

# `w FILE TEXT` writes a file and the directories above it; `c MESSAGE` commits everything.
PRELUDE = """
w() { mkdir -p "$(dirname "$1")"; printf '%s\\n' "$2" >"$1"; }
c() { git add -A; git commit -q --allow-empty -m "$1"; }
"""


def outside(box, script, **options):
    result = box.native("sh", "-ec", PRELUDE + script, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def inside(box, script, flags=(), **options):
    return box.run("sh", "-ec", PRELUDE + script, flags=flags, **options)


def alarms(box):
    """The newest session's findings of medium severity or above, as text."""
    report = json.loads(box.cli("report", "--format", "json").stdout)
    return [json.dumps(found) for found in report["findings"] if found["severity"] not in ("low", "info")]


def passes_quietly(box, script, **options):
    result = inside(box, script, **options)
    assert result.returncode == 0, result.stderr
    assert box.events(decision="deny") == [] and alarms(box) == []
    return result
