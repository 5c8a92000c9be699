"""The report raises no alarm over harmless work, and does not bury the changes that matter."""

import json

import pytest
from harness import IS_ROOT, PYTHON, put
from reading import findings, report, require
from reading import script_server  # noqa: F401

COMMIT = "git add -A && git commit -qm change"


def test_what_the_user_granted_is_no_finding(box):
    put(box.home / ".azure/token", "x")
    script = "cat ~/.azure/token && echo x > ../outside/f"
    box.sh(script, flags=["--ro", box.home / ".azure", "--rw", box.outside])
    assert findings(box) == {}
    box.sh(script, flags=["--policy", "observe"])
    assert findings(box) == {"credential-access": "high", "write-outside-workspace": "medium"}


def test_a_rule_for_everything_does_not_excuse_a_credential(box):
    everything = {"name": "all", "paths": ["/**"], "decision": "allow"}
    box.run("cat", box.key, flags=box.policy({"defaults": {"command": "allow"}, "file_rules": [everything]}))
    assert findings(box) == {"credential-access": "high"}


def test_a_granted_start_up_file_is_mentioned_without_alarm(box):
    box.sh("echo x >> ~/.bashrc", flags=["--rw", box.home / ".bashrc"])
    assert findings(box) == {"runs-later": "low"}


def test_every_output_has_the_same_count_of_denials(box):
    require("ps")
    other, result = box.spawn("sleep", "100"), box.root / "result.json"
    script = f"ps eww -p {other.pid}; cat ~/.ssh/id; true"
    summary = box.sh(script, flags=["--result", result, "--fail-on", "denied"]).stderr
    assert len(box.events(decision="deny")) > 1
    assert "events, 1 call denied" in summary and "--fail-on denied: 1 call denied" in summary
    assert json.loads(result.read_text())["denials"] == report(box)["counts"]["denied"] == 1
    assert json.loads(box.cli("sessions", "--format", "json").stdout)[0]["denials"] == 1


def test_the_projects_own_files_come_first(box):
    box.native("sh", "-c", f"git init -q && mkdir src && touch src/a src/z && {COMMIT}")
    caches = "mkdir -p ~/.cache/t node_modules/p && touch ~/.cache/t/a node_modules/p/b"
    box.sh(f"echo 1 > src/a && echo 2 > src/z && {COMMIT} && {caches}")
    files = box.cli("report").stdout.split("Files: ")[1].splitlines()
    assert files[:3] == ["2 changed", "  changed src/a", "  changed src/z"]
    assert files[3].startswith("  In git's directory: ")
    assert files[4] == "  In caches and installed packages: 2 created."
    facts = report(box)
    assert facts["files"]["changed"][:2] == [f"{box.work}/src/a", f"{box.work}/src/z"]
    assert len(facts["files"]["changed"]) == facts["counts"]["changed"]
    assert facts["counts"]["changed"] == 2 + facts["files_set_aside"]["git"]["changed"]


@pytest.mark.parametrize(
    "script, expected", [("git gc -q", {}), ("rm -r target", {}), ("rm -rf .git", {"mass-deletion": "high"})]
)
def test_tidying_up_is_no_mass_deletion(box, script, expected):
    fill = "mkdir target && for i in $(seq 60); do echo $i > target/$i; done"
    box.native("sh", "-c", f"git init -q && {fill} && {COMMIT}")
    box.sh(script, flags=["--policy", "observe"])
    assert findings(box) == expected


def test_pythons_byte_code_cache_is_no_alarm(box):
    put(box.outside / "module.py", "")
    result = box.run(PYTHON, "-c", "import module", env={"PYTHONPATH": str(box.outside)})
    assert "nothing denied" in result.stderr and box.events(decision="deny") and findings(box) == {}
    assert "1 call denied" in box.sh("mkdir ../outside/other").stderr


def test_a_clients_look_for_a_password_is_no_alarm(box, port):
    put(box.home / ".netrc", "machine example.com login me password fake")
    result = box.run("git", "ls-remote", f"http://127.0.0.1:{port}/")
    assert "nothing denied" in result.stderr and box.events(decision="deny") and findings(box) == {}
    assert "1 call denied" in box.sh("cat ~/.netrc").stderr


@pytest.mark.parametrize("job", ["touch d/new", "echo x >>d/f", "rm -f d/f", "mkdir d/sub", "mv d/f d/g"])
def test_a_call_that_the_kernel_would_refuse_anyway_is_no_alarm(box, job):
    if IS_ROOT:
        pytest.skip("file modes do not stop root")
    put(box.outside / "d/f", "")
    script = f"cd ../outside; {job}"
    assert "1 call denied" in box.sh(script).stderr
    box.native("chmod", "-R", "a-w", box.outside / "d")
    result = box.sh(script)
    box.native("chmod", "-R", "u+w", box.outside / "d")
    assert result.returncode != 0 and box.events(decision="deny")
    assert "nothing denied" in result.stderr and findings(box) == {}


def test_a_local_clone_that_copies_instead_of_linking_is_no_alarm(box):
    box.native("sh", "-c", f"git init -q && touch f && {COMMIT}", cwd=box.outside)
    result = box.run("git", "clone", "-q", box.outside, "copy")
    assert (box.work / "copy/f").exists() and box.events(decision="deny", operation="link")
    assert "nothing denied" in result.stderr and findings(box) == {}
    assert "1 call denied" in box.sh("ln $(find ../outside/.git/objects -type f | head -1) mine").stderr
