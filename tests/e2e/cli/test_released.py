"""What was written against agenttrace 0.1.0 keeps working.

samples/0.1.0/interface.json is what interface() below gave for that version. The policies beside it are what
its `policy show` and `learn` printed, and config.yaml sets every key that it knew but `user`.
samples/steps-and-grants.json is the same for the version that brought steps, live grants and lists of tasks.
Old records and undo stores have suites of their own.
"""

import hashlib
import json
import re
import shutil

import pytest
from harness import SOURCE, put

SAMPLES = SOURCE / "tests/e2e/cli/samples/0.1.0"


def fields(value, path=""):
    """Each field of a JSON value, with its type."""
    if isinstance(value, dict):
        return {field for key, inner in value.items() for field in fields(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {f"{path}[]"} | {field for inner in value for field in fields(inner, f"{path}[]")}
    return {path} | ({f"{path}: {type(value).__name__}"} if value is not None else set())


def options(text):
    """Each option, whether it takes a value, each of its choices, and whether a variable can set it."""
    found = set()
    for name, value, words in re.findall(
        r"^  (?:-\w, )?(--[\w-]+)(?: (\S+))?(.*?)(?=^  -|\Z)", text, re.M | re.S
    ):
        found.add(f"{name}{' VALUE' if value else ''}")
        found |= {f"{name} {choice}" for choice in value.split("|") if choice.islower()}
        found |= {f"{name} {mark}" for mark in ("[*]", "(repeatable)") if mark in words.split("\n\n")[0]}
    return found


def interface(box):
    commands = re.findall(
        r"^  ([a-z]+(?: [a-z]+)?)  +\S", box.cli("--help").stdout.split("Commands:")[1], re.M
    )
    found = {command: options(box.cli(*command.split(), "--help").stdout) for command in commands}
    (box.work / "old").touch()
    flags = ["--result", box.root / "result", "--check", "true", "--label", "a=b", "--allow", "example.com"]
    box.sh(f"cat {box.key}; rm old; touch new; curl -s http://other.test; true", flags=flags)
    found["--result"] = fields(json.loads((box.root / "result").read_text()))
    for words in ["report"], ["sessions"], ["doctor"], ["replay", "--policy", "observe"]:
        found[f"{words[0]} json"] = fields(json.loads(box.cli(*words, "--format", "json").stdout))
    found["log jsonl"] = fields(
        list(map(json.loads, box.cli("log", "--format", "jsonl").stdout.splitlines()))
    )
    found["steps json"] = fields(json.loads(box.cli("steps", "--format", "json").stdout))
    for view in "events", "processes", "session", "notes", "traffic", "steps", "policies":
        found[f"view {view}"] = {
            f"{row['cid']} {row['name']}" for row in box.query(f"PRAGMA table_info({view})")
        }
    found["log csv"] = set(
        map(str, enumerate(box.cli("log", "--format", "csv").stdout.split()[0].split(",")))
    )
    found["summed report json"] = fields(
        json.loads(box.cli("report", "--label", "a=b", "--format", "json").stdout)
    )

    put(box.root / "tasks.md", "- [ ] touch done\n")
    box.native("sh", "-c", "git init -q && git commit -q --allow-empty -m first", check=True)
    flags = ["--tasks", box.root / "tasks.md", "--commit", "--result", box.root / "result"]
    box.run("sh", "-c", flags=flags, check=True)
    found["--tasks --result"] = fields(json.loads((box.root / "result").read_text()))
    return found


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
@pytest.mark.parametrize("sample", ["0.1.0/interface.json", "steps-and-grants.json"])
def test_every_option_field_and_column_is_still_there(box, sample):
    now, then = interface(box), json.loads((SAMPLES.parent / sample).read_text())
    assert len(then["run"]) > 60 and len(then["report json"]) > 100
    assert {part: lost for part in then if (lost := set(then[part]) - now[part])} == {}


@pytest.mark.parametrize("name", ["coding-agent", "strict", "learned"])
def test_a_printed_policy_still_runs_and_denies(box, name):
    result = box.sh(f"touch new; cat {box.key}", flags=["--policy", SAMPLES / f"{name}.yaml"])
    assert (box.work / "new").exists() and result.returncode == 1, result.stderr
    assert [row["rule"] for row in box.events(target=box.key)] == ["credentials-keys"]


def test_a_configuration_with_every_key_loads(box):
    (box.home / ".config/agenttrace").mkdir(parents=True)
    shutil.copy(SAMPLES / "config.yaml", box.home / ".config/agenttrace")
    result = box.sh("echo $GREETING; cat private/file")
    assert result.stdout == "hello\n" and result.returncode == 1, result.stderr
    assert json.loads(box.query("SELECT labels FROM session")[0]["labels"]) == {"team": "example"}


def test_saved_grants_and_a_list_of_finished_tasks_are_still_read(box):
    def key(text):
        return hashlib.sha256(text.encode()).hexdigest()

    put(
        box.home / ".config/agenttrace/grants.yaml",
        f"grants:\n  - {{workspace: {box.work}, rw: {box.outside}}}\n",
    )
    progress = {"version": 1, "done": {key("0 touch first"): {"session": "3f2a9c1b7d04", "commit": None}}}
    put(box.sessions.parent / f"tasks/{key(str(box.work))[:16]}.json", progress)
    put(box.root / "tasks.md", "- [ ] touch first\n- [ ] touch ../outside/second\n")
    box.run("sh", "-c", flags=["--tasks", box.root / "tasks.md"], check=True)
    assert not (box.work / "first").exists() and (box.outside / "second").exists()
