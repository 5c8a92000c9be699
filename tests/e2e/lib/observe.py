"""What a test can see from outside a run: directory trees, process states and private mounts."""

import hashlib
import os
import shlex
import stat
from pathlib import Path

import pytest
from harness import IS_ROOT


def snapshot(root, times=False):
    """Maps each path below `root` to its type, mode and contents, and with `times` its mtime."""
    found = {}
    for folder, folders, files in os.walk(root):
        for name in folders + files:
            path = Path(folder, name)
            status = path.lstat()
            content = None
            if stat.S_ISLNK(status.st_mode):
                content = os.readlink(path)
            elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
                data = path.read_bytes()
                content = data if len(data) < 80 else hashlib.sha256(data).hexdigest()
            facts = (stat.filemode(status.st_mode), content)
            found[str(path.relative_to(root))] = facts + ((status.st_mtime_ns,) if times else ())
    return found


def process_state(pid):
    """The state letter of /proc/PID/stat, or None when there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def is_gone(pid):
    return process_state(pid) in (None, "Z", "X")


def is_stopped(pid):
    return process_state(pid) in ("T", "t")


def in_mount_namespace(box, script, **options):
    """Runs a shell script that may mount; its mounts end with it."""
    unshare = ["unshare", "--mount"] + ([] if IS_ROOT else ["--user", "--map-root-user"])
    probe = box.native(*unshare, "mount", "-t", "tmpfs", "none", box.outside)
    if probe.returncode != 0:
        pytest.skip(f"cannot mount in a private namespace: {probe.stderr.strip()}")
    return box.native(*unshare, "sh", "-c", script, **options)


def on_small_disk(box, size, script, **env):
    """Runs a shell script with a tmpfs at $DISK that holds the state directory."""
    disk = box.root / "disk"
    disk.mkdir()
    env |= {"DISK": str(disk), "XDG_STATE_HOME": str(disk)}
    return in_mount_namespace(box, f'mount -t tmpfs -o size={size} none "$DISK" || exit\n{script}', env=env)


def quoted(*words):
    return shlex.join(str(word) for word in words)
