"""Real codex and claude work through a list of tasks, with checks, a judge and a push."""

import pytest
from batches import Project
from harness import put
from real_agents import Island, set_up, slow

REVIEW = "You are reviewing"
SCRIPT = [
    ["prompt", REVIEW],
    "cat README; echo spoilt >README",
    ["prompt", "+rough"],
    ["say", "Polish the third file.\nVERDICT: FAIL"],
    ["prompt", REVIEW],
    ["say", "VERDICT: PASS"],
    ["prompt", "Say uno"],
    "echo one >first",
    ["prompt", "Say dos"],
    "echo broken >second",
    ["prompt", "second:broken"],
    "echo two >second",
    ["prompt", "Say tres"],
    "echo rough >third",
    ["prompt", "Polish the third"],
    "echo three >third",
]
# claude shows the model the subjects of recent commits, so the script waits for words from a task's body.
WORDS = ["uno", "dos", "tres"]
TASKS = [f"Write the {name} file" for name in ("first", "second", "third")]


@slow
@pytest.mark.parametrize("name", ["codex", "claude"])
def test_three_tasks_give_three_pushed_commits(box, name):
    project = Project(box)
    agent = set_up(box, name)
    put(project.tasks, "".join(f"- [ ] {task}\n  Say {word}.\n" for task, word in zip(TASKS, WORDS)))
    island = Island(box, SCRIPT)
    flags = ["--tasks", project.tasks, "--result", box.root / "result.json", "--attempts", "2"]
    flags += ["--check", "! grep -rs broken --exclude-dir=.git", "--judge", "Be tidy.", "--push", "origin"]
    result = island.run(name, *agent.options, flags=flags, timeout=600)
    assert result.returncode == 0, result.stderr

    tasks = project.result()["tasks"]
    assert [task["attempts"] for task in tasks] == [1, 2, 2]
    verdicts = [[review["verdict"] for review in task["reviews"]] for task in tasks]
    assert verdicts == [["pass"], ["pass"], ["fail", "pass"]]
    assert project.subjects(remote=True) == TASKS
    assert [project.files(task["commit"]) for task in tasks] == [["first"], ["second"], ["third"]]
    texts = [(box.work / name).read_text() for name in ("README", "first", "second", "third")]
    assert texts == ["first\n", "one\n", "two\n", "three\n"] and not project.git("status", "--porcelain")
    judged = box.query(
        "SELECT * FROM events", database=box.sessions / tasks[0]["reviews"][0]["session"] / "audit.db"
    )
    on_readme = {
        (row["operation"], row["decision"]) for row in judged if row["target"] == f"{box.work}/README"
    }
    assert on_readme == {("read", "allow"), ("write", "deny")}
