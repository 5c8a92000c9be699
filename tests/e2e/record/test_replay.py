"""`replay`: recorded sessions against another policy."""

import json
import shutil

import pytest
from harness import Box
from reading import AWKWARD_NAMES, assert_plain_text, touch_all

WORK = "git init -q; git config user.name N; mkdir d; echo x > d/a; mv d e; rm -r e; cat ~/.ssh/id"


def replay(box, *words):
    result = box.cli("replay", *words, "--format", "json")
    assert result.returncode in (0, 1), result.stderr
    outcome = json.loads(result.stdout)
    assert outcome["differs"] == bool(result.returncode)
    return outcome


def extending(box, **rules):
    return box.policy({"version": 1, "extends": "coding-agent", **rules})


def targets(rows):
    return [(row["operation"], row["target"], row["count"]) for row in rows]


@pytest.mark.parametrize("mode", [[], ["--audit-only"]])
@pytest.mark.parametrize("policy", ["coding-agent", "strict", "observe"])
def test_no_difference_against_the_session_s_own_policy(box, policy, mode):
    box.sh(WORK + "; touch ~/f", flags=["--policy", policy, *mode])
    shown = box.policy(box.cli("policy", "show", "last").stdout)
    for flags in ([], ["--policy", policy], shown):
        outcome = replay(box, *flags)
        assert outcome["counts"].pop("events") == len(box.events())
        assert set(outcome["counts"].values()) == {0}, outcome


def test_newly_denied_newly_allowed_and_unmatched_rules(box):
    box.sh("echo x > notes; cat notes notes; cat ~/.ssh/id")
    rules = [
        {"name": "no-notes", "paths": ["notes"], "operations": ["read"], "decision": "deny"},
        {"name": "idle", "paths": ["/nowhere"], "decision": "deny"},
    ]
    outcome = replay(box, *extending(box, file_rules=rules))
    assert targets(outcome["newly_denied"]) == [("read", f"{box.work}/notes", 2)]
    unmatched = [rule["name"] for rule in outcome["unmatched_rules"]]
    assert "idle" in unmatched and "no-notes" not in unmatched
    text = box.cli("replay", *extending(box, file_rules=rules)).stdout
    assert "now deny (rule no-notes)" in text and "read notes  (2 times)" in text and "idle" in text
    assert targets(replay(box, "--policy", "observe")["newly_allowed"]) == [("read", str(box.key), 1)]


def test_several_sessions_add_up(box):
    databases = []
    for _ in range(2):
        box.run("cat", box.key)
        databases.append(box.database())
    assert replay(box, *databases, "--policy", "observe")["newly_allowed"][0]["count"] == 2


def test_a_database_from_another_machine_keeps_its_variables(box):
    (box.home / ".aws").symlink_to(box.outside)
    (box.outside / "credentials").write_text("x")
    box.sh("echo x > a; cat ~/.ssh/id ~/.aws/credentials")
    assert len(box.events(decision="deny")) == 2
    elsewhere = Box()
    database = elsewhere.root / "copy.db"
    assert box.cli("export", "-o", database).returncode == 0
    shutil.rmtree(box.root)
    assert not replay(elsewhere, database, "--policy", "coding-agent")["differs"]
    rule = {"name": "frozen", "paths": ["${PROJECT_ROOT}/**"], "decision": "deny"}
    outcome = replay(elsewhere, database, *extending(elsewhere, file_rules=[rule]))
    assert targets(outcome["newly_denied"]) == [("create", f"{box.work}/a", 1)]


def test_masked_text_is_undecidable_only_where_a_rule_reads_it(box):
    box.run("true", "--token=hunter2hunter2")
    rule = {"name": "r", "commands": ["true"], "decision": "deny"}
    outcome = replay(box, *extending(box, command_rules=[{**rule, "args_patterns": ["hunter"]}]))
    assert len(outcome["undecidable"]) == 1 and not outcome["differs"]
    outcome = replay(box, *extending(box, command_rules=[rule]))
    assert len(outcome["newly_denied"]) == 1 and not outcome["undecidable"]
    assert not replay(box, "--policy", "coding-agent")["undecidable"]


def test_a_bad_policy_is_named(box):
    box.run("true")
    result = box.cli("replay", *box.policy("version: 1\nfile_rulez: []\n"))
    assert result.returncode == 78 and "policy.yaml:2" in result.stderr


def test_awkward_names_stay_text(box):
    box.sh(touch_all(box.outside, AWKWARD_NAMES))
    assert len(replay(box, "--policy", "observe")["newly_allowed"]) == len(AWKWARD_NAMES)
    for form in ("text", "json"):
        assert_plain_text(box.cli("replay", "--policy", "observe", "--format", form).stdout)


def test_built_in_rules_that_never_matched_are_only_counted_without_all(box):
    box.run("true")
    flags = extending(box, file_rules=[{"name": "idle", "paths": ["/nowhere"], "decision": "deny"}])
    short, whole = box.cli("replay", *flags).stdout, box.cli("replay", *flags, "--all").stdout
    assert "idle" in short and "credentials-keys" not in short and "built in: " in short
    assert "idle" in whole and "credentials-keys" in whole
