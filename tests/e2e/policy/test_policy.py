"""The policy subcommands, and policies at work under the real tracer."""

import shutil
import socket

import pytest
from harness import FAKE_KEY, PYTHON, SOURCE

SAMPLES = SOURCE / "tests/policy/samples"


def verdict(box, *words, **options):
    """The decision and the rule that `policy check` prints."""
    result = box.cli("policy", "check", *words, **options)
    decision, rule = result.stdout.split()[:2]
    assert result.returncode == (0 if decision in ("allow", "audit", "soft_delete") else 1), result.stderr
    return f"{decision} {rule}"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def rule(name, path, decision):
    return f"file_rules:\n  - {{name: {name}, paths: '{path}', decision: {decision}}}\n"


def on_default(box, **sections):
    return box.policy({"extends": "coding-agent", **sections})


def test_check_asks_about_what_a_program_would_reach(box):
    (box.work / "link").symlink_to(box.key)
    assert verdict(box, "read", "link") == "deny credentials-keys"
    assert verdict(box, "delete", "link") == "soft_delete workspace"
    assert verdict(box, "--ro", box.home / ".ssh", "read", "link") == "allow flag-ro"
    assert verdict(box, "rename", "link", ".git") == "deny startup-git-hooks"
    assert verdict(box, "exec", "sudo", "--policy", "x") == "deny privilege-escalation"
    assert verdict(box, "connect", "169.254.0.1:80") == "deny link-local"
    assert verdict(box, "--policy", "strict", "connect", "Example.com:443") == "deny default-network"
    assert verdict(box, "signal", "TERM", "external") == "deny default-signal"
    assert verdict(box, "--policy", "observe", "read", box.sessions) == "deny self-protection"


@pytest.mark.parametrize("ending", ["", "/", "/."])
def test_a_granted_link_does_not_open_the_credentials_it_leads_to(box, ending):
    (box.work / "out").symlink_to(box.key.parent)
    assert verdict(box, "--rw", f"out{ending}", "read", box.key) == "deny credentials-keys"
    assert verdict(box, "--rw", f"{box.key.parent}{ending}", "read", box.key) == "allow flag-rw"


def test_nor_does_a_link_on_the_way_to_a_granted_path(box):
    (box.work / "out").symlink_to(box.key.parent)
    (box.work / "plain").symlink_to(box.outside)
    for path in ("out/id", box.work / "out/id", "../work/out/./id", "out/../.ssh/id"):
        assert verdict(box, "--ro", path, "read", box.key) == "deny credentials-keys"
    assert verdict(box, "--ro", "../home/.ssh/id", "read", box.key) == "allow flag-ro"
    assert verdict(box, "--rw", "plain/new", "create", box.outside / "new") == "allow flag-rw"
    assert verdict(box, "--deny", "plain/../secret", "read", box.root / "secret") == "deny flag-deny"


def test_a_protected_path_can_be_named_from_a_home_that_is_a_link(box):
    home = box.root / "linked"
    home.symlink_to(box.home)
    words = ["policy", "check", "--ro", home / ".ssh/id", "read", box.key]
    assert box.cli(*words, env={"HOME": str(home)}).returncode == 0
    assert box.cli(*words).returncode == 1


def test_check_looks_below_a_moved_directory(box):
    write(box.work / "a/b/key", "")
    write(box.work / "c/b/other", "")
    flags = box.policy("extends: coding-agent\n" + rule("keys", "?/b/key", "deny"))
    assert verdict(box, *flags, "rename", "a", "moved") == "deny keys"
    assert verdict(box, *flags, "rename", "c", "moved") == "allow workspace"


def test_check_takes_the_network_options(box):
    allow = ["--allow", "example.com"]
    assert verdict(box, *allow, "connect", "docs.example.com:443") == "allow allow-flag"
    assert verdict(box, *allow, "connect", "example.com:22") == "deny default-network"
    assert verdict(box, "--net", "none", "connect", "example.com:443") == "deny default-network"
    assert (
        verdict(box, "--policy", "strict", "--net", "open", "connect", "a.test:1") == "allow default-network"
    )
    assert verdict(box, "connect", "a.test:1", env={"AGENTTRACE_NET": "none"}) == "deny default-network"


