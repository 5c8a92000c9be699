"""What is measured. Each function builds its input in a workspace of its own and returns the command."""

import os
import random
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from scratch import INSTALLS, SOURCE, Scratch, Unavailable, need

MOCK_PORT = 8099
DUMMY_KEY = "dummy-key-for-the-mock"
NPM_TREE = ["eslint@8.57.0", "express@4.19.2"]
CROWD, CROWD_CALLS = 8, 10000

NODE_SCRIPT = """
const {Worker, isMainThread, workerData} = require("worker_threads");
const fs = require("fs/promises");
async function work(part) {
  for (const folder of (await fs.readdir("tree")).filter((_, i) => i % 8 === part)) {
    const names = await fs.readdir(`tree/${folder}`);
    const texts = await Promise.all(names.map(name => fs.readFile(`tree/${folder}/${name}`)));
    await fs.writeFile(`bundle-${part}.tmp`, Buffer.concat(texts));
    await fs.rename(`bundle-${part}.tmp`, `bundle-${part}`);
  }
  await fs.unlink(`bundle-${part}`);
}
if (isMainThread) for (let part = 0; part < 4; part++) new Worker(__filename, {workerData: part});
else work(workerData);
"""

CODEX_CONFIG = f"""model = "mock"
model_provider = "mock"
[model_providers.mock]
name = "mock"
base_url = "http://127.0.0.1:{MOCK_PORT}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""


@dataclass
class Workload:
    workspace: Path
    argv: list[str]
    before: str = ""  # A script to run, untimed, before each round.
    check: str = ""  # A script that must succeed after each round.
    env: dict[str, str] = field(default_factory=dict)
    enter: list[str] = field(default_factory=list)  # Words that go before even the supervisor.
    times_itself: bool = False  # It prints the nanoseconds that one call took.
    needs_loopback: bool = False


def make_tree(top: Path, files: int) -> None:
    """A source tree with a hundred files of about 1.5 KB to a directory."""
    words = random.Random(1)
    lines = [f"int value_{words.getrandbits(40):x} = {words.getrandbits(20)};\n" for _ in range(1000)]
    for number in range(files):
        folder = top / f"d{number // 100}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"f{number}.c").write_text("".join(words.choices(lines, k=50)))


def repository(scratch: Scratch) -> Path:
    work = scratch.folder("repository")
    if not (work / "tree").exists():
        make_tree(work / "tree", 8000)
    return work


def compile_c(scratch: Scratch, jobs: int = 2) -> Workload:
    need("cc")
    work = scratch.folder("compile")
    headers = "".join(
        f"#include <{name}.h>\n" for name in "stdio stdlib string unistd pthread sys/stat".split()
    )
    for n in range(30):
        body = "".join(f'int f{n}_{i}(int x) {{ return printf("%d", x * {i}); }}\n' for i in range(10))
        (work / f"u{n}.c").write_text(headers + body)
    (work / "Makefile").write_text("all: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    return Workload(work, [need("make"), "-s", f"-j{jobs}", "CFLAGS=-O1"], "rm -f *.o", "test -s u29.o")


def grep(scratch: Scratch) -> Workload:
    return Workload(
        repository(scratch), ["grep", "-rc", "value_1234", "tree", "needle"], "echo value_1234 >needle"
    )


def untar(scratch: Scratch) -> Workload:
    work = scratch.folder("untar")
    scratch.shell(f"tar cf {work}/tree.tar tree", repository(scratch))
    return Workload(work, ["sh", "-c", "tar xf tree.tar && rm -r tree"])


def spawn(scratch: Scratch) -> Workload:
    return Workload(scratch.folder("empty"), ["sh", "-ec", "for i in $(seq 300); do /bin/true; done"])


def python_imports(scratch: Scratch) -> Workload:
    modules = (
        "argparse, asyncio, concurrent.futures, csv, dataclasses, decimal, email.mime.multipart, http.server,"
        " json, logging.handlers, multiprocessing, pydoc, sqlite3, tarfile, unittest.mock, urllib.request,"
        " xml.dom.minidom, zipfile"
    )
    return Workload(scratch.folder("empty"), [sys.executable, "-B", "-c", f"import {modules}"])


def git_status(scratch: Scratch) -> Workload:
    git, work = need("git"), repository(scratch)
    # git reads files again that are as new as its index.
    scratch.shell(
        "find tree -exec touch -d yesterday {} +; git init -q; git add tree; git commit -qm tree", work
    )
    return Workload(work, [git, "status", "--short"])


def node_threads(scratch: Scratch) -> Workload:
    node, work = need("node"), repository(scratch)
    (work / "bundle.js").write_text(NODE_SCRIPT)
    return Workload(work, [node, "bundle.js"])


def start_mock_model(scratch: Scratch, commands: list[str]) -> list[str]:
    """Starts it in a network that has only loopback, and returns the words that enter that network."""
    root = os.geteuid() == 0
    model = [
        sys.executable,
        str(SOURCE / "tests/e2e/lib/mock_model.py"),
        str(MOCK_PORT),
        os.devnull,
        *commands,
    ]
    unshare = [need("unshare"), "--net", *([] if root else ["--map-current-user", "--keep-caps"])]
    script = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"'
    holder = subprocess.Popen(
        [*unshare, "sh", "-c", script, "sh", *model], env=scratch.env, stdout=subprocess.PIPE
    )
    scratch.enter_context(holder)
    scratch.callback(holder.kill)
    if not holder.stdout or not holder.stdout.readline():
        raise Unavailable("cannot make a network namespace for the mock model")
    as_user = [] if root else ["--user", "--preserve-credentials"]
    return [need("nsenter"), "--target", str(holder.pid), "--net", *as_user]


def agent_task(scratch: Scratch, name: str, words: list[str], env: dict[str, str]) -> Workload:
    """The agent runs three commands for a model that answers at once."""
    installed = sorted(INSTALLS.glob(f"{name}-*/node_modules/.bin/{name}"))
    if not installed:
        raise Unavailable(f"{name} is not in {INSTALLS}: ./dev test --agents installs it")
    work = scratch.folder(name)
    make_tree(work / "tree", 200)
    scratch.shell("git init -q; git add tree; git commit -qm tree", work)
    enter = start_mock_model(scratch, ["git status", "grep -rc value_1 tree | tail -1", "echo done >result"])
    # A proxy that refuses at once keeps the agent's calls home from waiting for a name server.
    env = env | {"SHELL": "/bin/bash", "HTTPS_PROXY": "http://127.0.0.1:1", "NO_PROXY": "127.0.0.1"}
    argv = [str(installed[-1]), *words]
    return Workload(work, argv, "rm -f result", "test -s result", env, enter, needs_loopback=True)


def codex(scratch: Scratch) -> Workload:
    (scratch.home / ".codex").mkdir()
    (scratch.home / ".codex/config.toml").write_text(CODEX_CONFIG)
    return agent_task(
        scratch, "codex", ["exec", "-s", "workspace-write", "go"], {"OPENAI_API_KEY": DUMMY_KEY}
    )


def claude(scratch: Scratch) -> Workload:
    env = {"ANTHROPIC_API_KEY": DUMMY_KEY, "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{MOCK_PORT}"}
    return agent_task(scratch, "claude", ["-p", "go", "--allowedTools", "Bash"], env)


def npm_ci(scratch: Scratch) -> Workload:
    """Only filling the cache, which is not timed, uses your own registry settings."""
    npm, work = need("npm"), scratch.folder("npm")
    options = [
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--no-update-notifier",
        "--cache",
        str(scratch.home / ".npm"),
    ]
    options.append("--omit-lockfile-registry-resolved=false")  # Else `ci` would ask the registry.
    (work / "package.json").write_text("{}")
    if subprocess.run([npm, "install", *options, *NPM_TREE], cwd=work, capture_output=True).returncode:
        raise Unavailable("npm cannot fetch the packages")
    argv = [npm, "ci", "--offline", *options]
    return Workload(work, argv, "rm -rf node_modules", "test -x node_modules/.bin/eslint")


def delete_files(scratch: Scratch) -> Workload:
    work = scratch.folder("delete")
    make_tree(work / "model", 10000)
    return Workload(work, ["rm", "-r", "tree"], "cp -r model tree")


def overwrite_files(scratch: Scratch) -> Workload:
    work = scratch.folder("overwrite")
    make_tree(work / "tree", 2000)
    return Workload(work, ["sh", "-c", "for f in tree/*/*; do echo >>$f; done"])


def compiled(scratch: Scratch, name: str) -> str:
    program, source = scratch.root / name, SOURCE / f"bench/{name}.c"
    if not program.exists():
        subprocess.run([need("cc"), "-O2", "-D_GNU_SOURCE", "-pthread", "-o", program, source], check=True)
    return str(program)


def calls(scratch: Scratch, kind: str, count: int, idle: int = 0) -> Workload:
    argv = [compiled(scratch, "calls"), kind, str(count), str(idle)]
    return Workload(scratch.folder("calls.d"), argv, times_itself=True)


def crowd(scratch: Scratch) -> Workload:
    """Enough processes that do nothing but open a file to keep the supervisor busy all the time."""
    one = f"{compiled(scratch, 'calls')} open {CROWD_CALLS} &"
    return Workload(scratch.folder("calls.d"), ["sh", "-c", f"{one * CROWD} wait"])


def mixed_threads(scratch: Scratch) -> Workload:
    return Workload(scratch.folder("mix"), [compiled(scratch, "threads"), "mix", "200"])


def stall(scratch: Scratch) -> Workload:
    work = scratch.folder("stall")
    make_tree(work / "tree", 30000)
    return Workload(work, [compiled(scratch, "threads"), "stall"], times_itself=True)


Maker = Callable[[Scratch], Workload]

SIX: dict[str, Maker] = {
    "compile": compile_c,
    "grep": grep,
    "untar": untar,
    "spawn": spawn,
    "python": python_imports,
    "git": git_status,
}
AGENTS: dict[str, Maker] = {"codex": codex, "claude": claude, "npm": npm_ci, "node": node_threads}
STARTUP: dict[str, Maker] = {
    "true": lambda scratch: Workload(scratch.folder("empty"), ["true"]),
    "true-large": lambda scratch: Workload(repository(scratch), ["true"]),
}
CALLS: dict[str, Maker] = {
    "open": lambda scratch: calls(scratch, "open", 10000),
    "missing": lambda scratch: calls(scratch, "missing", 10000),
    "create": lambda scratch: calls(scratch, "create", 4000),
    "rename": lambda scratch: calls(scratch, "rename", 4000),
    "exec": lambda scratch: calls(scratch, "exec", 200),
}
SCALE: dict[str, Maker] = {
    "open-base": CALLS["open"],
    "open-1000-live": lambda scratch: calls(scratch, "open", 10000, idle=1000),
    "open-10x": lambda scratch: calls(scratch, "open", 100000),
}
SATURATION: dict[str, Maker] = {"crowd": crowd, "one-job": lambda scratch: compile_c(scratch, jobs=1)}
THREADS: dict[str, Maker] = {"mix": mixed_threads, "stall": stall}
UNDO: dict[str, Maker] = {"delete": delete_files, "overwrite": overwrite_files}
MEMORY: dict[str, Maker] = {
    "million-opens": lambda scratch: calls(scratch, "open", 1000000),
    "million-names": lambda scratch: calls(scratch, "create", 1000000),
    "3-million-names": lambda scratch: calls(scratch, "create", 3000000),
    "5000-programs": lambda scratch: calls(scratch, "exec", 5000),
    "50000-programs": lambda scratch: calls(scratch, "exec", 50000),
}
