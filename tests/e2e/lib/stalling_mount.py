"""A FUSE file system that stops answering, like a network mount whose server is gone.

    stalling_mount.py MOUNT_POINT REQUEST FLAGS COMMAND...

Mounts it and runs the command. Every name in it is an empty file. Requests of the named kind get no answer
until the file FLAGS/release exists, and FLAGS/stalled is made at the first one. FLAGS/interrupted is made
when the kernel asks to cancel a request. Run it in a mount namespace of its own.
"""

import ctypes
import errno
import os
import select
import struct
import subprocess
import sys
from pathlib import Path

REQUESTS = {"lookup": 1, "getattr": 3, "rename": 12, "open": 14, "read": 15, "init": 26, "opendir": 27}
INTERRUPT = 36
UNANSWERED = {2, 42}  # forget and batch_forget
EMPTY_ANSWER = {12, 15, 18, 25, 28, 29}  # rename, read, release, flush, readdir and releasedir
ROOT = 1


def attributes(node):
    mode = 0o40777 if node == ROOT else 0o100666
    return struct.pack("=6Q10I", node, 1, 0, 0, 0, 0, 0, 0, 0, mode, 1, os.getuid(), os.getgid(), 0, 4096, 0)


def answer(device, request, nodes):
    _, opcode, unique, node = struct.unpack_from("=IIQQ", request)
    body, error = b"", 0
    if opcode == REQUESTS["init"]:
        parallel_lookups = 1 << 18
        body = struct.pack("=4I2HI", 7, 31, 0, parallel_lookups, 0, 0, 4096).ljust(64, b"\0")
    elif opcode == REQUESTS["lookup"]:
        found = nodes.setdefault(request[40:], len(nodes) + 2)
        body = struct.pack("=4Q2I", found, 0, 0, 0, 0, 0) + attributes(found)
    elif opcode == REQUESTS["getattr"]:
        body = bytes(16) + attributes(node)
    elif opcode in (REQUESTS["open"], REQUESTS["opendir"]):
        body = bytes(16)
    elif opcode not in EMPTY_ANSWER:
        error = -errno.ENOSYS
    if opcode not in UNANSWERED:
        os.write(device, struct.pack("=IiQ", 16 + len(body), error, unique) + body)


def main(mount_point, stalling, flags, *command):
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id={os.getuid()},group_id={os.getgid()}"
    if ctypes.CDLL(None).mount(b"stalling", mount_point.encode(), b"fuse", 0, options.encode()):
        sys.exit("cannot mount")
    child = subprocess.Popen(command)
    waiting, nodes = [], {}
    while child.poll() is None:
        if select.select([device], [], [], 0.01)[0]:
            request = os.read(device, 1 << 17)
            opcode = struct.unpack_from("=II", request)[1]
            if opcode == INTERRUPT:
                Path(flags, "interrupted").touch()
            elif opcode == REQUESTS[stalling]:
                waiting.append(request)
                Path(flags, "stalled").touch()
            else:
                answer(device, request, nodes)
        while waiting and Path(flags, "release").exists():
            answer(device, waiting.pop(0), nodes)
    sys.exit(child.returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
