"""The terminal interfaces of codex and claude, driven in tmux from an interactive shell."""

import shlex
import time

import manual
import pytest
from harness import AGENTTRACE, put, wait_for
from mock_model import CLOSING_WORDS
from real_agents import (
    AFTER_FIRST,
    AFTER_SECOND,
    CODEX_CONFIG,
    DUMMY_KEY,
    FIRST,
    ISLAND_ADDRESS,
    PORT,
    SECOND,
    Island,
    alarms,
    check_two_prompts,
    denials,
    set_up,
    slow,
    two_prompts,
)
from window import Window, needs_tmux

pytestmark = [slow, needs_tmux]

COMMAND = "touch made.txt"


def prepare_codex(box):
    set_up(box, "codex")
    trust = f'[projects."{box.work}"]\ntrust_level = "trusted"\n'
    put(box.home / ".codex/config.toml", f"check_for_update_on_startup = false\n{CODEX_CONFIG}{trust}")
    return ["codex", "-s", "workspace-write", "-a", "never"], "mock"


def prepare_claude(box):
    set_up(box, "claude")
    settings = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
        "projects": {str(box.work): {"hasTrustDialogAccepted": True}},
    }
    put(box.home / ".claude.json", settings)
    return ["claude", "--permission-mode", "default", "--allowedTools", "Bash,Edit"], "for shortcuts"


def work_and_leave(box, terminal, argv, greeting):
    terminal.shell(shlex.join([AGENTTRACE, "run", "--", *argv]))
    terminal.expect(greeting)

    terminal.press("C-z")
    terminal.expect("Stopped")
    terminal.shell("clear; fg")
    terminal.expect(greeting)
    # Both agents draw a rule across the window. Widening shows that they redraw it: tmux would not.
    terminal.resize(140, 45)
    terminal.expect("─" * 140)

    terminal.submit("do the work", (box.work / "made.txt").exists)
    terminal.expect(CLOSING_WORDS)
    terminal.submit("/exit", lambda: box.query("SELECT * FROM session")[0]["exit_status"] is not None)
    assert box.query("SELECT exit_status FROM session") == [{"exit_status": 0}]
    (created,) = box.events(operation="create", target=box.work / "made.txt")
    assert created["program"].endswith("/touch")
    assert denials(box) == set()
    assert not alarms(box), "\n".join(alarms(box))


@pytest.mark.parametrize("prepare", [prepare_codex, prepare_claude])
def test_interface_survives_suspension_and_resizing(box, prepare):
    argv, greeting = prepare(box)
    work_and_leave(box, Window(box, Island(box, [COMMAND]).enter), argv, greeting)


@pytest.mark.parametrize("prepare", [prepare_codex, prepare_claude])
def test_the_last_prompt_is_undone_while_the_agent_waits(box, prepare):
    argv, greeting = prepare(box)
    terminal = Window(box, Island(box, two_prompts(box)).enter)
    terminal.shell(shlex.join([AGENTTRACE, "run", "--", *argv]))
    terminal.expect(greeting)
    for number, (prompt, result) in enumerate([(FIRST, AFTER_FIRST), (SECOND, AFTER_SECOND)], 1):
        terminal.submit(prompt, lambda: (box.work / "notes.txt").read_text() == result)
        terminal.until(lambda: terminal.screen().count(CLOSING_WORDS) == number, "the answer")
    wait_for(lambda: all(row["tool"] for row in box.query("SELECT tool FROM steps")), "the labels")
    check_two_prompts(box)
    assert box.query("SELECT outcome FROM session") == [{"outcome": "unfinished"}]


def allow_from_watch(box):
    watch = Window(box)
    watch.shell(f"{AGENTTRACE} watch")
    watch.expect("Allowing it grants")
    time.sleep(0.6)  # A key counts only once the selection has stood still for a moment.
    watch.press("a")
    watch.expect("now allowed")


def allow_after_suspending(box, terminal, greeting):
    terminal.press("C-z")
    terminal.expect("Stopped")
    terminal.shell(f"{AGENTTRACE} allow {box.events(decision='deny')[-1]['seq']} && fg")
    terminal.until(lambda: box.events(kind="policy")[1:] and greeting in terminal.screen(), "the agent")


