#!/usr/bin/python3
"""Times what steps add to the codex task, the listing of many steps, and a large diff and undo."""

import argparse
import statistics
import subprocess
import time
from pathlib import Path

import measure
import workloads
from modes import Mode
from scratch import INSTALLS, SOURCE, Scratch, Unavailable
from tables import duration, print_table

# Each step reads about as many files as a short command of an agent, and edits one.
STEP = "sh -c 'cat tree/*/* >/dev/null; echo $0 >> file-$(($0 % 50))'"


def session(name: str, binary: Path, *flags: str) -> Mode:
    return Mode(name, lambda work: [str(binary), "run", *flags, "--workspace", str(work), "--"])


def time_task(scratch: Scratch, ways: list[Mode], rounds: int) -> None:
    task = workloads.codex(scratch)
    times: dict[str, list[float]] = {mode.name: [] for mode in ways}
    for number in range(rounds + 1):
        turn = number % len(ways)
        for mode in ways[turn:] + ways[:turn]:
            times[mode.name].append(measure.run_once(scratch, task, mode))
    medians = {name: statistics.median(samples[1:]) for name, samples in times.items()}
    rows = [
        [name, duration(median), f"{medians['default'] / median:.3f}"] for name, median in medians.items()
    ]
    print_table("The codex task", ["mode", "median", "default over this"], rows)


def time_command(scratch: Scratch, work: Path, argv: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(argv, cwd=work, env=scratch.env, capture_output=True, check=True)
    return time.perf_counter() - start


def time_listing(scratch: Scratch, binary: Path, count: int, rounds: int) -> None:
    work = scratch.folder("steps")
    workloads.make_tree(work / "tree", 200)
    script = f"for i in $(seq {count}); do {STEP} $i; done"
    subprocess.run([str(binary), "run", "-q", "sh", "-c", script], cwd=work, env=scratch.env, check=True)
    rows = []
    for words in (["steps"], ["steps", "--format", "json"]):
        samples = [time_command(scratch, work, [str(binary), *words]) for _ in range(rounds)]
        rows.append([" ".join(words), duration(statistics.median(samples))])
    print_table(f"Listing {count:,} steps", ["command", "median"], rows)


def time_diff(scratch: Scratch, binary: Path, count: int, rounds: int) -> None:
    work = scratch.folder("edited")
    for number in range(count):
        (work / str(number)).write_text("".join(f"line {line} of {number}\n" for line in range(40)))
    times: dict[str, list[float]] = {"diff --stat": [], "undo": []}
    for _ in range(rounds):
        edit = [str(binary), "run", "-q", "sh", "-c", "ls | xargs sed -i '20s/line/edit/'"]
        subprocess.run(edit, cwd=work, env=scratch.env, check=True)
        for words, samples in times.items():
            samples.append(time_command(scratch, work, [str(binary), *words.split()]))
    rows = [[words, duration(statistics.median(samples))] for words, samples in times.items()]
    print_table(f"{count:,} edited files", ["command", "median"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--against", type=Path, help="another agenttrace to run the task under")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--files", type=int, default=10_000)
    args = parser.parse_args()
    binary = args.build.resolve() / "agenttrace"
    # Finding the boundaries cannot be switched off. Labels and the states kept for each step can.
    ways = [session("default", binary), session("no labels, no undo", binary, "--no-transcript", "--no-undo")]
    ways += [session(str(args.against), args.against.resolve())] if args.against else []
    with Scratch(INSTALLS) as scratch:
        try:
            time_task(scratch, ways, args.rounds)
        except Unavailable as problem:
            print(f"Skipped: the codex task: {problem}")
        time_listing(scratch, binary, args.steps, args.rounds)
        time_diff(scratch, binary, args.files, min(args.rounds, 3))


if __name__ == "__main__":
    main()
