"""Steps of plain programs, and labels from a made-up agent's transcript."""

import json
import re
import subprocess

import pytest
from harness import AGENTTRACE, PYTHON, put, wait_for

# Notes each prompt and call in its transcript, and then acts. Its arguments are a script in Python.
AGENT = f"""#!{PYTHON}
import json, os, subprocess, sys, time
os.makedirs(os.path.expanduser("~/.helper"), exist_ok=True)
LOG = os.path.expanduser("~/.helper/chat.jsonl")
def note(**entry):
    with open(LOG, "a") as log:
        print(json.dumps({{"id": os.urandom(4).hex(), "ms": int(time.time() * 1000), **entry}}), file=log)
def prompt(text):
    time.sleep(0.002)
    note(prompt=text)
def start(command):
    note(tool="Shell", what=command)
    return subprocess.Popen(["sh", "-c", command])
def shell(command):
    start(command).wait()
def write(path, text):
    note(tool="Write", what=path)
    with open(path + ".tmp", "w") as file:
        file.write(text)
    os.rename(path + ".tmp", path)
exec(sys.argv[1])
"""
FIELDS = "json_extract(:line, '$.id'), json_extract(:line, '$.ms')"
PROFILE = {
    "state": "~/.helper/**",
    "steps": {
        "transcripts": "**/.helper/*.jsonl",
        "prompts": f"SELECT {FIELDS}, json_extract(:line, '$.prompt') AS text WHERE text NOT NULL",
        "tool_calls": f"SELECT {FIELDS}, json_extract(:line, '$.what'), json_extract(:line, '$.tool')"
        " AS tool, NULL WHERE tool NOT NULL",
    },
}
TWO_PROMPTS = (
    "prompt('first'); shell('echo 1 > f'); write('f', '2'); prompt('second'); write('f', '3'); shell('rm f')"
)


@pytest.fixture
def helper(box):
    path = box.outside / "helper"
    put(path, AGENT)
    path.chmod(0o755)
    put(box.home / ".config/agenttrace/agents/helper.yaml", PROFILE)
    return path


def listing(box):
    return json.loads(box.cli("steps", "--format", "json").stdout)


def outline(box):
    """Each step's summary, and the names of the files that it created, changed or deleted."""
    return [
        (step["summary"], [path.rsplit("/", 1)[-1] for paths in step["files"].values() for path in paths])
        for step in listing(box)["steps"]
    ]


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_each_command_of_a_script_is_a_step(box, shell):
    box.run(shell, "-c", "touch a; cat a > b; sh -c 'rm a; touch c'; echo > d; echo > e; mkdir f")
    assert outline(box) == [
        ("touch a", ["a"]),
        ("cat a", ["b"]),
        ("rm a; touch c", ["c", "a"]),
        (f"edits by {shell}", ["d", "e"]),
        ("mkdir f", [""]),
    ]
    assert [row["step"] for row in box.events(operation="create")] == [1, 2, 3, 4, 4]
    assert {row["step"] for row in box.events(operation="read", process_id=2)} == {None}


@pytest.mark.parametrize("launcher", [[], ["timeout", "60"], ["sh", "-c", '"$0" "$@"']])
def test_a_program_without_a_profile_has_steps_behind_a_launcher(box, helper, launcher):
    box.run(
        *launcher, helper, "LOG = '/dev/null'; " + TWO_PROMPTS, flags=["--agent", "none", "--rw", box.home]
    )
    commands = [step["command"] for step in listing(box)["steps"] if step["kind"] == "command"]
    assert commands == ["echo 1 > f", "rm f"]


def test_steps_show_their_hosts_denials_and_status(box):
    connect = f"{PYTHON} -c 'import socket; socket.socket().connect_ex((\"127.0.0.1\", 9))'"
    box.sh(f"cat {box.key}; {connect}; sudo true; true")
    first, second = listing(box)["steps"][:2]
    assert (first["exit_status"], [row["summary"] for row in first["denials"]]) == (1, ["read ~/.ssh/id"])
    assert ([row["host"] for row in second["hosts"]], second["denials"]) == (["127.0.0.1:9"], [])
    assert re.search(r"1 \$ cat .*exited 1.*\n +denied +read ~/.ssh/id", box.cli("steps").stdout)


def test_prompts_and_tool_calls_label_the_steps(box, helper):
    box.run(helper, TWO_PROMPTS, flags=["--check", "touch checked; true"])
    rows = box.query("SELECT step, prompt, prompt_text, kind, tool, detail FROM steps")
    assert [tuple(row.values()) for row in rows] == [
        (1, 1, "first", "command", "Shell", "echo 1 > f"),
        (2, 1, "first", "edits", "Write", "f"),
        (3, 2, "second", "edits", "Write", "f"),
        (4, 2, "second", "command", "Shell", "rm f"),
        (5, None, None, "command", None, None),
    ]
    assert [prompt["steps"] for prompt in listing(box)["prompts"]] == [[1, 2], [3, 4]]
    order = r"Prompt 1: first\n.*echo 1 > f\n +created f\n.*Write f\n +changed f\n\nPrompt 2: second\n"
    assert re.search(order, box.cli("steps").stdout)
    assert re.search(order, box.cli("report").stdout)
    assert re.search(r"last changed by step 4: rm f\n +prompt +2: second", box.cli("why", "f").stdout)
    assert box.cli("verify").returncode == 0


