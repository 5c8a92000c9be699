"""`approve` rules and the `approve` command."""

import os
import pty
import select
import signal
import subprocess

import pytest
from background import finish, read_pid, start
from granting import answers, waiting
from harness import AGENTTRACE, PYTHON, TIMEOUT, wait_for


@pytest.fixture
def guarded(box):
    """Flags under which reading the workspace's *.secret files, or running touch, needs approval."""
    for name in "ab":
        (box.work / f"{name}.secret").write_text(f"{name}\n")
    file_rule = {"name": "ask-secret", "paths": ["**/*.secret"], "decision": "approve"}
    file_rule["message"] = "{{.Path}} is private"
    command_rule = {"name": "ask-touch", "commands": ["touch"], "decision": "approve"}
    return box.policy({"extends": "coding-agent", "file_rules": [file_rule], "command_rules": [command_rule]})


def test_yes_releases_only_that_call(box, guarded):
    session = start(box, "cat a.secret; cat a.secret", guarded)
    text = waiting(box)
    for part in ("/cat (pid ", f"read {box.work}/a.secret", "ask-secret", "a.secret is private"):
        assert part in text
    assert box.cli("approve", "--yes").returncode == 0
    assert "Request 2 " in waiting(box)
    assert box.cli("approve", "--no").returncode == 0
    status, out, err = finish(session)
    assert (status, out) == (1, "a\n") and "Permission denied" in err and "agenttrace approve" in err
    assert answers(box) == ["yes", "no"]
    assert [row["errno"] for row in box.events(decision="approve")] == [0, 13]


@pytest.mark.parametrize("script", ["cat a.secret", "mkdir closed/new.secret"])
def test_an_approved_call_that_fails_is_asked_about_once(box, guarded, script):
    (box.work / "a.secret").chmod(0)
    (box.work / "closed").mkdir(0o500)
    session = start(box, script, [*guarded, "--approval-timeout", "20s"])
    waiting(box)
    box.cli("approve", "--yes")
    assert finish(session)[0] == 1
    assert answers(box) == ["yes"]
    assert [row["errno"] for row in box.events(decision="approve")] == [13]


def test_other_processes_go_on_meanwhile(box, guarded):
    session = start(box, "cat a.secret & until [ -e go ]; do sleep 0.01; done; : >went; wait", guarded)
    waiting(box)
    (box.work / "go").write_text("")
    wait_for((box.work / "went").exists)
    box.cli("approve", "-y")
    assert finish(session)[:2] == (0, "a\n")


def test_always_covers_that_file_and_no_other(box, guarded):
    session = start(box, "cat a.secret & cat a.secret; wait; cat a.secret b.secret", guarded)
    waiting(box, 2)
    box.cli("approve", "--yes", "--always")
    assert "b.secret" in waiting(box)
    box.cli("approve", "--no")
    assert finish(session)[1] == "a\n" * 3
    assert answers(box) == ["always"] * 3 + ["no"]


def test_no_always_stops_the_asking(box, guarded):
    session = start(box, "cat a.secret; cat a.secret", guarded)
    waiting(box)
    box.cli("approve", "--no", "--always")
    assert finish(session)[:2] == (1, "")
    assert answers(box) == ["no", "no"]


def test_a_command_is_shown_masked_and_escaped(box, guarded):
    session = start(box, "touch -- \"$(printf 'x\\033[2J')\" --token=abcdef123456", guarded)
    text = waiting(box)
    assert "touch -- " in text and "\x1b" not in text and "abcdef123456" not in text
    assert box.cli("approve", input="what?\nYes\n").returncode == 0
    assert finish(session)[0] == 0 and (box.work / "x\x1b[2J").exists()


def test_a_request_can_be_chosen(box, guarded):
    session = start(box, "cat a.secret & until [ -e go ]; do sleep 0.01; done; cat b.secret; wait", guarded)
    waiting(box)
    (box.work / "go").write_text("")
    waiting(box, 2)
    assert box.cli("approve", "--yes", "--request", "9").returncode == 1
    assert "b.secret" in box.cli("approve", "--yes", "--request", "2").stdout
    box.cli("approve", "--no")
    assert finish(session)[1] == "b\n"


