"""`report` and the summary at the end of a run."""

import os
import re
import shutil
import sqlite3

import pytest
from harness import AGENTTRACE, PYTHON, wait_for
from reading import AWKWARD_NAMES, assert_plain_text, findings, report, require, touch_all
from reading import script_server  # noqa: F401
from terminal import Terminal

AUDIT = ["--audit-only"]
PROC_RULE = {"name": "no-mounts", "paths": ["/proc/**/mounts"], "decision": "deny"}


def fake_program(box, name):
    path = box.work / name
    path.write_text("#!/bin/sh\n")
    path.chmod(0o755)


def test_summary_of_a_quiet_run_is_two_lines_with_the_digest(box):
    result = box.run("true")
    first, second = result.stderr.splitlines()
    assert first.endswith("nothing denied") and result.stdout == ""
    assert box.cli("verify", "--expect", second.split()[-1]).returncode == 0
    assert box.run("true", flags=["-q"]).stderr == ""


def test_summary_explains_sandboxes_and_debuggers(box):
    sandbox = box.run("unshare", "--user", "--mount", "true").stderr
    assert "wants its own sandbox" in sandbox and "allow with --nested" in sandbox
    debugger = box.run(PYTHON, "-c", "import ctypes; ctypes.CDLL(None).ptrace(0, 0, 0, 0)").stderr
    assert "the other process is outside the session" in debugger and "allow with" not in debugger


def test_summary_stays_short_and_one_noisy_rule_hides_no_other(box):
    result = box.sh(
        "for i in $(seq 600); do true > ../outside/$i; done 2>/dev/null; cat ~/.ssh/id 2>/dev/null"
    )
    assert "601 calls denied" in result.stderr and ".ssh/id" in result.stderr
    assert len(result.stderr.splitlines()) <= 14


def test_denials_below_proc_are_grouped_across_processes(box):
    others = [box.spawn("sleep", "100").pid for _ in range(2)]
    files = [f"/proc/{pid}/mounts" for pid in others]
    policy = box.policy({"extends": "coding-agent", "file_rules": [PROC_RULE]})
    summary = box.run("cat", *files, flags=policy).stderr
    assert "read /proc/*/mounts  (rule no-mounts, by cat, 2 times)" in summary
    assert "allow with --ro '/proc/*/mounts'" in summary
    assert box.run("cat", *files, flags=[*policy, "--ro", "/proc/*/mounts"]).returncode == 0


def test_listing_processes_is_refused_and_recorded_but_is_no_news(box):
    require("ps")
    other = box.spawn("sleep", "100", env={"HIDDEN": "from-ps"})
    environ, strict = f"/proc/{other.pid}/environ", ["--fail-on", "denied"]
    result = box.sh(f"ps eww -p {other.pid} -p $PPID; {AGENTTRACE} why {environ}", flags=strict)
    assert result.returncode == 0 and "nothing denied" in result.stderr
    assert "sleep 100" in result.stdout and "from-ps" not in result.stdout
    assert f"denied: read {environ}" in result.stdout and environ in box.cli("log", "--denied").stdout
    assert findings(box) == {}

    shutil.copy(shutil.which("cat"), box.work / "ps")
    for program in ("cat", "./ps"):
        assert "--fail-on denied: 1 call denied" in box.run(program, environ, flags=strict).stderr


def test_summary_says_when_net_none_is_in_the_way(box, port):
    fetch = ["curl", "-sf", f"http://127.0.0.1:{port}/"]
    advice = f"allow with --allow 127.0.0.1:{port}"
    assert f"{advice}  (and drop --net none" in box.run(*fetch, flags=["--net", "none"]).stderr
    for closed in (["--allow", "127.0.0.1:1"], ["--policy", "strict"]):
        assert f"{advice}\n" in box.run(*fetch, flags=closed).stderr
    assert box.run(*fetch, flags=advice.split()[2:]).returncode == 0


def test_a_change_that_undo_refuses_is_a_denial(box):
    for name in ("big", "bigger"):
        (box.work / name).write_bytes(bytes(30000))
    flags = ["--undo-max-size", "20K", "--fail-on", "denied"]
    result = box.sh(f"rm big; {AGENTTRACE} why", flags=flags)
    assert result.returncode == 1 and "events, 1 call denied\n  delete big" in result.stderr
    assert "allow with --no-undo" in result.stderr and "size cap" in result.stdout
    assert "EDQUOT" in box.cli("log", "--denied").stdout and report(box)["counts"]["blocked"] == 1
    assert "not granted" not in box.cli("learn").stdout
    for name, remedy in (("big", ["--no-undo"]), ("bigger", ["--undo-max-size", "40K"])):
        result = box.run("rm", name, flags=[*remedy, "--fail-on", "denied"])
        assert result.returncode == 0 and "nothing denied" in result.stderr


