"""A session that the test drives one command at a time, and the questions that it raises."""

import subprocess

from background import finish, start
from harness import wait_for


class Shell:
    """One supervised `sh` that runs each line it is given, so that every step is the same process."""

    def __init__(self, box, flags=(), **options):
        script = 'while read -r line; do eval "$line" </dev/null 2>&1; echo "=$?"; done'
        self.process = start(box, script, flags, stdin=subprocess.PIPE, **options)
        self.output = ""
        self.id = self("echo $AGENTTRACE_SESSION") and self.output.strip()

    def send(self, line):
        self.process.stdin.write(f"{line}\n")
        self.process.stdin.flush()

    def succeeded(self):
        self.output = ""
        while not (line := self.process.stdout.readline()).startswith("="):
            assert line, "the session has ended"
            self.output += line
        return line == "=0\n"

    def __call__(self, line):
        """Runs the line, and returns whether it succeeded."""
        self.send(line)
        return self.succeeded()

    def end(self):
        """Returns what agenttrace printed."""
        return finish(self.process)[2]


def waiting(box, count=1):
    """Waits until that many questions are open, and returns their text."""

    def listing():
        text = box.cli("approve", "--list").stdout
        return text if text.count("Request ") == count else None

    return wait_for(listing, f"{count} waiting calls")


def answers(box):
    rows = box.query("SELECT approval FROM events WHERE decision = 'approve' ORDER BY seq")
    return [row["approval"] for row in rows]