def test_labels_arrive_while_the_session_runs(box, helper):
    box.spawn(AGENTTRACE, "run", helper, TWO_PROMPTS + "; shell('touch ready; cat')", stdin=subprocess.PIPE)
    wait_for((box.work / "ready").exists)
    wait_for(lambda: [step["tool"] for step in listing(box)["steps"]][4:] == ["Shell"], "the last label")
    assert [prompt["text"] for prompt in listing(box)["prompts"]] == ["first", "second"]
    assert "(running)" in box.cli("steps").stdout


def test_parallel_calls_and_background_jobs_keep_their_own_changes(box, helper):
    def after(name):
        return f"while ! test -e {name}; do sleep 0.01; done"

    job, slow = f"({after('c')}; sleep 0.2; touch late) &", f"touch a; {after('b')}; touch c"
    script = f"""prompt('go'); shell({job!r}); slow = start({slow!r})
while not os.path.exists('a'): time.sleep(0.01)
shell('touch b'); slow.wait()"""
    box.run(helper, script, flags=["--wait"])
    assert outline(box) == [(job, ["late"]), (slow, ["a", "c"]), ("touch b", ["b"])]
    marks = [(step["detail"], step["background"], step["beside"]) for step in listing(box)["steps"]]
    assert marks == [(job, True, None), (slow, False, None), ("touch b", False, 2)]


@pytest.mark.parametrize(
    "damage",
    [
        "LOG = '/dev/null'",
        "note = lambda **entry: print('{\"role\": [1, 2]}\\n{ not JSON\\0', file=open(LOG, 'a'))",
        "note(); os.unlink(LOG); os.mkfifo(LOG); note = lambda **entry: None",
    ],
)
def test_a_missing_or_strange_transcript_costs_only_the_labels(box, helper, damage):
    assert box.run(helper, f"{damage}; prompt('go'); shell('touch a'); write('b', '')").returncode == 0
    assert outline(box) == [("touch a", ["a"]), ("edits by helper", ["b"])]
    assert "no prompts are known" in box.cli("steps").stderr


def test_a_query_that_fails_is_named_and_costs_only_the_labels(box, helper):
    broken = {**PROFILE, "steps": {**PROFILE["steps"], "prompts": "SELECT nothing"}}
    put(box.home / ".config/agenttrace/agents/helper.yaml", broken)
    result = box.run(helper, "prompt('go'); shell('touch a')")
    assert result.returncode == 0 and "may lack their labels" in result.stderr
    assert outline(box) == [("touch a", ["a"])]


def test_labels_are_masked_escaped_and_can_be_switched_off(box, helper):
    secret = "hunter2-" * 4
    put(box.outside / "prompt", f"\x1b[2J</script> private words {'x' * 3960} {secret}")
    script = f"prompt(open('{box.outside}/prompt').read()); shell('touch a')"
    box.run(helper, script, env={"MY_TOKEN": secret})
    assert b"private words" in box.database().read_bytes() and b"hunter2" not in box.database().read_bytes()
    assert "\x1b" not in box.cli("steps").stdout
    assert "</script> private" not in box.cli("report", "--format", "html").stdout

    box.run(helper, script, flags=["--no-transcript"])
    assert b"private words" not in box.database().read_bytes()
    assert [step["tool"] for step in listing(box)["steps"]] == [None]


def test_a_resumed_conversation_shows_only_this_sessions_prompts(box, helper):
    box.run(helper, "prompt('old'); shell('touch a')")
    box.run(helper, "prompt('new'); shell('touch b')")
    assert [prompt["text"] for prompt in listing(box)["prompts"]] == ["new"]


def test_a_secret_among_a_commands_words_is_masked(box):
    box.sh("echo x > a; /bin/true --token $(echo abcdefghijkl | tr a-l A-L); true")
    assert "--token" in box.cli("steps").stdout and b"ABCDEFGHIJKL" not in box.database().read_bytes()


def test_state_in_a_private_home_is_no_edit(box, helper):
    box.run(helper, "prompt('go'); shell('touch a')", flags=["--home", "private", "--ro", helper])
    assert [(step["summary"], step["prompt"]) for step in listing(box)["steps"]] == [("touch a", 1)]


def test_a_prompt_is_shown_undone_and_redone(box, helper):
    box.run(helper, TWO_PROMPTS + "; prompt('a question'); shell('ls')")
    assert box.cli("diff", "--prompt", "1").stdout.endswith("+2\n\\ No newline at end of file\n")
    assert box.cli("undo", "--prompt", "last").returncode == 0 and (box.work / "f").read_text() == "2"
    assert box.cli("redo").returncode == 0 and not (box.work / "f").exists()
    assert "has no prompt 4" in box.cli("undo", "--prompt", "4").stderr
