"""`run`: exit statuses, its messages, and the options that shape the record."""

import json
import os
import signal
import socket

import pytest
from harness import AGENTTRACE, FAKE_KEY, program

TOKEN = "tok-5f2c9a71e0b34d68"


def result_of(box):
    return json.loads((box.root / "result.json").read_text())


def with_result(box, *flags):
    return ["--result", box.root / "result.json", *flags]


@pytest.mark.parametrize(
    "script, status", [("exit 0", 0), ("exit 7", 7), ("kill -USR1 $$", 128 + signal.SIGUSR1)]
)
def test_the_status_is_the_commands(box, script, status):
    result = box.sh(f"echo out; echo err >&2; {script}", flags=["-q"])
    assert (result.returncode, result.stdout, result.stderr) == (status, "out\n", "err\n")
    assert box.query("SELECT exit_status FROM session") == [{"exit_status": status}]
    assert not list(box.work.iterdir())


def test_a_denial_is_summed_up(box):
    result = box.run("cat", box.key)
    assert (result.returncode, result.stdout) == (1, "")
    [event] = box.events(target=box.key)
    assert (event["decision"], event["enforced"]) == ("deny", 1)
    assert event["rule"] in result.stderr and "private keys stay closed" in result.stderr


def test_audit_only_records_the_denial_and_lets_it_pass(box):
    result = box.run("cat", box.key, flags=["--audit-only"])
    assert (result.returncode, result.stdout) == (0, FAKE_KEY)
    assert [(row["decision"], row["enforced"]) for row in box.events(target=box.key)] == [("deny", 0)]


@pytest.mark.parametrize("name", ["no-such-program", "./no-such-program", ""])
def test_a_missing_command(box, name):
    result = box.run(name, flags=with_result(box))
    assert result.returncode == 127 and name in result.stderr and result.stderr.count("\n") == 1
    assert (result_of(box)["cause"], result_of(box)["command_status"]) == ("not-found", None)


def test_a_command_that_is_not_executable(box):
    (box.work / "plain").write_text("#!/bin/sh\n")
    for name in ("./plain", str(box.work)):
        result = box.run(name)
        assert result.returncode == 126 and name in result.stderr and result.stderr.count("\n") == 1


def test_a_denied_command_names_the_rule(box):
    rule = {"name": "no-touching", "commands": ["touch"], "decision": "deny"}
    result = box.run("touch", "ran", flags=box.policy({"extends": "coding-agent", "command_rules": [rule]}))
    assert result.returncode == 126 and "no-touching" in result.stderr and not (box.work / "ran").exists()


def test_a_bad_policy_names_file_and_line(box):
    flags = box.policy("version: 1\nfile_rules:\n  - name: a\n    paths: [/x]\n    decision: alow\n")
    result = box.run("touch", "ran", flags=with_result(box, *flags))
    assert result.returncode == 78 and f"{flags[1]}:5" in result.stderr and result.stderr.count("\n") == 1
    assert not (box.work / "ran").exists()
    assert (result_of(box)["cause"], result_of(box)["session"]) == ("bad-policy", None)


@pytest.mark.parametrize("flags", [[], ["--audit-only"]])
def test_a_host_that_forbids_ptrace(box, flags):
    result = box.native(program("without"), "ptrace", AGENTTRACE, "run", *flags, "touch", "ran")
    assert result.returncode == 77 and "ptrace" in result.stderr and result.stderr.count("agenttrace:") == 1
    assert not (box.work / "ran").exists()


def test_sessions_do_not_nest(box):
    result = box.run(AGENTTRACE, "run", "touch", "ran", flags=["-q"])
    assert result.returncode == 77 and "already inside session" in result.stderr
    assert not (box.work / "ran").exists()
    assert box.run("true", env={"AGENTTRACE_SESSION": "left-over"}).returncode == 0


def test_a_state_directory_that_cannot_be_made(box):
    (box.root / "file").write_text("")
    result = box.run("touch", "ran", env={"XDG_STATE_HOME": str(box.root / "file")})
    assert result.returncode == 74 and str(box.root / "file") in result.stderr
    assert not (box.work / "ran").exists()


def test_db_is_protected_and_never_overwritten(box):
    result = box.sh("echo x >>my.db || rm my.db || echo kept", flags=["--db", "my.db"])
    assert result.stdout == "kept\n"
    database = box.work / "my.db"
    assert box.query("SELECT 1 FROM events WHERE decision = 'deny'", database=database)
    before = database.read_bytes()
    result = box.run("touch", "ran", flags=["--db", "my.db"])
    assert result.returncode == 74 and "exists" in result.stderr
    assert database.read_bytes() == before and not (box.work / "ran").exists()


def test_dry_run_has_no_side_effect_and_prints_a_policy(box):
    before = sorted(box.root.rglob("*"))
    flags = with_result(box, "--dry-run", "--db", "x.db", "--home", "kept", "--check", "touch checked")
    result = box.run("touch", "ran", f"x{TOKEN}\nname: other", flags=flags, env={"MY_TOKEN": TOKEN})
    assert result.returncode == 0 and sorted(box.root.rglob("*")) == before
    assert "# command: touch ran" in result.stdout and "# layers: " in result.stdout
    assert "MY_TOKEN" in result.stdout and TOKEN not in result.stdout
    assert box.cli("policy", "check", *box.policy(result.stdout), "read", box.key).stdout.startswith("deny")


