"""What differs between processors."""

import ctypes
import os

IS_X86 = os.uname().machine == "x86_64"
AREA = 0x555100000000 if IS_X86 else 0x100000000

# Calls from 424 on have one number everywhere. An older libseccomp does not know these.
_NEWER = {"fchmodat2": 452, "setxattrat": 463, "unknown": 1000}
_libseccomp = ctypes.CDLL("libseccomp.so.2")


def call_number(name):
    number = _NEWER.get(name) or _libseccomp.seccomp_syscall_resolve_name(name.encode())
    assert number >= 0, name
    return number
