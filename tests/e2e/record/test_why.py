"""`why`, from outside a session and from inside one."""

import re
import socket

from harness import AGENTTRACE, PYTHON
from reading import AWKWARD_NAMES, assert_plain_text, touch_all
from reading import script_server  # noqa: F401

POLICY = """\
version: 1
extends: coding-agent
file_rules:
  - name: no-dotenv
    paths: ["**/.env"]
    decision: deny
    message: "{{.Path}} holds secrets"
command_rules:
  - {name: no-date, commands: [date], decision: deny}
"""


def read_dotenv(box, script="echo .env | xargs cat", flags=()):
    (box.work / ".env").write_text("x")
    return box.sh(script, flags=[*box.policy(POLICY), *flags])


def test_rule_source_chain_and_remedy(box):
    read_dotenv(box)
    (denial,) = box.events(decision="deny")
    answer = box.cli("why", denial["seq"]).stdout
    assert f"no-dotenv, from {box.root}/policy.yaml:4" in answer
    assert f"{box.work}/.env holds secrets" in answer
    assert re.search(r"sh -c .*\n.*-> xargs cat .*\n.*-> cat \.env", answer)
    assert f"--ro {box.work}/.env" in answer
    for words in (
        [],
        [".env"],
        [box.work],
        ["last", box.work / ".env"],
        [box.database().parent.name],
        [box.database(), denial["seq"]],
    ):
        assert box.cli("why", *words).stdout == answer
    assert box.cli("why", ".env", cwd=box.outside).stdout == answer


def test_allowed_calls_and_calls_that_never_happened(box):
    box.sh("echo x > made")
    answer = box.cli("why", "made").stdout
    assert "allowed: create" in answer and "allow with" not in answer
    assert box.cli("why").stdout == "Nothing was denied.\n"
    for subject in ("never", "999999"):
        result = box.cli("why", subject)
        assert result.returncode == 1 and subject in result.stderr


def test_the_stack_needs_stacks(box):
    read_dotenv(box, flags=["--stacks"])
    # A newer glibc makes the call two frames below open().
    frames = r"stack +(\S*syscall_cancel.*\n +)*\S*open\S*\+0x[0-9a-f]+ \(.*libc"
    assert re.search(frames, box.cli("why", ".env").stdout)
    read_dotenv(box)
    assert " stack " not in box.cli("why", ".env").stdout


def test_a_host_and_the_flag_that_allows_it(box, port):
    fetch = ["curl", "-sf", "--noproxy", "", f"http://localhost:{port}/"]
    flags = ["--allow", "example.com"]
    assert box.run(*fetch, flags=flags).returncode != 0
    answer = box.cli("why", "LOCALHOST").stdout
    assert answer == box.cli("why", f"localhost:{port}").stdout and "-> " not in answer
    flags += re.search(r"allow with (.*)", answer)[1].split()
    assert box.run(*fetch, flags=flags).stdout == "echo downloaded\n"


def overlay_from_why(box, subject):
    overlay = box.root / "overlay.yaml"
    overlay.write_text(re.search(r"FILE holds\n +(.*)", box.cli("why", subject).stdout)[1])
    return ["--overlay", overlay]


def test_the_suggested_rule_allows_a_command(box):
    assert box.sh("date", flags=box.policy(POLICY)).returncode != 0
    assert box.sh("date", flags=box.policy(POLICY) + overlay_from_why(box, "date")).returncode == 0


def test_the_suggested_rule_allows_a_signal(box):
    other = box.spawn("sleep", "100")
    script = f"import os, signal; os.kill({other.pid}, signal.SIGWINCH)"
    assert box.run(PYTHON, "-c", script).returncode != 0
    assert box.run(PYTHON, "-c", script, flags=overlay_from_why(box, "SIGWINCH")).returncode == 0


def test_the_suggested_flag_allows_a_socket(box):
    path = str(box.outside / "socket")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)
        server.listen()
        script = f"import socket; socket.socket(socket.AF_UNIX).connect({path!r})"
        assert box.run(PYTHON, "-c", script).returncode != 0
        flags = re.search(r"allow with (.*)", box.cli("why", path).stdout)[1].split()
        assert flags == ["--socket", path] and box.run(PYTHON, "-c", script, flags=flags).returncode == 0


def test_a_denial_by_flag_is_not_answered_with_a_grant(box):
    box.run("ls", box.outside, flags=["--deny", box.outside])
    answer = box.cli("why").stdout
    assert "from --deny" in answer and "allow with" not in answer


def test_an_agent_learns_its_own_denials_and_nothing_else(box):
    why = f"{AGENTTRACE} why"
    result = read_dotenv(box, f"{why}; cat .env; echo =; {why}; echo =; {why} .env; echo =; {why} 1")
    before, latest, by_path, allowed = result.stdout.split("=\n")
    assert "denied nothing" in before and "denied nothing" in allowed
    assert "no-dotenv" in latest and ".env holds secrets" in latest and by_path == latest
    assert len(box.events(decision="deny")) == 1


def test_awkward_names_stay_text(box):
    box.sh(touch_all(box.outside, AWKWARD_NAMES))
    database = box.database()
    for name in AWKWARD_NAMES:
        answer = box.cli("why", database, box.outside / name).stdout
        assert_plain_text(answer)
        flags = re.search(r"\n  allow with (.*)", answer)[1]
        retry = f'"$0" run {flags} -- touch "$1"'
        assert box.native("bash", "-c", retry, AGENTTRACE, box.outside / name).returncode == 0, flags


def test_nothing_denied_comes_with_what_was_not_recorded(box):
    for flags, partial in (([], False), (["--no-gate"], True)):
        box.run("true", flags=flags)
        result = box.cli("why")
        assert (result.stdout, "not recorded" in result.stderr) == ("Nothing was denied.\n", partial)
