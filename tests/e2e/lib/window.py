"""A shell in a tmux window, for programs that draw on a terminal."""

import shutil
import time

import pytest
from harness import wait_for

needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")


class Window:
    """`enter` are words in front of the command that starts tmux, such as those that enter a namespace."""

    def __init__(self, box, enter=(), width=120, height=40):
        self.box = box
        self.socket = box.root / f"tmux{len(box.cleanups)}"
        start = [
            "tmux",
            "-u",
            "-S",
            self.socket,
            "-f",
            "/dev/null",
            "new-session",
            "-d",
            "-x",
            width,
            "-y",
            height,
        ]
        box.native(*enter, *start, "PS1='shell> ' exec bash --norc", env={"SHELL": "/bin/sh"}, check=True)
        box.cleanups.append(lambda: self.tmux("kill-server"))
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

    def press_until(self, key, done):
        self.until(lambda: self.press(key) or time.sleep(0.5) or done(), f"{key} to be taken")

    def submit(self, prompt, done):
        """An Enter that follows text too closely counts as pasted, so it is repeated until it takes."""
        self.press("-l", prompt)
        self.expect(prompt)
        self.press_until("Enter", done)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)
