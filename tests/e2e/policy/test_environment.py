"""Which variables reach the command."""

import pytest
from harness import AGENTTRACE

SECRET = "correct-horse-battery"


def seen(box, flags=(), **variables):
    result = box.run("env", "-0", flags=flags, env=variables)
    assert result.returncode == 0, result.stderr
    return dict(entry.split("=", 1) for entry in result.stdout.split("\0") if entry)


def policy(box, **sections):
    return box.policy({"version": 1, "name": "test", "extends": "coding-agent", **sections})


def test_secrets_are_removed_named_and_masked(box):
    env = {"GITHUB_TOKEN": SECRET, "DB": "postgres://app:hunter2hunter2@db.test/app", "EDITOR": "vi"}
    result = box.sh(f'echo "$GITHUB_TOKEN$DB$EDITOR"; /bin/true {SECRET}', env=env)
    assert result.stdout == "vi\n"
    assert "GITHUB_TOKEN" in result.stderr and SECRET not in result.stderr
    assert "GITHUB_TOKEN" in str(box.query("SELECT * FROM session"))
    assert SECRET.encode() not in box.database().read_bytes()


def test_agent_keeps_only_its_own_credentials(box):
    passed = seen(box, ["--agent", "codex"], OPENAI_API_KEY=SECRET, ANTHROPIC_API_KEY=SECRET)
    assert passed["OPENAI_API_KEY"] == SECRET and "ANTHROPIC_API_KEY" not in passed


def test_audit_only_leaves_variables_alone(box):
    assert seen(box, ["--audit-only"], GITHUB_TOKEN=SECRET)["GITHUB_TOKEN"] == SECRET


def test_env_passes_sets_and_reads_files(box):
    (box.root / "vars").write_bytes(b"\xef\xbb\xbf# mine\r\nexport A='x y'\r\nFILE_TOKEN=from-a-file-1\r\n")
    flags = ["--env", "GITHUB_TOKEN", "--env", "B=1=$2", "--env", "EMPTY=", "--env", f"@{box.root}/vars"]
    passed = seen(box, flags, GITHUB_TOKEN=SECRET, B="old")
    wanted = {"GITHUB_TOKEN": SECRET, "B": "1=$2", "EMPTY": "", "A": "x y", "FILE_TOKEN": "from-a-file-1"}
    assert wanted.items() <= passed.items()
    box.run("true", "from-a-file-1", flags=flags, env={"GITHUB_TOKEN": SECRET})
    assert b"from-a-file-1" not in box.database().read_bytes()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_env_files_take_every_line_ending(box, end):
    lines = ["# mine", "A=1", "", "export\tB='x y'", "C=#3\t# third", "D= # none"]
    (box.root / "vars").write_bytes(end.join(lines).encode())
    passed = seen(box, ["--env", f"@{box.root}/vars"])
    assert [passed[name] for name in "ABCD"] == ["1", "x y", "#3", ""]
    (box.root / "vars").write_bytes(end.join([*lines, "a b"]).encode())
    assert "vars:7: expected NAME" in box.run("true", flags=["--env", f"@{box.root}/vars"]).stderr


@pytest.mark.parametrize("value, status", [("UNSET", 78), ("@missing", 78), ("=x", 64), ("a b", 64)])
def test_bad_env_stops_the_run(box, value, status):
    assert box.run("touch", "ran", flags=["--env", value]).returncode == status
    assert not (box.work / "ran").exists()


def test_clean_env_starts_from_the_basics(box):
    passed = seen(box, ["--clean-env", "--env", "KEPT"], KEPT="1", EDITOR="vi", LC_TIME="C", TZ="UTC")
    assert {"PATH", "HOME", "LANG", "LC_TIME", "TZ", "KEPT"} <= passed.keys() and "EDITOR" not in passed


def test_env_policy_and_env_inject(box):
    flags = policy(
        box, env_policy={"allow": ["PATH", "APP_*"], "deny": ["APP_DEBUG*"]}, env_inject={"CI": "1"}
    )
    passed = seen(box, flags, APP_MODE="x", APP_DEBUG="x", EDITOR="vi", CI="0")
    assert passed["APP_MODE"] == "x" and passed["CI"] == "1"
    assert "APP_DEBUG" not in passed and "EDITOR" not in passed


