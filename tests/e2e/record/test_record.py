"""The record of a real run: what it holds, and that it survives."""

import json
import os
import signal
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
from harness import AGENTTRACE, PYTHON, program, wait_for
from observe import on_small_disk

CREATE_FOREVER = "echo $$ > pid; i=0; while :; do : > made-$i || exit; i=$((i + 1)); done"


def logged(box, *args):
    done = box.cli("log", "--format", "jsonl", *args)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def created(events):
    return {Path(event["target"]).name for event in events if event["operation"] == "create"}


def made_files(folder):
    return {path.name for path in folder.glob("made-*")}


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "Z"
    except OSError:
        return True


def kill_in_mid_run(box, *flags):
    run = box.spawn(AGENTTRACE, "run", *flags, "--", "sh", "-c", CREATE_FOREVER)
    wait_for((box.work / "made-300").exists)
    run.send_signal(signal.SIGKILL)
    run.wait()
    wait_for(lambda: is_gone(int((box.work / "pid").read_text())), "the command's death")


def test_a_finished_session_is_one_private_file_with_the_stable_views(box):
    assert box.sh("cat ~/.ssh/id; exit 3", flags=["--label", "team=a=b"]).returncode == 3
    database = box.database()
    assert [path.name for path in database.parent.glob("audit.db*")] == ["audit.db"]
    assert stat.S_IMODE(database.parent.stat().st_mode) == 0o700
    assert stat.S_IMODE(database.stat().st_mode) == 0o600
    assert box.query("PRAGMA journal_mode") == [{"journal_mode": "delete"}]

    [denial] = box.events(target=box.key)
    assert (denial["decision"], denial["enforced"], denial["errno"]) == ("deny", 1, 13)
    [cat] = box.query("SELECT * FROM processes WHERE id = ?", denial["process_id"])
    assert (json.loads(cat["argv"]), cat["exit_status"]) == (["cat", str(box.key)], 1)
    [session] = box.query("SELECT * FROM session")
    assert (session["outcome"], session["exit_status"], session["denials"]) == ("exited", 3, 1)
    assert json.loads(session["labels"]) == {"team": "a=b"}
    assert json.loads(session["variables"])["HOME"] == str(box.home)
    assert "file_rules" in session["policy"]
    assert logged(box) == box.events()


def test_secrets_reach_no_file_and_no_output(box):
    secrets = ["from-the-environment", "after-an-option", "inside-a-url", "ghp_" + "a1B2" * 9]
    script = "touch file-{0}; env true --token={1} https://me:{2}@example.com/ {3}"
    script += "; touch ~/.ssh/{0} 2> /dev/null"
    outputs = [box.sh(script.format(*secrets), env={"MY_TOKEN": secrets[0]})]
    assert (box.work / f"file-{secrets[0]}").exists()
    outputs += [box.cli(*command) for command in (["log"], ["report"], ["sessions"])]
    text = "".join(done.stdout + done.stderr for done in outputs) + box.database().read_text("latin-1")
    assert [secret for secret in secrets if secret in text] == []
    assert box.events(operation="create", target=box.work / "file-<masked>")
    assert ".ssh/<masked>" in outputs[0].stderr


