"""Steps and their labels with the real agents. These run with `./dev test --agents`."""

import json
import shlex

import pytest
from real_agents import AGENTS, FIRST, SECOND, Island, check_two_prompts, set_up, slow, two_prompts

pytestmark = slow

# One conversation of two prompts. All but pi take one prompt at each start, and are resumed.
CONVERSATIONS = {
    "codex": "codex exec {options} {first} && codex exec {options} resume --last {second}",
    "claude": "claude {options} -p -- {first} && claude {options} -c -p -- {second}",
    "gemini": "gemini {options} -p {first} && gemini {options} --resume latest -p {second}",
    "opencode": "opencode run {options} {first} && opencode run {options} -c {second}",
    "pi": "exec pi {options} -p {first} {second}",
}


def listing(box):
    return json.loads(box.cli("steps", "--format", "json").stdout)


@pytest.mark.parametrize("name", AGENTS)
def test_the_last_prompt_is_undone_and_redone(box, name):
    options = shlex.join(set_up(box, name).options)
    script = CONVERSATIONS[name].format(options=options, first=shlex.quote(FIRST), second=shlex.quote(SECOND))
    island = Island(box, two_prompts(box))
    result = island.run("sh", "-c", script, flags=["--agent", name])
    assert result.returncode == 0 and "lack their labels" not in result.stderr, result.stderr
    check_two_prompts(box)


@pytest.mark.parametrize("name", AGENTS)
def test_calls_of_one_answer_each_get_their_own_label(box, name):
    agent = set_up(box, name)
    commands = ["sleep 0.5; touch a.txt", "touch b.txt"]
    flags = ["--policy", "strict", "--task", "go"]
    Island(box, [["together", *commands]]).run(name, *agent.options, flags=flags)

    steps = sorted(listing(box)["steps"], key=lambda step: step["command"])
    assert [(step["command"], step["detail"], step["prompt"]) for step in steps] == [
        (c, c, 1) for c in commands
    ]
    # codex's sandboxes share their mount points: the first one makes them, and the last one removes them.
    kept = [[path for path in step["files"]["created"] if (box.work / path).exists()] for step in steps]
    assert kept == [[f"{box.work}/a.txt"], [f"{box.work}/b.txt"]]


@pytest.mark.parametrize(
    "launcher, options",
    [
        (["npx", "--offline", "codex"], ["-s", "workspace-write"]),
        (["codex"], ["-s", "danger-full-access"]),
    ],
)
def test_codex_behind_npx_and_without_its_sandbox(box, launcher, options):
    set_up(box, "codex")
    modules = next(path for path in box.env["PATH"].split(":") if path.endswith("/node_modules/.bin"))
    (box.work / "node_modules").symlink_to(modules.removesuffix("/.bin"))
    result = Island(box, ["touch a.txt", "ls"]).run(*launcher, "exec", *options, "go")
    steps = [(step["command"], step["tool"]) for step in listing(box)["steps"]]
    assert steps == [("touch a.txt", "exec_command"), ("ls", "exec_command")], result.stderr
