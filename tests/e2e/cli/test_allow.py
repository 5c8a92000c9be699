"""`agenttrace allow`: live and saved grants, and what the record says of them."""

import re
import shlex
import shutil

import pytest
from granting import Shell, waiting
from harness import FAKE_KEY, put
from reading import findings
from servers import ADDRESS, Web


def allow(box, *words, **options):
    result = box.cli("allow", *words, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_denials_number_applies_its_hint_and_the_record_follows(box):
    shell = Shell(box)
    assert not shell(f"touch {box.outside}/a") and shell('"$AGENTTRACE_BINARY" why')
    denial = box.events(decision="deny")[-1]["seq"]
    assert f"read and change {box.outside}" in allow(box, denial)
    assert shell(f"touch {box.outside}/a") and not shell(f"touch {box.root}/b")
    shell.end()

    (change,) = box.events(kind="policy")
    assert change["target"] == f"--rw {box.outside}"
    assert [row["policy"] for row in box.events(operation="create", target=box.outside / "a")] == [0, 1]
    assert box.query("SELECT seq FROM policies")[-1]["seq"] == change["seq"]
    assert box.cli("replay").returncode == 0 and box.cli("verify").returncode == 0
    assert "it would pass now" in box.cli("why", denial).stdout
    assert str(box.outside) in box.cli("learn").stdout
    assert "live-rw" in box.cli("policy", "show", shell.id).stdout
    assert "live-rw" not in box.cli("policy", "show", "--at", denial, shell.id, check=True).stdout


def test_using_a_live_grant_is_no_finding(box):
    put(box.home / ".azure/token", "fake\n")
    shell = Shell(box)
    allow(box, "--rw", box.outside, "--ro", box.home / ".azure")
    assert shell(f"touch {box.outside}/a") and shell("cat ~/.azure/token")
    shell.end()
    assert findings(box) == {"flagged-by-policy": "low"}  # It names the grant itself.


def test_the_summary_does_not_suggest_a_bundle_that_was_granted_live(box):
    shell = Shell(box)
    allow(box, "--with", "ssh-agent")
    shutil.copy("/bin/cat", box.outside / "ssh")
    assert not shell(f"{box.outside}/ssh {box.key}")
    summary = shell.end()
    assert "load it with ssh-add" in summary and "allow with" not in summary


def test_the_command_that_why_prints_works_only_outside(box):
    shell = Shell(box)
    assert not shell(f"touch {box.outside}/a") and shell('"$AGENTTRACE_BINARY" why')
    command = re.search(r"allow now +(.*)", shell.output)[1]
    assert not shell(command) and "inside a session" in shell.output
    assert not shell(f"env -u AGENTTRACE_SESSION {command}")
    assert not shell(f"env -u AGENTTRACE_SESSION {command} --save")
    assert not shell(f"touch {box.outside}/a")
    assert box.native(*shlex.split(command)).returncode == 0
    assert shell(f"touch {box.outside}/a")


def test_a_host_is_allowed_under_a_closed_network(box):
    with Web(box.outside) as server:
        shell = Shell(box, ["--net", "none"])
        fetch = f"curl -sSf http://{ADDRESS}:{server.port}/"
        assert not shell(fetch)
        allow(box, "--allow", f"{ADDRESS}:{server.port}")
        assert shell(fetch) and shell(f"{fetch} --noproxy '*'"), shell.output
        assert shell(f"{fetch} --noproxy '' -x $HTTPS_PROXY"), shell.output


def test_a_credential_opens_only_by_name_and_with_a_warning(box):
    put(box.home / ".aws/credentials", FAKE_KEY)
    shell = Shell(box)
    assert "warning" not in allow(box, "--ro", box.home) and not shell("cat ~/.aws/credentials")
    assert "credential" in allow(box, "--ro", box.home / ".aws") and shell("cat ~/.aws/credentials")


def test_a_bundle_names_the_variable_that_it_cannot_give(box):
    put(box.home / ".config/gh/hosts.yml", FAKE_KEY)
    shell = Shell(box, env={"GH_TOKEN": "ghp_" + "a" * 36})
    assert not shell("cat ~/.config/gh/hosts.yml")
    assert "GH_TOKEN" in allow(box, "--with", "gh")
    assert shell("cat ~/.config/gh/hosts.yml")


@pytest.mark.parametrize("flags", [["--fixed-policy"], ["--require", "landlock"], ["--deny", "../outside"]])
def test_some_sessions_refuse_the_grant(box, flags):
    shell = Shell(box, flags)
    result = box.cli("allow", "--rw", box.outside)
    assert result.returncode == 1 and ("deny" if "--deny" in flags else flags[0]) in result.stderr
    assert not shell(f"touch {box.outside}/a")
    shell.end()
    assert not box.events(kind="policy")


def test_what_cannot_be_opened_is_refused_with_the_reason(box):
    shell = Shell(box)
    result = box.cli("allow", "--rw", box.outside, "--rw", "/etc/hosts")
    assert result.returncode == 1 and "Landlock" in result.stderr
    result = box.cli("allow", "--rw", box.sessions)
    assert result.returncode == 1 and "self-protection" in result.stderr
    assert not shell(f"touch {box.outside}/a")


def test_a_link_that_the_session_planted_does_not_widen_the_grant(box):
    shell = Shell(box)
    assert shell("ln -s ~/.ssh data")
    box.cli("allow", "--rw", "data")
    assert not shell(f"cat {box.key}") and not shell("cat data/id")


def test_a_grant_releases_the_calls_that_wait(box):
    shell = Shell(box, ["--ask"])
    shell.send(f"touch {box.outside}/a")
    waiting(box)
    assert "1 waiting call" in allow(box, "--rw", box.outside)
    assert shell.succeeded()


def test_saved_grants_hold_for_one_workspace_until_removed(box):
    other = box.root / "other"
    other.mkdir()
    touch = ("touch", box.outside / "a")
    allow(box, "--rw", "../outside", "--save")
    assert list(box.work.iterdir()) == []
    assert allow(box, "--list").split() == ["1", "--rw", str(box.outside)]
    result = box.run(*touch)
    assert result.returncode == 0 and "1 grant saved" in result.stderr
    assert box.run(*touch, cwd=other).returncode == 1
    assert box.run(*touch, flags=["--deny", box.outside]).returncode == 1
    assert box.sh("echo >>~/.config/agenttrace/grants.yaml", ["--rw", box.home / ".config"]).returncode != 0
    allow(box, "--remove", "1")
    assert box.run(*touch).returncode == 1


def test_damaged_saved_grants_stop_the_run_and_are_not_overwritten(box):
    saved = box.home / ".config/agenttrace/grants.yaml"
    put(saved, "[unclosed\n")
    result = box.run("true")
    assert result.returncode == 78 and "grants.yaml" in result.stderr
    assert box.cli("allow", "--rw", box.outside, "--save").returncode != 0
    assert saved.read_text() == "[unclosed\n"


def test_with_two_sessions_one_must_be_named(box):
    first, second = Shell(box), Shell(box)
    result = box.cli("allow", "--rw", box.outside)
    assert result.returncode == 65 and first.id in result.stderr and second.id in result.stderr
    allow(box, second.id, "--rw", box.outside)
    assert second(f"touch {box.outside}/a") and not first(f"touch {box.outside}/b")


@pytest.mark.parametrize("words", [[], ["x"], ["0"], ["--save", "--list"], ["--allow", "bad host", "--save"]])
def test_bad_usage_changes_nothing(box, words):
    result = box.cli("allow", *words)
    assert result.returncode in (1, 64) and result.stderr.count("\n") == 1
    assert not (box.home / ".config/agenttrace/grants.yaml").exists()


def test_setting_the_users_denials_aside_is_mentioned(box):
    rule = {"name": "mine", "paths": ["/srv/private/**"], "decision": "deny"}
    put(box.home / ".config/agenttrace/policy.yaml", {"file_rules": [rule]})
    put(box.home / ".config/agenttrace/config.yaml", "deny: [/srv/other]\n")
    assert "aside" not in box.run("true").stderr
    assert "policy.yaml" in box.run("true", flags=["--policy", "strict"]).stderr
    assert "/srv/other" in box.run("true", flags=["--deny", "/srv/third"]).stderr