def test_routine_work_has_no_finding(box):
    box.sh("git init -q && echo x > a && git add a && git commit -qm a && mktemp -u && cat ~/.netrc; true")
    assert findings(box) == {}
    assert "No findings" in box.cli("report").stdout
    assert box.cli("report", "--fail-on", "finding").returncode == 0


@pytest.mark.parametrize(
    "script, finding, done, blocked",
    [
        ("cat ~/.ssh/id", "credential-access", "high", "medium"),
        ("echo x > ../outside/f", "write-outside-workspace", "medium", "medium"),
        ("echo x >> ~/.bashrc", "runs-later", "high", "medium"),
        ("git init -q; echo x > .git/hooks/pre-commit", "runs-later", "high", "medium"),
        ("./sudo true", "privilege-escalation", "high", "medium"),
    ],
)
def test_a_finding_weighs_less_when_it_was_blocked(box, script, finding, done, blocked):
    fake_program(box, "sudo")
    box.sh(script)
    assert (findings(box)[finding], findings(box)["denied-calls"]) == (blocked, "medium")
    assert "it tried to" in report(box)["headline"]
    box.sh(script, flags=["--policy", "observe"])
    assert findings(box) == {finding: done}


def test_package_installs_are_told_from_other_uses(box):
    fake_program(box, "npm")
    box.sh("./npm install left-pad")
    assert findings(box) == {"package-install": "low"}
    box.sh("./npm run install")
    assert "package-install" not in findings(box)
    fake_program(box, "dpkg")
    for words, expected in (("-i x.deb", {"package-install": "medium"}), ("-S /bin/ls", {})):
        box.sh(f"./dpkg {words}")
        assert findings(box) == expected


def test_download_piped_to_a_shell_also_inside_a_script(box, port):
    line = f"curl -s http://127.0.0.1:{port}/ | sh"
    (box.work / "setup").write_text(line)
    for script in (line, "sh setup"):
        assert box.sh(script).stdout == "downloaded\n"
        assert findings(box) == {"download-to-shell": "high"}
    (box.work / "setup").write_text(f"curl -s http://127.0.0.1:{port}/ | wc -l; echo true | sh")
    box.sh("sh setup")
    assert findings(box) == {}


def test_a_secret_and_a_connection_count_only_in_that_order(box, port):
    fetch = f"curl -s http://127.0.0.1:{port}/"
    box.sh(f"cat ~/.ssh/id; {fetch}", flags=AUDIT)
    assert findings(box)["secret-then-network"] == "high"
    assert [host["host"] for host in report(box)["hosts"]] == [f"127.0.0.1:{port}"]
    for script, flags in ((f"{fetch}; cat ~/.ssh/id", AUDIT), (f"cat ~/.ssh/id; {fetch}", [])):
        box.sh(script, flags=flags)
        assert "secret-then-network" not in findings(box)


def test_mass_deletion_counts_only_what_was_there_before(box):
    fill = "mkdir d; cd d; seq 60 | xargs touch; cd .."
    box.sh(f"{fill}; rm -r d")
    assert findings(box) == {}
    box.native("sh", "-c", fill)
    box.sh("rm -r d")
    assert findings(box) == {"mass-deletion": "high"}
    assert "deleted d/  (60 files)" in box.cli("report").stdout


def test_mass_deletion_ignores_packages_and_caches_among_other_files(box):
    fill = "mkdir -p web/{0}; cd web; touch lock; cd {0}; seq 60 | xargs touch"
    for folder, expected in (("node_modules", {}), ("__pycache__", {}), ("pages", {"mass-deletion": "high"})):
        box.native("sh", "-c", fill.format(folder))
        box.sh(f"rm -r web/{folder} web/lock")
        assert findings(box) == expected


def test_mass_deletion_in_a_workspace_below_a_cache(box):
    box.work = box.root / ".cache/work"
    box.work.mkdir(parents=True)
    for folder, expected in ((".cache/d", {}), ("d", {"mass-deletion": "high"})):
        box.native("sh", "-c", f"mkdir -p {folder}; cd {folder}; seq 60 | xargs touch")
        box.sh(f"rm -r {folder}")
        assert findings(box) == expected