@pytest.mark.parametrize("limit, enough, too_little", [("max_keys", 50, 2), ("max_bytes", 5000, 20)])
def test_env_policy_limits(box, limit, enough, too_little):
    assert box.run("true", flags=policy(box, env_policy={limit: enough})).returncode == 0
    result = box.run("true", flags=policy(box, env_policy={limit: too_little}))
    assert result.returncode == 78 and limit in result.stderr


def test_dry_run_shows_names_and_no_values(box):
    shown = box.run("true", flags=["--dry-run"], env={"GITHUB_TOKEN": SECRET}).stdout
    assert "removed variables: GITHUB_TOKEN" in shown and SECRET not in shown


def test_what_only_looks_secret_stays(box):
    harmless = {
        "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
        "APP_DISABLE_AUTH": "always",
        "SAVE_PASSWORD": "False",
        "API_KEY_HELPER_TTL_MS": "3600000",
        "NEXT_PUBLIC_MAPS_KEY": "abcdef",
        "TLS_KEY": "/etc/passwd",
        "DATABASE_URL": f"postgres://app:{SECRET}@localhost:5432/app?sslmode=disable",
        "REDIS_URL": f"redis://:{SECRET}@127.0.0.1/0",
        "QUEUE_DSN": f"amqp://app:{SECRET}@[::1]:5672",
        "PGHOST": "localhost",
        "PGPASSWORD": SECRET,
    }
    assert harmless.items() <= seen(box, **harmless).items()


def test_their_secret_twins_are_removed(box):
    secret = {
        "REGISTRY_AUTH": SECRET,
        "TLS_KEY": "/no/such/file+base64",
        "A_URL": f"postgres://app:{SECRET}@localhost.example.com/app",
        "B_URL": f"postgres://app:{SECRET}@localhost/app?host=db.example.com",
        "C_URL": f"mongodb://app:{SECRET}@localhost:1,db.example.com:2/app",
        "D_URL": f"http://localhost/ https://app:{SECRET}@example.com/",
        "E_URL": f"http://localhost/?key=ghp_{'a1B2' * 9}",
        "PGPASSWORD": SECRET,
        "RESTIC_PASSWORD": SECRET,
    }
    assert not secret.keys() & seen(box, PGHOST="db.example.com", **secret).keys()


def test_a_lock_is_changed_and_never_switched_off(box):
    servers = ["OPENCODE_SERVER_PASSWORD", "JUPYTER_TOKEN", "QDRANT__SERVICE__API_KEY", "APP_WEBHOOK_SECRET"]
    locks = dict.fromkeys([*servers, "PASSWORD", "REDIS_PASSWORD"], SECRET)
    first, cleaned = seen(box, **locks), seen(box, ["--clean-env"], **locks)
    denied = seen(box, policy(box, env_policy={"deny": servers}), **locks)
    values = [first[name] for name in locks] + [env[name] for env in (cleaned, denied) for name in servers]
    assert len(set(values)) == len(values) and all(len(v) > 32 and SECRET not in v for v in values)
    assert seen(box, ["--env", "JUPYTER_TOKEN"], **locks)["JUPYTER_TOKEN"] == SECRET


def test_a_registry_and_git_settings_lose_only_their_login(box):
    env = {"PIP_INDEX_URL": f"https://me:{SECRET}@example.com/simple", "GIT_CONFIG_COUNT": "1"}
    env.update(GIT_CONFIG_KEY_0=f"url.https://me:{SECRET}@example.com/.insteadOf", GIT_CONFIG_VALUE_0="ex:")
    result = box.sh("echo $PIP_INDEX_URL; git ls-remote --get-url ex:repo", env=env)
    assert result.stdout == "https://example.com/simple\nhttps://example.com/repo\n"


def test_why_names_the_removed_variables(box):
    env = {"GITHUB_TOKEN": SECRET, "APP_PASSWORD": SECRET}
    everything = "removed from the environment: APP_PASSWORD, GITHUB_TOKEN\n"
    inside = box.sh(f"{AGENTTRACE} why; {AGENTTRACE} why GITHUB_TOKEN", env=env).stdout
    for told in (inside, box.cli("why").stdout + box.cli("why", "GITHUB_TOKEN").stdout):
        assert everything in told and told.endswith("--env GITHUB_TOKEN\n") and SECRET not in told
    assert box.cli("why", "EDITOR").returncode == 1
