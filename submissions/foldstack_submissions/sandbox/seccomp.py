"""Compiles the allow-list to a seccomp filter and installs it, with no need for libseccomp."""

import ctypes
import errno
import os
import struct

from foldstack_submissions.sandbox import syscalls
from foldstack_submissions.sandbox.kernel import call

PR_SET_SECCOMP, MODE_FILTER = 22, 2
LOAD, AND, JUMP_IF_EQUAL, RETURN = 0x20, 0x54, 0x15, 0x06
NUMBER, ARCHITECTURE, ARGUMENTS = 0, 4, 16  # offsets in struct seccomp_data
ALLOW, KILL, FAIL_WITH = 0x7FFF0000, 0x80000000, 0x00050000
# An error, not a kill: libraries probe for what they can use, and a contributor gets a traceback.
DENY = FAIL_WITH | errno.EPERM

Program = list[bytes]


def restrict_calls() -> None:
    """Deny this thread, and any it starts, every call that is not on the list."""
    machine = os.uname().machine
    if machine not in syscalls.MACHINES:
        raise OSError(errno.ENOSYS, f"No list of system calls for {machine}")
    program = _compile(machine, os.getpid())
    code = ctypes.create_string_buffer(b"".join(program))
    call("prctl", PR_SET_SECCOMP, MODE_FILTER, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


def _compile(machine: str, pid: int) -> Program:
    column, architecture = syscalls.MACHINES[machine]
    bodies = [
        *((numbers[column], [_op(RETURN, ALLOW)]) for numbers in syscalls.ALLOWED.values()),
        *((rule.numbers[column], _check(rule)) for rule in syscalls.conditional(pid).values()),
        (syscalls.CLONE3, [_op(RETURN, FAIL_WITH | errno.ENOSYS)]),
    ]
    native = [_op(LOAD, NUMBER)]
    for number, body in bodies:
        if number is not None:
            native += _when(number, body)
    # The same number means another call in a 32-bit process.
    guard = [_op(LOAD, ARCHITECTURE), _op(JUMP_IF_EQUAL, architecture, if_so=1), _op(RETURN, KILL)]
    return [*guard, *native, _op(RETURN, DENY)]


def _check(rule: syscalls.Rule) -> Program:
    """Filters see 32 bits at a time, so each value is matched by halves."""
    offset = ARGUMENTS + 8 * rule.argument
    program: Program = []
    for value in rule.values:
        body = [_op(RETURN, ALLOW)]
        for half in (0, 1):
            mask, expected = ((word >> 32 * half) & syscalls.LOW_BITS for word in (rule.mask, value))
            body = [_op(LOAD, offset + 4 * half), _op(AND, mask), *_when(expected, body)]
        program += body
    return [*program, _op(RETURN, DENY)]


def _when(value: int, body: Program) -> Program:
    return [_op(JUMP_IF_EQUAL, value, if_not=len(body)), *body]


def _op(code: int, operand: int, *, if_so: int = 0, if_not: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_so, if_not, operand)
