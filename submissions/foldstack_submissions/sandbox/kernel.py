"""The few Linux calls that Python does not wrap."""

import ctypes
import os
import signal

PR_SET_PDEATHSIG = 1
PR_SET_NO_NEW_PRIVS = 38
CAPABILITY_VERSION = 0x20080522
CAP_DAC_OVERRIDE = 1


def call(function: str, *arguments: object) -> int:
    """Call into the C library, raising OSError where it fails."""
    libc = ctypes.CDLL(None, use_errno=True)
    # prctl and syscall are variadic and read every argument as a long.
    result = libc[function](*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(result)


def die_with_parent() -> None:
    call("prctl", PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def drop_privileges() -> None:
    """Give up root's powers for good, except reading libraries that another user installed."""
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0)
    held = (ctypes.c_uint32 * 6)()
    call("capget", header, held)
    kept = held[0] & (1 << CAP_DAC_OVERRIDE)
    call("capset", header, (ctypes.c_uint32 * 6)(kept, kept))
