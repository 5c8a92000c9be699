"""--commit and the inspection of each commit."""

import os
import signal

import pytest
from background import finish
from batches import Project
from harness import put, wait_for

KEY = "ghp_" + "a1B2" * 9


@pytest.fixture
def project(box):
    return Project(box)


def test_a_commit_holds_exactly_the_tasks_paths_and_names_its_session(box, project):
    for name in ("staged", "edited", "gone", "d/moved", ".gitignore"):
        put(box.work / name, "*.log\n")
    project.git("add", ".")
    project.git("commit", "-qm", "More")
    put(box.work / "staged", "mine\n")
    project.git("add", "staged")
    put(box.work / "edited", "mine\n")
    put(box.work / "untracked", "mine\n")
    before = project.git("status", "--porcelain")
    project.plan("echo >>README; rm gone; mv d e; touch ':(a) *' x.log edited; git add -A", "true")
    result = project.run("--commit")
    assert result.returncode == 0, result.stderr
    assert project.subjects() == ["More", "Task 1"]
    assert project.files() == [":(a) *", "README", "d/moved", "e/moved", "gone"]
    assert project.git("status", "--porcelain") == before
    trailers = dict(
        line.split(": ") for line in project.git("log", "-1", "--format=%(trailers)").splitlines()
    )
    assert (
        box.cli(
            "verify", trailers["Agenttrace-Session"], "--expect", trailers["Agenttrace-Digest"]
        ).returncode
        == 0
    )


def test_the_agents_own_commits_are_folded_in_so_that_they_are_inspected(project):
    project.plan(f"echo {KEY} >a; git add a; git commit -qm leak; echo clean >a; git commit -qam fix")
    assert project.run("--commit").returncode == 0
    assert project.subjects() == ["Task 1"] and KEY not in project.git("log", "-p")


@pytest.mark.parametrize(
    "script, path, reason",
    [
        ("echo token = $(cat ../key) >config.py", "config.py", "secret on line 1"),
        ("echo DB_PASSWORD=hunter2hunter2 >.env", ".env", "secret"),
        ("head -c 6000000 /dev/zero >'big file'", "big file", "larger than"),
        ("echo 'pre-commit: {}' >lefthook.yml", "lefthook.yml", "runs later"),
        (
            "mkdir -p .github/workflows; echo on: push >.github/workflows/x.yml",
            ".github/workflows/x.yml",
            "runs later",
        ),
        ("echo more >>mine", "mine", "uncommitted work"),
    ],
)
def test_a_refusal_names_the_path_and_the_option_that_permits_it(box, project, script, path, reason):
    put(box.root / "key", KEY)
    put(box.work / "mine", "mine\n")
    project.plan(script)
    result = project.run("--commit", "--audit-only")
    assert result.returncode == 1 and project.result()["cause"] == "commit-refused"
    (refusal,) = project.result()["tasks"][0]["refusals"]
    assert refusal.startswith(path) and reason in refusal and "--commit-allow" in refusal
    assert refusal in result.stderr and KEY not in result.stderr
    assert project.subjects() == [] and (box.work / path).exists() and not project.git("diff", "--cached")
    assert project.run("--commit", "--audit-only", "--commit-allow", path).returncode == 0
    assert project.files() == [path]


def test_a_secret_that_the_file_had_before_is_not_the_tasks(box, project):
    put(box.work / "README", f"{KEY}\n")
    project.git("commit", "-qam", "Mine")
    project.plan("echo 'postgres://me:secret@localhost/db' >>README")
    assert project.run("--commit").returncode == 0


def test_hooks_run_supervised_and_can_refuse(box, project):
    project.script(box.work / ".git/hooks/pre-commit", "sh ./lint.sh")
    project.plan(
        f"echo 'touch {box.outside}/escaped; echo $AGENTTRACE_SESSION >/dev/stderr; test -e ok' >lint.sh"
    )
    assert project.run("--commit").returncode == 1 and project.result()["cause"] == "commit-failed"
    put(box.work / "ok", "")
    assert project.run("--commit").returncode == 0 and project.files() == ["lint.sh"]
    assert not (box.outside / "escaped").exists()
    assert box.events(target=box.outside / "escaped", decision="deny")


@pytest.mark.parametrize(
    "hook, script",
    [
        ("pre-commit", "cp ../key added; git add added"),
        ("pre-commit", "cp ../key a; git add a"),
        ("post-commit", "test -e once || { touch once; git commit -q --allow-empty -m more; }"),
    ],
)
def test_a_hook_cannot_slip_anything_in(box, project, hook, script):
    put(box.root / "key", KEY)
    project.script(box.work / ".git/hooks" / hook, script)
    project.plan("echo >a")
    assert project.run("--commit").returncode == 1 and project.subjects() == []


def test_nothing_of_the_agents_runs_outside_a_session(box, project):
    planted = f'test -n "$AGENTTRACE_SESSION" || touch {box.outside}/escaped; cat'
    project.git("config", "filter.x.clean", f"sh {box.work}/tool")
    project.git("config", "core.fsmonitor", f"sh {box.work}/tool </dev/null #")
    for hook in ("reference-transaction", "post-index-change", "pre-push"):
        project.script(box.work / ".git/hooks" / hook, f"sh {box.work}/tool </dev/null")
    (box.work / "bin").mkdir()
    project.plan(
        f"echo '{planted}' | tee tool >bin/git; chmod +x bin/git; "
        "echo '* filter=x' >.gitattributes; echo >>README"
    )
    result = project.run(
        "--push", "origin", "--commit-allow", ".", env={"PATH": f"{box.work}/bin:/usr/bin:/bin"}
    )
    assert result.returncode == 0, result.stderr
    assert project.subjects(remote=True) == ["Task 1"] and not (box.outside / "escaped").exists()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("place", ["agent", "check", "judge", "pre-commit", "post-commit", "pre-push"])
def test_an_interruption_loses_nothing_and_pushes_nothing_unchecked(box, project, place, how):
    signs = box.root / "signs"
    signs.mkdir()
    pause = dict.fromkeys(["agent", "check", "judge"], "true")
    pause[place] = f"test -e {box.root}/go || {{ touch {signs}/paused; sleep 60; }}"
    if "-" in place:
        project.script(box.work / ".git/hooks" / place, pause[place])
    put(box.work / "mine", "mine\n")
    project.plan(f"test -e {box.root}/go || echo work >a; {pause['agent']}; echo >b", "echo >c")
    judge = f"judge: {pause['judge']}; echo VERDICT: PASS"
    flags = ["--push", "origin", "--rw", signs, "--check", pause["check"], "--judge", judge]
    run = box.spawn(*project.command(*flags), start_new_session=True)
    wait_for((signs / "paused").exists)
    os.killpg(run.pid, how) if how == signal.SIGINT else run.kill()
    assert finish(run)[0] == (130 if how == signal.SIGINT else -9)
    assert project.subjects(remote=True) == [] and (box.work / "a").read_text() == "work\n"

    put(box.root / "go", "")
    result = project.run(*flags)
    assert result.returncode == 0, result.stderr
    assert project.subjects(remote=True) == ["Task 1", "Task 2"] and project.files("HEAD~") == ["a", "b"]
    assert project.git("status", "--porcelain") == "?? mine"
