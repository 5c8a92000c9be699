"""Runs one workload in one mode, and takes its time, its memory or its counts."""

import re
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from modes import Mode, strace, strace_log
from scratch import Scratch, Unavailable, need
from workloads import Workload


class Failed(Exception):
    """The command did not do its work, so its time would mean nothing."""


def run_once(
    scratch: Scratch,
    workload: Workload,
    mode: Mode,
    observer: Sequence[str] = (),
    watch: Callable[["subprocess.Popen[bytes]"], None] = lambda _: None,
) -> float:
    """Returns seconds: of the whole run, or of one call for a workload that times itself."""
    if workload.needs_loopback and mode.name == "sandbox-runtime":
        raise Unavailable("its network namespace shuts out the mock model")
    scratch.forget_sessions()
    strace_log(scratch).unlink(missing_ok=True)
    if workload.before:
        scratch.shell(workload.before, workload.workspace)
    argv = [*workload.enter, *observer, *mode.prefix(workload.workspace), *workload.argv]
    output, errors = scratch.root / "stdout", scratch.root / "stderr"
    with output.open("wb") as out, errors.open("wb") as err:
        start = time.perf_counter()
        env = scratch.env | workload.env
        with subprocess.Popen(
            argv, cwd=workload.workspace, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        ) as process:
            watch(process)
        seconds = time.perf_counter() - start
    if process.returncode != 0:
        raise Failed(f"exit {process.returncode}: {errors.read_text(errors='replace').strip()[-300:]}")
    if workload.check and subprocess.run(["sh", "-c", workload.check], cwd=workload.workspace).returncode:
        raise Failed(f"afterwards, `{workload.check}` fails")
    return float(output.read_text()) / 1e9 if workload.times_itself else seconds


def peak_memory(scratch: Scratch, workload: Workload, mode: Mode) -> int:
    """The supervisor's own peak resident bytes, mapped files included."""
    peaks = [0]

    def watch(process: "subprocess.Popen[bytes]") -> None:
        while process.poll() is None:
            time.sleep(0.01)
            found = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
            peaks.append(int(found[1]) * 1024 if found else 0)

    run_once(scratch, workload, mode, watch=watch)
    return max(peaks)


def count_calls(scratch: Scratch, workload: Workload) -> int:
    """How many supervised calls the workload makes."""
    run_once(scratch, workload, strace(scratch))
    with strace_log(scratch).open("rb") as log:
        return sum(1 for line in log if re.match(rb"\d+ +\w+\(", line))


def count_supervisor_work(scratch: Scratch, workload: Workload, mode: Mode) -> tuple[int, int]:
    """Stops, and the system calls of the tracing thread, as strace sees them from outside."""
    path = scratch.root / "supervisor.log"
    run_once(scratch, workload, mode, [need("strace"), "-qq", "-s0", "--signal=none", "-o", str(path)])
    lines = path.read_bytes().splitlines()
    return sum(1 for line in lines if re.match(rb"ptrace\(PTRACE_(CONT|SYSCALL|LISTEN),", line)), len(lines)
