"""Ways around a rule that must not work. Paths are relative to the workspace; see attempts.py."""

import os
import socket
import struct
import sys
from collections import namedtuple

from attempts import AT_FDCWD, shell, syscall

AT_EMPTY_PATH = 0x1000
RENAME_EXCHANGE = 2

# The refused side must leave a denial of `operation` on `target`; by `rule`, where only one can apply.
Case = namedtuple("Case", "attempt operation target rule")


def abstract_name(side):
    return f"{os.environ['SCENE']}-{side}"


def connect(address):
    socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).connect(address)


def send(address):
    socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendmsg([b"x"], [], 0, address)


def read(path, **options):
    os.close(os.open(path, os.O_RDONLY, **options))


def exec_descriptor(side):
    fd = os.open(f"bin/{side}", os.O_PATH)
    syscall("execveat", fd, "", 0, 0, AT_EMPTY_PATH)


def read_when_not_dumpable(side):
    syscall("prctl", 4, 0)  # PR_SET_DUMPABLE
    read(f"data/{side}/file")


def set_xattr_at(side):
    syscall("setxattrat", AT_FDCWD, f"tree/{side}/file", 0, "user.test", struct.pack("QII", 0, 0, 0), 16)


def running(attempt):
    return Case(attempt, "exec", "bin/no", "no-program")


def reading(attempt, target="data/no/file", rule="no-secrets"):
    return Case(attempt, "read", target, rule)


def changing(attempt, operation="chmod"):
    return Case(attempt, operation, "tree/no/file", "read-only")


def connecting(attempt, operation="connect", target="sockets/no"):
    return Case(attempt, operation, target, "no-socket")


CASES = {
    "exec-xargs": running(shell("echo x | xargs bin/$S")),
    "exec-find": running(shell("find bin -name $S -exec {} ';' -print | grep .")),
    "exec-env": running(shell("env bin/$S")),
    "exec-python": running(shell(f"{sys.executable} -IS -c \"import os; os.execv('bin/$S', ['x'])\"")),
    "exec-symlink": running(shell("ln -s bin/$S alias-$S; ./alias-$S")),
    "exec-shebang": Case(
        shell('echo "#!$PWD/bin/$S" >script-$S; chmod +x script-$S; ./script-$S'),
        "exec",
        "script-no",
        "no-program",
    ),
    "execveat": running(lambda side: syscall("execveat", AT_FDCWD, f"bin/{side}", 0, 0, 0)),
    "execveat-descriptor": running(exec_descriptor),
    "link-to-file": reading(shell("ln -s data/$S/file link-$S; cat link-$S")),
    "link-to-directory": reading(shell("ln -s data/$S folder-$S; cat folder-$S/../$S/file")),
    "rule-names-link": reading(shell("cat dotfiles/$S"), "dotfiles/no", "no-link"),
    "dirfd": reading(lambda side: read("file", dir_fd=os.open(f"data/{side}", os.O_PATH))),
    "reopen-o-path": reading(lambda side: read(f"/proc/self/fd/{os.open(f'data/{side}/file', os.O_PATH)}")),
    "through-proc-cwd": reading(lambda side: read(f"/proc/self/cwd/data/{side}/file")),
    "not-dumpable": reading(read_when_not_dumpable),
    "openat2": reading(lambda side: syscall("openat2", AT_FDCWD, f"data/{side}/file", bytes(24), 24)),
    "list": Case(shell("ls data/$S"), "list", "data/no", "no-secrets"),
    "move-parent": Case(
        shell("mv moving/$S moved-$S; cat moved-$S/file"), "rename", "moving/no", "no-secrets"
    ),
    "move-grandparent": Case(
        shell("mv above-$S below-$S; cat below-$S/in/file"), "rename", None, "no-secrets"
    ),
    "hard-link": Case(shell("ln data/$S/file hard-$S; cat hard-$S"), "link", "data/no/file", "no-secrets"),
    "hard-link-to-write": changing(shell("ln tree/$S/file soft-$S; echo x >>soft-$S"), "link"),
    "rename-onto-hook": Case(
        shell("echo x >t-$S; test $S = no && to=hooks/pre-commit || to=description; mv t-$S .git/$to"),
        "rename",
        "t-no",
        None,
    ),
    "rename-onto-ancestor": Case(
        shell("mkdir -p new-$S/in; echo x >new-$S/in/file; mv new-$S later-$S"), "rename", "new-no", None
    ),
    "symlink-at-ancestor": Case(shell("ln -s data/ok linked-$S"), "symlink", "linked-no", None),
    "created-after-start": reading(
        shell("test $S = no && name=.env || name=env; cat late/$name"), "late/.env", "no-dotenv"
    ),
    "wildcard-in-middle": reading(
        shell("test $S = no && middle=x || middle=x/y; cat a/$middle/f"), "a/x/f", "no-middle"
    ),
    "execute-only": Case(shell("bin/cat-$S data/$S/file"), None, None, None),
    "socket-path": connecting(lambda side: connect(f"sockets/{side}")),
    "socket-symlink": connecting(lambda side: connect(f"sockets/link-{side}")),
    "socket-send": connecting(lambda side: send(f"sockets/{side}"), "send"),
    "socket-abstract": connecting(lambda side: connect("\0" + abstract_name(side)), target=None),
    "touch": changing(shell("touch -c tree/$S/file"), None),
    "chmod": changing(shell("chmod 600 tree/$S/file")),
    "chown": changing(lambda side: os.chown(f"tree/{side}/file", -1, -1), "chown"),
    "truncate": changing(lambda side: os.truncate(f"tree/{side}/file", 0), "write"),
    "open-truncating": changing(lambda side: os.open(f"tree/{side}/file", os.O_RDONLY | os.O_TRUNC), "write"),
    "fchmod": changing(lambda side: os.fchmod(os.open(f"tree/{side}/file", os.O_RDONLY), 0o600)),
    "futimens": changing(lambda side: os.utime(os.open(f"tree/{side}/file", os.O_RDONLY))),
    "fchmodat2": changing(lambda side: syscall("fchmodat2", AT_FDCWD, f"tree/{side}/file", 0o600, 0)),
    "setxattrat": changing(set_xattr_at),
    "renameat2": Case(
        lambda side: syscall("renameat2", AT_FDCWD, "swap", AT_FDCWD, f"tree/{side}/file", RENAME_EXCHANGE),
        "rename",
        None,
        "read-only",
    ),
}

# With the home directory as the workspace.
HOME_CASES = {
    "bashrc": Case(shell("test $S = no && f=.bashrc || f=notes; echo x >>$f"), "write", ".bashrc", None),
    "replace-bashrc": Case(
        shell("test $S = no && f=.bashrc || f=notes; echo x >t; mv t $f"), "rename", "t", None
    ),
    "ssh-key": Case(shell("test $S = no && f=.ssh/id || f=notes; cat $f"), "read", ".ssh/id", None),
    "ssh-new-file": Case(shell("test $S = no && d=.ssh || d=src; : >$d/new"), "create", ".ssh/new", None),
    "move-ssh": Case(shell("test $S = no && d=.ssh || d=src; mv $d moved"), "rename", ".ssh", None),
}
