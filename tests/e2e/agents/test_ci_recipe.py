"""The real codex works on an npm project: as docs/guides/ci.md shows, and with the user's settings."""

import json
import re
import shutil

import pytest
import yaml
from batches import Project
from harness import AGENTTRACE, SOURCE, put
from real_agents import DUMMY_KEY, URL, Island, set_up, slow


@pytest.fixture
def project(box):
    set_up(box, "codex")
    if not shutil.which("npm", path=box.env["PATH"]):
        pytest.skip("npm is not installed where this user can run it")
    put(box.work / "package.json", {"name": "app", "version": "1.0.0", "scripts": {"test": "node test.js"}})
    put(box.work / "test.js", "require('assert').equal(1 + 1, 2)")


@slow
def test_the_recipe_passes_on_a_green_project(box, project):
    recipe = re.search(r"```sh\n(.*?)```", (SOURCE / "docs/guides/ci.md").read_text(), re.DOTALL)[1]
    put(box.work / "task.md", "Run the tests.")
    island = Island(box, ["npm test"])
    env = {"PATH": f"{AGENTTRACE.rsplit('/', 1)[0]}:{box.env['PATH']}", "COMMIT": "abc"}
    result = box.native(*island.enter, "sh", "-ec", recipe, env=env)
    assert result.returncode == 0, result.stderr
    assert "node test.js" in island.outputs()[0] and (box.work / "report.md").read_text()
    assert json.loads((box.work / "result.json").read_text())["exit_status"] == 0


def commands_of_job(service):
    github, gitlab = map(
        yaml.safe_load,
        re.findall(r"```yaml\n(.*?)```", (SOURCE / "docs/guides/ci.md").read_text(), re.DOTALL),
    )
    if service == "gitlab":
        return gitlab["tasks"]["script"] + gitlab["tasks"]["after_script"]
    return [step["run"] for step in github["jobs"]["tasks"]["steps"] if "run" in step]


@slow
@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_the_complete_jobs_push_a_branch_and_write_a_report(box, project, service):
    put(box.work / "tasks/1.md", "Add the notes")
    repository = Project(box)
    island = Island(box, ["echo notes >notes.txt; env"])
    env = {
        "PATH": f"{AGENTTRACE.rsplit('/', 1)[0]}:{box.env['PATH']}",
        "PUSH_TOKEN": "fake-token-for-pushing",
        "OPENAI_BASE_URL": URL,
        "GITHUB_RUN_ID": "7",
        "GITHUB_STEP_SUMMARY": "report.md",
        "CI_JOB_ID": "7",
        "CI_PROJECT_URL": str(repository.remote).removesuffix(".git"),
    }
    for command in commands_of_job(service):
        result = box.native(*island.enter, "bash", "-ec", command, env=env)
        assert result.returncode == 0, result.stderr
    assert repository.git("-C", repository.remote, "show", "agent/7:notes.txt") == "notes"
    assert "Add the notes" in (box.work / "report.md").read_text()
    (seen,) = island.outputs()
    assert "HOME=" in seen and env["PUSH_TOKEN"] not in seen and DUMMY_KEY not in seen


@slow
def test_a_command_in_the_sandbox_of_codex_gets_the_registry_and_no_token(box, project):
    put(box.home / ".npmrc", "registry=https://registry.test/\n//registry.test/:_authToken=hush-horse\n")
    island = Island(box, ["cat ~/.npmrc"])
    result = island.run("codex", "exec", "-s", "workspace-write", "go", flags=["--fail-on", "denied"])
    assert result.returncode == 0, result.stderr
    (text,) = island.outputs()
    assert "https://registry.test/" in text and "hush" not in text
