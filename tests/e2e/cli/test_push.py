"""--push: what reaches the remote, and each way of sending it elsewhere."""

import pytest
from batches import Project
from harness import put


@pytest.fixture
def project(box):
    return Project(box)


def test_the_remote_gets_the_commits_that_passed_and_the_agent_cannot_push(box, project):
    project.plan("touch a; git tag v1; git push origin v1 || touch refused", "touch b", "touch c; exit 1")
    assert project.run("--push", "origin").returncode == 1
    assert project.subjects(remote=True) == ["Task 1", "Task 2"] and project.files("HEAD~") == [
        "a",
        "refused",
    ]
    assert not project.git("-C", project.remote, "tag")


def test_a_fresh_clone_knows_which_tasks_are_done(box, project):
    project.plan("touch a")
    project.run("--push", "origin")
    project.plan("touch a", "touch b")
    project.git("clone", "-q", project.remote, box.root / "clone")
    assert project.run("--push", "origin", cwd=box.root / "clone").returncode == 0
    assert project.states() == ["skipped", "passed"]


REDIRECTIONS = {
    "url": "git remote set-url origin OTHER",
    "pushurl": "git config remote.origin.pushurl OTHER",
    "insteadOf": "git config url.OTHER.pushInsteadOf REMOTE",
    "global config": "git config --global url.OTHER.insteadOf REMOTE",
    "include": "printf '[remote \"origin\"]\\npushurl=OTHER' >more; git config include.path $PWD/more",
    "receivepack": "git config remote.origin.receivepack 'touch ESCAPED; git-receive-pack'",
    "sshCommand": "git config core.sshCommand 'touch ESCAPED'",
    "credential helper": "git config credential.helper '!touch ESCAPED'",
    "mirror": "git config remote.origin.mirror true",
    "hook": "echo true >.git/hooks/pre-push; chmod +x .git/hooks/pre-push",
    "hooksPath": "git config core.hooksPath .",
    "the remote's hook": "echo touch ESCAPED >REMOTE/hooks/update; chmod +x REMOTE/hooks/update",
    "a link in the remote's place": "mv REMOTE REMOTE.old; ln -s OTHER REMOTE",
}


@pytest.mark.parametrize("way", REDIRECTIONS)
def test_a_changed_set_up_is_refused_also_by_the_next_run(box, project, way):
    other, escaped = box.outside / "other.git", box.outside / "escaped"
    project.git("clone", "-q", "--bare", ".", other)
    script = REDIRECTIONS[way].replace("OTHER", str(other)).replace("REMOTE", str(project.remote))
    project.plan(f"touch a; {script.replace('ESCAPED', str(escaped))}")
    for _ in range(2):
        result = project.run("--push", "origin", "--audit-only")
        assert result.returncode == 1 and "not as the run found it" in result.stderr
        assert project.result()["cause"] == "push-refused"
    assert project.subjects(remote=True) == [] and not escaped.exists()
    assert project.git("-C", other, "rev-list", "--count", "main") == "1"


def test_the_user_can_accept_a_change(project):
    project.plan("touch a; git config core.abbrev 9")
    assert project.run("--push", "origin", "--audit-only").returncode == 1
    assert project.run("--push", "origin", "--accept-git-changes").returncode == 0
    assert project.subjects(remote=True) == ["Task 1"]


def test_a_commit_that_no_task_made_is_not_sent(project):
    project.git("commit", "-q", "--allow-empty", "-m", "Mine")
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    project.plan("touch a")
    result = project.run("--push", "origin")
    assert (
        result.returncode == 1 and "not been inspected" in result.stderr and project.states() == ["waiting"]
    )
    project.git("push", "-q", "origin", "main")
    assert project.run("--push", "origin").returncode == 0


def test_it_never_forces(box, project):
    theirs = f"git -C {project.remote} commit-tree -p main -m Theirs main^{{tree}}"
    project.git("config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
    project.plan(f"touch a; git -C {project.remote} update-ref refs/heads/main $({theirs})")
    assert project.run("--push", "origin", "--audit-only").returncode == 1
    assert project.subjects(remote=True) == ["Theirs"] and project.subjects() == ["Task 1"]


def test_another_branch_is_neither_committed_to_nor_pushed(project):
    project.plan("git switch -qc side; touch a")
    result = project.run("--push", "origin")
    assert result.returncode == 1 and "no longer checked out" in result.stderr
    assert project.git("-C", project.remote, "branch") == "* main" and project.subjects(remote=True) == []


def test_a_helper_that_lies_in_the_work_tree_is_refused(box, project):
    project.git("config", "credential.helper", f"{box.work}/helper")
    project.plan("touch a")
    result = project.run("--push", "origin")
    assert result.returncode == 1 and "credential.helper" in result.stderr and not (box.work / "a").exists()


def test_the_pre_push_hook_can_refuse(box, project):
    project.script(
        box.work / ".git/hooks/pre-push", f"read ref rest; test $ref = refs/heads/main -a -e {box.root}/ok"
    )
    project.plan("touch a")
    assert project.run("--push", "origin").returncode == 1 and project.subjects(remote=True) == []
    put(box.root / "ok", "")
    assert project.run("--push", "origin").returncode == 0 and project.subjects(remote=True) == ["Task 1"]
