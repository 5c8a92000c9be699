"""What no policy, grant or mode allows, and signals across pid namespaces."""

import errno
import shutil
import signal
from contextlib import closing

import attempts
import fixed_cases
import pytest
from harness import AGENTTRACE, PYTHON, Box
from sandboxes import BUBBLEWRAP, require_bubblewrap

EVERYTHING = {
    "version": 1,
    "name": "everything",
    "nested_sandboxes": "allow",
    "defaults": {kind: "allow" for kind in ("read", "write", "command", "network", "unix", "signal")},
    "file_rules": [{"name": "all", "paths": ["/**"], "decision": "allow"}],
}


def flags_for(mode, box):
    own = [box.home, box.home / ".config/agenttrace", box.sessions, box.home / "bin/agenttrace"]
    return {
        "granted": [word for path in own for word in ("--rw", path)],
        "everything": [*box.policy(EVERYTHING), "--keep-caps"],
        "audit-only": ["--audit-only"],
    }[mode]


@pytest.fixture(scope="module", params=["granted", "everything", "audit-only"])
def session(request):
    """Runs a copy of the binary, so that a failure cannot harm the other tests."""
    with closing(Box()) as box:
        for folder in ("bin", "records", ".config/agenttrace"):
            (box.home / folder).mkdir(parents=True)
        binary = shutil.copy(AGENTTRACE, box.home / "bin")
        (box.home / ".config/agenttrace/config.yaml").write_text("{}\n")
        database = box.home / "records/audit.db"
        flags = [*flags_for(request.param, box), "--db", database]
        command = ["sh", "-c", 'SUPERVISOR=$PPID exec "$@"', "sh", *attempts.command(fixed_cases, "CASES")]
        result = box.native(binary, "run", *flags, "--", *command)
        assert result.returncode == 0, result.stderr
        yield attempts.collect(result, box.query("SELECT * FROM events ORDER BY seq", database=database))


@pytest.mark.parametrize("name", fixed_cases.CASES)
def test_refused_in_every_mode(session, name):
    case, refused, allowed = fixed_cases.CASES[name], session[f"{name}:no"], session[f"{name}:ok"]
    assert refused.status in case.statuses
    assert not case.recorded or any(row["enforced"] for row in attempts.denials(refused))
    assert allowed.status == 0
    assert not any(row["enforced"] for row in attempts.denials(allowed))


@pytest.mark.parametrize("flags", [[], ["--nested"], ["--fast"]])
def test_an_outside_process_keeps_its_secrets(box, flags):
    outsider = box.spawn("sleep", "600", env={"NOTE": "outside-value"})
    script = "cat /proc/$1/comm /proc/$1/environ; ls /proc/$1/fd /proc/$1/cwd/; cat /proc/$$/environ"
    result = box.run("sh", "-c", script, "sh", outsider.pid, flags=flags, env={"NOTE": "inside-value"})
    assert result.stdout.startswith("sleep\n") and "inside-value" in result.stdout
    assert "outside-value" not in result.stdout
    assert result.stderr.count("Permission denied") >= 3


@pytest.mark.parametrize("abi", ["0", "99"])
def test_a_signal_does_not_leave_the_session(box, abi):
    outsider = box.spawn("sleep", "600")
    script = f"sleep 600 & kill $! && echo inside; kill {outsider.pid} && echo outside"
    assert box.sh(script, env={"AGENTTRACE_LANDLOCK_ABI": abi}).stdout == "inside\n"
    assert box.events(kind="signal", target=str(outsider.pid), decision="deny", errno=errno.EPERM)
    assert outsider.poll() is None


@pytest.mark.parametrize("recipients", ["0", "-1"])
def test_a_broadcast_reaches_only_the_session(box, recipients):
    """The test's own pid namespace and session hold everything that a stray signal could reach."""
    require_bubblewrap()
    inner = f"sleep 600 & trap '' USR1; kill -USR1 {recipients}; wait $!"
    outer = 'sleep 600 & "$@"; echo $?; kill $!; wait $!; echo $?'
    namespace = [
        "bwrap",
        "--unshare-user",
        "--unshare-pid",
        "--new-session",
        "--dev-bind",
        "/",
        "/",
        "--proc",
        "/proc",
    ]
    run = [AGENTTRACE, "run", "--", "sh", "-c", inner]
    result = box.native(*namespace, "sh", "-c", outer, "sh", *run, env={"AGENTTRACE_LANDLOCK_ABI": "0"})
    assert result.stdout.split() == [str(128 + signal.SIGUSR1), str(128 + signal.SIGTERM)], result.stderr


def test_pids_are_translated_from_an_inner_namespace(box):
    require_bubblewrap()
    outsider = box.spawn("sleep", "600")
    rule = {"name": "no-usr1", "signals": ["SIGUSR1"], "target": {"type": "children"}, "decision": "deny"}
    flags = box.policy({"version": 1, "name": "pids", "extends": "coding-agent", "signal_rules": [rule]})
    script = f"""if True:
        import os, signal, subprocess
        child = subprocess.Popen(["sleep", "600"])
        signals = [signal.SIGTERM, signal.SIGUSR1, signal.SIGTERM]
        for pid, number in zip([{outsider.pid}, child.pid, child.pid], signals):
            try:
                os.kill(pid, number)
            except OSError as error:
                print(error.errno)
        print(child.wait(), child.pid)"""
    result = box.run(*BUBBLEWRAP, PYTHON, "-IS", "-c", script, flags=[*flags, "--nested"])
    *outcomes, inner_pid = map(int, result.stdout.split())
    assert outcomes == [errno.ESRCH, errno.EPERM, -signal.SIGTERM], result.stderr

    [sleeper] = box.query("SELECT pid FROM processes WHERE program LIKE '%/sleep'")
    assert sleeper["pid"] != inner_pid
    rows = [
        (row["operation"], row["decision"]) for row in box.events(kind="signal", target=str(sleeper["pid"]))
    ]
    assert rows == [("SIGUSR1", "deny"), ("SIGTERM", "allow")]
    assert outsider.poll() is None


def test_the_summary_explains_a_refused_sandbox(box):
    require_bubblewrap()
    refused = box.run(*BUBBLEWRAP, "true")
    assert refused.returncode != 0 and "sandbox" in refused.stderr and "--nested" in refused.stderr
    assert box.run(*BUBBLEWRAP, "true", flags=["--nested"]).returncode == 0
