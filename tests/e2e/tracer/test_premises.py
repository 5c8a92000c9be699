"""Facts that a verdict rests on, and that can be made false without a race."""

import errno
import os
import signal

import pytest
from background import finish, read_pid, start
from harness import AGENTTRACE, PYTHON, program, put, wait_for

PRELUDE = """
import ctypes, fcntl, os, socket, threading
libc = ctypes.CDLL(None, use_errno=True)
def outcome(act):
    try:
        return ctypes.get_errno() if act() == -1 else 0
    except OSError as error:
        return error.errno
def start_thread():
    threading.Thread(target=threading.Event().wait, daemon=True).start()
"""


def python(box, script, flags=(), without=None):
    """Runs the script on a host that lacks `without`, and returns the numbers that it prints."""
    host = [program("without"), without] if without else []
    result = box.native(*host, AGENTTRACE, "run", *flags, "--", PYTHON, "-c", PRELUDE + script)
    assert result.returncode == 0, result.stderr
    return [int(word) for word in result.stdout.split()]


def native(box, script):
    return [int(word) for word in box.native(PYTHON, "-c", PRELUDE + script, check=True).stdout.split()]


def rules(box, **sections):
    named = {
        key: [{"name": f"rule-{i}", **rule} for i, rule in enumerate(each)] for key, each in sections.items()
    }
    return box.policy({"extends": "coding-agent", **named})


@pytest.mark.parametrize("second", ["same", "twin"])
def test_consent_is_for_the_very_request_that_was_shown(box, second):
    flags = rules(box, command_rules=[{"commands": ["touch"], "decision": "approve"}])
    session = start(box, f"echo $$ >pid; exec {program('consent_twin')} {second}", flags)
    wait_for(lambda: "harmless" in box.cli("approve", "--list").stdout, "the question")
    os.kill(read_pid(box.work / "pid"), signal.SIGUSR1)
    assert session.stdout.readline() == "interrupted\n"
    box.cli("approve", "--yes", check=True)
    (box.work / "answered").touch()
    if second == "twin":
        wait_for(lambda: session.poll() is not None or "never-asked" in box.cli("approve", "--list").stdout)
        box.cli("approve", "--no")
    finish(session)
    assert not list(box.work.glob("never-asked*"))
    assert len(list(box.work.glob("harmless*"))) == (second == "same")
    assert len(box.events(decision="approve")) == (1 if second == "same" else 2)


# Should a socket come to listen on every address, it still does so on loopback alone.
SOCKET = """
server = socket.socket()
server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
"""
LISTENERS = {
    "bound": "server.bind(('127.0.0.1', 0))",
    "unbound": "",
    "failed bind": "outcome(lambda: server.bind(('::1', 0)))",
    # The name keeps the port that the connect chose, though the socket has lost it.
    "failed connect": """
closed = socket.socket()
closed.bind(("127.0.0.1", 0))
outcome(lambda: server.connect(closed.getsockname()))
assert server.getsockname()[1]
""",
}


@pytest.mark.parametrize("without", [None, "pidfd_getfd"])
@pytest.mark.parametrize("own_table", [False, True])
def test_listening_on_an_unbound_socket_is_a_bind(box, without, own_table):
    everywhere = {"cidrs": ["0.0.0.0/32"], "operations": ["bind"], "decision": "deny"}
    flags = rules(box, network_rules=[everywhere, {"cidrs": ["127.0.0.1/32"], "decision": "allow"}])
    cases = "".join(f"{SOCKET}{steps}\nprint(outcome(server.listen))\n" for steps in LISTENERS.values())
    script = f"""
def run():
    if {own_table}:
        libc.unshare(0x400)
    exec({cases!r}, globals())
thread = threading.Thread(target=run)
thread.start()
thread.join()
"""
    assert python(box, script, flags, without) == [0] + [errno.EACCES] * 3
    assert [row["target"] for row in box.events(decision="deny")] == ["0.0.0.0:0"] * 3


@pytest.mark.parametrize("without", [None, "pidfd_getfd"])
def test_listening_on_a_unix_socket_is_judged_by_the_name_that_it_was_bound_to(box, without):
    flags = rules(
        box, unix_socket_rules=[{"paths": ["**/no/*"], "operations": ["listen"], "decision": "deny"}]
    )
    script = """
for folder in "ok", "no":
    os.mkdir(folder)
    os.chdir(folder)
    server = socket.socket(socket.AF_UNIX)
    server.bind("socket")
    os.chdir("..")
    print(outcome(server.listen))
"""
    assert python(box, script, flags, without) == [0, errno.EACCES]


@pytest.mark.parametrize("without, expected", [(None, 0), ("leases", errno.EACCES)])
def test_a_git_config_is_replaced_only_when_it_is_known_to_be_settled(box, without, expected):
    box.native("git", "init", "-q", check=True)
    script = """
with open(".git/config.lock", "w") as new:
    new.write(open(".git/config").read() + "[user]\\n\\tname = Someone\\n")
writer = open(".git/config.lock", "a")
print(outcome(lambda: os.rename(".git/config.lock", ".git/config")))
writer.close()
print(outcome(lambda: os.rename(".git/config.lock", ".git/config")))
"""
    assert python(box, script, without=without) == [errno.EACCES, expected]


@pytest.mark.parametrize("names", [("a.ask", "z.key"), ("z.ask", "a.key"), ("a.ask",)])
def test_approving_one_entry_of_a_moved_directory_does_not_free_another(box, names):
    for name in names:
        put(box.work / "vault" / name, "")
    ask, deny = ({"paths": [f"{box.work}/vault/*.{kind}"], "operations": ["read"]} for kind in ("ask", "key"))
    flags = rules(box, file_rules=[{**ask, "decision": "approve"}, {**deny, "decision": "deny"}])
    session = start(box, "mv vault open", flags)
    wait_for(lambda: box.cli("approve", "--yes") and session.poll() is not None, "the session to end")
    assert (box.work / "open").exists() == (len(names) == 1)


