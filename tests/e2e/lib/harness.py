"""A scratch machine for one test: a HOME with fake credentials, a workspace, and the real binary."""

import json
import os
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

STAGE = Path(os.environ["TEST_STAGE"])
SOURCE = STAGE / "source"
AGENTTRACE = str(STAGE / "bin/agenttrace")
PYTHON = "/usr/bin/python3"
IS_ROOT = os.geteuid() == 0
FAKE_KEY = "fake private key\n"
SLOWNESS = float(os.environ.get("TEST_SLOWNESS", "1"))
TIMEOUT = 120 * SLOWNESS


def program(name):
    """The path of a program built from tests/programs/NAME.c."""
    return str(STAGE / "programs" / name)


def put(path, content):
    """Writes text, or anything else as JSON, and makes the directories above it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def wait_for(condition, what="the condition"):
    deadline = time.monotonic() + TIMEOUT / 2
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value


class Box:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="", dir=STAGE / "s"))
        self.home = self.root / "home"
        self.work = self.root / "work"
        self.outside = self.root / "outside"  # The default policy may read here, and not write.
        for folder in (self.home / ".ssh", self.work, self.outside):
            folder.mkdir(parents=True)
        self.key = self.home / ".ssh/id"
        self.key.write_text(FAKE_KEY)
        (self.home / ".gitconfig").write_text("[user]\n\tname = Test\n\temail = test@example.com\n")
        self.sessions = self.home / ".local/state/agenttrace/sessions"
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(self.home), "LANG": "C.UTF-8"}
        if SLOWNESS > 1:
            self.env["TEST_SLOWNESS"] = str(SLOWNESS)
        self.started = []
        self.cleanups = []
        if os.environ.get("TEST_SANITIZED"):
            self.env |= {
                name: f"log_path={self.root}/sanitizer" for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")
            }

    def close(self):
        for cleanup in self.cleanups:
            cleanup()
        for process in self.started:
            process.kill()
            process.wait()
        # Many tests expect a failure, and would take a sanitizer's for it.
        for report in self.root.glob("sanitizer.*"):
            raise AssertionError(report.read_text())

    def _options(self, options):
        options["env"] = {**self.env, **options.get("env", {})}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return {"cwd": self.work, "text": True, "errors": "surrogateescape", **pipes, **options}

    def native(self, *argv, **options):
        """Runs a command unsupervised. Options are subprocess.run's; `env` adds to the box's."""
        options.setdefault("timeout", TIMEOUT)
        return subprocess.run([str(word) for word in argv], **self._options(options))

    def spawn(self, *argv, **options):
        """Starts a command in the background; it is killed when the test ends."""
        self.started.append(subprocess.Popen([str(word) for word in argv], **self._options(options)))
        return self.started[-1]

    def cli(self, *args, **options):
        return self.native(AGENTTRACE, *args, **options)

    def run(self, *argv, flags=(), **options):
        return self.cli("run", *flags, "--", *argv, **options)

    def sh(self, script, flags=(), **options):
        return self.run("sh", "-c", script, flags=flags, **options)

    def policy(self, content, name="policy.yaml"):
        """Writes a policy (YAML text, or a dict) and returns the flags that select it."""
        path = self.root / name
        put(path, content)
        return ["--policy", str(path)]

    def database(self):
        """The newest session's database."""
        return max(self.sessions.glob("*/audit.db"), key=lambda path: path.stat().st_mtime_ns)

    def query(self, sql, *values, database=None):
        with closing(sqlite3.connect(f"file:{database or self.database()}?mode=ro", uri=True)) as db:
            db.row_factory = sqlite3.Row
            db.text_factory = os.fsdecode
            return [dict(row) for row in db.execute(sql, values)]

    def events(self, **columns):
        """The newest session's events whose columns have these values."""
        where = "".join(f" AND {name} IS ?" for name in columns)
        values = [str(value) if isinstance(value, Path) else value for value in columns.values()]
        return self.query(f"SELECT * FROM events WHERE 1{where} ORDER BY seq", *values)
