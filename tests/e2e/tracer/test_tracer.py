"""What the tracer does with a verdict: results, redirects, absorbed signals and stacks."""

import errno

import pytest
from harness import AGENTTRACE, PYTHON, program
from machine import call_number


def extending(box, **rules):
    return box.policy({"version": 1, "name": "test", "extends": "coding-agent", **rules})


def test_registers_survive_a_pinned_open_under_signals(box):
    (box.work / "f").write_text("x")
    result = box.run(program("registers"), "f")
    assert result.returncode == 0, result.stderr
    rows = box.events(target=box.work / "f")
    assert len(rows) == int(result.stdout)
    assert {row["errno"] for row in rows} == {0}


def test_registers_survive_a_call_that_gains_arguments(box):
    (box.work / "f").write_text("x")
    result = box.run(program("registers"), "f", "fchown")
    assert result.returncode == 0, result.stderr


def test_a_read_that_fails_in_the_kernel_has_its_error(box):
    (box.work / "f").write_text("x")
    script = """
import os, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
try:
    os.open("f", os.O_RDONLY)
except OSError as error:
    print(error.errno)
"""
    assert box.run(PYTHON, "-c", script).stdout == f"{errno.EMFILE}\n"
    assert [row["errno"] for row in box.events(target=box.work / "f")] == [None, errno.EMFILE]


def test_probing_for_a_missing_credential_is_no_denial(box):
    result = box.sh("cat ~/.netrc; cat ~/.ssh/id")
    assert "No such file" in result.stderr and "Permission denied" in result.stderr
    assert [(row["decision"], row["errno"]) for row in box.events(target=box.home / ".netrc")] == [
        ("allow", errno.ENOENT)
    ]
    assert [(row["decision"], row["errno"]) for row in box.events(target=box.key)] == [("deny", errno.EACCES)]


def test_a_redirected_command_runs_and_is_judged(box):
    redirect = {"command": "echo", "args": ["use", "trash"]}
    rules = [{"name": "soft-rm", "commands": ["rm"], "decision": "redirect", "redirect_to": redirect}]
    (box.work / "f").write_text("x")
    result = box.sh("rm f", flags=extending(box, command_rules=rules))
    assert result.stdout.startswith("use trash") and (box.work / "f").exists()
    ran = [(row["target"].rsplit("/")[-1], row["decision"]) for row in box.events(kind="command", errno=0)]
    assert ran[-2:] == [("rm", "redirect"), ("echo", "allow")]

    rules.append({"name": "no-echo", "commands": ["echo"], "decision": "deny"})
    result = box.sh("rm f", flags=extending(box, command_rules=rules))
    assert (result.returncode, result.stdout) == (126, "")
    assert box.events(rule="no-echo", decision="deny") and (box.work / "f").exists()


def test_a_redirected_file_is_judged_where_it_leads(box):
    def rules(to):
        paths = [f"{box.outside}/**"]
        return [
            {
                "name": "detour",
                "paths": paths,
                "decision": "redirect",
                "redirect_to": str(to),
                "preserve_tree": False,
            }
        ]

    (box.work / "here").mkdir()
    result = box.sh(f"echo a >{box.outside}/f", flags=extending(box, file_rules=rules(box.work / "here")))
    assert result.returncode == 0, result.stderr
    assert (box.work / "here/f").read_text() == "a\n" and not (box.outside / "f").exists()

    result = box.sh(f"echo a >{box.outside}/f", flags=extending(box, file_rules=rules(box.home / ".ssh")))
    assert result.returncode != 0 and not (box.home / ".ssh/f").exists()


def test_signals_are_absorbed_and_redirected(box):
    children = {"type": "children"}
    rules = [
        {"name": "no-usr1", "signals": ["SIGUSR1"], "target": children, "decision": "absorb"},
        {
            "name": "gentle",
            "signals": ["SIGKILL"],
            "target": children,
            "decision": "redirect",
            "redirect_to": "SIGTERM",
        },
    ]
    script = "sleep 60 & kill -USR1 $! && kill -KILL $!; wait $!; echo $?"
    assert box.sh(script, flags=extending(box, signal_rules=rules)).stdout == "143\n"
    assert [row["decision"] for row in box.events(kind="signal")] == ["absorb", "redirect"]


def test_a_group_signal_spares_the_supervisor(box):
    result = box.sh("trap 'echo got' TERM; kill -TERM 0; echo alive", start_new_session=True)
    assert (result.returncode, result.stdout) == (0, "got\nalive\n")


def test_a_stopped_command_can_be_continued_by_its_child(box):
    script = """(until grep -q '^State:.[tT]' /proc/$$/status; do :; done
                 while sleep 0.3 && kill -CONT $$; do :; done) &
                kill -STOP $$; echo on"""
    assert box.sh(script, start_new_session=True).stdout == "on\n"


