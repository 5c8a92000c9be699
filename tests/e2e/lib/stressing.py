"""Runs stress-ng under the supervisor and watches the supervisor's size. Shared with bench/."""

import os
import socket
import subprocess
import time
from typing import NamedTuple

# The file, fork, vfork, signal and socket stressors. Their traffic stays on loopback.
STRESSORS = """access chmod dentry dir fifo link open rename symlink touch
               fork vfork pthread kill signal sigsuspend sock sockpair""".split()


class Sample(NamedTuple):
    seconds: float
    descriptors: int
    private_kib: int


def command(seconds: int) -> list[str]:
    words = ["stress-ng", "--timeout", str(seconds), "--temp-path", ".", "--metrics-brief"]
    words += [word for name in STRESSORS for word in (f"--{name}", "1")]
    # Few files and threads at a time, so that clearing up is quick.
    words += "--dentries 64 --dir-dirs 64 --open-max 256 --pthread-max 16".split()
    with socket.create_server(("127.0.0.1", 0)) as free:
        return [*words, "--sock-if", "lo", "--sock-port", str(free.getsockname()[1])]


def sample(pid: int, start: float) -> Sample:
    """The supervisor is not dumpable: others see how many descriptors it has only since Linux 6.2."""
    with open(f"/proc/{pid}/status") as status:
        fields = dict(line.split(":", 1) for line in status)
    descriptors = os.stat(f"/proc/{pid}/fd").st_size or int(fields["FDSize"])
    return Sample(time.monotonic() - start, descriptors, int(fields.get("RssAnon", "0").split()[0]))


def watch(supervisor: "subprocess.Popen[bytes]", deadline: float) -> list[Sample]:
    """Samples the process until it ends. Raises TimeoutExpired after `deadline` seconds."""
    start, samples = time.monotonic(), []
    while True:
        samples.append(sample(supervisor.pid, start))
        try:
            supervisor.wait(0.1)
            return samples
        except subprocess.TimeoutExpired:
            if samples[-1].seconds > deadline:
                raise
