#!/usr/bin/python3
"""Times `report`, `replay` and `learn` on synthetic sessions, and takes their peak memory."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from tables import print_table

COMMANDS = [
    ["report"],
    ["report", "--format", "html"],
    ["replay", "--policy", "coding-agent"],
    ["replay", "--policy", "strict"],
    ["learn"],
]


def measure(argv: list[str]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MiB."""
    start = time.perf_counter()
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawn(argv[0], argv, os.environ, file_actions=quiet), 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"{' '.join(argv)} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("events", type=int, nargs="*", default=[1_000_000, 10_000_000])
    args = parser.parse_args()
    for events in args.events:
        with tempfile.TemporaryDirectory() as scratch:
            database = f"{scratch}/session.db"
            subprocess.run([args.build / "bench/synthetic", database, str(events)], check=True)
            rows = []
            for words in COMMANDS:
                wall, cpu, peak = measure([str(args.build / "agenttrace"), *words, database])
                rate = f"{events / cpu / 1e6:.1f}"
                rows.append([" ".join(words), f"{wall:.2f} s", f"{cpu:.2f} s", rate, f"{peak:.0f} MiB"])
        header = ["command", "wall", "CPU", "million events per CPU second", "peak memory"]
        print_table(f"{events:,} events", header, rows)


if __name__ == "__main__":
    main()
