"""Agents' state, token stores and providers. A copy of sh stands in for each agent's executable."""

import json
import shutil

import pytest
from harness import put

EXECUTABLES = {"codex": "codex", "claude": "claude", "gemini": "node", "opencode": "opencode", "pi": "node"}

STORES = {
    "codex": [".codex/.credentials.json", ".codex/secrets/local.age", ".codex/.env"],
    "claude": [".claude/.credentials.json", ".config/anthropic/credentials/default.json"],
    "gemini": [".gemini/gemini-credentials.json", ".gemini/mcp-oauth-tokens.json", ".gemini/.env"],
    "opencode": [".local/share/opencode/mcp-auth.json", ".local/share/opencode/opencode.db-wal"],
    "pi": [".pi/agent/auth.json", ".pi/agent/mcp-auth.json"],
}

PLANTS = {
    "codex": [".codex/hooks.json", ".codex/skills/x/SKILL.md", ".codex/rules/x.rules", ".codex/.env"],
    "claude": [".claude/plugins/x/hooks.json", ".claude/settings.json", ".claude/skills/x/SKILL.md"],
    "gemini": [".gemini/extensions/x/gemini-extension.json", ".gemini/policies/x.toml", ".gemini/.env"],
    "opencode": [".config/opencode/plugins/x.ts", ".config/opencode/tools/x.ts"],
    "pi": [".pi/agent/extensions/x.tmp.ts", ".pi/agent/npm/x/index.js", ".pi/agent/bin/git"],
}


def as_agent(box, name, script, *words, flags=(), env=None):
    folder = box.outside / name
    if not folder.exists():
        folder.mkdir()
        shutil.copy("/bin/sh", folder / EXECUTABLES[name])
    executable = folder / EXECUTABLES[name]
    return box.run(executable, "-c", script, *words, flags=["--agent", name, *flags], env=env or {})


def findings(box):
    report = json.loads(box.cli("report", "--format", "json").stdout)
    return [finding for finding in report["findings"] if finding["severity"] != "low"]


def reading(paths):
    """A script in which first the agent, then a command, reads each file."""
    return "; ".join(f'read line < "{path}" && echo "own $line"; cat "{path}"' for path in paths)


@pytest.mark.parametrize("name", STORES)
def test_token_stores_are_for_their_agent_alone(box, name):
    for owner, paths in STORES.items():
        for path in paths:
            put(box.home / path, f"{owner}\n")
    every = [box.home / path for paths in STORES.values() for path in paths]
    assert as_agent(box, name, reading(every)).stdout == f"own {name}\n" * len(STORES[name])


@pytest.mark.parametrize("name", PLANTS)
def test_what_a_later_start_would_load_is_a_finding_even_from_the_agent_itself(box, name):
    script = "; ".join(f'mkdir -p "$(dirname ~/{path})"; echo x > ~/{path}' for path in PLANTS[name])
    assert as_agent(box, name, script).returncode == 0
    (finding,) = findings(box)
    assert all(path in json.dumps(finding) for path in PLANTS[name])


def test_gemini_saves_its_state_through_a_temporary_file_without_a_finding(box):
    script = "mkdir ~/.gemini; cd ~/.gemini; echo {} > .state.json.7.0.tmp; mv .state.json.7.0.tmp state.json"
    assert as_agent(box, "gemini", script).returncode == 0
    assert (box.home / ".gemini/state.json").exists() and not findings(box)


def test_opencodes_interface_may_keep_its_parsers(box):
    script = (
        "mkdir -p ~/.local/share/opentui/tree-sitter && echo x > ~/.local/share/opentui/tree-sitter/p.wasm"
    )
    assert as_agent(box, "opencode", script).returncode == 0 and not findings(box)


def test_the_ps_that_gemini_runs_as_it_starts_is_no_step(box):
    if not shutil.which("ps"):
        pytest.skip("ps is not installed")
    agent = shutil.copy("/bin/sh", box.outside / "gemini")
    assert box.run(agent, "-c", "ps axe; true").returncode == 0
    assert any(row["program"].endswith("/ps") for row in box.events(decision="deny"))
    assert box.query("SELECT kind FROM steps") == []


@pytest.mark.parametrize(
    "script, alarming",
    [
        ("mkdir -p ~/.claude/projects/p; touch ~/.claude/projects/p/t.jsonl ~/.claude/history.jsonl", False),
        ("echo {} > ~/.claude.json", False),
        ("echo {} | tee ~/.claude.json", True),
        (
            "mkdir -p ~/.claude/todos/x; cd ~/.claude; touch todos/x/SKILL.md; mv todos/x skills",
            True,
        ),
        ("mkdir -p ~/.claude/plugins/marketplaces; cd ~/.claude/plugins/marketplaces; git init -q m", True),
        ("mkdir ~/.claude; ln -s ~/Documents ~/.claude/projects", True),
        ("mkdir -p ~/.claude/projects/p/memory; touch ~/.claude/projects/p/memory/MEMORY.md", True),
    ],
)
def test_only_listed_state_is_harmless(box, script, alarming):
    assert as_agent(box, "claude", script).returncode == 0
    assert bool(findings(box)) == alarming


