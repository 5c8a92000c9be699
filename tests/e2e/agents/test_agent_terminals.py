"""The terminal interfaces of codex and claude, driven in tmux from an interactive shell."""

import shlex
import shutil
import time

import pytest
from harness import AGENTTRACE, put, wait_for
from mock_model import CLOSING_WORDS
from real_agents import (
    AFTER_FIRST,
    AFTER_SECOND,
    CODEX_CONFIG,
    DUMMY_KEY,
    FIRST,
    SECOND,
    Island,
    alarms,
    check_two_prompts,
    denials,
    set_up,
    slow,
    two_prompts,
)

pytestmark = [slow, pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")]

COMMAND = "touch made.txt"


class Terminal:
    def __init__(self, box, island):
        self.box = box
        self.socket = box.root / "tmux"
        shell = "PS1='shell> ' exec bash --norc"
        start = [
            "tmux",
            "-S",
            self.socket,
            "-f",
            "/dev/null",
            "new-session",
            "-d",
            "-x",
            120,
            "-y",
            40,
            shell,
        ]
        box.native(*island.enter, *start, check=True)
        self.expect("shell>")

    def tmux(self, *args):
        return self.box.native("tmux", "-S", self.socket, *args).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def until(self, condition, what):
        try:
            wait_for(condition)
        except AssertionError:
            pytest.fail(f"timed out waiting for {what}; the screen shows:\n{self.screen()}")

    def expect(self, text):
        self.until(lambda: text in self.screen(), repr(text))

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def shell(self, line):
        self.press("-l", line)
        self.press("Enter")

    def submit(self, prompt, done):
        """An Enter that follows text too closely counts as pasted, so it is repeated until it takes."""
        self.press("-l", prompt)
        self.expect(prompt)
        self.until(lambda: self.press("Enter") or time.sleep(0.5) or done(), f"{prompt!r} to be taken")

    def resize(self, width):
        """Both agents draw a rule across the window. Widening shows that they redraw it: tmux would not."""
        self.tmux("resize-window", "-x", width, "-y", 45)
        self.expect("─" * width)


@pytest.fixture
def open_terminal(box):
    opened = []
    yield lambda island: opened.append(Terminal(box, island)) or opened[-1]
    for terminal in opened:
        terminal.tmux("kill-server")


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
    terminal.resize(140)

    terminal.submit("do the work", (box.work / "made.txt").exists)
    terminal.expect(CLOSING_WORDS)
    terminal.submit("/exit", lambda: box.query("SELECT * FROM session")[0]["exit_status"] is not None)
    assert box.query("SELECT exit_status FROM session") == [{"exit_status": 0}]
    (created,) = box.events(operation="create", target=box.work / "made.txt")
    assert created["program"].endswith("/touch")
    assert denials(box) == set()
    assert not alarms(box), "\n".join(alarms(box))


@pytest.mark.parametrize("prepare", [prepare_codex, prepare_claude])
def test_interface_survives_suspension_and_resizing(box, open_terminal, prepare):
    argv, greeting = prepare(box)
    work_and_leave(box, open_terminal(Island(box, [COMMAND])), argv, greeting)


@pytest.mark.parametrize("prepare", [prepare_codex, prepare_claude])
def test_the_last_prompt_is_undone_while_the_agent_waits(box, open_terminal, prepare):
    argv, greeting = prepare(box)
    terminal = open_terminal(Island(box, two_prompts(box)))
    terminal.shell(shlex.join([AGENTTRACE, "run", "--", *argv]))
    terminal.expect(greeting)
    for number, (prompt, result) in enumerate([(FIRST, AFTER_FIRST), (SECOND, AFTER_SECOND)], 1):
        terminal.submit(prompt, lambda: (box.work / "notes.txt").read_text() == result)
        terminal.until(lambda: terminal.screen().count(CLOSING_WORDS) == number, "the answer")
    wait_for(lambda: all(row["tool"] for row in box.query("SELECT tool FROM steps")), "the labels")
    check_two_prompts(box)
    assert box.query("SELECT outcome FROM session") == [{"outcome": "unfinished"}]


def test_codex_does_not_hand_commands_to_a_running_daemon(box, open_terminal):
    argv, greeting = prepare_codex(box)
    island = Island(box, [COMMAND])
    daemon = box.spawn(*island.enter, "codex", "app-server", "--listen", "unix://")
    try:
        wait_for(lambda: list(box.home.glob(".codex/app-server-control/*.sock")), "the daemon's socket")
        work_and_leave(box, open_terminal(island), argv, greeting)
    finally:
        daemon.terminate()
        daemon.wait()
