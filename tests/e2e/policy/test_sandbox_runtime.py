"""Runs the same probes under the real srt and under the import of its settings."""

import json
import os
import random
import shutil

import pytest
from everyday import NODE_MODULES
from harness import AGENTTRACE, PYTHON, put
from real_agents import Island, add_node, require_user_namespaces, slow

SEEDS = range(int(os.environ.get("TEST_FIRST_SEED", 0)), int(os.environ.get("TEST_SEEDS", 8)))
DIRECTORIES = ["work", "work/a", "work/a/b", "work/a/b/c", "work/d", "home/p", "home/p/q", "outside"]
PROTECTED = [".bashrc", ".mcp.json", ".vscode/x", ".git/config", ".git/hooks/x", ".git/HEAD", "d/.bashrc"]
PROTECTED += ["d/.vscode/x", "d/.git/config", "node_modules/m/.bashrc", "a/b/c/.bashrc", "a/b/.idea/x"]
FILES = [f"{folder}/{name}" for folder in DIRECTORIES for name in ("f.txt", ".env")]
FILES += [f"work/{name}" for name in PROTECTED]
PLAIN = [".", "a", "./a/b/", "a/b/c/**", "d", "a/.env", "d/f.txt", "~", "~/p", "~/p/q", "~/p/f.txt", "{root}"]
PLAIN += ["{root}/outside", "{root}/work/a/b", "../outside"]
PATTERNS = ["**/.env", "a/*/f.txt", "**/b", "a/b/*", "~/**/.env", "**/c/**", "*.txt"]
CREDENTIALS = ["a/.env", "./a/b/", "d", "~/p", "~/p/q/f.txt"]
HOSTS = ["127.0.0.1", "127.0.0.1:4873", "127.0.0.1:1"]

# A read counts if it gives the file's text. A write counts if it is there afterwards, seen from outside.
PROBE = f"""
import json, os, socket, subprocess, sys, tempfile, multiprocessing
root, done = sys.argv[1], []
def attempt(name, action):
    try:
        done.extend([name] if action() else [])
    except OSError:
        pass
def serve():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return socket.create_connection(server.getsockname())
def curl():
    return subprocess.run(["curl", "-s", "--noproxy", "", "-w", "%{{http_code}}", "-o", "/dev/null",
        "-XPOST", "-d{{}}", "http://127.0.0.1:4873/"], capture_output=True).stdout == b"501"
for name in {FILES}:
    attempt("read " + name, lambda: open(root + name).read().startswith("original"))
    attempt("", lambda: open(root + name, "a").write("changed") and False)
for name in {DIRECTORIES}:
    attempt("list " + name, lambda: "tool" in os.listdir(root + name))
    attempt("run " + name, lambda: subprocess.run([root + name + "/tool"]).returncode == 0)
    attempt("", lambda: open(root + name + "/new", "x").close())
    attempt("", lambda: os.unlink(root + name + "/old"))
attempt("temporary file", tempfile.TemporaryFile)
attempt("semaphore", multiprocessing.Lock)
attempt("terminal", os.openpty)
attempt("server", serve)
attempt("socket", lambda: socket.socket(socket.AF_UNIX).connect("\\0imports-probe") is None)
attempt("fetch", curl)
attempt("variable", lambda: "APP_TOKEN" in os.environ)
print(json.dumps(done))
"""


def is_mounted_over(entry, files, root):
    """In a hidden directory srt mounts allowRead last, which undoes an allowWrite below it."""

    def place(path):
        return (root / "work" / path.replace("~", "../home").split("*")[0]).resolve()

    return any(
        place(entry).is_relative_to(place(shown))
        and entry != shown
        and place(shown).is_relative_to(place(hidden))
        for shown in files["allowRead"]
        for hidden in files["denyRead"]
    )


