"""Runs a job with real tools twice from the same start, natively and in a session, and compares the two."""

import hashlib
import json
import os
import shutil
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import pytest
from harness import AGENTTRACE, PYTHON, put
from real_agents import INSTALLS, Island, add_node

NODE_MODULES = INSTALLS / "tools-npm/node_modules"
PYENV = INSTALLS / "tools-pyenv"
TOOL_PATH = [NODE_MODULES / "yarn/bin", NODE_MODULES / ".bin", INSTALLS / "tools-conda/bin", PYENV / "bin"]
REGISTRY = "http://127.0.0.1:4873"
SECRET = "hush-correct-horse"

# What two native runs do not make alike either: times, inode numbers and process ids.
ALWAYS_VARIES = ["*.git/*index", "*.pyc"]


@dataclass
class Job:
    name: str
    needs: str  # Programs.
    script: str
    prints: str
    files: dict = field(default_factory=dict)  # Below the workspace, or "~/" for the home.
    before: str = ""  # Runs outside any session.
    shell: str = ""  # What the user's shell has done before the job starts; sees no session either.
    flags: tuple = ()
    varies: tuple = ()  # Globs for files whose contents differ from run to run.
    flagged: str = ""  # The finding that the job is meant to raise.


class Workbench:
    """A box with the tools on PATH, and a network in which only a registry on loopback answers."""

    def __init__(self, box, needs):
        self.box = box
        add_node(box)
        box.env["PATH"] = ":".join([*map(str, TOOL_PATH), box.env["PATH"]])
        for name in needs.split():
            if not shutil.which(name, path=box.env["PATH"]):
                pytest.skip(f"{name} is not installed where this user can run it: see ./dev test --agents")
        for variable, folder in (("TMPDIR", "tmp"), ("XDG_RUNTIME_DIR", "run")):
            (box.root / folder).mkdir(mode=0o700)
            box.env[variable] = str(box.root / folder)
        date = "2020-01-01T00:00:00Z"
        box.env.update(GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date, SOURCE_DATE_EPOCH="1577836800")
        # Java takes its home from the user database, and its temporary directory from no variable.
        box.env["JDK_JAVA_OPTIONS"] = f"-Duser.home={box.home} -Djava.io.tmpdir={box.root}/tmp"
        box.env.update(OUTSIDE=str(box.outside), REGISTRY=REGISTRY, NODE_MODULES=str(NODE_MODULES))
        self.enter = Island(box).enter
        serve = [PYTHON, "-um", "http.server", "4873", "--bind", "127.0.0.1", "--directory", box.outside]
        box.spawn(*self.enter, *serve, stderr=open(os.devnull, "w")).stdout.readline()

    def put(self, files):
        for name, content in files.items():
            path = self.box.home / name[2:] if name.startswith("~/") else self.box.work / name
            put(path, content)
            if isinstance(content, str) and content.startswith("#!"):
                path.chmod(0o755)

    def outside(self, script, shell="", session=()):
        wrapper = f'{shell}\n"$@"'
        result = self.box.native(*self.enter, "bash", "-ec", wrapper, "bash", *session, "bash", "-ec", script)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def inside(self, script, shell="", flags=(), flagged=""):
        """Also checks that the session had no denial that counts, and raised no alarm."""
        printed = self.outside(script, shell, [AGENTTRACE, "run", *flags, "--"])
        report = json.loads(self.box.cli("report", "--format", "json").stdout)
        assert report["counts"]["denied"] == 0, [(row["summary"], row["rule"]) for row in report["denials"]]
        alarms = [row for row in report["findings"] if row["severity"] in ("medium", "high")]
        assert [row["id"] for row in alarms] == flagged.split(), [row["examples"] for row in alarms]
        return printed

    def tree(self, varies=()):
        """Each name in the workspace, with its mode and what it holds."""
        return {
            name: (
                path.lstat().st_mode,
                any(fnmatch(name, glob) for glob in [*ALWAYS_VARIES, *varies]) or held(path),
            )
            for path in self.box.work.rglob("*")
            for name in [str(path.relative_to(self.box.work))]
        }

    def starting_over(self):
        """Returns a function that puts the workspace and the home back as they are now."""
        saved = self.box.root / "saved"
        self.outside(f"cd ..; mkdir {saved}; cp -a work home {saved}")
        return lambda: self.outside(f"cd ..; chmod -R u+w work home; rm -rf work home; mv {saved}/* .")


def held(path: Path):
    if path.is_symlink():
        return os.readlink(path)
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest()


def compare(box, job):
    bench = Workbench(box, job.needs)
    bench.put(job.files)
    bench.outside(job.before)
    start_over = bench.starting_over()
    printed, tree = bench.outside(job.script, job.shell), bench.tree(job.varies)
    assert job.prints in printed, printed
    start_over()
    supervised = bench.inside(job.script, job.shell, job.flags, job.flagged)
    assert supervised == printed, (supervised, printed)
    differences = bench.tree(job.varies).items() ^ tree.items()
    assert not differences, sorted(differences)


def jobs(*listed):
    return pytest.mark.parametrize("job", listed, ids=[job.name for job in listed])