def test_after_kill_9_every_created_file_has_its_row(box):
    kill_in_mid_run(box)
    assert box.query("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert made_files(box.work) <= created(logged(box))
    assert made_files(box.work) <= created(box.events())
    assert box.query("SELECT outcome FROM session") == [{"outcome": "interrupted"}]
    assert [path.name for path in box.database().parent.glob("audit.db*")] == ["audit.db"]
    assert box.cli("verify").returncode == 0


@pytest.mark.parametrize("with_index_file", [True, False])
def test_a_killed_session_is_read_whole_where_nothing_can_be_written(box, with_index_file):
    kill_in_mid_run(box)
    folder = box.database().parent
    if not with_index_file:
        (folder / "audit.db-shm").unlink()
    for path in folder.glob("audit.db*"):
        path.chmod(0o400)
    folder.chmod(0o500)
    assert made_files(box.work) <= created(logged(box))
    assert box.cli("verify").returncode == 0


def test_readers_may_recover_at_the_same_time(box):
    kill_in_mid_run(box, "--db", box.outside / "a.db")
    readers = [box.spawn(AGENTTRACE, "verify", box.outside / "a.db") for _ in range(4)]
    outputs = {reader.communicate()[0] for reader in readers}
    assert [reader.returncode for reader in readers] == [0] * 4 and len(outputs) == 1


@pytest.mark.parametrize("size", ["300k", "1m"])
def test_a_full_disk_stops_the_run_and_keeps_the_record(box, size):
    script = """
        $AT run --no-undo -- sh -c "$LOOP"; echo $?
        $AT log --format jsonl > log
        $AT verify >&2; echo $?"""
    done = on_small_disk(box, size, script, AT=AGENTTRACE, LOOP=CREATE_FOREVER)
    assert done.stdout.split() == ["74", "0"], done.stderr
    assert "cannot write the record" in done.stderr
    events = [json.loads(line) for line in (box.work / "log").read_text().splitlines()]
    assert made_files(box.work) <= created(events)
    # The smaller disk has no room for an empty record, so the run may stop before its first file.
    assert made_files(box.work) or size == "300k"


def test_a_disk_that_another_program_fills_and_keeps_full(box):
    script = """
        $AT run --no-undo -- sh -c "$LOOP" & run=$!
        until [ -e made-10 ]; do sleep 0.01; done
        cat /dev/zero > "$DISK/filler" 2> /dev/null
        wait $run; echo $?
        cat /dev/zero >> "$DISK/filler" 2> /dev/null
        $AT log --format jsonl > log; echo $?"""
    done = on_small_disk(box, "8m", script, AT=AGENTTRACE, LOOP=CREATE_FOREVER)
    assert done.stdout.split() == ["74", "0"], done.stderr
    events = [json.loads(line) for line in (box.work / "log").read_text().splitlines()]
    assert made_files(box.work) <= created(events)


def test_the_command_never_starts_on_a_disk_that_is_already_full(box):
    done = on_small_disk(box, "32k", "$AT run -- touch ran; echo $?; $AT sessions", AT=AGENTTRACE)
    assert done.stdout.split() == ["74"] and "No space left" in done.stderr
    assert not (box.work / "ran").exists()


def test_a_file_size_limit_is_exit_74_too(box):
    run = [AGENTTRACE, "run", "--no-undo", "--", "sh", "-c", CREATE_FOREVER]
    done = box.native("prlimit", "--fsize=300000", *run)
    assert done.returncode == 74 and "cannot write the record" in done.stderr
    assert made_files(box.work) <= created(logged(box))


def test_memory_and_file_size_stay_small_when_every_path_is_new(box):
    count = int(os.environ.get("TEST_EVENTS", "50000"))
    script = f"{program('many_events')} {count}; touch done; read line"
    run = box.spawn(AGENTTRACE, "run", "--", "sh", "-c", script, stdin=-1)
    wait_for((box.work / "done").exists)
    status = dict(line.split(":", 1) for line in Path(f"/proc/{run.pid}/status").read_text().splitlines())
    run.communicate("\n")
    assert int(status["VmHWM"].split()[0]) < 64 * 1024
    [session] = box.query("SELECT events FROM session")
    assert session["events"] > count
    assert box.database().stat().st_size / session["events"] < 100


def test_a_reader_that_stays_connected_does_not_hold_up_the_run(box):
    run = box.spawn(AGENTTRACE, "run", "--", PYTHON, "-c", "open('up', 'w'); input()", stdin=-1)
    wait_for((box.work / "up").exists)
    wait_for(lambda: logged(box))
    with closing(sqlite3.connect(box.database())) as db:
        db.execute("BEGIN")
        db.execute("SELECT * FROM events").fetchone()
        run.communicate("\n")
        assert run.returncode == 0
    assert box.cli("verify").returncode == 0
    assert [path.name for path in box.database().parent.glob("audit.db*")] == ["audit.db"]
