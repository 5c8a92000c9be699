"""--task, --check and --attempts."""

import json
import os
import pty
import select
import signal

import pytest
from background import finish, start
from harness import AGENTTRACE, FAKE_KEY, TIMEOUT, wait_for

# An agent that keeps each task that it is given, in the files task.1, task.2 and so on.
AGENT = 'echo >>count; printf %s "$0" >task.$(wc -l <count)'


def tasks(box):
    return [path.read_text() for path in sorted(box.work.glob("task.*"))]


def run(box, script, *flags, **options):
    result = box.sh(script, flags=["--result", box.root / "result.json", *flags], **options)
    return result, json.loads((box.root / "result.json").read_text())


def test_the_task_is_one_argument(box):
    text = "fix $(it) 'now';\n\"all\" of *"
    assert box.sh(AGENT, flags=["--task", text]).returncode == 0
    (box.root / "task.md").write_text("\ufefffrom a file\r\n")
    box.sh(AGENT, flags=["--task", f"@{box.root}/task.md"])
    box.sh(AGENT, flags=["--task", "@-"], input="from stdin\n")
    assert tasks(box) == [text, "from a file", "from stdin"]


def test_a_known_agent_gets_its_own_form(box):
    agent = box.outside / "claude"
    agent.write_text('#!/bin/sh\nfor word; do printf "<%s>" "$word"; done; echo\n')
    agent.chmod(0o755)
    result = box.run(agent, flags=["--task", "go", "--check", "echo not yet; false", "--attempts", "2"])
    first, second = result.stdout.split("\n", 1)
    assert "<go>" in first and ("<-p>" in first or "<--print>" in first)
    assert "<go\n" in second and "not yet" in second


@pytest.mark.parametrize("flags, expected", [([], "0 1 2 tty end"), (["--task", "go"], "end")])
def test_a_task_has_no_input_and_no_terminal(box, flags, expected):
    ours, theirs = pty.openpty()
    script = "for fd in 0 1 2; do [ -t $fd ] && echo $fd; done; (: </dev/tty) 2>&- && echo tty; echo end >&2"
    terminal = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    result = box.native("setsid", "-wc", AGENTTRACE, "run", "-q", *flags, "sh", "-c", script, **terminal)
    assert result.returncode == 0
    screen = b""
    while b"end" not in screen:
        assert select.select([ours], [], [], TIMEOUT)[0], screen
        screen += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert screen.decode().split() == expected.split()


def test_checks_are_supervised_and_stop_at_the_first_failure(box):
    checks = ["--check", "echo one", "--check", f"cat {box.key} || exit 5", "--check", "touch third"]
    result, found = run(box, "echo agent", *checks)
    assert (result.returncode, result.stdout) == (1, "agent\n")
    assert "one\n" in result.stderr and "status 5" in result.stderr and FAKE_KEY not in result.stderr
    assert (found["cause"], found["command_status"]) == ("check-failed", 0)
    assert [check["status"] for check in found["checks"]] == [0, 5]
    assert box.events(target=box.key, decision="deny") and not (box.work / "third").exists()


def test_a_failed_command_is_not_checked_or_retried(box):
    result, found = run(box, "exit 4", "--check", "true", "--attempts", "3")
    assert (result.returncode, found["attempts"], found["checks"]) == (4, 1, [])


def test_a_retry_is_told_the_latest_output(box):
    check = 'echo "only $(wc -l <count) so far" >&2; [ -e task.3 ]'
    result, found = run(box, AGENT, "--task", "go", "--check", check, "--attempts", "5")
    assert (result.returncode, found["cause"], found["attempts"]) == (0, "exited", 3)
    first, second, third = tasks(box)
    assert first == "go" and second.startswith("go\n") and "only 1 so far" in second
    assert "only 2 so far" in third and "only 1 so far" not in third


def test_attempts_run_out_and_any_output_fits(box):
    check = r"head -c 300000 /dev/zero; printf '\377 the end'; false"
    result, found = run(box, AGENT, "--task", "go", "--check", check, "--attempts", "2")
    assert (result.returncode, found["attempts"]) == (1, 2)
    assert tasks(box)[1].endswith("? the end") and len(tasks(box)[1]) < 10000


def test_a_check_has_a_time_limit(box):
    result, found = run(box, "true", "--check", "sleep 999", "--check-timeout", "100ms")
    assert (result.returncode, found["checks"][0]["timed_out"]) == (1, True)
    assert "timed out after 100ms" in result.stderr


def test_the_sessions_limit_covers_checks_and_attempts(box):
    result, found = run(box, "true", "--check", "sleep 999", "--attempts", "9", "--timeout", "1s")
    assert (result.returncode, found["cause"], found["attempts"]) == (124, "timeout", 1)


def test_secrets_stay_out_of_the_result(box):
    result, found = run(box, "true", "--check", "false --token=abcdef123456")
    assert result.returncode == 1 and "abcdef123456" not in json.dumps(found) + result.stderr


@pytest.mark.parametrize("during", ["agent", "check"])
def test_ctrl_c_ends_every_attempt(box, during):
    stall = ": >stalled; sleep 999"
    agent, check = (stall, "false") if during == "agent" else ("true", stall)
    flags = ["--task", "go", "--check", check, "--attempts", "9", "--result", "r.json"]
    session = start(box, agent, flags, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for((box.work / "stalled").exists)
    session.send_signal(signal.SIGINT)
    assert finish(session)[0] == 130
    found = json.loads((box.work / "r.json").read_text())
    assert (found["cause"], found["attempts"]) == ("stopped", 1)
