"""The three settings in which rules must hold, and what this machine offers for them."""

import ctypes
import functools
import shutil
import subprocess

import pytest

SETTINGS = ["wall", "nested", "bubblewrap"]
BUBBLEWRAP = [
    "bwrap",
    "--unshare-user",
    "--unshare-pid",
    "--ro-bind",
    "/",
    "/",
    "--dev",
    "/dev",
    "--proc",
    "/proc",
]
LANDLOCK_ABI = max(0, ctypes.CDLL(None).syscall(444, None, 0, 1))


def needs_landlock(abi):
    return pytest.mark.skipif(LANDLOCK_ABI < abi, reason=f"the kernel lacks Landlock ABI {abi}")


@functools.cache
def has_bubblewrap():
    return bool(shutil.which("bwrap")) and subprocess.run([*BUBBLEWRAP, "true"]).returncode == 0


def require_bubblewrap():
    if not has_bubblewrap():
        pytest.skip("bubblewrap is not installed, or user namespaces are not allowed")


def enter(setting, workspace):
    """The flags of `run`, and the words before its command. Bubblewrap gives the workspace another name."""
    if setting != "bubblewrap":
        return ["--nested"] if setting == "nested" else [], []
    require_bubblewrap()
    return ["--nested"], [*BUBBLEWRAP, "--tmpfs", "/mnt", "--bind", workspace, "/mnt/w", "--chdir", "/mnt/w"]
