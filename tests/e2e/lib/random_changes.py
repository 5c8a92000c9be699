"""Makes random changes below the working directory.

    random_changes.py SEED COUNT [build]

It uses few names, so that the changes run into each other, and ignores those that fail. `build` only adds.
"""

import ctypes
import mmap
import os
import random
import shutil
import sys

AT_FDCWD, RENAME_EXCHANGE = -100, 2
libc = ctypes.CDLL(None, use_errno=True)
dice = random.Random(int(sys.argv[1]))


def any_path():
    return "/".join(dice.choices(["a", "b", "c c", "d\né"], k=dice.choice([1, 1, 2, 2, 2, 3])))


def content():
    return (
        dice.randbytes(400_000)
        if dice.random() < 0.06
        else b"line %d\n" % dice.randrange(99) * dice.randrange(4)
    )


def write(path, _):
    with open(path, dice.choice(["wb", "ab"])) as file:
        file.write(content())


def write_through_mmap(path, _):
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[0] = dice.randrange(256)


def mkdir(path, _):
    os.mkdir(path)


def rmdir(path, _):
    os.rmdir(path)


def symlink(path, other):
    os.symlink(other, path)


def chmod(path, _):
    os.chmod(path, dice.choice([0o700, 0o750, 0o755, 0o777]))


def fchmod_and_touch(path, _):
    fd = os.open(path, os.O_RDONLY)
    os.fchmod(fd, 0o711)
    os.utime(fd, ns=(1, dice.randrange(10**18)))
    os.close(fd)


def truncate(path, _):
    os.truncate(path, dice.randrange(20))


def remove(path, _):
    (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.unlink)(path)


def exchange(path, other):
    libc.renameat2(AT_FDCWD, os.fsencode(path), AT_FDCWD, os.fsencode(other), RENAME_EXCHANGE)


def save_atomically(path, _):
    write(path + ".tmp", None)
    os.rename(path + ".tmp", path)


def replace_file_with_directory(path, _):
    os.unlink(path)
    os.mkdir(path)
    write(path + "/a", None)


BUILDING = [write, write, write, mkdir, mkdir, os.link, os.link, symlink, chmod]
CHANGING = [write_through_mmap, fchmod_and_touch, truncate, remove, rmdir, os.rename, os.rename, exchange]
CHANGING += [exchange, save_atomically, replace_file_with_directory]

building = "build" in sys.argv
if building:
    os.makedirs("a/a")
    os.makedirs("b")
for step in range(int(sys.argv[2])):
    try:
        dice.choice(BUILDING if building else BUILDING + CHANGING)(any_path(), any_path())
    except (OSError, ValueError):
        pass
    if step == 20:
        print("under way", flush=True)