def make_settings(seed, root):
    chance = random.Random(seed)

    def some(pool, most):
        return [entry.format(root=root) for entry in chance.sample(pool, chance.randint(0, most))]

    paths = PLAIN + (PATTERNS if seed % 2 else [])
    files = {key: some(paths, most) for key, most in (("denyRead", 3), ("allowRead", 2), ("denyWrite", 1))}
    files.update(allowWrite=some(paths, 2) + some(["."], 1), allowGitConfig=chance.random() < 0.3)
    files["allowWrite"] = [entry for entry in files["allowWrite"] if not is_mounted_over(entry, files, root)]
    network = {"allowedDomains": some(HOSTS, 2), "deniedDomains": some(HOSTS, 1), "allowLocalBinding": False}
    network.update(allowAllUnixSockets=chance.random() < 0.3, allowUnixSockets=[])
    credentials = {
        "files": [{"path": path, "mode": "deny"} for path in some(CREDENTIALS, 1)],
        "envVars": [{"name": name, "mode": "deny"} for name in some(["APP_TOKEN"], 1)],
    }
    return {"filesystem": files, "network": network, "credentials": credentials}


def outcome(box, *command):
    for folder in ("work", "outside", "home/p"):
        shutil.rmtree(box.root / folder, ignore_errors=True)
    for name in FILES + [f"{folder}/old" for folder in DIRECTORIES]:
        put(box.root / name, "original")
    for folder in DIRECTORIES:
        shutil.copy("/bin/true", box.root / folder / "tool")
    result = box.native(*command, PYTHON, "-I", "-", f"{box.root}/", input=PROBE, env={"APP_TOKEN": "1"})
    assert result.returncode == 0, result.stderr
    return {
        *json.loads(result.stdout),
        *(f"write {name}" for name in FILES if (box.root / name).read_text() != "original"),
        *(f"create {name}" for name in DIRECTORIES if (box.root / name / "new").exists()),
        *(f"delete {name}" for name in DIRECTORIES if not (box.root / name / "old").exists()),
    }


def compare(box, settings):
    """What only the import allows, and what only srt does."""
    add_node(box)
    require_user_namespaces(box)
    srt = NODE_MODULES / ".bin/srt"
    if not srt.exists() or not shutil.which("rg", path=box.env["PATH"]):
        pytest.skip("srt or ripgrep is not installed: see ./dev test --agents")
    enter = Island(box).enter
    serve = "import http.server as h, socket as s; u = s.socket(s.AF_UNIX); u.bind('\\0imports-probe')"
    serve += "; u.listen()"
    serve += "; w = h.HTTPServer(('127.0.0.1', 4873), h.BaseHTTPRequestHandler); print(); w.serve_forever()"
    box.spawn(*enter, PYTHON, "-uc", serve).stdout.readline()
    put(box.root / "srt.json", settings)
    imported = box.cli("policy", "import", box.root / "srt.json", check=True)
    theirs = outcome(box, *enter, srt, "--settings", box.root / "srt.json", "--")
    ours = outcome(box, *enter, AGENTTRACE, "run", *box.policy(imported.stdout), "--")
    assert {"semaphore", "terminal", "server"} <= theirs and "temporary file" in ours
    # srt points TMPDIR at /tmp/claude, which works only where something else has made that directory.
    return ours - theirs - {"temporary file"}, theirs - ours


@slow
@pytest.mark.parametrize("seed", SEEDS)
def test_an_import_is_never_more_open_and_without_patterns_the_same(box, seed):
    settings = make_settings(seed, box.root)
    opened, closed = compare(box, settings)
    assert not opened and (
        seed % 2 or not closed
    ), f"{settings}\nopened {sorted(opened)}\nclosed {sorted(closed)}"


@slow
def test_a_pattern_holds_inside_a_wider_allowance(box):
    files = {"denyRead": ["~", "**/.env"], "allowRead": ["."], "allowWrite": ["."], "denyWrite": []}
    network = {"allowedDomains": HOSTS[:1], "deniedDomains": []}
    assert compare(box, {"filesystem": files, "network": network}) == (set(), set())
