"""An interactive bash on a real pseudo-terminal."""

import fcntl
import os
import re
import select
import struct
import termios
import time

from harness import TIMEOUT

CTRL_C, CTRL_D, CTRL_Z, CTRL_BACKSLASH = "\x03", "\x04", "\x1a", "\x1c"


class Terminal:
    def __init__(self, box):
        self.master, slave = os.openpty()
        self.seen = ""
        self.position = 0
        self.resize(24, 80)
        self.shell = box.spawn(
            *("setsid", "--ctty", "env", "--default-signal", "bash", "--norc", "--noediting", "-i"),
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={"PS1": "[status $?] ", "TERM": "dumb", "HISTFILE": ""},
        )
        os.close(slave)
        self.status()

    def close(self):
        """Hangs up, as closing the window does."""
        if self.master >= 0:
            os.close(self.master)
        self.master = -1

    def type(self, text):
        os.write(self.master, text.encode())

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def expect(self, pattern):
        """Waits for output that matches, after the previous match."""
        deadline = time.monotonic() + TIMEOUT / 4
        while not (match := re.compile(pattern).search(self.seen, self.position)):
            ready = select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0]
            assert ready, f"waiting for {pattern!r}, the terminal shows:\n{self.seen[-2000:]}"
            self.seen += os.read(self.master, 65536).decode(errors="replace")
        self.position = match.end()
        return match

    def status(self):
        """Waits for the shell's prompt, and returns the status of the job that ended or stopped."""
        return int(self.expect(r"\[status (\d+)\] ")[1])