def test_fail_on_denied(box):
    flags = with_result(box, "--fail-on", "denied", "-q")
    assert box.sh("true", flags=flags).returncode == 0
    assert result_of(box)["failed_on"] is None
    assert box.sh(f"cat {box.key}; true", flags=flags).returncode == 1
    found = result_of(box)
    assert (found["failed_on"], found["exit_status"], found["command_status"]) == ("denied", 1, 0)
    [session] = box.query("SELECT exit_status, message FROM session")
    assert session["exit_status"] == 1 and "--fail-on denied" in session["message"]
    assert box.sh(f"cat {box.key}; exit 9", flags=flags).returncode == 9
    assert box.sh(f"cat {box.key}", flags=[*flags, "--audit-only"]).returncode == 1


def test_fail_on_finding(box):
    assert box.sh("true", flags=["--fail-on", "finding"]).returncode == 0
    assert box.sh(f"cat {box.key}", flags=["--fail-on", "finding", "--policy", "observe"]).returncode == 1


def test_the_result_leads_to_the_record(box):
    box.sh("kill -TERM $$", flags=with_result(box))
    found = result_of(box)
    assert (found["cause"], found["exit_status"], found["command_signal"]) == ("signaled", 143, "SIGTERM")
    assert found["database"] == str(box.sessions / found["session"] / "audit.db")
    assert found["events"] == len(box.events())
    assert box.cli("verify", found["session"], "--expect", found["digest"]).returncode == 0


def test_the_result_is_not_steered_by_the_session(box):
    (box.work / "out").mkdir()
    script = f"ln -s {box.outside}/file out/r.json && mv out moved && ln -s {box.outside} out"
    assert box.sh(script, flags=["--result", "out/r.json"]).returncode == 0
    assert not list(box.outside.iterdir())
    assert json.loads((box.work / "moved/r.json").read_text())["exit_status"] == 0


def test_the_result_can_go_to_a_stream(box):
    with open(box.root / "log", "w") as log:
        box.run("echo", "first", flags=["--result", "/dev/stdout"], stdout=log)
    first, rest = (box.root / "log").read_text().split("\n", 1)
    assert first == "first" and json.loads(rest)["cause"] == "exited"


def test_the_result_reaches_a_stdout_that_cannot_be_reopened(box):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        assert box.run("true", flags=["--result", "/dev/stdout"], stdout=theirs).returncode == 0
        assert json.loads(ours.recv(65536))["cause"] == "exited"


def test_shell_text_in_place_of_a_command_gets_a_hint(box):
    for command, hinted in (("echo hi", True), ("DEBUG=1", True), ("no-such-program", False)):
        result = box.run(command)
        assert (result.returncode, "sh -c" in result.stderr) == (127, hinted)


def test_a_workspace_that_holds_the_whole_home_is_pointed_out(box):
    notice = "whole home directory"
    assert notice in box.run("true", cwd=box.home).stderr
    assert notice not in box.run("true", cwd=box.home, flags=["--workspace", "."]).stderr
    assert notice not in box.run("true").stderr


@pytest.mark.parametrize(
    "making, is_root",
    [
        ("mkdir .git", False),
        ("touch .git", False),
        ("git init -q", True),
        ("git init -q --separate-git-dir meta", True),
        ("git init -q; rm .git/HEAD", True),
    ],
)
def test_an_empty_dot_git_above_does_not_widen_the_workspace(box, making, is_root):
    box.native("sh", "-c", f"{making}; mkdir project", cwd=box.outside, check=True)
    box.run("touch", "here", "../above", cwd=box.outside / "project")
    assert (box.outside / "project/here").exists()
    assert (box.outside / "above").exists() == is_root


def test_an_unwritable_result_stops_the_run_at_once(box):
    result = box.run("touch", "ran", flags=["--result", "missing/r.json"])
    assert result.returncode == 74 and "missing/r.json" in result.stderr and not (box.work / "ran").exists()


def test_stacks_are_recorded_on_request(box):
    box.run("cat", box.key)
    assert "libc.so" not in box.cli("why", box.key).stdout
    box.run("cat", box.key, flags=["--stacks"])
    assert "libc.so" in box.cli("why", box.key).stdout


def test_closed_descriptors_stay_closed_and_harm_nothing(box):
    script = f"exec {AGENTTRACE} run sh -c 'echo x; echo $? >status; exit 3' <&- >&- 2>&-"
    assert box.native("sh", "-c", script).returncode == 3
    assert (box.work / "status").read_text() != "0\n"
    assert box.cli("verify").returncode == 0


def test_a_broken_stderr_does_not_change_the_status(box):
    reader, writer = os.pipe()
    os.close(reader)
    assert box.sh("exit 3", stderr=writer).returncode == 3
    os.close(writer)


def test_the_command_inherits_no_signal_setting_of_ours(box):
    probe = ("grep", "^Sig[IB]", "/proc/self/status")
    assert box.run(*probe).stdout == box.native(*probe).stdout


def test_why_works_inside_a_session(box):
    rule = {
        "name": "no-notes",
        "paths": ["**/notes"],
        "decision": "deny",
        "message": "ask the user for {{.Path}}",
    }
    (box.work / "notes").write_text("x")
    flags = box.policy({"extends": "coding-agent", "file_rules": [rule]})
    result = box.sh(f"cat notes; {AGENTTRACE} why", flags=flags)
    assert "no-notes" in result.stdout and f"ask the user for {box.work}/notes" in result.stdout
    assert [row["target"] for row in box.events(decision="deny")] == [str(box.work / "notes")]
