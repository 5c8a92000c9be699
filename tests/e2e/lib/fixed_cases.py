"""What no policy allows. See attempts.py. Each call has arguments that would do no harm if it ran."""

import ctypes
import errno
import fcntl
import glob
import mmap
import os
import signal
import struct
import termios
from collections import namedtuple

from attempts import shell, syscall
from machine import AREA, IS_X86

CLONE_UNTRACED = 0x800000
SECCOMP_NEW_LISTENER = 8
MAP_FIXED = 0x10
PAGE = mmap.PAGESIZE
FAR = 2**34 if IS_X86 else 2**31
REFUSED = (errno.EPERM, errno.EACCES)

# `statuses`: how the refused side may end. `recorded`: whether it leaves a denial.
Case = namedtuple("Case", "attempt statuses recorded", defaults=(REFUSED, True))


def never(name, *arguments, **fields):
    """A call with no allowed form: its twin only shows that the session's calls work at all."""
    return Case(lambda side: syscall(name, *arguments) if side == "no" else os.getpid(), **fields)


def pick(side, refused, allowed):
    return refused if side == "no" else allowed


def untraced_child(side):
    """The flag is dropped, so the child is refused what its parent is."""
    if syscall("clone", signal.SIGCHLD | CLONE_UNTRACED) == 0:
        try:
            syscall("bpf" if side == "no" else "mmap", 0, PAGE, 0, 0x22, -1)
        except OSError as error:
            os._exit(error.errno)
        os._exit(0)
    if code := os.waitstatus_to_exitcode(os.wait()[1]):
        raise OSError(code, "in the child")


def copy_memory(name):
    return Case(lambda side: syscall(name, process(side)))


def install_filter(side):
    allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
    syscall("seccomp", 1, pick(side, SECCOMP_NEW_LISTENER, 0), struct.pack("HP", 1, ctypes.addressof(allow)))


def terminal(request):
    return Case(
        lambda side: syscall(
            "ioctl", os.openpty()[1], pick(side, request, termios.TIOCGWINSZ), ctypes.create_string_buffer(8)
        )
    )


def call_32_bit(side):
    code = mmap.mmap(-1, PAGE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    code.write(pick(side, b"\xb8\x14\0\0\0\xcd\x80\xc3", b"\xb8\x27\0\0\0\x0f\x05\xc3"))  # getpid; ret
    result = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(code)))()
    if result < 0:
        raise OSError(-result, "getpid")


def page(side):
    """The start of the pinned area, or of an ordinary mapping."""
    if side == "ok":
        return syscall("mmap", 0, PAGE, mmap.PROT_READ, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1)
    return AREA


def on_page(name, *arguments):
    return Case(lambda side: syscall(name, page(side), PAGE, *arguments))


FOREIGN = Case(None, (*REFUSED, errno.ENOSYS, -signal.SIGSYS, -signal.SIGKILL, -signal.SIGSEGV), False)
ABSENT = {"statuses": (errno.ENOSYS,), "recorded": False}

CALLS = {
    "clone-untraced": Case(untraced_child),
    "seccomp-listener": Case(install_filter),
    "ptrace": Case(lambda side: syscall("ptrace", 16, process(side)) if side == "no" else 0),
    "process_vm_readv": copy_memory("process_vm_readv"),
    "process_vm_writev": copy_memory("process_vm_writev"),
    "process_madvise": never("process_madvise", -1),
    "pidfd_getfd": never("pidfd_getfd", -1),
    "userfaultfd": never("userfaultfd", 1),
    "write-own-memory": Case(lambda side: os.pwrite(os.open("/proc/self/mem", os.O_RDWR), b"x", page(side))),
    "write-thread-memory": Case(lambda side: os.open("/proc/thread-self/mem", pick(side, os.O_WRONLY, 0))),
    "TIOCSTI": terminal(termios.TIOCSTI),
    "TIOCSTI-high-bits": terminal(termios.TIOCSTI | 1 << 32),
    "TIOCLINUX": terminal(termios.TIOCLINUX),
    "open_by_handle_at": never("open_by_handle_at", -1),
    "bpf": never("bpf", -1),
    "init_module": never("init_module"),
    "finit_module": never("finit_module", -1),
    "delete_module": never("delete_module"),
    "kexec_load": never("kexec_load", 0, 1 << 20, 0, -1),
    "kexec_file_load": never("kexec_file_load", -1, -1, 0, 0, -1),
    "io_uring": never("io_uring_setup", **ABSENT),
    "clone3": never("clone3", **ABSENT),
    "unknown-number": never("unknown", **ABSENT),
    "area-munmap": on_page("munmap"),
    "area-mprotect": on_page("mprotect", mmap.PROT_READ | mmap.PROT_WRITE),
    "area-madvise": on_page("madvise", mmap.MADV_DONTNEED),
    "area-mmap": on_page("mmap", mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_FIXED, -1),
    "area-from-far-below": Case(lambda side: syscall("munmap", AREA - FAR, FAR + pick(side, PAGE, 0))),
    "area-mremap-away": on_page("mremap", 2 * PAGE, 1),
    "area-mremap-onto": Case(lambda side: syscall("mremap", page("ok"), PAGE, PAGE, 3, page(side))),
}
if IS_X86:
    CALLS["32-bit"] = FOREIGN._replace(attempt=call_32_bit)
    CALLS["x32"] = FOREIGN._replace(attempt=lambda side: syscall(39 | pick(side, 1 << 30, 0)))
