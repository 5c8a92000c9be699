"""--tasks, --judge, and the report on several sessions."""

import json

import pytest
from batches import Project
from harness import put


@pytest.fixture
def project(box):
    return Project(box)


def test_the_first_failure_stops_the_run_and_starting_again_skips_what_is_done(box, project):
    project.plan("echo 1 >>log", "echo 2 >>log; test -e fixed || exit 7", "echo 3 >>log")
    result = project.run()
    assert result.returncode == 1 and "task 2 of 3: Task 2" in result.stderr
    assert project.states() == ["passed", "failed", "waiting"]
    assert [task.get("command_status") for task in project.result()["tasks"]] == [0, 7, None]
    assert "+2" in box.cli("diff").stdout and box.cli("undo").returncode == 0
    assert (box.work / "log").read_text() == "1\n"

    put(box.work / "fixed", "")
    assert "Task 1 (done, so skipped)" in project.run("--dry-run").stdout
    assert project.run().returncode == 0 and project.states() == ["skipped", "passed", "passed"]
    assert (box.work / "log").read_text().split() == ["1", "2", "3"]
    assert project.run("--again").returncode == 0 and project.states() == ["passed"] * 3


@pytest.mark.parametrize("ending, start", [("\n", ""), ("\r\n", "\ufeff")])
def test_a_checklist_gives_its_open_items(box, project, ending, start):
    lines = ["- [ ] One", "  do: echo 1 >>log", "- [x] Two", "  do: echo 2 >>log", "```", "- [ ] Code", "```"]
    lines += ["- no task", "10. [ ] Three", "    - [ ] a detail", "    do: echo 3 >>log"]
    project.tasks = box.root / "TODO.md"
    project.tasks.write_bytes((start + ending.join(lines)).encode())
    assert project.run().returncode == 0 and project.states() == ["passed", "skipped", "passed"]
    assert (box.work / "log").read_text().split() == ["1", "3"]


def test_files_run_in_the_order_of_their_numbers_and_an_agent_cannot_add_one(box, project):
    project.tasks = box.work / "tasks"
    put(project.tasks / "10.md", "do: echo 10 >>log")
    put(
        project.tasks / "9.md",
        "do: echo 9 >>log; echo 'do: echo planted >>log' | tee tasks/10.md >tasks/11.md",
    )
    assert project.run().returncode == 0 and (box.work / "log").read_text().split() == ["9", "10"]


@pytest.mark.parametrize(
    "flags, problem",
    [
        (["--tasks", "missing"], "missing"),
        (["--tasks", "README"], "- [ ]"),
        (["--tasks", "README", "--task", "x"], "exclude"),
        (["--judge", "good"], "--task"),
        (["--task", "x", "--judge", "@missing"], "missing"),
        (["--task", "x", "--commit-allow", "a"], "--commit"),
    ],
)
def test_bad_options_start_nothing(box, project, flags, problem):
    result = box.run("touch", "ran", flags=flags)
    assert result.returncode == 64 and problem in result.stderr and not (box.work / "ran").exists()


def test_the_judge_sees_the_work_and_its_objections_feed_the_next_attempt(box, project):
    project.plan('echo draft >a; cat ~/.ssh/id; true\nagain: echo "$feedback" | tail -n 1 >a')
    # The quotes keep the patterns from matching themselves: the criteria are part of the prompt.
    judge = (
        """case $prompt in *+"be brief"*) echo '**VERDICT: PASS**' ;; """
        """*credentials"-keys"*+"draft"*) echo be brief; echo VERDICT: FAIL ;; esac"""
    )
    assert project.run("--judge", f"judge: {judge}").returncode == 1
    assert project.result()["cause"] == "judge-objected"
    (box.work / "a").unlink()
    result = project.run("--judge", f"judge: {judge}", "--attempts", "2", "--check", "test -s a")
    assert result.returncode == 0, result.stderr
    (task,) = project.result()["tasks"]
    assert [review["verdict"] for review in task["reviews"]] == ["fail", "pass"] and task["attempts"] == 2
    assert "+be brief" in box.cli("diff").stdout
    assert f"the judge, session {task['reviews'][0]['session']}, answers:\nbe brief\n" in result.stderr


@pytest.mark.parametrize(
    "judge",
    [
        "echo fine",
        'echo "$prompt"',
        "echo VERDICT: PASS; echo but no",
        "echo VERDICT: PASS; exit 3",
        "sleep 60",
    ],
)
def test_an_unclear_or_late_answer_is_a_failure(project, judge):
    project.plan("touch a")
    limit = "1s" if "sleep" in judge else "60s"
    result = project.run(
        "--judge", f"judge: {judge}", "--check-timeout", limit, "--attempts", "2", "--commit"
    )
    assert result.returncode == 1 and project.result()["cause"] == "judge-failed"
    assert project.subjects() == []


@pytest.mark.parametrize("flags", [[], ["--audit-only"], ["--rw", "sub"]])
def test_the_judge_can_write_nothing_in_the_workspace(box, project, flags):
    project.plan("mkdir sub; echo work >sub/a")
    tries = "echo x >sub/a; touch b; rm README; mkdir d; chmod +x README; git tag t; grep -q work sub/a &&"
    assert project.run("--judge", f"judge: {tries} echo VERDICT: PASS", *flags).returncode == 0
    assert project.git("status", "--porcelain") == "?? sub/" and not project.git("tag")
    assert not (box.work / "d").exists()


def test_one_report_sums_up_a_batch(box, project):
    project.plan("cat ~/.ssh/id; touch a", "cat ~/.ssh/id")
    put(project.tasks / "1.md", "# <b>One</b> `x`\x1b[2J\ndo: cat ~/.ssh/id; touch a")
    project.run()
    box.run("true")
    label = ["--label", f"batch={project.result()['batch']}"]
    report = json.loads(box.cli("report", *label, "--format", "json").stdout)
    assert [(row["task"], row["exit_status"]) for row in report["sessions"]] == [("1.md", 0), ("2.md", 1)]
    assert [(row["target"], row["count"]) for row in report["denials"]] == [(str(box.key), 2)]
    assert "credential-access" in [finding["id"] for finding in report["findings"]]
    ids = [row["id"] for row in report["sessions"]]
    for form in ("text", "markdown"):
        text = box.cli("report", *ids, "--format", form).stdout
        assert text == box.cli("report", *label, "--format", form).stdout
        assert "1 of 2 sessions succeeded" in text and "Task 2" in text and "\x1b" not in text
    assert "`` <b>One</b> `x`" in text or "``<b>One</b> `x`" in text
    assert box.cli("report", *label, "--fail-on", "denied").returncode == 1
    assert box.cli("report", "--label", "batch=none").returncode == 65
    assert box.cli("report", *ids, "--format", "html").returncode == 64
