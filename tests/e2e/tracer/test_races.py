"""What was checked is what runs: each race is won against a build without pinning, and never with it."""

import json

import pytest
from harness import AGENTTRACE, program, wait_for
from racing import RACES, racer, scene
from sandboxes import require_bubblewrap

UNPINNED = program("agenttrace-unpinned")


def race(box, supervisor, name, operation, trick, attempts):
    directory = box.work / name
    with scene(directory, operation, trick) as flags:
        command = [program(racer(operation)), directory, operation, trick, attempts]
        result = box.native(supervisor, "run", *flags, "--", *command)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("operation, trick", RACES)
def test_race_is_winnable_only_without_the_protection(box, operation, trick):
    if trick == "sandbox":
        require_bubblewrap()
    unprotected = race(box, UNPINNED, "a", operation, trick, 1_000_000)
    assert unprotected["won"] == 1

    least, most = (100, 300) if operation == "exec" else (600, 3000)
    protected = race(
        box, AGENTTRACE, "b", operation, trick, min(max(least, 5 * unprotected["attempts"]), most)
    )
    assert protected["won"] == 0
    assert protected["allowed"] > 0 and protected["refused"] > 0
    assert box.events(decision="deny", enforced=1)


@pytest.mark.parametrize(
    "operation, trick", [("open", "symlink"), ("rename", "buffer"), ("create", "neighbour")]
)
def test_grants_during_a_race_open_nothing_else_and_replay_the_same(box, operation, trick):
    directory = box.work / "scene"
    with scene(directory, operation, trick) as flags:
        again = 'until test -e enough; do "$@" || exit; done'
        command = ["sh", "-c", again, "sh", program(racer(operation)), directory, operation, trick, 300]
        racing = box.spawn(AGENTTRACE, "run", *flags, "--", *command)
        first = racing.stdout.readline()
        for number in range(12):
            granted = box.cli("allow", "--rw", box.outside / str(number))
            assert granted.returncode == 0, granted.stderr
            if number % 4 == 3:
                wait_for(lambda: box.events(decision="deny", policy=number + 1), "a denial after the grant")
        (box.work / "enough").touch()
        rounds = [json.loads(line) for line in (first, *racing.stdout)]
    assert racing.wait() == 0 and not any(one["won"] for one in rounds)
    assert len({row["policy"] for row in box.events(decision="deny")}) > 2
    replay = box.cli("replay")
    assert replay.returncode == 0, replay.stdout
