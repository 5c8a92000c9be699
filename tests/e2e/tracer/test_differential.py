"""Random file syscalls give the same results, errno values and trees with and without supervision.

TEST_SEEDS=N runs more sequences, and TEST_FIRST_SEED=N other ones.
"""

import errno
import os

import pytest
from harness import program

SEEDS = int(os.environ.get("TEST_SEEDS", "20"))
FIRST_SEED = int(os.environ.get("TEST_FIRST_SEED", "1"))
STEPS = 150
MODES = ["plain", "threaded", "filtered"]
ALLOW_ALL = {
    "version": 1,
    "name": "allow-all",
    "file_rules": [{"name": "everything", "paths": ["/**"], "decision": "allow"}],
    "command_rules": [{"name": "every-command", "commands": ["*"], "decision": "allow"}],
}


def by_seed(output):
    return [part.splitlines() for part in output.split("seed ")[1:]]


def first_differences(native, supervised):
    """One for each sequence: after it, the two trees may differ for that reason alone."""
    for expected, actual in zip(by_seed(native), by_seed(supervised)):
        for step, (left, right) in enumerate(zip(expected, actual)):
            if left != right:
                yield f"seed {expected[0]}, step {step}\n  native:     {left}\n  supervised: {right}"
                break


@pytest.mark.parametrize("mode", MODES)
def test_random_sequences_match_the_native_run(box, mode):
    arguments = [mode, FIRST_SEED + MODES.index(mode) * SEEDS, SEEDS, STEPS]
    for name in ("native", "traced"):
        (box.work / name).mkdir()
    native = box.native(program("differential"), box.work / "native", *arguments)
    assert native.returncode == 0, native.stderr
    for result in ("= 0", "= ENOENT", "= ENOTDIR", "= ELOOP", "= ENAMETOOLONG", "= EEXIST", "= EINVAL"):
        assert result in native.stdout

    traced = box.run(program("differential"), box.work / "traced", *arguments, flags=box.policy(ALLOW_ALL))
    differences = list(first_differences(native.stdout, traced.stdout))
    assert not differences, f"{len(differences)} sequences differ\n" + "\n".join(differences[:25])
    assert traced.returncode == 0, traced.stderr
    assert traced.stdout == native.stdout
    assert box.events(operation="rename", enforced=1)
    assert all(row["errno"] == errno.EFAULT for row in box.events(decision="deny"))