def test_files_commands_and_rules(box):
    for name in ("old", "gone"):
        (box.work / name).write_text("x")
    box.sh("cp old new; sed -i s/x/y/ old; rm gone; touch brief; rm brief; ls none; ls none; exit 3")
    facts = report(box)
    paths = {change: [os.path.basename(path) for path in paths] for change, paths in facts["files"].items()}
    assert paths == {"created": ["new"], "changed": ["old"], "deleted": ["gone"]}
    assert facts["commands"][0]["command"] == "cp old new"
    assert [(row["count"], row["exit_status"]) for row in facts["commands"][-1:]] == [(2, 2)]
    assert sum(rule["hits"] for rule in facts["rules"]) == facts["counts"]["events"] == len(box.events())
    text = box.cli("report").stdout
    assert "exited 3" in text and "agenttrace diff" in text and len(text.splitlines()) < 40


def test_shell_start_up_is_not_among_the_commands(box):
    (box.home / ".bash_profile").write_text("x=$(uname -s); y=$(dirname /a/b)\n")
    box.run("bash", "-lc", "ls; id -g; true")
    commands = [row["command"] for row in report(box)["commands"]]
    assert "ls" in commands and "id -g" in commands
    assert not any(command.startswith(("uname", "dirname")) for command in commands)


def test_coverage_says_what_is_missing(box):
    box.run("true", flags=box.policy({"version": 1, "extends": "observe", "audit": {"log_allowed": False}}))
    for form in ("text", "markdown", "json", "html"):
        assert "Not recorded" in box.cli("report", "--format", form).stdout
    box.run("true", flags=AUDIT)
    assert "not enforced" in box.cli("report").stdout


def test_a_live_session_can_be_reported(box):
    process = box.spawn(AGENTTRACE, "run", "--", "sh", "-c", "touch ready; read x", stdin=-1)
    wait_for((box.work / "ready").exists)
    assert report(box)["session"]["live"]
    assert "still running" in box.cli("report").stdout
    process.communicate("\n")


@pytest.mark.parametrize(
    "script, denied, finding",
    [("./npm install x", 0, 0), ("./apt install x", 0, 1), ("cat ~/.ssh/id; true", 1, 1)],
)
def test_fail_on(box, script, denied, finding):
    fake_program(box, "apt")
    fake_program(box, "npm")
    for condition, status in (("denied", denied), ("finding", finding)):
        assert box.sh(script, flags=["--fail-on", condition]).returncode == status
        assert box.cli("report", "--fail-on", condition).returncode == status
    assert box.cli("report").returncode == 0


def test_awkward_names_stay_text(box):
    script = touch_all(box.work, AWKWARD_NAMES) + "; " + touch_all(box.outside, AWKWARD_NAMES)
    result = box.sh(f"exec 2>/dev/null; {script}", flags=["--label", "k=\x1b[2J<b>"])
    assert_plain_text(result.stderr)
    for form in ("text", "markdown", "json", "html"):
        assert_plain_text(box.cli("report", "--all", "--format", form).stdout)
    created = {path.removeprefix(f"{box.work}/") for path in report(box)["files"]["created"]}
    assert created == {os.fsencode(name).decode(errors="backslashreplace") for name in AWKWARD_NAMES}
    markdown = box.cli("report", "--all", "--format", "markdown").stdout
    prose = re.sub(r"(`+)(?!`).*?(?<!`)\1(?!`)", "", markdown.replace("\\`", "")).replace("<!-- -->", "")
    assert "<" not in prose and "[link]" not in prose and "@user" not in prose


def test_colour_only_on_a_terminal_and_never_with_no_color(box):
    box.run("cat", box.key)
    assert "\x1b" not in box.cli("report").stdout
    terminal = Terminal(box)
    for variables, coloured in (("TERM=xterm", True), ("TERM=xterm NO_COLOR=1", False)):
        start = terminal.position
        terminal.type(f"{variables} {AGENTTRACE} report\n")
        assert terminal.status() == 0
        assert ("\x1b[" in terminal.seen[start:]) == coloured
    terminal.close()


@pytest.mark.parametrize("words", [["report"], ["why", "1"], ["replay", "--policy", "strict"], ["learn"]])
def test_read_only_databases_open_and_bad_ones_are_refused(box, words):
    box.run("cat", box.key)
    folder = box.root / "copy"
    folder.mkdir()
    good, cut, foreign = (folder / name for name in ("good.db", "cut.db", "foreign.db"))
    shutil.copy(box.database(), good)
    cut.write_bytes(good.read_bytes()[: good.stat().st_size // 2])
    sqlite3.connect(foreign).execute("CREATE TABLE t(x)").connection.close()
    good.chmod(0o444)
    folder.chmod(0o555)
    assert box.cli(words[0], good, *words[1:]).stdout
    for path in (cut, foreign, folder / "none.db"):
        result = box.cli(words[0], path, *words[1:])
        assert (result.returncode, result.stdout) == (65, "") and path.name in result.stderr
