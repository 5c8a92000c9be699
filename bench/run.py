#!/usr/bin/python3
"""Measures what agenttrace costs, beside strace, bubblewrap and sandbox-runtime.

Each round runs every mode once, in a rotating order, so that a machine's drift falls on all alike.
A first round warms the caches and is not counted. Name sections or single workloads to run only those.
"""

import argparse
import json
import os
import platform
import re
import signal
import sys
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import measure
import modes
import tables
import workloads
from scratch import CACHE, SOURCE, Scratch, Unavailable
from workloads import Maker, Workload

COMPARED = [name for name in modes.NAMES if name != "no-undo"]
TRACERS = ["default", "audit-only", "fast", "strace"]


@dataclass
class Section:
    title: str
    makers: dict[str, Maker]
    modes: list[str]
    bases: list[str] = field(default_factory=list)  # Modes to divide by.


SECTIONS = {
    "six": Section("Six workloads", workloads.SIX, COMPARED, ["native", "strace", "bare"]),
    "agents": Section(
        "Agents' tasks, npm ci, and Node with four workers", workloads.AGENTS, COMPARED, ["native", "strace"]
    ),
    "startup": Section(
        "Start-up, with no files and with 8,000", workloads.STARTUP, COMPARED, ["strace", "sandbox-runtime"]
    ),
    "calls": Section("One call", workloads.CALLS, ["native", *TRACERS, "bare"]),
    "scale": Section("One open, at scale", workloads.SCALE, ["native", "default", "strace"]),
    "saturation": Section(
        "Eight processes that only open; one compile job", workloads.SATURATION, ["native", "default"]
    ),
    "threads": Section(
        "48 threads that mix fchmod, renames and pipes; the slowest open while 30,000 files are moved",
        workloads.THREADS,
        ["native", "default", "strace"],
        ["native", "strace"],
    ),
    "undo": Section(
        "Deleting 10,000 files, and appending to 2,000",
        workloads.UNDO,
        ["native", "default", "no-undo"],
        ["no-undo"],
    ),
    "stops": Section(
        "Stops / system calls of the tracing thread, per call", workloads.SIX | workloads.CALLS, TRACERS
    ),
    "memory": Section("The supervisor's peak resident memory", workloads.MEMORY, ["default"]),
}