@pytest.mark.parametrize("prepare", [prepare_codex, prepare_claude])
def test_a_directory_and_a_host_are_allowed_without_a_restart(box, prepare):
    argv, greeting = prepare(box)
    # codex's own sandbox would refuse both as well.
    argv = [word.replace("workspace-write", "danger-full-access") for word in argv]
    touch = f"touch {box.outside}/made"
    fetch = f"curl -s -o /dev/null -w status=%{{http_code}} http://{ISLAND_ADDRESS}:{PORT}/"
    prompts = ["first try", "second try", "third try", "fourth try"]
    items = [
        item for pair in zip(prompts, [touch, touch, fetch, fetch]) for item in (["prompt", pair[0]], pair[1])
    ]
    island = Island(box, items, MOCK_ADDRESS="0.0.0.0")
    terminal = Window(box, island.enter)
    terminal.shell(shlex.join([AGENTTRACE, "run", "--allow", "example.com", "--", *argv]))
    terminal.expect(greeting)

    def ask(number):
        terminal.submit(prompts[number], lambda: len(island.outputs()) > number)
        terminal.until(lambda: terminal.screen().count(CLOSING_WORDS) > number, "the answer")
        return island.outputs()[number]

    assert "Permission denied" in ask(0)
    allow_from_watch(box)
    assert "Permission denied" not in ask(1) and (box.outside / "made").exists()
    assert "status=403" in ask(2)
    allow_after_suspending(box, terminal, greeting)
    assert "status=501" in ask(3)  # The mock has answered: it knows no GET.
    assert len(list(box.sessions.iterdir())) == 1


def test_claude_starts_quietly_behind_an_allow_list_and_remembers_its_stand_in(box):
    argv, greeting = prepare_claude(box)
    box.env["ANTHROPIC_API_KEY"] = "sk-ant-api03-" + "Dummy0" * 16
    terminal = Window(box, Island(box, [COMMAND]).enter)
    command = shlex.join([AGENTTRACE, "run", "--secret", "agent", "--allow", "example.com", "--", *argv])
    terminal.shell(command)
    terminal.expect("Do you want to use this API key?")
    terminal.press_until("Up", lambda: "❯ Yes" in terminal.screen())
    terminal.press("Enter")
    terminal.expect(greeting)
    terminal.submit("do the work", (box.work / "made.txt").exists)
    terminal.expect(CLOSING_WORDS)
    terminal.submit("/exit", lambda: box.query("SELECT * FROM session")[0]["exit_status"] is not None)
    assert denials(box) == set()

    terminal.expect("agenttrace: digest")
    terminal.shell(f"clear; {command}")
    wait_for(lambda: len(list(box.sessions.iterdir())) == 2, "the second session")
    terminal.expect(greeting)


def test_codex_does_not_hand_commands_to_a_running_daemon(box):
    argv, greeting = prepare_codex(box)
    island = Island(box, [COMMAND])
    daemon = box.spawn(*island.enter, "codex", "app-server", "--listen", "unix://")
    try:
        wait_for(lambda: list(box.home.glob(".codex/app-server-control/*.sock")), "the daemon's socket")
        work_and_leave(box, Window(box, island.enter), argv, greeting)
    finally:
        daemon.terminate()
        daemon.wait()


def test_the_readmes_session_is_a_real_one(box):
    """The README's second terminal: each command is run beside the real claude, and prints what is shown."""
    argv, greeting = prepare_claude(box)
    put(box.work / "src/cli.js", "old\n")
    (box.home / "reports").mkdir()
    save = "cp src/cli.js ~/reports"
    prompts = ["save a copy to ~/reports", "try again", "now tidy up"]
    items = [
        item for pair in zip(prompts, [save, save, "rm -r src"]) for item in (["prompt", pair[0]], pair[1])
    ]
    island = Island(box, items)
    terminal = Window(box, island.enter)
    terminal.shell(shlex.join([AGENTTRACE, "run", "--", *argv]))
    terminal.expect(greeting)

    def ask(number):
        terminal.submit(prompts[number], lambda: len(island.outputs()) > number)
        terminal.until(lambda: terminal.screen().count(CLOSING_WORDS) > number, "the answer")
        wait_for(lambda: all(row["tool"] for row in box.query("SELECT tool FROM steps")), "the labels")

    allow, *others = manual.transcript(manual.blocks("README.md", "sh-session")[0])
    ask(0)
    manual.check(box, *allow)
    ask(1)
    ask(2)
    for command, pattern in others:
        manual.check(box, command, pattern)
    assert (box.work / "src/cli.js").exists() and (box.home / "reports/cli.js").exists()
