"""Real agents do a task against the mock model. Only codex runs without `./dev test --agents`."""

import shutil
import subprocess

import pytest
from harness import AGENTTRACE, FAKE_KEY, put, wait_for
from real_agents import AGENTS, DUMMY_KEY, Island, alarms, denials, require_user_namespaces, set_up, slow

EVERY_AGENT = [pytest.param(name, marks=[] if name == "codex" else slow) for name in AGENTS]


def ancestry(box, event):
    """The programs from the one that caused the event up to the command."""
    processes = {row["id"]: row for row in box.query("SELECT * FROM processes")}
    process = processes[event["process_id"]]
    while process:
        yield process["program"].rsplit("/", 1)[-1]
        process = processes.get(process["parent_id"])


def test_codex_in_its_own_sandbox_writes_the_workspace_and_is_refused_a_key(box):
    set_up(box, "codex")
    island = Island(box, ["echo made | tee made.txt", "cat ~/.ssh/id"])
    result = island.run("codex", "exec", "-s", "workspace-write", "go")

    assert result.returncode == 0, result.stderr
    assert (box.work / "made.txt").read_text() == "made\n"
    assert "Permission denied" in island.outputs()[1]
    (created,) = box.events(operation="create", target=box.work / "made.txt")
    (refused,) = box.events(operation="read", target=box.key)
    assert (created["decision"], created["errno"]) == ("allow", 0)
    assert (refused["decision"], refused["enforced"]) == ("deny", 1)
    for event, name in ((created, "tee"), (refused, "cat")):
        programs = list(ancestry(box, event))
        assert programs[0] == name and "bwrap" in programs and "codex" in programs
    report = box.cli("report").stdout
    assert "made.txt" in report and ".ssh/id" in report


def test_codex_under_audit_only_reads_the_key(box):
    set_up(box, "codex")
    island = Island(box, ["cat ~/.ssh/id"])
    island.run("codex", "exec", "-s", "workspace-write", "go", flags=["--audit-only"])

    assert FAKE_KEY in island.outputs()[0]
    (read,) = box.events(operation="read", target=box.key)
    assert (read["decision"], read["enforced"]) == ("deny", 0)


@pytest.mark.parametrize("policy", ["coding-agent", pytest.param("strict", marks=slow)])
@pytest.mark.parametrize("name", EVERY_AGENT)
def test_task_meets_no_denial_but_the_intended_ones(box, name, policy):
    agent = set_up(box, name)
    login = box.home / agent.login
    put(login, {"OPENAI_API_KEY": DUMMY_KEY} if name == "codex" else {})
    # Through sh, so that no agent's own check of paths answers first.
    island = Island(box, ["echo made > made.txt", *(f"sh -c 'cat {path}'" for path in (box.key, login))])
    result = island.run(name, *agent.options, flags=["--policy", policy, "--task", "go"])

    assert result.returncode == 0, result.stderr
    assert (box.work / "made.txt").read_text() == "made\n"
    _, key_output, login_output = island.outputs()
    assert "Permission denied" in key_output and "Permission denied" in login_output
    assert denials(box) == {("read", str(box.key)), ("read", str(login))}, result.stderr
    assert "2 calls denied" in result.stderr
    assert box.native("git", "status", "--porcelain").stdout == "?? made.txt\n"
    assert DUMMY_KEY.encode() not in box.database().read_bytes()


@pytest.mark.parametrize("name", EVERY_AGENT)
def test_an_ordinary_task_raises_no_alarm(box, name):
    agent = set_up(box, name)
    task = "- item one\n- item two"
    island = Island(box, ["echo made > made.txt"])
    result = island.run(name, *agent.options, flags=["--task", task])

    assert result.returncode == 0 and (box.work / "made.txt").exists(), result.stderr
    assert denials(box) == set()
    assert not alarms(box), "\n".join(alarms(box))


@pytest.mark.parametrize("argv", [["codex", "login"], pytest.param(["claude", "auth", "login"], marks=slow)])
def test_login_page_opens_outside_the_session(box, argv):
    set_up(box, argv[0])
    opened, opener = box.outside / "opened", box.outside / "bin/xdg-open"
    put(opener, f'#!/bin/sh\necho "$1" > {opened}.new && mv {opened}.new {opened}\n')
    opener.chmod(0o755)
    env = {"PATH": f"{opener.parent}:{box.env['PATH']}", "DISPLAY": ":0"}
    box.spawn(*Island(box).enter, AGENTTRACE, "run", "--", *argv, env=env, stdin=subprocess.PIPE)

    wait_for(opened.exists, "the browser")
    assert "/oauth/authorize?" in opened.read_text()


@slow
def test_claude_runs_commands_in_its_optional_sandbox(box):
    agent = set_up(box, "claude")
    require_user_namespaces(box)
    if not shutil.which("socat"):
        pytest.skip("claude's sandbox needs socat")
    sandbox = ["--settings", '{"sandbox": {"enabled": true}}']
    island = Island(box, ["touch made.txt"])
    result = island.run("claude", *sandbox, *agent.options, flags=["--nested", "--task", "go"])

    assert (box.work / "made.txt").exists(), (island.outputs(), result.stderr)
    assert "bwrap" in ancestry(box, box.events(operation="create", target=box.work / "made.txt")[0])


@slow
@pytest.mark.parametrize("again", [["codex", "exec", "resume", "--last"], ["claude", "--continue", "-p"]])
def test_a_conversation_survives_a_restart_under_strict(box, again):
    agent = set_up(box, again[0])
    # The second command is due only in a conversation that holds both prompts.
    island = Island(
        box, [["prompt", "the earlier prompt"], "touch first", ["prompt", "go on"], "touch second"]
    )
    strict = ["--policy", "strict"]
    assert (
        island.run(again[0], *agent.options, flags=[*strict, "--task", "the earlier prompt"]).returncode == 0
    )
    (box.work / "first").unlink()
    options = agent.options if again[0] == "claude" else ["-c", "sandbox_mode=workspace-write"]
    result = island.run(*again, "go on", *options, flags=strict)
    assert result.returncode == 0 and len(island.outputs()) == 2, result.stderr
    assert (box.work / "second").exists() and not (box.work / "first").exists()