def test_the_rules_timeout_denies(box, guarded):
    rule = {"name": "ask", "paths": ["**/*.secret"], "decision": "approve", "timeout": "100ms"}
    result = box.run("cat", "a.secret", flags=box.policy({"extends": "coding-agent", "file_rules": [rule]}))
    assert (result.returncode, result.stdout, answers(box)) == (1, "", ["timeout"])


@pytest.mark.parametrize(
    "flags, answer",
    [
        (["--approval-timeout", "50ms"], "timeout"),
        (["--headless"], "headless"),
        (["--task", "go"], "headless"),
    ],
)
def test_nobody_answers(box, guarded, flags, answer):
    result = box.sh("cat a.secret; true", flags=[*guarded, *flags, "--fail-on", "denied"])
    assert (result.returncode, result.stdout, answers(box)) == (1, "", [answer])


def test_audit_only_asks_nobody(box, guarded):
    assert box.run("cat", "a.secret", flags=[*guarded, "--audit-only"]).stdout == "a\n"


def test_a_killed_process_withdraws_its_request(box, guarded):
    session = start(box, "cat a.secret & echo $! >pid; read line", guarded, stdin=subprocess.PIPE)
    waiting(box)
    os.kill(read_pid(box.work / "pid"), signal.SIGKILL)
    wait_for(lambda: box.cli("approve", "--list").stdout == "")
    result = box.cli("approve", "--yes")
    assert result.returncode == 1 and "no call is waiting" in result.stderr
    assert finish(session)[1] == ""


ANSWER_DIRECTLY = """
import socket, sys
client = socket.socket(socket.AF_UNIX)
try:
    client.connect(sys.argv[1])
    client.sendall(b"answer 1 yes")
    client.shutdown(socket.SHUT_WR)
    print("answered" if client.recv(1) == b"+" else "refused")
except OSError:
    print("refused")
"""


def test_no_session_can_answer(box, guarded):
    (box.work / "answer.py").write_text(ANSWER_DIRECTLY)
    script = f"""cat a.secret & until [ -e go ]; do sleep 0.01; done
        {AGENTTRACE} approve --yes || env -u AGENTTRACE_SESSION {AGENTTRACE} approve --yes || echo refused
        {PYTHON} answer.py {box.sessions}/$AGENTTRACE_SESSION/control; : >tried; wait"""
    session = start(box, script, [*guarded, "--rw", box.home])
    waiting(box)
    [control] = box.sessions.glob("*/control")
    (box.work / "go").write_text("")
    wait_for((box.work / "tried").exists)

    # A session with another state directory is not kept from the socket, so the supervisor must refuse it.
    elsewhere = {"XDG_STATE_HOME": str(box.root / "state")}
    other = box.run(PYTHON, "answer.py", control, flags=["--audit-only"], env=elsewhere)
    assert other.stdout == "refused\n"
    assert box.native(PYTHON, "answer.py", control).stdout == "answered\n"
    assert finish(session)[1] == "refused\nrefused\na\n"


def test_a_terminal_is_asked_until_the_session_ends(box, guarded):
    session = start(box, "cat a.secret b.secret", guarded)
    waiting(box)
    ours, theirs = pty.openpty()
    approver = box.spawn(AGENTTRACE, "approve", stdin=theirs, stdout=theirs)
    screen = b""
    for asked, key in enumerate([b"n\n", b"y\n"]):
        while screen.count(b"Allow?") <= asked:
            assert select.select([ours], [], [], TIMEOUT)[0], screen
            screen += os.read(ours, 4096)
        os.write(ours, key)
    assert finish(session)[1] == "b\n" and finish(approver)[0] == 0
    os.close(ours)
    os.close(theirs)


def test_a_long_state_path_is_no_obstacle(box, guarded):
    box.env["XDG_STATE_HOME"] = str(box.root / ("s" * 150))
    session = start(box, "cat a.secret", guarded)
    waiting(box)
    box.cli("approve", "--yes")
    assert finish(session)[:2] == (0, "a\n")


def test_there_is_no_running_session(box):
    box.run("true")
    result = box.cli("approve", "--yes")
    assert result.returncode == 65 and result.stderr.count("\n") == 1
