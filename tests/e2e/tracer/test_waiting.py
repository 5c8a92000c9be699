"""Blocking calls give the counts, errors and deadlines that they give unsupervised.

TEST_SEEDS=N makes every call N times, with other noise, and TEST_FIRST_SEED=N picks other noise again.
"""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import AGENTTRACE, PYTHON, program, wait_for

ROUNDS = int(os.environ.get("TEST_SEEDS", "2"))
SEED = int(os.environ.get("TEST_FIRST_SEED", "1"))


def test_blocking_calls_match_the_native_run(box):
    argv = [program("blocking"), SEED, ROUNDS]
    native = box.native(*argv)
    assert (native.returncode, native.stderr) == (0, "")
    for ending in (": EINTR", ": EAGAIN on time", ": 0 on time", ": short"):
        assert ending in native.stdout
    traced = box.run(*argv, flags=["-q"])
    assert traced.stdout.splitlines() == native.stdout.splitlines(), traced.stderr


@pytest.mark.parametrize(
    "call, noise",
    [
        ("sendmsg_timeout", "one-signal"),
        ("waitall_peek", "children"),
        ("low_water", "children"),
        ("vmin_pty", "children"),
    ],
)
def test_a_call_that_stops_at_its_end_before_the_signal_shows(box, call, noise):
    argv = [program("blocking"), SEED, 12, call, noise]
    native = box.native(*argv).stdout
    assert call in native and box.run(*argv, flags=["-q"]).stdout == native


@pytest.mark.parametrize(
    "disturbance",
    [
        "subprocess.Popen(['sleep', '0.03'])",
        "threading.Timer(0.03, os.fchmod, [os.memfd_create('m'), 0o600]).start()",
    ],
)
def test_unbuffered_python_prints_a_megabyte_to_a_slow_pipe(box, disturbance):
    code = f"import os, subprocess, threading\n{disturbance}\nos.write(2, b'go\\n'); print('x' * 2 ** 20)"
    script = 'mkfifo f; "$0" -uc "$1" 2>f | { read go <f; sleep 0.1; wc -c; }'
    assert box.run("sh", "-c", script, PYTHON, code).stdout == f"{2 ** 20 + 1}\n"


def test_a_send_that_was_continued_raises_no_sigpipe_when_its_peer_leaves(box):
    code = """
import os, signal, socket, time
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
near, far = socket.socketpair()
parent = os.getpid()
if not os.fork():
    far.recv(1, socket.MSG_PEEK)
    os.kill(parent, signal.SIGWINCH)
    time.sleep(0.05)
    os._exit(0)
far.close()
print(0 < os.write(near.fileno(), bytes(2 ** 24)) < 2 ** 24, flush=True)
os.write(near.fileno(), b"now it does")
"""
    traced = box.run(PYTHON, "-c", code)
    assert (traced.stdout, traced.returncode) == ("True\n", 128 + 13)


def test_a_write_that_does_not_block_stays_short(box):
    code = """
import os, signal
reader, writer = os.pipe2(os.O_NONBLOCK)
signal.signal(signal.SIGALRM, signal.SIG_IGN)
signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005 * float(os.environ.get("TEST_SLOWNESS", 1)))
print({(os.write(writer, bytes(2 ** 20)), len(os.read(reader, 2 ** 20))) for _ in range(1000)})
"""
    assert box.run(PYTHON, "-c", code).stdout == "{(65536, 65536)}\n"


@pytest.mark.parametrize(
    "reap",
    [
        "os.waitpid(pid, os.WNOHANG)[0]",
        "os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG)",
        "os.waitid(os.P_PIDFD, pidfd, os.WEXITED | os.WNOHANG)",
    ],
)
def test_a_child_can_be_reaped_as_soon_as_its_pidfd_is_readable(box, reap):
    """The supervisor is stopped while the child ends, so it cannot have collected it by chance."""
    code = f"""
import os, select
hold, release = os.pipe()
pid = os.fork()
if not pid:
    os.write(1, b"ready\\n")
    os._exit(len(os.read(hold, 1)))
pidfd = os.pidfd_open(pid)
os.write(1, b"ready\\n")
os.write(release, os.read(0, 1))
select.select([pidfd], [], [])
os.write(1, b"readable\\n")
print(bool({reap}))
"""
    session = box.spawn(AGENTTRACE, "run", "--", PYTHON, "-c", code, stdin=subprocess.PIPE)
    assert [session.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
    session.send_signal(signal.SIGSTOP)
    wait_for(lambda: Path(f"/proc/{session.pid}/stat").read_text().split()[2] == "T", "the stop")
    print(file=session.stdin, flush=True)
    assert session.stdout.readline() == "readable\n"
    time.sleep(0.05)
    session.send_signal(signal.SIGCONT)
    assert session.stdout.read() == "True\n"


SHORT_FOR_A_REASON = """
import os, pty, select, signal, socket, termios, threading, time, tty
def ignore_signals():
    while True:
        signal.pthread_kill(threading.get_ident(), signal.SIGWINCH)
        time.sleep(0.002)
threading.Thread(target=ignore_signals, daemon=True).start()
time.sleep(0.05)
def reset():
    server = socket.create_server(("127.0.0.1", 0))
    near, far = socket.create_connection(server.getsockname()), server.accept()[0]
    near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 10)
    far.send(b"abc")
    near.send(b"unread")
    select.select([far], [], [])
    far.close()
    try:
        print(near.recv(20))
        print(near.recv(20))
    except OSError as error:
        print(error.errno)
def peek_offset():
    SO_PEEK_OFF = 42
    near, far = socket.socketpair()
    near.setsockopt(socket.SOL_SOCKET, SO_PEEK_OFF, 0)
    far.send(b"abc")
    far.close()
    print(near.recv(20, socket.MSG_PEEK | socket.MSG_WAITALL))
def long_vmin():
    master, slave = pty.openpty()
    tty.setraw(slave)
    modes = termios.tcgetattr(slave)
    modes[-1][termios.VMIN] = 100
    termios.tcsetattr(slave, termios.TCSANOW, modes)
    os.write(master, bytes(200))
    print(min(len(os.read(slave, 200)), 65))
"""


@pytest.mark.parametrize("case", ["reset", "peek_offset", "long_vmin"])
def test_a_read_that_no_signal_cut_short_is_not_continued(box, case):
    argv = [PYTHON, "-c", f"{SHORT_FOR_A_REASON}for turn in range(5): {case}()"]
    native = box.native(*argv)
    assert native.returncode == 0 and box.run(*argv).stdout == native.stdout
