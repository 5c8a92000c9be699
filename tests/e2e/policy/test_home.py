"""Private homes: kept, thrown away, and the one that `strict` asks for."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness import AGENTTRACE, IS_ROOT, put, wait_for

PRIVATE = [["--home", "job"], ["--ephemeral-home"], ["--policy", "strict"]]


def homes(box):
    return box.home / ".local/share/agenttrace/homes"


def test_named_home_is_kept_and_apart(box):
    assert box.sh("echo kept > ~/note", ["--home", "job"]).returncode == 0
    assert box.sh("cat ~/note", ["--home", "job"]).stdout == "kept\n"
    assert box.sh("cat ~/note", ["--home", "other"]).returncode != 0
    assert box.run("cat", homes(box) / "job/note").returncode != 0
    assert not (box.home / "note").exists()


@pytest.mark.parametrize("flags", PRIVATE[1:])
def test_ephemeral_home_is_thrown_away_without_following_links(box, flags):
    put(box.work / "precious/file", "")
    script = 'mkdir -p ~/a/b && ln -s "$PWD/precious" ~/a/b/link && chmod 0 ~/a/b ~/a && echo ~'
    result = box.sh(script, flags)
    assert result.returncode == 0, result.stderr
    assert Path(result.stdout.strip()).parent == homes(box)
    assert list(homes(box).iterdir()) == [] and (box.work / "precious/file").exists()


def test_home_of_a_killed_supervisor_is_removed_later_and_a_live_one_is_not(box):
    supervisor = box.spawn(AGENTTRACE, "run", "--ephemeral-home", "sh", "-c", "touch up; exec sleep 600")
    wait_for((box.work / "up").exists)
    (left,) = homes(box).iterdir()
    os.utime(left, (0, 0))
    box.run("true", flags=["--ephemeral-home"])
    assert left.exists()
    supervisor.kill()
    supervisor.wait()
    box.run("true", flags=["--ephemeral-home"])
    assert not left.exists()


@pytest.mark.parametrize("flags", PRIVATE)
def test_seeded_with_settings_but_no_secrets(box, flags):
    put(box.home / ".claude/settings.json", {"model": "big", "env": {"ANTHROPIC_API_KEY": "plain-secret"}})
    put(box.home / ".claude/history.jsonl", "")
    result = box.sh(
        "test ! -e ~/.claude/history.jsonl && cat ~/.claude/settings.json", [*flags, "--agent=claude"]
    )
    assert json.loads(result.stdout) == {"model": "big", "env": {"ANTHROPIC_API_KEY": ""}}


@pytest.mark.parametrize("flags", PRIVATE)
def test_skills_are_read_only_and_the_real_home_stays_protected(box, flags):
    put(box.home / ".agents/skill", "shared\n")
    result = box.sh(
        f"cat ~/.agents/skill; echo changed > ~/.agents/skill; cat {box.key}; git config user.name", flags
    )
    assert result.stdout == "shared\nTest\n"
    assert (box.home / ".agents/skill").read_text() == "shared\n"


def test_seeding_follows_no_link_that_a_session_left(box):
    put(box.home / ".codex/config.toml", "model = 'big'\n")
    assert box.sh(f"ln -s {box.outside} ~/.codex", ["--home", "job"]).returncode == 0
    assert box.run("true", flags=["--home", "job", "--agent", "codex"]).returncode == 0
    assert list(box.outside.iterdir()) == []


def test_a_chosen_home_has_no_login_and_strict_keeps_a_refreshed_one(box):
    login = box.home / ".codex/auth.json"
    put(login, "old\n")
    assert box.sh("test ! -e ~/.codex/auth.json", ["--ephemeral-home", "--agent", "codex"]).returncode == 0
    agent = shutil.copy("/bin/sh", box.outside / "codex")
    result = box.run(agent, "-c", "echo new > ~/.codex/auth.json", flags=["--policy", "strict"])
    assert (result.returncode, login.read_text()) == (0, "new\n")


@pytest.mark.parametrize("make, kept", [("echo new >", "new\n"), ("mkfifo", "old\n")])
def test_only_a_file_is_written_back_as_the_login(box, make, kept):
    login = box.home / ".codex/auth.json"
    put(login, "old\n")
    put(box.home / ".config/agenttrace/agents/helper.yaml", {"login": {"files": [".codex/auth.json"]}})
    script = f"cd ~/.codex && {make} saved && mv saved auth.json"
    result = box.sh(script, ["--policy", "strict", "--agent", "helper"])
    assert (result.returncode, login.read_text()) == (0, kept), result.stderr


def test_a_home_on_the_command_line_beats_a_configured_one(box):
    named = box.sh("echo ~", ["--home", "job"], env={"AGENTTRACE_EPHEMERAL_HOME": "1"})
    assert named.stdout == f"{homes(box)}/job\n"
    ephemeral = box.sh("echo ~", ["--ephemeral-home"], env={"AGENTTRACE_HOME": "job"})
    assert ephemeral.returncode == 0 and not Path(ephemeral.stdout.strip()).exists()


def test_strict_has_its_own_temporary_directory(box):
    result = box.sh("mktemp", ["--policy", "strict"])
    assert result.returncode == 0 and not Path(result.stdout.strip()).parent.exists()


@pytest.mark.parametrize(
    "flags", [["--home", "../x"], ["--home", "a/b"], ["--home", "a", "--ephemeral-home"]]
)
def test_bad_options(box, flags):
    assert box.run("true", flags=flags).returncode == 64


def test_dry_run_makes_no_home(box):
    assert box.run("true", flags=["--dry-run", "--home", "job"]).returncode == 0
    assert not homes(box).exists()


@pytest.mark.skipif(not IS_ROOT, reason="only root can change users")
@pytest.mark.parametrize("flags", PRIVATE[1:])
def test_private_home_belongs_to_the_chosen_user(box, flags):
    box.root.chmod(0o755)
    result = box.sh("touch ~/new ~/.gitconfig && rm $(mktemp) && echo ~", [*flags, "--user", "65534"])
    assert result.returncode == 0, result.stderr
    assert not Path(result.stdout.strip()).exists()


@pytest.mark.parametrize("flags, listed", [(["--policy", "strict"], False), (["--home", "kept"], True)])
def test_files_in_a_home_that_is_thrown_away_are_not_listed(box, flags, listed):
    box.sh("touch ~/at-home; touch in-project", flags=flags, check=True)
    for command in "steps", "report":
        created = [line for line in box.cli(command).stdout.splitlines() if " created " in line]
        assert any("in-project" in line for line in created)
        assert any("at-home" in line for line in created) == listed