ERRORS = """
unix, ip, file = socket.socket(socket.AF_UNIX), socket.socket(), os.open(".", os.O_RDONLY)
bad = ctypes.c_void_p(8)
print(outcome(lambda: libc.open(bad, 0)), outcome(lambda: libc.rename(b"missing/f", bad)))
print(outcome(lambda: libc.rename(b".", bad)), outcome(lambda: libc.execv(b"/bin/true", bad)))
for fd in 99, file, ip.fileno():
    print(outcome(lambda: libc.connect(fd, bad, 16)), outcome(lambda: libc.bind(fd, bad, 16)))
    print(outcome(lambda: libc.sendmsg(fd, bad, 0)), outcome(lambda: libc.connect(fd, bad, 999)))
print(outcome(lambda: libc.listen(99, 1)), outcome(lambda: libc.listen(file, 1)), outcome(unix.listen))
print(outcome(lambda: os.link("/proc/version", "copy")))
"""


def test_errors_come_in_the_kernels_order_and_are_no_denials(box):
    assert python(box, ERRORS) == native(box, ERRORS)
    assert not box.events(decision="deny")


def test_a_call_that_fails_for_a_reason_of_ours_is_a_denial(box):
    put(box.work / "a", "")
    to_b, to_c = (
        {"paths": [f"{box.work}/{old}"], "redirect_to": f"{box.work}/{new}"} for old, new in ("ab", "bc")
    )
    put(box.work / "b", "")
    flags = rules(
        box, file_rules=[{**rule, "operations": ["read"], "decision": "redirect"} for rule in (to_b, to_c)]
    )
    result = box.run("cat", "a", flags=flags)
    assert result.returncode == 1 and "1 call denied" in result.stderr
    assert [row["rule"] for row in box.events(decision="deny")] == ["supervisor-failed"]
    assert "another redirect" in box.cli("why").stdout


# FS_IOC_SETFLAGS, FS_IOC_ENABLE_VERITY, FS_IOC_SET_ENCRYPTION_POLICY, FAT_IOCTL_SET_ATTRIBUTES and
# EXT4_IOC_SETVERSION
@pytest.mark.parametrize("ioctl", [0x40086602, 0x40806685, 0x800C6613, 0x40047211, 0x40086604])
def test_an_ioctl_that_changes_a_file_through_a_read_only_descriptor_is_a_chmod(box, ioctl):
    for folder in box.work, box.outside:
        put(folder / "f", "")
    # With a null argument the request changes nothing where it is allowed.
    script = "print(outcome(lambda: libc.ioctl(os.open({!r}, os.O_RDONLY), ctypes.c_ulong({}), None)))\n"
    inside, outside = (script.format(str(folder / "f"), ioctl) for folder in (box.work, box.outside))
    assert python(box, inside + outside) == [*native(box, inside), errno.EACCES]
    assert [row["decision"] for row in box.events(operation="chmod")] == ["allow", "deny"]


def test_btrfs_subvolumes_are_neither_made_nor_removed(box):
    create, destroy, get_flags = 0x5000940E, 0x5000940F, 0x80089419
    script = f"""
for ioctl in {create}, {destroy}, {get_flags}:
    print(outcome(lambda: libc.ioctl(os.pipe()[0], ctypes.c_ulong(ioctl), None)))
"""
    assert python(box, script) == [errno.EPERM, errno.EPERM, errno.ENOTTY]


BY_DESCRIPTOR = """
start_thread()
os.makedirs("closed/inner", exist_ok=True)
def opened(name, flags=os.O_RDONLY):
    open(name, "w").close()
    return os.open(name, flags)
plain, moved, deleted, replaced, hidden = map(opened, ["plain", "moved", "deleted", "replaced", "closed/f"])
os.rename("moved", "elsewhere")
os.unlink("deleted")
os.unlink("replaced")
newcomer = opened("replaced")
os.chmod("closed", 0)
for fd in plain, moved, deleted, replaced, hidden, opened("path", os.O_PATH), os.pipe()[0]:
    print(outcome(lambda: os.fchmod(fd, 0o640)), outcome(lambda: os.fchown(fd, -1, os.getgid())))
    print(outcome(lambda: os.setxattr(fd, "user.a", b"1")), outcome(lambda: os.removexattr(fd, "user.a")))
    if outcome(lambda: os.utime(fd, (1, 2))) == 0:
        print(int(os.fstat(fd).st_mtime))
    print(os.fstat(fd).st_mode)
print(os.fstat(newcomer).st_mode)
os.chmod("closed", 0o700)
"""


def test_calls_on_a_descriptor_do_the_same_among_threads(box):
    assert python(box, BY_DESCRIPTOR) == native(box, BY_DESCRIPTOR)


def test_calls_on_a_descriptor_do_not_keep_waking_another_thread(box):
    """A file is changed by its name. A pipe has none and needs a freeze, which wakes a sleeper only once."""
    script = """
start_thread()
def switches():
    (other,) = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
    status = open(f"/proc/self/task/{other}/status").read()
    return int(status.split("\\nvoluntary_ctxt_switches:")[1].split()[0])
for fd in os.open("f", os.O_CREAT | os.O_RDWR), os.pipe()[0]:
    before = switches()
    for _ in range(100):
        os.fchmod(fd, 0o600), os.fchown(fd, -1, -1), os.utime(fd)
    print(switches() - before)
"""
    assert max(python(box, script)) < 10
