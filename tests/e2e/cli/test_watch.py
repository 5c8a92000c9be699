"""`agenttrace watch`, driven in tmux."""

import shlex
import shutil
import time

from granting import Shell
from harness import AGENTTRACE
from window import Window, needs_tmux

pytestmark = needs_tmux


def watch(box, **size):
    window = Window(box, **size)
    window.shell(f"{AGENTTRACE} watch; echo ended=$?")
    window.expect("Changed files")
    return window


def choose(window, line, key):
    """A key counts only once the selection has stood still for a moment."""
    window.expect(line)
    time.sleep(0.6)
    window.press(key)


def test_it_shows_the_session_and_allows_a_denial(box):
    shell = Shell(box)
    window = watch(box, width=80, height=24)
    assert shell("echo >notes.txt; sleep 60 &") and not shell(f"touch {box.outside}/a")
    window.expect("created notes.txt")
    window.expect("sleep 60")
    choose(window, "Allowing it grants: --rw", "s")
    window.expect("Saved for this workspace")
    assert shell(f"touch {box.outside}/a")
    window.expect("now allowed")
    window.press("q")
    window.expect("ended=0")
    assert shell("true") and "--rw" in box.cli("allow", "--list").stdout


def test_an_agents_temporary_settings_file_is_not_listed(box):
    shutil.copy("/bin/mv", box.outside / "claude")
    shell = Shell(box, ["--agent", "claude"])
    assert shell(f"echo >~/.claude.json.tmp.1; {box.outside}/claude ~/.claude.json.tmp.1 ~/.claude.json")
    window = watch(box)
    window.expect("created ~/.claude.json")
    # The command that names it can be shown as running for a moment longer.
    window.until(lambda: ".tmp.1" not in window.screen(), "a screen without the temporary file")


def test_questions_are_answered_and_the_session_stopped(box):
    shell = Shell(box, ["--ask"])
    window = watch(box)
    for name, key, allowed in [("first", "n", False), ("second", "y", True)]:
        shell.send(f"true >{box.outside}/{name}")
        choose(window, f"/outside/{name}", key)
        assert shell.succeeded() == allowed
    window.press("x", "n")
    assert shell("true")
    window.press("x", "y")
    assert shell.process.wait(60) == 143
    window.expect("The session has ended")


def test_hostile_names_stay_text_at_any_size(box):
    shell = Shell(box)
    window = watch(box)
    for name in (
        r"\033[2J\033]0;owned\007x",
        r"two\nlines",
        r"\342\200\256rtl",
        r"\377\376",
        "%%s%%n",
        "界" * 80,
    ):
        assert shell(f'touch "$(printf {shlex.quote(name)})"')
    window.expect("Changed files 7")
    assert "[2J" in window.screen() and "\u202e" not in window.screen()
    assert "owned" not in window.tmux("display-message", "-p", "#{pane_title}")
    window.resize(20, 5)
    window.expect("This window is too")
    for width, height in [(200, 60), (41, 12)]:
        window.resize(width, height)
        window.until(lambda: "x stop" in window.screen().splitlines()[-1], "the keys on the last line")
        assert "Changed files 7" in window.screen()


def test_it_needs_a_terminal_and_a_running_session(box):
    assert box.cli("watch").returncode == 64
    window = Window(box)
    window.shell(f"{AGENTTRACE} watch; echo ended=$?")
    window.expect("ended=65")
