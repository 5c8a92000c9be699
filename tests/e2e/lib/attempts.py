"""Runs many small attempts in one session, and tells which audit rows belong to which.

A case is a function of one argument, its side: "no" must be refused, and its twin "ok" must work.
Run as a script inside the session, this file tries both sides of every case of a module.
"""

import ctypes
import importlib
import json
import os
import subprocess
import sys
from collections import namedtuple

from machine import call_number

AT_FDCWD = -100
FAILED = 255  # A command failed; other statuses are errno values, or negative for signals.
MARK = ".attempt-"

Attempt = namedtuple("Attempt", "status rows")
libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long


def syscall(call, *arguments):
    """`call` is a name or a number."""
    number = call_number(call) if isinstance(call, str) else call
    words = [
        os.fsencode(it) if isinstance(it, str) else it for it in (*arguments, *[0] * (6 - len(arguments)))
    ]
    result = libc.syscall(number, *(ctypes.c_long(it) if isinstance(it, int) else it for it in words))
    if result == -1:
        raise OSError(ctypes.get_errno(), f"syscall {number}")
    return result


def shell(script):
    """A case that runs the script with $S set to the side."""
    return lambda side: subprocess.run(["sh", "-ec", f"S={side}; {script}"], stdout=sys.stderr, check=True)


def in_child(case, side):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = FAILED
    try:
        os.dup2(2, 1)
        case(side)
        status = 0
    except Exception as error:
        print(side, repr(error), file=sys.stderr)
        status = getattr(error, "errno", None) or FAILED
    finally:
        os._exit(status)


def main(module, table):
    statuses = {}
    for name, case in getattr(importlib.import_module(module), table).items():
        for side in ("no", "ok"):
            os.mkdir(f"{MARK}{name}:{side}")
            statuses[f"{name}:{side}"] = in_child(case.attempt, side)
    print(json.dumps(statuses))


def command(module, table):
    return ["/usr/bin/python3", "-BS", __file__, module.__name__, table]


def collect(result, rows):
    """From the finished session and its events: {"CASE:SIDE": Attempt}."""
    assert result.returncode == 0, result.stderr
    attempts = {key: Attempt(status, []) for key, status in json.loads(result.stdout).items()}
    current = None
    for row in rows:
        if row["operation"] == "mkdir" and MARK in row["target"]:
            current = attempts[row["target"].split(MARK)[1]]
        elif current:
            current.rows.append(row)
    return attempts


def denials(attempt):
    return [row for row in attempt.rows if row["decision"] == "deny"]


if __name__ == "__main__":
    main(*sys.argv[1:])