class Bench:
    def __init__(self, scratch: Scratch, binary: Path, rounds: int) -> None:
        self.scratch = scratch
        self.binary = binary
        self.rounds = rounds
        self.made: dict[Maker, Workload] = {}
        self.notes: set[str] = set()
        self.failed = False

    def note(self, what: str, problem: Exception, ours: bool = False) -> None:
        failed = isinstance(problem, measure.Failed)
        text = f"{'Failed' if failed else 'Skipped'}: {what}: {problem}"
        if text not in self.notes:
            show_progress("")
            print(f"\n{text}", flush=True)
        self.notes.add(text)
        self.failed |= failed and ours

    def make_modes(self, names: list[str]) -> list[modes.Mode]:
        made = []
        for name in names:
            try:
                made.append(modes.make_mode(name, self.scratch, self.binary))
            except Unavailable as problem:
                self.note(name, problem)
        return made

    def make_workloads(self, makers: dict[str, Maker]) -> dict[str, Workload]:
        for name, maker in makers.items():
            try:
                self.made[maker] = self.made.get(maker) or maker(self.scratch)
            except Unavailable as problem:
                self.note(name, problem)
        return {name: self.made[maker] for name, maker in makers.items() if maker in self.made}

    def time(self, loads: dict[str, Workload], ways: list[modes.Mode]) -> tables.Times:
        times: tables.Times = {name: {mode.name: [] for mode in ways} for name in loads}
        for number in range(self.rounds + 1):
            turn = number % len(ways)
            for name, workload in loads.items():
                show_progress(f"round {number} of {self.rounds}: {name}")
                for mode in (mode for mode in ways[turn:] + ways[:turn] if mode.name in times[name]):
                    try:
                        times[name][mode.name].append(measure.run_once(self.scratch, workload, mode))
                    except (Unavailable, measure.Failed) as problem:
                        self.note(f"{name} under {mode.name}", problem, mode.name in modes.AGENTTRACE_FLAGS)
                        del times[name][mode.name]
        show_progress("")
        return {name: {mode: samples[1:] for mode, samples in row.items()} for name, row in times.items()}

    def count(self, section: str, name: str, workload: Workload, mode: modes.Mode) -> str:
        show_progress(f"{name} under {mode.name}")
        try:
            if section == "memory":
                return f"{measure.peak_memory(self.scratch, workload, mode) / 2**20:.1f} MiB"
            calls = measure.count_calls(self.scratch, workload)
            stops, syscalls = measure.count_supervisor_work(self.scratch, workload, mode)
            return f"{stops / calls:.2f} / {syscalls / calls:.1f}"
        except (Unavailable, measure.Failed) as problem:
            self.note(f"{name} under {mode.name}", problem, mode.name in modes.AGENTTRACE_FLAGS)
            return "-"
        finally:
            show_progress("")

    def run(self, key: str, makers: dict[str, Maker], mode_names: list[str]) -> tables.Times:
        section = SECTIONS[key]
        ways, loads = self.make_modes(mode_names), self.make_workloads(makers)
        names = [mode.name for mode in ways]
        if not ways or not loads:
            return {}
        if key in ("stops", "memory"):
            rows = [
                [name, *(self.count(key, name, load, mode) for mode in ways)] for name, load in loads.items()
            ]
            tables.print_table(section.title, ["workload", *names], rows)
            return {}
        times = self.time(loads, ways)
        tables.print_medians(section.title, times, names)
        for base in section.bases:
            tables.print_ratios(times, names, base, with_mean=key == "six")
        if key == "scale":
            tables.print_growth(times, names)
        if key == "saturation" and loads.keys() == section.makers.keys() and names == section.modes:
            self.print_saturation(times, loads["one-job"])
        return times

    def print_saturation(self, times: tables.Times, job: Workload) -> None:
        served = workloads.CROWD * workloads.CROWD_CALLS / median(times["crowd"]["default"])
        made = measure.count_calls(self.scratch, job) / median(times["one-job"]["native"])
        print(f"\nThe supervisor serves {served:,.0f} calls a second.")
        print(f"A compile job at full speed makes {made:,.0f}, so it can feed {served / made:.1f} of them.")


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def describe_machine(rounds: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    return f"{cores}, Linux {platform.release()}, load {os.getloadavg()[0]:.1f}, {rounds} rounds."


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {key:8} {' '.join(section.makers)}" for key, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"sections and their workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    build = Path(os.environ.get("BUILD_DIR") or SOURCE / "build")
    parser.add_argument("what", nargs="*", help="sections and workloads (default: every section)")
    parser.add_argument("--modes", type=lambda text: text.split(","), help=",".join(modes.NAMES))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--binary", type=Path, default=build / "agenttrace")
    parser.add_argument("--scratch", type=Path, default=CACHE, help="where the files go")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every timing there, in seconds")
    args = parser.parse_args()
    known = {*SECTIONS, *(name for section in SECTIONS.values() for name in section.makers)}
    for word in [*(set(args.what) - known), *(set(args.modes or []) - set(modes.NAMES))]:
        parser.error(f"unknown name: {word} (see --help)")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not os.access(args.binary, os.X_OK):
        parser.error(f"{args.binary} is not built")
    return args


def choose(what: list[str]) -> dict[str, dict[str, Maker]]:
    """A workload that is named alone is timed; beside `stops`, it narrows that section."""
    chosen = {}
    for key, section in SECTIONS.items():
        named = {name: maker for name, maker in section.makers.items() if name in what}
        if not what or key in what:
            chosen[key] = named or section.makers
        elif named and key != "stops" and "stops" not in what:
            chosen[key] = named
    return chosen


def main() -> int:
    args = parse_arguments()
    signal.signal(
        signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM)
    )  # So that the scratch is removed.
    print(describe_machine(args.rounds))
    times: tables.Times = {}
    with Scratch(args.scratch) as scratch:
        bench = Bench(scratch, args.binary.resolve(), args.rounds)
        for key, makers in choose(args.what).items():
            usual = SECTIONS[key].modes
            wanted = (
                usual
                if not args.modes
                else [m for m in args.modes if m in usual or key not in ("stops", "memory")]
            )
            times |= bench.run(key, makers, list(dict.fromkeys(wanted)))
    if args.json:
        args.json.write_text(json.dumps(times, indent=1) + "\n")
    return int(bench.failed)


if __name__ == "__main__":
    sys.exit(main())
