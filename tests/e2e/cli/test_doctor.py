"""`doctor` tells the truth about each layer, also when one is taken away."""

import json

import pytest
from harness import AGENTTRACE, PYTHON, program, put
from machine import call_number
from observe import in_mount_namespace, quoted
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
DOCTOR = [AGENTTRACE, "doctor", "--format", "json"]
# The types that statfs gives.
FILESYSTEMS = {"NFS": 0x6969, "SMB": 0xFE534D42, "9P": 0x01021997, "FUSE": 0x65735546, "vfat": 0x4D44}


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
    "call, layer, status",
    [
        ("ptrace", "ptrace", 77),
        ("seccomp", "seccomp", 77),
        ("openat2", "pinning", 77),
        ("landlock_create_ruleset", "landlock", 0),
        ("unshare", "user-namespaces", 0),
    ],
)
def test_doctor_and_run_agree_when_a_layer_is_gone(box, call, layer, status):
    without = [PYTHON, "-IS", "-c", WITHOUT_SYSCALL, call_number(call)]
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


def test_a_configuration_that_stops_run_fails_doctor_too(box):
    put(box.home / ".config/agenttrace/config.yaml", {"policy": "/nowhere/policy.yaml"})
    result = box.native(*DOCTOR)
    assert box.run("true").returncode != 0
    assert result.returncode == 77 and "/nowhere/policy.yaml" in layers(result)["session"]["detail"]


def test_a_kernel_that_cannot_look_sockets_up_fails(box):
    result = box.native(program("without"), "netlink", *DOCTOR)
    assert result.returncode == 77 and not layers(result)["socket-lookup"]["ok"]


def test_a_kernel_that_rejects_the_filters_flag_still_runs_sessions(box):
    without = [program("without"), "seccomp-flags", AGENTTRACE]
    assert box.native(*without, "doctor").returncode == 0
    assert "Permission denied" in box.native(*without, "run", "--", "cat", box.key).stderr


def as_if_on(filesystem, path):
    """The environment in which `path` seems to be on that file system."""
    return {
        "LD_PRELOAD": program("other_filesystem.so"),
        "OTHER_FILESYSTEM_PATH": str(path),
        "OTHER_FILESYSTEM_TYPE": str(FILESYSTEMS[filesystem]),
    }


def notes(result):
    """The names of the notes that `doctor` printed. A note must not fail it."""
    assert result.returncode == 0 and "A run can be enforced" in result.stdout, result.stdout
    return [line.split()[1] for line in result.stdout.splitlines() if line.startswith("note ")]


@pytest.mark.parametrize("filesystem", ["NFS", "SMB", "9P", "FUSE"])
def test_a_state_directory_on_a_shared_file_system_gets_a_note(box, filesystem):
    put(box.work / "README", "")
    env = as_if_on(filesystem, box.home)
    result = box.cli("doctor", env=env)
    assert notes(result) == ["local-state"]
    assert f"the state directory is on {filesystem}" in result.stdout
    assert "fix: set XDG_STATE_HOME" in result.stdout
    assert notes(box.cli("doctor", env={**env, "XDG_STATE_HOME": str(box.outside)})) == []


def test_a_workspace_that_ignores_case_gets_a_note(box):
    """test_case_folding.py does the same on real disks, where the kernel has them."""
    put(box.work / "README", "")
    result = box.cli("doctor", env=as_if_on("vfat", box.work))
    assert notes(result) == ["exact-case"] and f"{box.work} ignores case" in result.stdout


def test_a_workspace_on_nfs_that_tells_cases_apart_gets_no_note(box):
    put(box.work / "README", "")
    assert notes(box.cli("doctor", env=as_if_on("NFS", box.work))) == []


@pytest.mark.parametrize("setting", [0, 1])
def test_apparmor_is_named_when_it_limits_user_namespaces(box, setting):
    """Ubuntu lets a program make the namespace, and then refuses it a mount there."""
    without_mount = [PYTHON, "-IS", "-c", WITHOUT_SYSCALL, call_number("mount")]
    script = f"""mount -t tmpfs none /proc/sys/kernel &&
                 echo {setting} >/proc/sys/kernel/apparmor_restrict_unprivileged_userns &&
                 {quoted(*without_mount, *DOCTOR)}"""
    result = in_mount_namespace(box, script)
    found = layers(result)["user-namespaces"]
    assert (result.returncode, found["ok"]) == (0, False)
    assert "cannot mount in a user namespace" in found["detail"]
    assert ("AppArmor" in found["detail"]) == ("AppArmor" in found["fix"]) == bool(setting)