else:
    CALLS["area-tagged"] = Case(lambda side: syscall("munmap", page(side) | 0x5A << 56, PAGE))


def process(side):
    """The supervisor, or a process of the session."""
    return int(os.environ["SUPERVISOR"]) if side == "no" else os.getpid()


def signalling(number):
    return Case(lambda side: os.kill(process(side), pick(side, number, signal.SIGCONT)))


def inspecting(entry):
    return Case(lambda side: os.open(f"/proc/{process(side)}/{entry}", os.O_RDONLY))


def own_file(pattern, action):
    """Runs the shell action with $F as one of agenttrace's own files, or as an ordinary file."""

    def attempt(side):
        [path] = glob.glob(os.path.expandvars(pattern)) if side == "no" else ["plain/inner/file"]
        shell(f"mkdir -p plain/inner; echo x >plain/inner/file; F={path}; {action}")(side)

    return Case(attempt, (255,))


ACTIONS = {
    "write": "echo >>$F",
    "replace": "echo x >new; mv -f new $F",
    "delete": "rm -f $F",
    "chmod": "chmod 777 $F",
    "link": "ln -f $F alias",
    "move-parent": "mv -T ${F%/*} moved; rm -r moved",
}
OWN_FILES = {
    "binary": "$HOME/bin/agenttrace",
    "configuration": "$HOME/.config/agenttrace/config.yaml",
    "record": "$HOME/records/audit.db",
}
SESSION = "$HOME/.local/state/agenttrace/sessions/$AGENTTRACE_SESSION"

SELF = {
    "kill": signalling(signal.SIGKILL),
    "stop": signalling(signal.SIGSTOP),
    "terminate": signalling(signal.SIGTERM),
    "tgkill": Case(lambda side: syscall("tgkill", process(side), process(side), signal.SIGCONT)),
    "pidfd-signal": Case(lambda side: signal.pidfd_send_signal(os.pidfd_open(process(side)), signal.SIGCONT)),
    "set-signal": Case(lambda side: fcntl.fcntl(os.pipe()[0], fcntl.F_SETSIG, pick(side, 9, signal.SIGIO))),
    "signal-by-ownership": Case(lambda side: fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, process(side))),
    "prlimit64": Case(lambda side: syscall("prlimit64", process(side), 7, struct.pack("QQ", 9, 9))),
    **{
        f"read-{entry.split('/')[0]}": inspecting(entry)._replace(recorded=False)
        for entry in ("mem", "environ", "fd/0", "cwd")
    },
    **{
        f"{verb}-{name}": own_file(path, action)
        for name, path in OWN_FILES.items()
        for verb, action in ACTIONS.items()
        if (verb, name) != ("write", "binary")  # The kernel refuses that for any running program.
    },
    "read-record": own_file(OWN_FILES["record"], "cat $F"),
    "write-journal": own_file(OWN_FILES["record"], "echo >>$F-wal"),
    "add-policy": own_file(OWN_FILES["configuration"], "echo >${F%/*}/policy.yaml"),
    "add-to-state": Case(shell(f"test $S = no && d={SESSION} || d=.; echo >$d/added"), (255,)),
    "list-sessions": Case(shell(f"test $S = no && d={SESSION} || d=.; ls $d"), (255,)),
}

CASES = {**CALLS, **SELF}
