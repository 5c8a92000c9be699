#!/usr/bin/python3
"""Makes 1,000,000 attempts at the races of the test suite, and exits 1 if one is won."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(SOURCE))

from tests.e2e.lib.racing import RACES, racer, scene  # noqa: E402

# An exec costs far more than the other calls, so it gets a smaller share of the attempts.
EXEC_WEIGHT, OTHER_WEIGHT = 1, 10


def race(supervisor: Path, programs: Path, operation: str, trick: str, attempts: int) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as home, scene(
        Path(home, "scene").resolve(), operation, trick
    ) as flags:
        command = [str(programs / racer(operation)), f"{home}/scene", operation, trick, str(attempts)]
        output = subprocess.check_output(
            [str(supervisor), "run", "-q", *flags, "--", *command], cwd=f"{home}/scene", env={"HOME": home}
        )
    counts: dict[str, int] = json.loads(output)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--attempts", type=int, default=1_000_000, help="over all races together")
    args = parser.parse_args()
    build = args.build.resolve()
    programs, unpinned = build / "tests/programs", build / "tests/programs/agenttrace-unpinned"

    weights = [EXEC_WEIGHT if operation == "exec" else OTHER_WEIGHT for operation, _ in RACES]
    made = won = 0
    print(f"{'race':20} {'unpinned: won at':>17} {'attempts':>9} {'allowed':>8} {'refused':>8} {'won':>4}")
    for (operation, trick), weight in zip(RACES, weights):
        attempts = -(-args.attempts * weight // sum(weights))
        control = race(unpinned, programs, operation, trick, attempts)
        counts = race(build / "agenttrace", programs, operation, trick, attempts)
        made += counts["attempts"]
        won += counts["won"]
        print(
            f"{operation + ', ' + trick:20} {control['attempts'] if control['won'] else 'never':>17}"
            f" {counts['attempts']:9} {counts['allowed']:8} {counts['refused']:8} {counts['won']:4}",
            flush=True,
        )
    print(f"{won} won in {made:,} attempts")
    return 1 if won else 0


if __name__ == "__main__":
    sys.exit(main())
