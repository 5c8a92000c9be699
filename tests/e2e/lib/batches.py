"""A repository with a bare remote, and a stand-in for an agent that runs its task's last line as a script."""

import json

from harness import AGENTTRACE, put

# As a judge it runs the line of the criteria. On a later attempt it runs the line that starts with `again:`.
AGENT = """#!/bin/sh
line() { printf '%s\\n' "$1" | sed -n "s/^ *$2: //p" | head -n 1; }
case $1 in
"You are reviewing"*) prompt=$1; eval "$(line "$1" judge)" ;;
*"previous attempt"*) feedback=$1; eval "$(line "$1" again)" ;;
*) eval "$(line "$1" do)" ;;
esac
"""


class Project:
    def __init__(self, box):
        self.box = box
        self.remote = box.outside / "remote.git"
        self.tasks = box.root / "tasks"
        self.agent = box.root / "agent"
        self.script(self.agent, AGENT)
        put(box.work / "README", "first\n")
        self.git("init", "-q", "-b", "main")
        self.git("add", ".")
        self.git("commit", "-qm", "Start")
        self.git("clone", "-q", "--bare", ".", self.remote)
        self.git("remote", "add", "origin", self.remote)

    def script(self, path, text):
        put(path, text if text.startswith("#!") else f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)

    def git(self, *words):
        return self.box.native("git", *words, check=True).stdout.strip()

    def subjects(self, remote=False):
        """Of the commits since the start, oldest first."""
        return self.git(
            "-C", self.remote if remote else ".", "log", "--reverse", "--format=%s", "main"
        ).split("\n")[1:]

    def files(self, commit="HEAD"):
        return sorted(
            self.git("show", "--no-renames", "--name-only", "--format=", "-z", commit).strip("\0").split("\0")
        )

    def plan(self, *scripts):
        for number, script in enumerate(scripts, 1):
            put(self.tasks / f"{number}.md", f"# Task {number}\n\ndo: {script}\n")

    def command(self, *flags):
        result = self.box.root / "result.json"
        return [AGENTTRACE, "run", "--tasks", self.tasks, "--result", result, *flags, "--", self.agent]

    def run(self, *flags, **options):
        return self.box.native(*self.command(*flags), **options)

    def result(self):
        return json.loads((self.box.root / "result.json").read_text())

    def states(self):
        return [task["state"] for task in self.result()["tasks"]]