def test_check_takes_an_agent(box):
    state, login = box.home / ".codex/log", box.home / ".codex/auth.json"
    agent = ["--agent", "codex"]
    assert verdict(box, "write", state) == "deny default-write"
    assert verdict(box, *agent, "write", state) == "allow agent-state"
    assert verdict(box, *agent, "--policy", "strict", "write", state) == "deny default-write"
    assert verdict(box, *agent, "--net", "allow", "connect", "api.openai.com:443") == "allow agent-api"
    assert verdict(box, *agent, "--net", "none", "connect", "api.openai.com:443") == "deny default-network"
    own = shutil.copy("/bin/true", box.outside / "codex")
    env = {"PATH": f"{box.outside}:/usr/bin:/bin"}
    assert verdict(box, *agent, "--program", own, "read", login, env=env) == "allow agent-login"
    assert verdict(box, *agent, "--program", "cat", "read", login, env=env) == "deny credentials-agents"


def test_show_prints_the_rules_that_a_run_would_have(box):
    def rules(result):
        return [line for line in result.stdout.splitlines() if line.startswith("  - name:")]

    flags = ["--policy", "strict", "--agent", "codex", "--allow", "example.com"]
    shown = rules(box.cli("policy", "show", *flags))
    assert any("agent-api" in line for line in shown)
    planned = rules(box.cli("run", *flags, "--dry-run", "codex"))
    assert shown == [line for line in planned if "ssh-tunnel" not in line]
    assert not box.sessions.exists()
    box.run("true")
    assert box.cli("policy", "show", "last", "--net", "none").returncode == 64


@pytest.mark.parametrize(
    "words",
    [
        ("raed", "x"),
        ("connect", "example.com"),
        ("read",),
        ("read", ""),
        ("--agent", "nobody", "read", "x"),
        ("--allow", "a b", "read", "x"),
        ("--net", "none", "--allow", "example.com", "read", "x"),
    ],
)
def test_a_bad_question_is_a_usage_error(box, words):
    result = box.cli("policy", "check", *words)
    assert (result.returncode, result.stdout) == (64, "")


def test_layers_merge_in_order_and_policy_replaces(box):
    target = box.outside / "f"
    write(box.home / ".config/agenttrace/policy.yaml", rule("mine", target, "allow"))
    overlay = write(box.root / "overlay.yaml", rule("mine", target, "audit"))
    assert verdict(box, "write", target) == "allow mine"
    assert verdict(box, "--overlay", overlay, "write", target) == "audit mine"
    assert verdict(box, "--deny", "../outside", "--overlay", overlay, "write", target) == "deny flag-deny"
    assert verdict(box, "--policy", "coding-agent", "write", target) == "deny default-write"
    write(box.home / ".config/agenttrace/config.yaml", "policy: strict\n")
    assert verdict(box, "read", target) == "deny default-read"
    assert verdict(box, "write", target, env={"AGENTTRACE_POLICY": "observe"}) == "allow default-write"


def test_extends_is_relative_to_its_file_and_a_cycle_is_refused(box):
    first = write(box.root / "p/first.yaml", "extends: sub/second.yaml\n")
    second = write(box.root / "p/sub/second.yaml", rule("deep", "/x", "audit"))
    assert verdict(box, "--policy", first, "read", "/x") == "audit deep"
    write(second, "name: second\nextends: ../first.yaml\n")
    result = box.run("touch", "ran", flags=["--policy", first])
    assert result.returncode == 78 and "second.yaml:2: extends forms a cycle" in result.stderr
    assert not (box.work / "ran").exists()


