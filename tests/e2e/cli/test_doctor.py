"""`doctor` tells the truth about each layer, also when one is taken away."""

import json

import pytest
from harness import AGENTTRACE, PYTHON
from sandboxes import LANDLOCK_ABI

# Runs a command under a seccomp filter that answers one syscall with EPERM, as a container might.
WITHOUT_SYSCALL = """
import ctypes, os, struct, sys
rows = [(0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv[1])), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in rows))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(rows), ctypes.addressof(code))) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""
PTRACE, UNSHARE, SECCOMP, OPENAT2, LANDLOCK_CREATE_RULESET = 101, 272, 317, 437, 444
DOCTOR = [AGENTTRACE, "doctor", "--format", "json"]


def layers(result):
    return {layer["name"]: layer for layer in json.loads(result.stdout)["layers"]}


def test_a_working_machine_passes(box):
    result = box.native(*DOCTOR)
    report = json.loads(result.stdout)
    assert (result.returncode, report["can_enforce"], report["landlock_abi"]) == (0, True, LANDLOCK_ABI)
    assert layers(result)["landlock"]["ok"] == (LANDLOCK_ABI >= 2)
    assert layers(result)["signal-scope"]["ok"] == (LANDLOCK_ABI >= 6)

    text = box.cli("doctor")
    assert text.returncode == 0 and "can be enforced" in text.stdout
    for name, layer in layers(result).items():
        assert name in text.stdout and layer["gives"] in text.stdout
    assert not list(box.sessions.iterdir())


@pytest.mark.parametrize(
    "number, layer, status",
    [
        (PTRACE, "ptrace", 77),
        (SECCOMP, "seccomp", 77),
        (OPENAT2, "pinning", 77),
        (LANDLOCK_CREATE_RULESET, "landlock", 0),
        (UNSHARE, "user-namespaces", 0),
    ],
)
def test_doctor_and_run_agree_when_a_layer_is_gone(box, number, layer, status):
    without = [PYTHON, "-IS", "-c", WITHOUT_SYSCALL, number]
    result = box.native(*without, *DOCTOR)
    found = layers(result)[layer]
    assert (result.returncode, found["ok"]) == (status, False)
    assert found["fix"] and found["detail"]

    run = box.native(*without, AGENTTRACE, "run", "--", "echo", "ran")
    assert (run.returncode, run.stdout) == (status, "" if status else "ran\n"), run.stderr


def test_an_unusable_state_directory_is_reported(box):
    (box.root / "file").touch()
    result = box.cli("doctor", env={"XDG_STATE_HOME": str(box.root / "file/\x1b[2J")})
    assert result.returncode == 77 and "XDG_STATE_HOME" in result.stdout and "\x1b" not in result.stdout


def test_inside_a_session_it_names_the_tracer_as_the_cause(box):
    result = box.run(*DOCTOR)
    assert result.returncode == 77 and "traced already" in layers(result)["ptrace"]["fix"]
