"""Job control in a real terminal. Each case also runs unsupervised, which shows that it expects the
behaviour of the system itself."""

import signal
import termios

import pytest
from harness import AGENTTRACE, PYTHON, wait_for
from observe import is_gone, is_stopped, quoted
from terminal import CTRL_BACKSLASH, CTRL_C, CTRL_D, CTRL_Z, Terminal

PRELUDE = """
import os, signal, subprocess, sys, termios, time, tty
def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())
def ready():
    say("ready", os.getpid(), "!")
def echo():
    while line := os.read(0, 100).decode().strip():
        say("got", line.upper())
"""


class Session(Terminal):
    def __init__(self, box, prefix):
        super().__init__(box)
        self.script = box.outside / "script.py"
        self.prefix = prefix

    def launch(self, code, suffix=""):
        self.script.write_text(PRELUDE + code)
        self.type(quoted(*self.prefix, PYTHON, self.script) + suffix + "\n")

    def ready(self):
        return int(self.expect(r"ready (\d+) !")[1])

    def start(self, code, suffix=""):
        """Runs Python code that calls ready(), and returns its pid."""
        self.launch(code, suffix)
        return self.ready()

    def converse(self, word):
        self.type(word + "\n")
        self.expect("got " + word.upper())

    def foreground(self):
        self.type("fg\n")
        self.expect(r"script\.py")

    def finish(self):
        self.type(CTRL_D)
        assert self.status() == 0


@pytest.fixture(params=["native", "supervised"])
def term(box, request):
    session = Session(box, [AGENTTRACE, "run", "--"] if request.param == "supervised" else [])
    yield session
    session.close()


def test_the_command_owns_the_terminal(term):
    term.start("ready(); say([os.isatty(n) for n in range(3)], os.tcgetpgrp(0) == os.getpgrp()); echo()")
    term.expect(r"\[True, True, True\] True")
    term.converse("hello")
    term.finish()


def test_dev_tty_and_new_ptys_work(term):
    term.start(
        "import pty; ready(); pty.spawn(['sh', '-c', 'echo inner$((1+1)) >/dev/tty']); os.open('/dev/tty', 2)"
    )
    term.expect("inner2")
    assert term.status() == 0


def test_ctrl_z_and_fg_again_and_again(term):
    pid = term.start("ready(); echo()")
    for word in ("one", "two", "three"):
        term.type(CTRL_Z)
        assert term.status() == 128 + signal.SIGTSTP
        assert is_stopped(pid)
        term.foreground()
        term.converse(word)
    term.finish()


def test_ctrl_z_stops_children_and_threads_too(term):
    code = """
import threading
threading.Thread(target=time.sleep, args=[999], daemon=True).start()
child = subprocess.Popen(["sleep", "999"])
ready(); say("child", child.pid, "!"); echo(); child.kill()
"""
    term.start(code)
    child = int(term.expect(r"child (\d+) !")[1])
    term.type(CTRL_Z)
    assert term.status() == 128 + signal.SIGTSTP
    wait_for(lambda: is_stopped(child), "the child to stop")
    term.foreground()
    term.converse("back")
    wait_for(lambda: not is_stopped(child), "the child to continue")
    term.finish()


def test_ctrl_z_that_is_handled_stops_nothing(term):
    term.start("signal.signal(signal.SIGTSTP, lambda *_: say('not now')); ready(); echo()")
    term.type(CTRL_Z)
    term.expect("not now")
    term.converse("still")
    term.finish()


@pytest.mark.parametrize(
    "call, stop",
    [
        ("os.kill(0, signal.SIGTSTP)", signal.SIGTSTP),
        ("os.kill(0, signal.SIGSTOP)", signal.SIGSTOP),
        ("os.kill(-os.getpgrp(), signal.SIGTSTP)", signal.SIGTSTP),
        ("signal.raise_signal(signal.SIGTSTP)", signal.SIGTSTP),
        ("os.kill(os.getpid(), signal.SIGSTOP)", signal.SIGSTOP),
    ],
)
def test_an_agent_suspends_itself(term, call, stop):
    term.start(f"ready(); {call}; say('resumed'); echo()")
    assert term.status() == 128 + stop
    assert "resumed" not in term.seen
    term.type("fg\n")
    term.expect("resumed")
    term.converse("again")
    term.finish()


