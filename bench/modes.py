"""The ways to run a command: natively, under agenttrace, and under the tools it is compared with."""

import json
import platform
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scratch import INSTALLS, SOURCE, Scratch, Unavailable, need

AGENTTRACE_FLAGS: dict[str, list[str]] = {
    "default": [],
    "audit-only": ["--audit-only"],
    "fast": ["--fast"],
    "no-undo": ["--no-undo"],
}
BARE_FILTERS = {"bare": "default", "bare-fast": "fast"}
NAMES = ["native", *AGENTTRACE_FLAGS, *BARE_FILTERS, "strace", "bubblewrap", "sandbox-runtime"]


@dataclass
class Mode:
    name: str
    prefix: Callable[[Path], list[str]]  # The words before the command, for a workspace.


def supervised_calls() -> list[str]:
    """The calls on which agenttrace always stops.

    strace cannot filter on arguments, so it is spared those that stop only sometimes (mmap, fcntl, ioctl,
    clone) or only under some policies (getdents, fork).
    """
    files = ("tracer/syscall/table.c", f"tracer/arch/{platform.machine()}/calls.inc")
    table = "".join((SOURCE / name).read_text() for name in files)
    rows = re.findall(r"(?:CALL\(|NEW\(\d+, )(\w+)\),\s+CALL_(\w+)([^}]*)}", table)
    never = ("PASSES", "ABSENT", "LIST", "CLONE")
    names = [
        name for name, kind, rest in rows if kind not in never and "WHEN" not in rest and name != "ioctl"
    ]
    if not {"openat", "execve", "unlinkat"} <= set(names):
        raise Unavailable("cannot read the table in tracer/syscall/table.c")
    return names


def strace_log(scratch: Scratch) -> Path:
    return scratch.root / "strace.log"


def strace(scratch: Scratch) -> Mode:
    calls = ",".join("?" + name for name in supervised_calls())
    words = [need("strace"), "-f", "--seccomp-bpf", "-y", "-o", str(strace_log(scratch)), f"--trace={calls}"]
    return Mode("strace", lambda _: words)


def bubblewrap(scratch: Scratch) -> Mode:
    words = [need("bwrap"), *"--ro-bind / / --dev /dev --proc /proc --unshare-pid --die-with-parent".split()]
    for writable in ("/tmp", "/var/tmp", str(scratch.root)):
        words += ["--bind", writable, writable]
    return Mode("bubblewrap", lambda _: words)


def sandbox_runtime(scratch: Scratch) -> Mode:
    folder = INSTALLS / "sandbox-runtime"
    program = shutil.which("srt") or shutil.which("srt", path=folder / "node_modules/.bin") or ""
    if not program:
        raise Unavailable(f"get it with: npm install --prefix {folder} @anthropic-ai/sandbox-runtime")
    for helper in ("node", "bwrap", "socat", "rg"):
        need(helper)

    def prefix(workspace: Path) -> list[str]:
        files = {"denyRead": ["~/.ssh"], "allowWrite": [str(workspace), "/tmp"], "denyWrite": []}
        settings = scratch.root / "srt.json"
        settings.write_text(
            json.dumps({"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": files})
        )
        return [program, "--settings", str(settings), "--"]

    return Mode("sandbox-runtime", prefix)


def make_mode(name: str, scratch: Scratch, binary: Path) -> Mode:
    if name == "native":
        return Mode(name, lambda _: [])
    if name in AGENTTRACE_FLAGS:
        return Mode(
            name, lambda work: [str(binary), "run", *AGENTTRACE_FLAGS[name], "--workspace", str(work), "--"]
        )
    if name in BARE_FILTERS:
        tracer = need(str(binary.parent / "bench/bare"))
        return Mode(name, lambda _: [tracer, BARE_FILTERS[name]])
    return {"strace": strace, "bubblewrap": bubblewrap, "sandbox-runtime": sandbox_runtime}[name](scratch)
