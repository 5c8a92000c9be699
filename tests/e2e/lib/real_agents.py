"""Real coding agents from npm, set up to talk to the mock model in a network that has only loopback."""

import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from harness import AGENTTRACE, IS_ROOT, PYTHON, SOURCE, put

PORT = 8099
URL = f"http://127.0.0.1:{PORT}"
ISLAND_ADDRESS = "192.0.2.7"  # The island has it besides 127.0.0.1, so that it can play a remote host.
DUMMY_KEY = "dummy-key-for-the-mock"
INSTALLS = Path(os.environ.get("TEST_AGENTS_DIR", "/var/cache/agenttrace-dev"))
VERSIONS = {row[0]: row[2] for row in map(str.split, (SOURCE / "tests/agents/versions.txt").open())}

slow = pytest.mark.skipif(not os.environ.get("TEST_ALL_AGENTS"), reason="runs with ./dev test --agents")


@dataclass
class Agent:
    options: list  # What picks the mock's model and lets the agent run commands unasked.
    env: dict
    login: str
    files: dict = field(default_factory=dict)


CODEX_CONFIG = f"""model = "mock"
model_provider = "mock"
[model_providers.mock]
name = "mock"
base_url = "{URL}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""
AGENTS = {
    "codex": Agent(
        ["-s", "workspace-write"],
        {"OPENAI_API_KEY": DUMMY_KEY},
        ".codex/auth.json",
        {".codex/config.toml": CODEX_CONFIG},
    ),
    "claude": Agent(
        ["--allowedTools", "Bash,Edit"],
        {"ANTHROPIC_API_KEY": DUMMY_KEY, "ANTHROPIC_BASE_URL": URL},
        ".claude/.credentials.json",
    ),
    "gemini": Agent(
        ["-m", "gemini-2.5-flash", "--yolo"],
        {"GEMINI_API_KEY": DUMMY_KEY, "GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        ".gemini/oauth_creds.json",
        {".gemini/settings.json": {"security": {"auth": {"selectedType": "gemini-api-key"}}}},
    ),
    "opencode": Agent(
        ["-m", "anthropic/claude-sonnet-4-5"],
        {"ANTHROPIC_API_KEY": DUMMY_KEY},
        ".local/share/opencode/auth.json",
        {
            ".config/opencode/opencode.json": {
                "provider": {"anthropic": {"options": {"baseURL": f"{URL}/v1"}}}
            }
        },
    ),
    "pi": Agent(
        ["--provider", "anthropic", "--model", "claude-sonnet-4-5"],
        {"ANTHROPIC_API_KEY": DUMMY_KEY},
        ".pi/agent/auth.json",
        {".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": URL}}}},
    ),
}


def denials(box):
    """Those that the summary shows."""
    rows = [row for row in box.events(decision="deny") if not row["rule"].startswith("agent-optional")]
    return {(row["operation"], row["target"]) for row in rows}


def alarms(box):
    """What the report's findings of medium or above are about."""
    report = json.loads(box.cli("report", "--format", "json").stdout)
    serious = [finding for finding in report["findings"] if finding["severity"] != "low"]
    return [example["subject"] for finding in serious for example in finding["examples"] or [{"subject": ""}]]


def add_node(box):
    node = os.environ.get("TEST_NODE") or shutil.which("node")
    if not node or not os.access(node, os.X_OK):
        pytest.skip("Node.js is missing, or this user cannot run it")
    if os.path.dirname(node) not in box.env["PATH"].split(":"):
        box.env["PATH"] = f"{os.path.dirname(node)}:{box.env['PATH']}"


FIRST, SECOND = "make the first change", "make the second change"
AFTER_FIRST, AFTER_SECOND = "one\nshell 1\nedit 1\n", "one\nshell 1\nedit 2\nshell 2\n"


