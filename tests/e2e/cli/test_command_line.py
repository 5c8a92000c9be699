"""Help, usage errors, and the precedence of flags, variables and config.yaml."""

import re

import pytest
from harness import SOURCE


def configure(box, text):
    path = box.home / ".config/agenttrace/config.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def planned(box, *flags, **options):
    result = box.run("true", flags=["--dry-run", *flags], **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_version(box):
    assert re.fullmatch(r"agenttrace \d+\.\d+\.\d+\n", box.cli("--version").stdout)


def test_every_command_has_help(box):
    names = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  +[A-Z]", box.cli("--help").stdout, re.M)
    assert {"run", "report", "stop", "approve", "policy show", "doctor"} <= set(names)
    for name in names:
        result = box.cli(*name.split(), "--help")
        assert (result.returncode, result.stderr) == (0, "")
        assert result.stdout.startswith(f"Usage: agenttrace {name} ")
        assert box.cli("help", *name.split()).stdout == result.stdout
        options = re.findall(r"^  (?:-\w, )?(--[a-z-]+)", result.stdout, re.M)
        assert len(options) == len(set(options)), name


def test_the_manual_names_every_option_of_run(box):
    manual = (SOURCE / "docs/reference/commands.md").read_text()
    options = re.findall(r"^  (?:-\w, )?(--[a-z-]+)", box.cli("run", "--help").stdout, re.M)
    assert len(options) > 30
    assert [option for option in options if not re.search(option + r"\b(?!-)", manual)] == []


@pytest.mark.parametrize(
    "words, expected",
    [
        (["repotr"], "did you mean 'report'?"),
        (["lint"], "did you mean 'policy lint'?"),
        (["policy", "shwo"], "did you mean 'policy show'?"),
        (["codex"], "agenttrace run -- codex"),
        (["--audit-only", "run"], "a command must come before '--audit-only'"),
        (["run"], "missing command"),
        (["run", "--"], "missing command"),
        (["run", "--audit-onyl", "touch", "ran"], "did you mean '--audit-only'?"),
        (["run", "-policy", "strict", "touch", "ran"], "did you mean '--policy'?"),
        (["run", "-Z", "touch", "ran"], "unknown option '-Z'"),
        (["run", "--policy", "--", "touch", "ran"], "--policy needs a value"),
        (["run", "--policy=", "touch", "ran"], "--policy: the value is empty"),
        (["run", "--policy", "strict", "--policy", "observe", "touch", "ran"], "takes one value"),
        (["run", "--audit-only=perhaps", "touch", "ran"], "expected true or false"),
        (["run", "--fail-on", "all", "touch", "ran"], "denied|finding"),
        (["run", "--timeout", "soon", "touch", "ran"], "--timeout: "),
        (["run", "--timeout", "0", "touch", "ran"], "above zero"),
        (["run", "--max-pids", "-1", "touch", "ran"], "--max-pids: "),
        (["run", "--max-memory", "512", "touch", "ran"], "give a unit"),
        (["run", "--label", "bare", "touch", "ran"], "KEY=VALUE"),
        (["run", "--attempts", "2", "touch", "ran"], "--attempts needs --check"),
        (["run", "--task", "@missing", "touch", "ran"], "cannot read missing"),
        (["run", "--task", " \n", "touch", "ran"], "the task is empty"),
        (["run", "--task", "@/dev/zero", "touch", "ran"], "at most"),
        (["run", "--db", "x", "--result", "./x", "touch", "ran"], "also the --db file"),
        (["run", "--label", "a=1", "--label", "a=2", "touch", "ran"], "given twice"),
        (["stop", "a", "b"], "unexpected operand 'b'"),
        (["approve", "--yes", "--no"], "contradict"),
    ],
)
def test_bad_usage_gives_one_message(box, words, expected):
    result = box.cli(*words)
    assert (result.returncode, result.stdout) == (64, "")
    assert expected in result.stderr and result.stderr.count("\n") == 1
    assert not (box.work / "ran").exists() and not box.sessions.exists()


def test_no_words_show_the_usage(box):
    result = box.cli()
    assert (result.returncode, result.stdout) == (64, "") and "Usage:" in result.stderr


def test_messages_carry_no_escapes_and_no_values(box):
    result = box.cli("run", "--\x1b[2Jtoken=hunter2hunter2", "true")
    assert result.returncode == 64 and "\x1b" not in result.stderr and "hunter2" not in result.stderr


def test_options_end_at_the_command(box):
    result = box.cli("run", "-q", "echo", "--dry-run", "-q", "--", "--help", "$HOME; x")
    assert (result.stdout, result.stderr) == ("--dry-run -q -- --help $HOME; x\n", "")


def test_flag_beats_variable_beats_file(box):
    assert "timeout:" not in planned(box).split("\n\n")[0]
    configure(box, "timeout: 1h\n")
    assert "# timeout: 1h\n" in planned(box)
    assert "# timeout: 1h\n" in planned(box, env={"AGENTTRACE_TIMEOUT": ""})
    assert "# timeout: 2h\n" in planned(box, env={"AGENTTRACE_TIMEOUT": "2h"})
    assert "# timeout: 3h\n" in planned(box, "--timeout=3h", env={"AGENTTRACE_TIMEOUT": "2h"})


def test_a_stronger_source_turns_a_switch_off(box):
    configure(box, "audit_only: true\n")
    assert "# mode: audit only" in planned(box)
    assert "# mode: enforcing" in planned(box, env={"AGENTTRACE_AUDIT_ONLY": "0"})
    assert "# mode: enforcing" in planned(box, "--audit-only=false")


def test_lists_from_the_file_and_a_variable(box):
    configure(box, "\ufeffLabel:\r\n  - team=red\r\n  - ticket=7\r\n".encode("utf-16-le"))
    box.run("true")
    assert re.search("team.*red.*ticket.*7", box.query("SELECT labels FROM session")[0]["labels"], re.S)
    box.run("true", env={"AGENTTRACE_LABEL": "a=1, b={2,3}"})
    labels = box.query("SELECT labels FROM session")[0]["labels"]
    assert "{2,3}" in labels and "team" not in labels


@pytest.mark.parametrize(
    "text, expected",
    [
        ("quiet: true\ntimeuot: 1h\n", ":2: unknown key 'timeuot'; did you mean 'timeout'?"),
        ("timeout: soon\n", ":1: timeout: "),
        ("timeout: [1h, 2h]\n", "takes one value"),
        ("timeout:\n", ":1: "),
        ("quiet: perhaps\n", "expected true or false"),
        ("max-pids: 1\nmax_pids: 2\n", ":2: duplicate key"),
        ("db: x.db\n", "only be given on the command line"),
        ("- quiet\n", ":1: "),
        ("quiet: [\n", ":"),
    ],
)
def test_a_bad_configuration_names_its_line(box, text, expected):
    path = configure(box, text)
    result = box.run("touch", "ran")
    assert result.returncode == 78 and str(path) in result.stderr and expected in result.stderr
    assert not (box.work / "ran").exists()
    assert box.cli("run", "--help").returncode == 0


def test_a_bad_variable_is_named(box):
    result = box.run("true", env={"AGENTTRACE_MAX_PIDS": "many"})
    assert result.returncode == 78 and "AGENTTRACE_MAX_PIDS" in result.stderr


def test_xdg_variables_move_the_files(box):
    (box.outside / "agenttrace").mkdir()
    (box.outside / "agenttrace/config.yaml").write_text("timeout: 5m\n")
    assert "# timeout: 5m" in planned(box, env={"XDG_CONFIG_HOME": str(box.outside)})
    box.run("true", env={"XDG_STATE_HOME": str(box.root / "state")})
    assert list(box.root.glob("state/agenttrace/sessions/*/audit.db")) and not box.sessions.exists()
    box.run("true", env={"XDG_STATE_HOME": "relative"})
    assert box.sessions.exists() and not list(box.work.iterdir())


def test_output_that_cannot_be_written_is_an_error(box):
    with open("/dev/full", "w") as full:
        assert box.cli("--help", stdout=full).returncode == 74


def test_the_help_of_run_starts_with_the_usual_options_and_lists_each_once(box):
    text = box.cli("run", "--help").stdout
    listed = re.findall(r"^  (?:-\w, )?--([\w-]+)", text, re.M)
    assert listed[:5] == ["rw", "with", "allow", "secret", "ask"] and len(listed) == len(set(listed))
    assert re.findall(r"--([\w-]+)  ", text.split("Other options:")[1]) == ["dry-run", "quiet", "help"]