def test_a_repository_grants_only_once_trusted_and_unchanged(box):
    text = rule("wide", box.outside / "**", "allow") + "  - {name: narrow, paths: secret, decision: deny}\n"
    policy = write(box.work / ".agenttrace/policy.yaml", text)
    assert verdict(box, "read", "secret") == "deny narrow"
    assert verdict(box, "write", box.outside / "f") == "deny default-write"
    assert "policy trust" in box.run("true").stderr
    assert box.cli("policy", "trust").returncode == 0
    assert verdict(box, "write", box.outside / "f") == "allow wide"
    assert box.cli("policy", "trust", "--revoke").returncode == 0
    assert verdict(box, "write", box.outside / "f") == "deny default-write"
    box.cli("policy", "trust")
    write(policy, text + "# changed\n")
    assert verdict(box, "write", box.outside / "f") == "deny default-write"


def test_show_loads_again_and_a_session_keeps_its_own(box):
    odd = box.outside / "a [b]*$c"
    odd.mkdir()
    flags = box.policy("extends: coding-agent\n" + rule("mine", "/x", "deny")) + ["--rw", odd]
    shown = box.cli("policy", "show", *flags).stdout
    assert f"mine  # from {box.root}/policy.yaml:3" in shown
    assert box.run("true", flags=flags).returncode == 0
    box.policy("extends: observe")
    for text in (shown, box.cli("policy", "show", "last").stdout):
        again = box.policy(text, "again.yaml")
        assert verdict(box, *again, "read", "/x") == "deny mine"
        assert verdict(box, *again, "write", odd / "f") == "allow flag-rw"
        assert verdict(box, *again, "read", box.key) == "deny credentials-keys"


def test_lint_and_run_tell_of_a_shadowed_denial(box):
    shadowed = "extends: coding-agent\n" + rule("wide", "/x/**", "allow")
    flags = box.policy(shadowed + "  - {name: late, paths: /x/y, decision: deny}\n")
    result = box.cli("policy", "lint", flags[1])
    assert result.returncode == 1 and 'policy.yaml:4: rule "late" can never match' in result.stdout
    assert "shadowed" in box.run("true", flags=flags).stderr
    assert box.cli("policy", "lint", box.policy(shadowed)[1]).returncode == 0
    assert box.cli("policy", "lint", box.policy("file_rule: []")[1]).returncode == 78


def test_an_imported_policy_runs(box):
    result = box.cli("policy", "import", SAMPLES / "sandbox-runtime.json")
    assert result.returncode == 0 and "enableWeakerNestedSandbox" in result.stderr
    write(box.home / "private/a", "hidden\n")
    write(box.home / "private/shared/b", "shown\n")
    ran = box.sh("cat ~/private/a ~/private/shared/b; touch made ~/not", box.policy(result.stdout))
    assert ran.stdout == "shown\n" and (box.work / "made").exists() and not (box.home / "not").exists()
    assert box.cli("policy", "import", SAMPLES / "everything.yaml").returncode == 78


def test_routine_git_works(box):
    script = """set -e
        git init -q -b main . && echo a >a && git add a && git commit -qm one
        git init -q --bare hub.git && git remote add origin "$PWD/hub.git" && git push -qu origin main
        git push -q origin main:topic && git fetch -q && git checkout -q topic && git checkout -q main
        git config user.name Someone && git branch -m topic renamed && git gc -q
        git clone -q -b main hub.git copy && git -C copy pull -q && mv copy moved
        git worktree add -q tree renamed && git -C tree commit -q --allow-empty -m two
        git worktree remove tree && git remote remove origin && rm -rf moved
    """
    result = box.sh(script)
    assert result.returncode == 0, result.stderr
    assert box.events(decision="deny") == []


