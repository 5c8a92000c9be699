"""The throwaway home and workspaces in which the benchmark runs."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
INSTALLS = (Path("/var/cache") if os.geteuid() == 0 else CACHE) / "agenttrace-dev"  # Where ./dev puts agents.


class Unavailable(Exception):
    """A workload or a mode cannot run here; the message says why."""


def need(program: str) -> str:
    found = shutil.which(program)
    if not found:
        raise Unavailable(f"{program} is not installed")
    return found


class Scratch(ExitStack):
    """One directory for everything, so that the undo store and the workspace share a file system."""

    def __init__(self, parent: Path) -> None:
        super().__init__()
        parent.mkdir(parents=True, exist_ok=True)
        self.root = Path(tempfile.mkdtemp(prefix="agenttrace-bench.", dir=parent)).resolve()
        self.callback(shutil.rmtree, self.root, ignore_errors=True)
        self.home = self.folder("home")
        self.state = self.home / ".local/state/agenttrace"
        (self.home / ".gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n"
        )
        node = shutil.which("node")
        folders = dict.fromkeys(["/usr/bin", "/bin", *([os.path.dirname(node)] if node else [])])
        self.env = {"PATH": ":".join(folders), "HOME": str(self.home), "LANG": "C.UTF-8"}

    def folder(self, name: str) -> Path:
        path = self.root / name
        path.mkdir(exist_ok=True)
        return path

    def shell(self, script: str, cwd: Path) -> None:
        subprocess.run(["sh", "-ec", script], cwd=cwd, env=self.env, check=True, stdout=subprocess.DEVNULL)

    def forget_sessions(self) -> None:
        shutil.rmtree(self.state, ignore_errors=True)
