"""Limits, the end of a session, and `stop`."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from background import finish, read_pid, start
from harness import AGENTTRACE, PYTHON, wait_for
from observe import is_gone, is_stopped, process_state

HOLD_MEMORY = "import time; data = b'x' * (200 << 20); time.sleep(999)"
FORK_UNTIL_REFUSED = """
import os, signal
made = 0
try:
    while made < 20:
        if os.fork() == 0:
            signal.pause()
        made += 1
except BlockingIOError:
    pass
print(made)
"""


def limited(box, **limits):
    return box.policy({"extends": "coding-agent", "resource_limits": limits})


def ending(box):
    [row] = box.query("SELECT cause, exit_status FROM session")
    return row["cause"], row["exit_status"]


def test_timeout(box):
    result = box.run("sleep", "999", flags=["--timeout", "100ms"])
    assert result.returncode == 124 and "timed out after 100ms" in result.stderr
    assert ending(box) == ("timeout", 124)
    assert box.run("true", flags=["--timeout", "1h"]).returncode == 0


def test_the_policys_time_limits(box):
    assert box.run("sleep", "999", flags=limited(box, session_timeout="100ms")).returncode == 124
    assert (
        box.run("sleep", "0.3", flags=[*limited(box, session_timeout="1ms"), "--timeout=1h"]).returncode == 0
    )
    box.run("sleep", "999", flags=limited(box, idle_timeout="200ms"))
    assert ending(box) == ("idle", 124)
    result = box.sh("sleep 999; echo went on", flags=limited(box, command_timeout="200ms"))
    assert (result.returncode, result.stdout) == (0, "went on\n")


def test_max_pids(box):
    assert box.run(PYTHON, "-c", FORK_UNTIL_REFUSED).stdout == "20\n"
    assert box.run(PYTHON, "-c", FORK_UNTIL_REFUSED, flags=["--max-pids", "5"]).stdout == "4\n"
    assert box.events(decision="deny")
    assert box.run(PYTHON, "-c", FORK_UNTIL_REFUSED, flags=limited(box, pids_max=3)).stdout == "2\n"
    assert box.sh("for i in $(seq 30); do /bin/true || exit; done", flags=["--max-pids", "3"]).returncode == 0


def test_max_memory(box):
    for flags in (["--max-memory", "64M"], limited(box, max_memory_mb=64)):
        result = box.run(PYTHON, "-c", HOLD_MEMORY, flags=flags)
        assert "memory limit of 64M" in result.stderr and ending(box) == ("memory", 137)


def test_reserved_addresses_are_not_memory(box):
    reserve = "import mmap, time; area = mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE, 0); time.sleep(0.5)"
    assert box.run(PYTHON, "-c", reserve, flags=["--max-memory", "64M"]).returncode == 0


def test_leftovers_are_ended_or_waited_for(box):
    result = box.sh("setsid sleep 999 & echo $! >pid")
    assert result.returncode == 0 and "1 left-over process" in result.stderr
    assert is_gone(read_pid(box.work / "pid"))
    result = box.sh("(sleep 0.2; echo late) & exit 3", flags=["--wait"])
    assert (result.returncode, result.stdout) == (3, "late\n")


def test_stop_ends_stopped_and_stubborn_processes(box):
    script = """sh -c 'trap ": >cleaned; exit" TERM; echo $$ >stopped; kill -STOP $$; sleep 999' &
        trap '' TERM; echo $$ >stubborn; exec sleep 999"""
    session = start(box, script)
    pids = [read_pid(box.work / name) for name in ("stopped", "stubborn")]
    wait_for(lambda: is_stopped(pids[0]))
    assert box.cli("stop").returncode == 0
    assert ending(box) == ("stopped", 143) and finish(session)[0] == 143
    assert all(map(is_gone, pids)) and (box.work / "cleaned").exists()


def test_stop_ends_one_of_many(box):
    sessions = [start(box, f"echo $AGENTTRACE_SESSION >id.{i}; exec sleep 999") for i in range(4)]
    ids = [wait_for(lambda i=i: box.native("cat", f"id.{i}").stdout.strip()) for i in range(4)]
    assert len(re.findall(r"\b(live|running)\b", box.cli("sessions").stdout)) == 4
    assert box.cli("stop", ids[1]).stdout == f"stopped {ids[1]}\n"
    assert finish(sessions[1])[0] == 143
    assert [session.poll() for session in sessions] == [None, 143, None, None]
    assert box.cli("stop", ids[1]).returncode == 65
    assert box.cli("stop").stdout == f"stopped {ids[3]}\n"


def test_stop_ends_a_suspended_session(box):
    session = start(box, "exec sleep 999", ["--db", "elsewhere.db"])
    session.send_signal(signal.SIGSTOP)
    wait_for(lambda: process_state(session.pid) == "T")
    assert box.cli("stop").returncode == 0 and finish(session)[0] == 143


def test_a_session_cannot_stop_another(box):
    session = start(box, "exec sleep 999")
    [directory] = box.sessions.iterdir()
    assert box.run(AGENTTRACE, "stop", directory.name).returncode != 0 and session.poll() is None
    assert box.cli("stop", directory.name).returncode == 0


def test_a_command_that_handles_sigterm_keeps_its_status(box):
    session = start(box, "trap 'exit 5' TERM; : >ready; while :; do sleep 1; done")
    wait_for((box.work / "ready").exists)
    session.terminate()
    assert finish(session)[0] == 5 and ending(box) == ("stopped", 5)


def test_sigterm_finalises_the_record_as_pid_1(box):
    unshare = ["unshare", "--user", "--map-current-user", "--pid", "--mount-proc", "--fork", "--kill-child"]
    if box.native(*unshare, "true").returncode != 0:
        pytest.skip("this host allows no pid namespace with its own /proc")
    outer = box.spawn(
        *unshare, AGENTTRACE, "run", "sh", "-c", ": >ready; sleep 999", stdin=subprocess.DEVNULL
    )
    wait_for(lambda: (box.work / "ready").exists() or outer.poll() is not None)
    os.kill(int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text()), signal.SIGTERM)
    assert finish(outer)[0] == 143 and ending(box) == ("stopped", 143)
    assert box.cli("verify").returncode == 0