@pytest.mark.parametrize(
    "script",
    [
        "git config core.hooksPath evil",
        "git config alias.st '!evil'",
        "git remote add o ext::evil",
        "echo evil >>.git/config",
        "echo evil >.git/hooks/pre-commit",
        "mv .git/hooks old",
        "mv .git old",
        "echo '#evil' >x && mv x .git/commondir",
    ],
)
def test_git_cannot_be_made_to_run_code(box, script):
    box.native("git", "init", "-q")
    before = (box.work / ".git/config").read_text()
    assert box.sh(script).returncode != 0
    assert (box.work / ".git/config").read_text() == before
    assert box.events(decision="deny")[0]["rule"].startswith("startup-git")
    assert box.sh(script, ["--policy", "observe"]).returncode == 0


def test_a_worktree_gets_its_git_directory_but_a_forged_pointer_does_not(box):
    main = box.outside / "main"
    box.native("sh", "-ec", f"git init -q {main}; cd {main}; git commit -q --allow-empty -m one")
    write(box.work / ".git", f"gitdir: {main}/.git\n")
    assert verdict(box, "create", main / ".git/x") == "deny default-write"
    (box.work / ".git").unlink()
    box.native("git", "-C", main, "worktree", "add", box.work)
    assert box.sh("git commit -q --allow-empty -m two").returncode == 0
    assert verdict(box, "create", main / ".git/hooks/pre-commit") == "deny startup-git-hooks"
    assert verdict(box, "write", main / ".git/worktrees/work/commondir") == "deny startup-git-pointers"
    assert verdict(box, "write", ".git") == "deny startup-git-pointers"


def test_redirects_and_absorb_take_effect(box):
    write(box.work / "real", "real\n")
    write(box.work / "decoys/real", "decoy\n")
    redirect = {"decision": "redirect"}
    flags = on_default(
        box,
        file_rules=[{"name": "f", "paths": "real", "redirect_to": "decoys", **redirect}],
        command_rules=[
            {"name": "c", "commands": "rm", "redirect_to": {"command": "echo", "args": "kept"}, **redirect},
            {"name": "d", "commands": "id", "redirect_to": "date", **redirect},
            {"name": "no-date", "commands": "date", "decision": "deny"},
        ],
        signal_rules=[{"name": "s", "signals": "TERM", "target": "self", "decision": "absorb"}],
    )
    result = box.sh("cat real; rm x; id || echo judged; kill $$; echo alive", flags)
    assert result.stdout == "decoy\nkept x\njudged\nalive\n"


def test_an_unknown_bundle_is_answered_with_those_that_exist(box):
    result = box.run("true", flags=["--with", "github"])
    assert result.returncode == 78 and " gh," in result.stderr


def test_a_socket_opens_by_flag_or_bundle(box):
    path = box.outside / "agent"
    connect = (PYTHON, "-c", f"import socket; socket.socket(socket.AF_UNIX).connect('{path}')")
    env = {"SSH_AUTH_SOCK": str(path)}
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()
        assert box.run(*connect, env=env).returncode == 1
        assert box.run(*connect, env=env, flags=["--socket", path]).returncode == 0
        assert box.run(*connect, env=env, flags=["--with", "gh,ssh-agent"]).returncode == 0
    assert box.run("cat", box.key, flags=["--with", "ssh-agent"]).stdout == ""
    assert box.run("cat", box.key, flags=["--ro", box.key]).stdout == FAKE_KEY
    assert 'did you mean "docker"' in box.run("true", flags=["--with", "dokcer"]).stderr


@pytest.mark.parametrize("option", [["--depth", "1"], ["--after", "dotenv"]])
def test_check_asks_about_a_nested_command_or_a_woken_rule(box, option):
    rules = [{"context": ["nested"], "decision": "deny"}, {"after": "dotenv", "decision": "deny"}]
    dotenv = {"name": "dotenv", "paths": ["**/.env"], "decision": "audit"}
    flags = box.policy({"extends": "coding-agent", "file_rules": [dotenv], "command_rules": rules})
    assert box.cli("policy", "check", *flags, "exec", "true").stdout.startswith("allow")
    assert box.cli("policy", "check", *flags, *option, "exec", "true").stdout.startswith("deny")
