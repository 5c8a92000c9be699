"""`--ask`: what becomes a question, what an answer covers, and how the user hears of it."""

import json
import time

import pytest
from granting import Shell, answers, waiting
from harness import AGENTTRACE, put, wait_for
from terminal import CTRL_Z, Terminal
from window import Window, needs_tmux

ASK_PUSH = {"name": "ask-push", "commands": ["git"], "subcommands": ["push"], "decision": "approve"}


def script(path, body):
    put(path, f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_defaults_ask_and_protections_still_deny(box):
    shell = Shell(box, ["--ask"])
    assert not shell(f"cat {box.key}") and not shell("touch ~/.bashrc")
    shell.send(f"touch {box.outside}/a")
    assert "default-write" in waiting(box)
    box.cli("approve", "--yes")
    assert shell.succeeded()
    shell.end()
    assert set(answers(box)) == {"yes"} and box.cli("replay").returncode == 0


def test_always_covers_the_new_directory_and_says_so(box):
    shell = Shell(box, ["--ask"])
    shell.send(f"mkdir {box.outside}/d && cd {box.outside}/d && touch a b c")
    assert f"changing anything in {box.outside}/d" in waiting(box)
    box.cli("approve", "--always")
    assert shell.succeeded()
    shell.send("touch ../other")
    assert "Request 2 " in waiting(box)


def test_a_refused_command_is_not_asked_about_again_along_the_path(box):
    shell = Shell(box, box.policy({"extends": "coding-agent", "command_rules": [ASK_PUSH]}))
    shell.send("sh -c 'git push'")
    waiting(box)
    box.cli("approve", "--no")
    assert not shell.succeeded() and "Permission denied" in shell.output


@pytest.mark.parametrize("rule", [{"subcommands": ["push"]}, {"args_patterns": ["^push"]}])
def test_a_subcommand_is_found_behind_options(box, rule):
    rule = {"name": "no-push", "commands": ["git"], "decision": "deny", **rule}
    flags = box.policy({"extends": "coding-agent", "command_rules": [rule]})
    refused = [
        "push",
        "-C . push",
        "-c a.b=c --no-pager push x",
        "--git-dir=.git push",
        "--git-dir .git push",
    ]
    allowed = ["log push", "-C push status", "commit -m push", "--version"]
    box.sh("".join(f"/usr/bin/git {words}; " for words in refused + allowed), flags)
    assert [row["detail"].split(" ", 1)[1] for row in box.events(rule="no-push")] == refused


@pytest.mark.parametrize("command", ["approve --yes", "allow --rw ../outside"])
def test_one_terminal_is_enough(box, command):
    terminal = Terminal(box)
    terminal.type(f"{AGENTTRACE} run --ask --approval-timeout 3s -- sh -c 'touch ../outside/a; read x'\n")
    terminal.expect("\a")
    terminal.type(CTRL_Z)
    assert terminal.status() == 148
    if "approve" in command:
        time.sleep(3.2)  # No time runs out meanwhile.
    terminal.type(f"{AGENTTRACE} {command}\n")
    assert terminal.status() == 0
    assert not (box.outside / "a").exists()
    terminal.type("fg\n")
    wait_for((box.outside / "a").exists)
    terminal.type("\n")
    assert terminal.status() == 0
    terminal.close()


def test_a_grant_reaches_an_agent_that_suspended_its_whole_job(box):
    terminal = Terminal(box)
    terminal.type(f"{AGENTTRACE} run -- sh -c 'kill -TSTP 0; touch ../outside/a'\n")
    assert terminal.status() == 148
    for command in (f"{AGENTTRACE} allow --rw ../outside", "fg"):
        terminal.type(f"{command}\n")
        assert terminal.status() == 0
    terminal.close()


def test_a_notice_is_one_escape_sequence_whatever_the_name(box):
    terminal = Terminal(box)
    name = r"$(printf 'a\033\\\007\033[2Jb')"
    terminal.type(f'TERM=xterm {AGENTTRACE} run -q --ask -- touch "../outside/{name}"\n')
    notice = terminal.expect("\x1b\\]777;notify;([^\x1b\a]*)(\a|\x1b\\\\)")
    assert "agenttrace approve" in notice[1] and "\x1b[2J" not in terminal.seen
    terminal.close()


@pytest.mark.parametrize("way", ["bell", "none"])
def test_notify_keeps_only_the_ways_that_it_names(box, way):
    terminal = Terminal(box)
    terminal.type(f"TERM=xterm {AGENTTRACE} run -q --ask --notify {way} -- touch ../outside/a\n")
    waiting(box)
    box.cli("approve", "--yes", check=True)
    assert terminal.status() == 0
    assert ("\a" in terminal.seen) == (way == "bell") and "777;notify" not in terminal.seen
    terminal.close()


def test_approve_once_ends_when_nothing_waits(box):
    shell, terminal = Shell(box, ["--ask"]), Terminal(box)
    shell.send(f"touch {box.outside}/a")
    waiting(box)
    terminal.type(f"{AGENTTRACE} approve --once\n")
    terminal.expect(r"Allow\?")
    terminal.type("y\n")
    assert terminal.status() == 0 and shell.succeeded() and shell("true")
    terminal.close()


def test_the_desktop_is_told_by_no_program_of_the_sessions(box):
    script(box.work / "bin/notify-send", f"touch {box.root}/planted")
    script(box.outside / "bin/notify-send", f'echo "$@" >{box.root}/told')
    path = f"{box.work}/bin:{box.outside}/bin:{box.env['PATH']}"
    Shell(box, ["--ask"], env={"DISPLAY": ":99", "PATH": path}).send(f"touch '{box.root}/<b>'")
    told = wait_for(lambda: (box.root / "told").exists() and (box.root / "told").read_text())
    assert "wants to create" in told and "<b>" not in told and not (box.root / "planted").exists()


@needs_tmux
def test_tmux_asks_in_a_pop_up(box):
    inner, outer = Window(box), Window(box)
    outer.shell(f"TMUX= tmux -S {inner.socket} attach")
    wait_for(lambda: inner.tmux("list-clients"))
    inner.shell(f"{AGENTTRACE} run --ask -- touch ../outside/a")
    outer.expect("Allow?")
    assert "Allow?" not in inner.screen()
    outer.shell("y")
    wait_for((box.outside / "a").exists)
    outer.until(lambda: "Allow?" not in outer.screen(), "the pop-up to close")


@pytest.mark.parametrize(
    "body, answer",
    [("echo yes", "yes"), ("echo no", "no"), ("echo yes; exit 1", "timeout"), ("echo perhaps", "timeout")],
)
def test_a_program_can_answer(box, body, answer):
    approver = script(box.home / ".config/agenttrace/approver", f"cat >{box.root}/question; {body}")
    patience = "1s" if answer == "timeout" else "60s"
    flags = ["--ask", "--headless", "--approver", approver, "--approval-timeout", patience]
    box.run("touch", box.outside / "a", flags=flags)
    assert answers(box)[0] == answer and (box.outside / "a").exists() == (answer == "yes")
    question = json.loads((box.root / "question").read_text())
    assert (question["operation"], question["target"]) == ("create", str(box.outside / "a"))


def test_an_approver_that_the_session_could_change_is_refused(box):
    result = box.run("true", flags=["--approver", script(box.work / "approver", "echo yes")])
    assert result.returncode == 78 and "can write" in result.stderr
