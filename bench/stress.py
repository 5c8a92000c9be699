#!/usr/bin/python3
"""Runs stress-ng under the default policy, and exits 1 if it fails, hangs or outgrows a limit."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(SOURCE))

from tests.e2e.lib import stressing  # noqa: E402

# The number of live tasks wanders, and the record's caches of names take many minutes to fill.
DESCRIPTOR_SLACK, MEMORY_SLACK_KIB = 16, 2048
GRACE_SECONDS = 120


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--seconds", type=int, default=60)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch, "work")
        work.mkdir()
        command = [args.build.resolve() / "agenttrace", "run", "--", *stressing.command(args.seconds)]
        with subprocess.Popen(command, cwd=work, env={"HOME": scratch, "PATH": os.environ["PATH"]}) as run:
            try:
                samples = stressing.watch(run, args.seconds + GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                run.kill()
                print("the run hangs")
                return 1

    descriptors, memory = [], []
    for quarter in range(4):
        part = [it for it in samples if int(it.seconds * 4 / args.seconds) == quarter]
        descriptors.append(statistics.median_low(it.descriptors for it in part))
        memory.append(statistics.median_low(it.private_kib for it in part))
    print(f"supervisor, median of each quarter: descriptors {descriptors}, private memory {memory} KiB")

    # The first quarter is the warm-up.
    more_descriptors, more_memory = descriptors[3] - descriptors[1], memory[3] - memory[1]
    print(
        f"exit status {run.returncode}; from the second quarter to the last:"
        f" {more_descriptors:+} descriptors (limit {DESCRIPTOR_SLACK}),"
        f" {more_memory:+} KiB (limit {MEMORY_SLACK_KIB})"
    )
    return 1 if run.returncode or more_descriptors > DESCRIPTOR_SLACK or more_memory > MEMORY_SLACK_KIB else 0


if __name__ == "__main__":
    sys.exit(main())