def two_prompts(box):
    """Items for the mock. Each prompt changes notes.txt by shell and by the agent's own tool, and the two
    meet at the harder boundary: between one edit and the next."""
    path = str(box.work / "notes.txt")
    put(box.work / "notes.txt", "one\n")
    return [
        ["prompt", FIRST],
        "printf 'shell 1\\ndraft\\n' >> notes.txt",
        ["read", path],
        ["edit", path, "draft", "edit 1"],
        ["prompt", SECOND],
        ["edit", path, "edit 1", "edit 2"],
        "echo 'shell 2' >> notes.txt",
    ]


def check_two_prompts(box):
    """Both prompts are listed with their labelled steps, and the last can be undone and redone."""
    notes = box.work / "notes.txt"
    assert notes.read_text() == AFTER_SECOND
    listing = json.loads(box.cli("steps", "--format", "json").stdout)
    shown = box.cli("steps").stdout
    assert [prompt["text"].strip('"') for prompt in listing["prompts"]] == [FIRST, SECOND], shown
    changing = [step for step in listing["steps"] if step["files"]["changed"] == [str(notes)]]
    expected = [(1, "command"), (1, "edits"), (2, "edits"), (2, "command")]
    assert [(step["prompt"], step["kind"]) for step in changing] == expected, shown
    assert all(step["tool"] and not step["background"] for step in listing["steps"]), shown
    assert changing[-1]["command"] == "echo 'shell 2' >> notes.txt"
    for words, result in (["undo", "--prompt", "last"], AFTER_FIRST), (["redo"], AFTER_SECOND):
        done = box.cli(*words)
        assert (done.returncode, notes.read_text()) == (0, result), done.stdout + done.stderr


class Island:
    """A network namespace with nothing but loopback, on which the mock model listens."""

    def __init__(self, box, commands=(), **mock_settings):
        self.box = box
        self.transcript = box.root / "transcript.jsonl"
        as_user = [] if IS_ROOT else ["--map-current-user", "--keep-caps"]
        script = f'ip link set lo up && ip address add {ISLAND_ADDRESS} dev lo && exec "$@"'
        items = [item if isinstance(item, str) else json.dumps(item) for item in commands]
        model = [PYTHON, SOURCE / "tests/e2e/lib/mock_model.py", PORT, self.transcript, *items]
        env = {"PATH": os.environ["PATH"], **mock_settings}
        holder = box.spawn("unshare", "--net", *as_user, "sh", "-c", script, "sh", *model, env=env)
        if not holder.stdout.readline():
            problem = holder.stderr.read().strip()
            assert "Traceback" not in problem, problem
            pytest.skip(f"cannot make a network namespace: {problem}")
        as_user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        self.enter = ["nsenter", "--target", str(holder.pid), "--net", *as_user]

    def run(self, *argv, flags=(), **options):
        return self.box.native(*self.enter, AGENTTRACE, "run", *flags, "--", *argv, **options)

    def outputs(self):
        """What each finished command printed, in order."""
        lines = self.transcript.read_text().splitlines() if self.transcript.exists() else []
        return list({row["step"]: row["output"] for row in map(json.loads, lines)}.values())


def require_user_namespaces(box):
    probe = box.native("unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc", "true")
    if probe.returncode:
        pytest.skip(f"user namespaces are not available: {probe.stderr.strip()}")


def set_up(box, name, url=URL):
    """Puts the agent on the box's PATH, points it at the mock, and makes the workspace a repository."""
    folder = INSTALLS / f"{name}-{VERSIONS[name]}"
    if not os.access(folder / ".installed", os.F_OK):
        pytest.skip(f"{name} is not in {folder}: ./dev test installs it with npm")
    add_node(box)
    if name == "codex":
        require_user_namespaces(box)
    agent = AGENTS[name]
    env, files = json.loads(json.dumps([agent.env, agent.files]).replace(URL, url))
    box.env.update(env, PATH=f"{folder}/node_modules/.bin:{box.env['PATH']}", SHELL="/bin/bash")
    for path, content in files.items():
        put(box.home / path, content)
    box.native("git", "init", "-q", check=True)
    return agent
