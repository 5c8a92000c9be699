"""When the supervisor dies or cannot record, the agent stops and nothing that it did is unrecorded."""

import json

import pytest
from harness import AGENTTRACE, PYTHON, wait_for
from observe import is_gone, on_small_disk, quoted

WRITERS = """
import itertools, os, signal, time
def announce():
    os.write(1, b"%d\\n" % os.getpid())
for role in ("writer", "second writer", "daemon", "stopped"):
    if os.fork() == 0:
        os.setsid()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        announce()
        if role == "stopped":
            os.kill(os.getpid(), signal.SIGSTOP)
        if role.endswith("writer"):
            for n in itertools.count():
                open(f"made-{os.getpid()}-{n}", "w").close()
        time.sleep(999)
announce()
time.sleep(999)
"""


def created(rows):
    return {row["target"] for row in rows if row["operation"] == "create"}


def logged(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("files", [1, 300, 3000])
def test_kill_9_leaves_no_tracee_and_a_row_for_every_file(box, files):
    run = box.spawn(AGENTTRACE, "run", "--", PYTHON, "-c", WRITERS)
    pids = [int(run.stdout.readline()) for _ in range(5)]
    wait_for(lambda: len(list(box.work.iterdir())) >= files, "the files")
    run.kill()
    run.wait()
    wait_for(lambda: all(map(is_gone, pids)), "every tracee to die")

    made = {str(path) for path in box.work.iterdir()}
    assert made <= created(logged(box.cli("log", "--format", "jsonl")))
    assert box.query("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert made <= created(box.events())


@pytest.mark.parametrize("flags", [[], ["--no-undo"]])
def test_a_full_disk_stops_the_run_and_the_record_stays_readable(box, flags):
    agent = "import os\nfor n in range(200000):\n open(f'{n}-' + os.urandom(100).hex(), 'w').close()"
    script = f"""
        mkfifo {box.outside}/go || exit
        (read line <{box.outside}/go; cat /dev/zero >"$DISK/filler"; echo) 2>/dev/null |
            {quoted(AGENTTRACE, "run", *flags, "--rw", box.outside, "--", "sh", "-c")} \\
            'touch early; echo >{box.outside}/go; read line; exec "$@"' sh {quoted(PYTHON, "-c", agent)}
        echo $? >{box.outside}/status
        {AGENTTRACE} log --format jsonl
    """
    result = on_small_disk(box, "64m", script)
    assert (box.outside / "status").read_text() == "74\n", result.stderr
    assert "No space left" in result.stderr or "disk is full" in result.stderr
    made = {str(path) for path in box.work.iterdir()}
    assert str(box.work / "early") in made and made <= created(logged(result))