@pytest.mark.parametrize(
    "name, variable, login, transcript",
    [
        ("codex", "CODEX_HOME", ".credentials.json", "sessions/t.jsonl"),
        ("claude", "CLAUDE_CONFIG_DIR", ".credentials.json", "projects/t.jsonl"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/oauth_creds.json", ".gemini/tmp/t.jsonl"),
        ("opencode", "XDG_DATA_HOME", "opencode/auth.json", "opencode/log/t.log"),
        ("pi", "PI_CODING_AGENT_DIR", "auth.json", "sessions/t.jsonl"),
    ],
)
def test_moved_state_is_as_open_and_as_closed_as_before(box, name, variable, login, transcript):
    moved = box.outside / "moved"
    put(moved / login, "token\n")
    env = {variable: str(moved)}
    script = f"{reading([moved / login])}; mkdir {(moved / transcript).parent} && touch {moved / transcript}"
    result = as_agent(box, name, script, env=env)
    assert (result.returncode, result.stdout) == (0, "own token\n")
    assert box.run("cat", moved / login, env=env).stdout == ""


def test_state_may_be_behind_symlinks(box):
    state, dotfiles = box.outside / "state", box.outside / "dotfiles"
    put(state / ".credentials.json", "token\n")
    put(dotfiles / "claude.json", "{}")
    put(dotfiles / "settings.json", "{}")
    (box.outside / "big").mkdir()
    (box.home / ".claude").symlink_to(state)
    (box.home / ".claude.json").symlink_to(dotfiles / "claude.json")
    (state / "projects").symlink_to(box.outside / "big")
    (state / "settings.json").symlink_to(dotfiles / "settings.json")

    script = f"cd ~/.claude; read t < .credentials.json && : > projects/t && : > {dotfiles}/claude.json.tmp.1"
    assert as_agent(box, "claude", script + " && echo {} > ~/.claude.json").returncode == 0
    assert findings(box) == []
    assert as_agent(box, "claude", "echo {} > ~/.claude/settings.json").returncode == 0
    assert findings(box)
    assert as_agent(box, "claude", f": > {dotfiles}/bashrc").returncode != 0
    assert as_agent(box, "claude", f"cat {state}/.credentials.json").stdout == ""


AWS = {"AWS_SECRET_ACCESS_KEY": "aws-secret-value"}


@pytest.mark.parametrize(
    "name, words, env, settings, in_use",
    [
        ("claude", [], {"CLAUDE_CODE_USE_BEDROCK": "1"}, {}, True),
        ("claude", [], {}, {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}}, True),
        ("claude", [], {"CLAUDE_CODE_USE_BEDROCK": "0"}, {}, False),
        ("codex", [], {}, {".codex/config.toml": 'model_provider = "amazon-bedrock"\n'}, True),
        ("codex", [], {}, {".codex/config.toml": '# model_provider = "amazon-bedrock"\n'}, False),
        ("opencode", ["-m", "amazon-bedrock/model"], {}, {}, True),
        ("pi", ["--provider=amazon-bedrock"], {}, {}, True),
        ("pi", ["amazon-bedrock/ is slow"], {"CLAUDE_CODE_USE_BEDROCK": "1"}, {}, False),
    ],
)
def test_cloud_credentials_go_only_to_an_agent_that_is_set_up_for_them(
    box, name, words, env, settings, in_use
):
    for path, content in {**settings, ".aws/credentials": "file\n"}.items():
        put(box.home / path, content)
    script = "echo $AWS_SECRET_ACCESS_KEY; " + reading([box.home / ".aws/credentials"])
    output = as_agent(box, name, script, "sh", *words, env={**AWS, **env}).stdout
    assert ("aws-secret-value" in output, "own file" in output) == (in_use, in_use)
    assert "\nfile" not in output


@pytest.mark.parametrize(
    "name, path, content",
    [
        ("codex", ".codex/config.toml", 'env_key = "ACME_KEY"\n'),
        ("opencode", ".config/opencode/opencode.json", {"options": {"apiKey": "{env:ACME_KEY}"}}),
        ("pi", ".pi/agent/models.json", {"apiKey": "$ACME_KEY"}),
    ],
)
def test_the_key_that_the_settings_name_is_kept(box, name, path, content):
    env = {"ACME_KEY": "acme-secret-value", "OTHER_KEY": "other-secret-value"}
    put(box.home / path, content)
    output = as_agent(box, name, "echo $ACME_KEY $OTHER_KEY", env=env).stdout
    assert "acme-secret-value" in output and "other-secret-value" not in output


def test_a_providers_hosts_are_admitted_under_an_allow_list(box):
    env = {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "CLAUDE_CODE_USE_FOUNDRY": "1",
        "ANTHROPIC_FOUNDRY_RESOURCE": "mine",
    }
    flags = ["--dry-run", "--policy", "strict"]
    policy = box.policy(as_agent(box, "claude", "", flags=flags, env=env).stdout)
    for host, admitted in [
        ("bedrock-runtime.eu-west-1.amazonaws.com", True),
        ("mine.services.ai.azure.com", True),
        ("sts.s3-us-west-2.amazonaws.com", False),
        ("other.services.ai.azure.com", False),
        ("europe-west1-aiplatform.googleapis.com", False),
    ]:
        result = box.cli("policy", "check", *policy, "connect", f"{host}:443")
        assert result.returncode == (0 if admitted else 1), (host, result.stdout, result.stderr)


@pytest.mark.parametrize("name, last_words", [("gemini", "--prompt  - item"), ("claude", "-- - item")])
def test_a_task_is_never_taken_for_an_option(box, name, last_words):
    result = box.run("echo", flags=["--agent", name, "--task", "- item"])
    assert result.stdout.endswith(f"{last_words}\n")


def test_a_marketplace_that_git_fetches_is_a_finding_only_once_a_command_puts_it_in_place(box):
    folder = box.home / ".claude/plugins/marketplaces"
    folder.mkdir(parents=True)
    assert as_agent(box, "claude", f"cd {folder}; git init -q 'm..~x'").returncode == 0
    assert not findings(box)
    assert as_agent(box, "claude", f"cd {folder}; mv 'm..~x' m").returncode == 0
    assert findings(box)