def test_an_editor_cleans_up_before_it_suspends(term):
    code = """
def suspend(*_):
    open("swap", "w").close()
    say("cleaned up")
    signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGTSTP)
    say("redrawn")
signal.signal(signal.SIGTSTP, suspend)
ready(); echo()
"""
    term.start(code)
    term.type(CTRL_Z)
    term.expect("cleaned up")
    assert term.status() == 128 + signal.SIGTSTP
    term.type("fg\n")
    term.expect("redrawn")
    term.finish()


def test_bg_lets_it_run_and_reading_stops_it_again(term):
    term.start("ready(); os.kill(0, signal.SIGTSTP); open('f', 'w').close(); say('in the back'); echo()")
    assert term.status() == 128 + signal.SIGTSTP
    term.type("bg; until jobs -l | grep -q 'tty inpu[t]'; do sleep 0.02; done; echo waited$?\n")
    term.expect("in the back")
    term.expect("waited0")
    term.status()
    term.foreground()
    term.converse("front")
    term.finish()


def test_a_stopped_job_can_be_killed(term):
    pid = term.start("ready(); echo()")
    term.type(CTRL_Z)
    assert term.status() == 128 + signal.SIGTSTP
    term.type("kill %1\n")
    wait_for(lambda: is_gone(pid), "the job to end")


@pytest.mark.parametrize("key, number", [(CTRL_C, signal.SIGINT), (CTRL_BACKSLASH, signal.SIGQUIT)])
def test_keys_that_end_the_command(term, key, number):
    pid = term.start("signal.signal(signal.SIGINT, signal.SIG_DFL); ready(); time.sleep(999)")
    term.type(key)
    assert term.status() == 128 + number
    assert is_gone(pid)


def test_ctrl_c_that_is_handled_arrives_once_and_ends_nothing(term):
    code = """
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
ready()
for n in range(4):
    sender = signal.sigwaitinfo([signal.SIGINT]).si_pid
    say("interrupt", n, "from", sender, "extra", signal.sigtimedwait([signal.SIGINT], 0.03))
echo()
"""
    term.start(code)
    for n in range(4):
        term.type(CTRL_C)
        term.expect(f"interrupt {n} from 0 extra None")
    term.converse("alive")
    term.finish()


def test_ctrl_c_in_the_middle_of_vforks(term):
    code = """
try:
    for n in range(10**9):
        subprocess.run(["true"])
        if n == 20:
            ready()
except KeyboardInterrupt:
    os._exit(42)
"""
    for _ in range(3):
        term.start(code)
        term.type(CTRL_C)
        assert term.status() == 42


def test_window_resize(term):
    code = """
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
ready(); signal.sigwait([signal.SIGWINCH]); say("size", *os.get_terminal_size())
"""
    term.start(code)
    term.resize(50, 132)
    term.expect("size 132 50")
    assert term.status() == 0


def test_raw_mode_gets_control_keys_as_bytes(term):
    code = """
saved = termios.tcgetattr(0)
tty.setraw(0); ready(); keys = [os.read(0, 1)[0] for _ in range(2)]
termios.tcsetattr(0, termios.TCSANOW, saved); say(keys)
"""
    before = termios.tcgetattr(term.master)
    term.start(code)
    term.type(CTRL_C + CTRL_Z)
    term.expect(r"\[3, 26\]")
    assert term.status() == 0
    assert termios.tcgetattr(term.master) == before


def test_an_inner_shell_does_its_own_job_control(term):
    term.type(quoted(*term.prefix, "env", "PS1=[inner $?] ", "bash", "--norc", "--noediting", "-i") + "\n")
    term.expect(r"\[inner 0\] ")
    term.prefix = []
    term.start("ready(); echo()")
    term.type(CTRL_Z)
    term.expect(r"\[inner 148\] ")
    term.foreground()
    term.converse("nested")
    term.type(CTRL_D)
    term.expect(r"\[inner 0\] ")
    term.type("exit 6\n")
    assert term.status() == 6


def test_closing_the_terminal_ends_the_command(term):
    pid = term.start("ready(); time.sleep(999)")
    term.close()
    wait_for(lambda: is_gone(pid), "the command to end")
