#!/usr/bin/python3
"""Runs end-to-end suites under pytest, as an ordinary user or as root.

    launch.py --build build --as user tests/e2e/cli/test_run.py [PYTEST OPTION...]

The binary, the test programs and the tests are staged in a fresh directory, because an
ordinary user may be unable to reach the checkout. That directory is outside /tmp, where the
default policy allows every write.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
ORDINARY_ID = 65534
SKIPPED = 77


def stage_files(build, stage):
    skip = shutil.ignore_patterns("__pycache__", "*.c", "*.h")
    for folder in ("tests", "docs", "cli"):
        if (SOURCE / folder).is_dir():
            shutil.copytree(SOURCE / folder, stage / "source" / folder, ignore=skip)
    for page in SOURCE.glob("*.md"):
        shutil.copy(page, stage / "source")
    (stage / "bin").mkdir()
    shutil.copy(build / "agenttrace", stage / "bin")
    (stage / "programs").mkdir()
    for program in (build / "tests/programs").glob("*"):
        shutil.copy(program, stage / "programs")
    (stage / "s").mkdir()
    subprocess.run(["chmod", "-R", "a+rX", stage], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--as", dest="who", choices=("user", "root"), default="user")
    args, rest = parser.parse_known_args()
    root = os.geteuid() == 0
    if args.who == "root" and not root:
        print("skipped: the tests were not started as root")
        return SKIPPED

    base = Path("/var/cache") if root else Path.home() / ".cache"
    base.mkdir(exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix="att.", dir=base))
    try:
        stage_files(args.build.resolve(), stage)
        identity = {}
        if root and args.who == "user":
            os.chown(stage / "s", ORDINARY_ID, ORDINARY_ID)
            identity = {"user": ORDINARY_ID, "group": ORDINARY_ID, "extra_groups": []}
        env = {name: value for name, value in os.environ.items() if name.startswith("TEST_")}
        env.update(PATH="/usr/bin:/bin:/usr/sbin:/sbin", LANG="C.UTF-8", HOME=str(stage / "s"))
        env.update(TEST_STAGE=str(stage), PYTHONDONTWRITEBYTECODE="1")
        suites = {path.name: str(path) for path in stage.glob("source/tests/e2e/*/test_*.py")}
        words = [suites.get(Path(word).name, word) for word in rest]
        pytest = [sys.executable, "-m", "pytest", "-q", "-rs", "--tb=short", "-p", "no:cacheprovider"]
        return subprocess.run(pytest + words, env=env, cwd=stage / "s", **identity).returncode
    finally:
        subprocess.run(["chmod", "-R", "u+rwX", stage], stderr=subprocess.DEVNULL)
        subprocess.run(["rm", "-rf", "--one-file-system", stage])


if __name__ == "__main__":
    sys.exit(main())
