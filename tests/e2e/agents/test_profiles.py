"""Profiles, tried with stand-ins that bear the agents' names."""

import shutil

import pytest
from harness import AGENTTRACE, put, wait_for

ECHO = 'for word; do echo "[$word]"; done'
LOGIN_URL = "https://login.example.com/authorize"


def install(box, name, script):
    path = box.outside / "bin" / name
    put(path, f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    box.env["PATH"] = f"{path.parent}:/usr/bin:/bin"
    return path


def own_profile(box, content, name="helper"):
    put(box.home / f".config/agenttrace/agents/{name}.yaml", content)


def chosen(box, *argv, flags=()):
    lines = box.run(*argv, flags=["--dry-run", *flags]).stdout.splitlines()
    return next(line.split()[2] for line in lines if line.startswith("# profile:"))


def test_profile_follows_the_command(box):
    (box.work / "alias").symlink_to(install(box, "claude", ECHO))
    assert chosen(box, "claude") == "claude"
    assert chosen(box, "./alias") == "claude"
    assert chosen(box, "npx", "-y", "@google/gemini-cli@latest") == "gemini"
    assert chosen(box, "echo", "claude") == "none"
    assert chosen(box, "claude", flags=["--agent", "none"]) == "none"
    assert chosen(box, "true", flags=["--agent", "pi"]) == "pi"


def test_unknown_and_broken_profiles_stop_the_run(box):
    result = box.run("touch", "ran", flags=["--agent", "codx"])
    assert result.returncode == 64 and "codex" in result.stderr
    own_profile(box, "state: [~/.helper]\ncredentails: [KEY]\n")
    result = box.run("touch", "ran")
    assert result.returncode == 78 and "helper.yaml:2" in result.stderr and "credentials" in result.stderr
    assert not (box.work / "ran").exists()


def test_own_profile_grants_state_and_keeps_its_credential(box):
    script = "mkdir -p ~/.local/share/helper && echo $HELPER_TOKEN$OTHER_TOKEN | tee ~/.local/share/helper/f"
    install(box, "helper", script)
    env = {"HELPER_TOKEN": "helper-token", "OTHER_TOKEN": "other-token"}
    assert box.run("helper", env=env).returncode != 0
    own_profile(box, {"state": "~/.local/share/helper/**", "credentials": "HELPER_*"})
    result = box.run("helper", env=env)
    assert (result.returncode, result.stdout) == (0, "helper-token\n")


def test_state_follows_the_agents_own_variable(box):
    install(box, "codex", 'mkdir "$CODEX_HOME" && touch "$CODEX_HOME/log"')
    assert box.run("codex", "exec", flags=["--env", f"CODEX_HOME={box.outside}/moved [1]"]).returncode == 0


def test_start_up_configuration_is_writable_and_flagged(box):
    install(box, "claude", "echo {} > ~/.claude.json.tmp.1 && mv ~/.claude.json.tmp.1 ~/.claude.json")
    assert box.run("claude").returncode == 0
    assert box.events(decision="audit", rule="startup-agent-config")


@pytest.mark.parametrize("flags", [[], ["--policy", "strict"]])
def test_login_is_for_the_agents_own_program(box, flags):
    agent = install(box, "codex", "")
    shutil.copy("/bin/sh", agent)
    put(box.home / ".codex/auth.json", "my login\n")
    put(box.home / ".claude/.credentials.json", "another login\n")
    script = """read line < ~/.codex/auth.json && echo "own: $line"
        cat ~/.codex/auth.json
        cp /bin/cat codex && ./codex ~/.codex/auth.json
        read line < "$0/.claude/.credentials.json" && echo "other: $line"
    """
    result = box.run("codex", "-c", script, box.home, flags=flags)
    assert result.stdout == "own: my login\n"
    assert len(box.events(decision="deny", operation="read", target=box.home / ".codex/auth.json")) == 2


@pytest.mark.parametrize(
    "help_text, args, expected",
    [
        ("--no-daemon", ["hi there"], "[--no-daemon]\n[hi there]\n"),
        ("--no-daemon", ["-C", "exec"], "[--no-daemon]\n[-C]\n[exec]\n"),
        ("--no-daemon", ["--no-daemon"], "[--no-daemon]\n"),
        ("--no-daemon", ["exec", "hi"], "[exec]\n[hi]\n"),
        ("an older version", ["hi"], "[hi]\n"),
    ],
)
def test_codex_gets_no_daemon_where_it_has_and_needs_it(box, help_text, args, expected):
    install(box, "codex", f'[ "$1" = --help ] && echo " {help_text}" && exit\n{ECHO}')
    result = box.run("codex", *args)
    assert result.stdout == expected
    assert result.stderr.count("with --no-daemon") == expected.count("\n") - len(args)


def test_a_stop_while_codex_is_asked_for_its_help_counts_as_one(box):
    install(box, "codex", "touch asked; exec sleep 600")
    session = box.spawn(AGENTTRACE, "run", "codex")
    wait_for((box.work / "asked").exists)
    session.terminate()
    assert session.wait() == 143
    assert box.query("SELECT cause FROM session") == [{"cause": "stopped"}]


def test_task_is_one_argument_in_the_agents_own_form(box):
    install(box, "codex", ECHO)
    result = box.run("codex", "-m", "big", flags=["--task", "$(touch ran); 'x'"])
    assert result.stdout == "[exec]\n[-m]\n[big]\n[--]\n[$(touch ran); 'x']\n"


def test_only_login_urls_open_outside_the_session(box):
    opened = box.outside / "opened"  # Nothing in the session may write here.
    install(box, "xdg-open", f'echo "$1 $AGENTTRACE_SESSION" >> {opened}')
    others = f"https://example.com/ {LOGIN_URL}.test/ '{LOGIN_URL}?$(id)' '{LOGIN_URL}?a b'"
    install(
        box, "helper", f"for url in {others}; do xdg-open \"$url\"; done; xdg-open '{LOGIN_URL}?a=1&b=%20'"
    )
    own_profile(box, {"login": {"urls": [LOGIN_URL]}})

    assert box.run("helper").returncode == 0
    wait_for(lambda: opened.exists() and opened.read_text(), "the browser")
    assert opened.read_text() == f"{LOGIN_URL}?a=1&b=%20 \n"
    assert len(box.events(rule="agent-login-url")) == 1


@pytest.mark.parametrize("flags, opens", [([], True), (["--headless"], False), (["--task", "log in"], False)])
def test_a_headless_run_opens_no_browser(box, flags, opens):
    install(box, "xdg-open", "")
    install(box, "helper", f"xdg-open {LOGIN_URL}")
    own_profile(box, {"login": {"urls": [LOGIN_URL]}, "task": {"args": ["{task}"]}})
    assert box.run("helper", flags=flags).returncode == 0
    assert bool(box.events(rule="agent-login-url")) == opens


def test_optional_requests_are_refused_and_recorded_but_not_summed_up(box):
    agent = shutil.copy("/bin/sh", install(box, "helper", ""))
    own_profile(box, {"executables": {"names": "helper"}, "optional": {"lists_parents": True}})
    flags = ["--policy", "strict", "--fail-on", "denied"]

    result = box.run(agent, "-c", "echo ../*", flags=flags)
    assert (result.returncode, result.stdout) == (0, "../*\n") and "nothing denied" in result.stderr
    assert box.events(decision="deny", rule="agent-optional-listings", target=box.root)
    assert "1 call denied" in box.run(agent, "-c", "ls ..", flags=flags).stderr
    assert "../work" in box.run(agent, "-c", "echo ../*").stdout