def test_threads_meet_at_a_fifo_while_others_rename(box):
    script = """
import os, threading
os.mkfifo("pipe")
open("a", "w").close()
reader = threading.Thread(target=lambda: print(open("pipe").read()))
reader.start()
for _ in range(50):
    os.rename("a", "b")
    os.rename("b", "a")
    with open("a") as file:
        os.fchmod(file.fileno(), 0o600)
with open("pipe", "w") as file:
    file.write("met")
reader.join()
"""
    result = box.run(PYTHON, "-c", script)
    assert result.stdout == "met\n", result.stderr


def test_stacks_name_the_function_and_its_module(box):
    box.run(program("registers"), box.key, flags=["--stacks"])
    explained = box.cli("why", box.key).stdout
    assert "main+0x" in explained and program("registers") in explained


def test_why_answers_inside_a_sandbox_without_a_network(box):
    script = f"cat {box.key}; {AGENTTRACE} why"
    if box.native("unshare", "-Un", "true").returncode:
        pytest.skip("user namespaces are not available")
    result = box.run("unshare", "-Un", "sh", "-c", script, flags=["--nested"])
    assert "credentials-keys" in result.stdout, result.stderr


def test_a_git_config_that_can_still_be_written_is_not_inert(box):
    assert box.native("git", "init", "-q").returncode == 0
    script = """
import os, shutil, sys
shutil.copy(".git/config", ".git/config.lock")
if sys.argv[1] == "open":
    held = open(".git/config.lock", "a")
os.rename(".git/config.lock", ".git/config")
"""
    assert "PermissionError" in box.run(PYTHON, "-c", script, "open").stderr
    assert box.run(PYTHON, "-c", script, "closed").returncode == 0


def test_a_git_config_made_directly_stays_empty(box):
    (box.work / ".git").mkdir()
    assert box.sh("echo '[core] pager = x' >.git/config").returncode != 0
    assert (box.work / ".git/config").read_text() == ""


def test_side_doors_to_an_outside_process_are_closed(box):
    outsider = box.spawn("sleep", "60")
    script = """
import ctypes, fcntl, os, sys
for pid in (int(sys.argv[1]), os.getpid()):
    ctypes.CDLL(None).syscall(int(sys.argv[2]), None, pid, -1, -1, 0)
    try:
        os.close(os.open(f"/proc/{pid}/ns/net", os.O_RDONLY))
        print("opened")
    except PermissionError:
        print("refused")
for request in (0x50009401, 0x541B):  # a btrfs snapshot, and FIONREAD
    try:
        fcntl.ioctl(os.pipe()[0], request, bytes(8))
        print("done")
    except OSError as error:
        print(error.errno)
"""
    result = box.run(PYTHON, "-c", script, outsider.pid, call_number("perf_event_open"), flags=["--nested"])
    assert result.stdout.split() == ["refused", "opened", str(errno.EPERM), "done"], result.stderr
    assert [row["target"] for row in box.events(operation="perf_event_open")] == [str(outsider.pid)]


def test_memory_is_closed_in_a_second_procfs(box):
    second = box.work / "proc"
    second.mkdir()
    inner = f"cat {second}/self/comm; echo x >{second}/self/mem"
    script = f"mount --rbind /proc {second} && exec {AGENTTRACE} run -- sh -c '{inner}'"
    if box.native("unshare", "-Urm", "true").returncode:
        pytest.skip("user namespaces are not available")
    assert box.native("unshare", "-Urm", "sh", "-c", script).stdout == "cat\n"
    assert [row["target"].rsplit("/")[-1] for row in box.events(decision="deny")] == ["mem"]


def test_moving_a_mount_does_not_disguise_what_it_shows(box):
    outsider = box.spawn("sleep", "60", env={"FAKE_SECRET": "hidden"})
    script = """
import ctypes, os, sys
def read(path):
    try:
        return open(path).read().strip()
    except PermissionError:
        return "refused"
os.makedirs("p/m")
assert ctypes.CDLL(None).mount(b"/proc/" + sys.argv[1].encode(), b"p/m", None, 0x1000, None) == 0
print(read("p/m/comm"))
os.rename("p", "q")
os.makedirs("p/m")
os.rename("q", "p/m/q")
print(read("p/m/q/m/comm"), read("p/m/q/m/environ"))
"""
    if box.native("unshare", "-Urm", "true").returncode:
        pytest.skip("user namespaces are not available")
    result = box.run("unshare", "-Urm", PYTHON, "-c", script, outsider.pid, flags=["--nested"])
    assert result.stdout.split() == ["sleep", "sleep", "refused"], result.stderr
    assert box.events(target=f"/proc/{outsider.pid}/environ", decision="deny")
