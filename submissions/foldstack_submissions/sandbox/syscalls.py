"""The allow-list of system calls. What is not here fails: socket, connect, exec, fork, links, chmod, ptrace..."""

import os
from typing import NamedTuple

# Each machine's position in the pairs below, and the tag that the kernel puts on its calls.
MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
Numbers = tuple[int | None, int | None]

# fmt: off
ALLOWED: dict[str, Numbers] = {
    # Open files
    "read": (0, 63), "write": (1, 64), "readv": (19, 65), "writev": (20, 66), "pread64": (17, 67),
    "pwrite64": (18, 68), "lseek": (8, 62), "close": (3, 57), "dup": (32, 23), "dup2": (33, None),
    "dup3": (292, 24), "pipe": (22, None), "pipe2": (293, 59), "fsync": (74, 82), "fdatasync": (75, 83),
    "ftruncate": (77, 46),
    # Paths, where Landlock decides what may change
    "stat": (4, None), "lstat": (6, None), "fstat": (5, 80), "newfstatat": (262, 79), "statx": (332, 291),
    "fstatfs": (138, 44), "access": (21, None), "faccessat": (269, 48), "faccessat2": (439, 439),
    "readlink": (89, None), "readlinkat": (267, 78), "getdents64": (217, 61), "getcwd": (79, 17),
    "chdir": (80, 49), "fchdir": (81, 50), "rename": (82, None), "renameat": (264, 38),
    "unlink": (87, None), "unlinkat": (263, 35), "rmdir": (84, None),
    # Memory
    "brk": (12, 214), "munmap": (11, 215), "mremap": (25, 216), "mprotect": (10, 226),
    "madvise": (28, 233), "mbind": (237, 235), "get_mempolicy": (239, 236), "membarrier": (324, 283),
    # Threads
    "futex": (202, 98), "set_robust_list": (273, 99), "set_tid_address": (218, 96), "rseq": (334, 293),
    "sched_yield": (24, 124), "sched_getaffinity": (204, 123), "sched_getparam": (143, 121),
    "sched_getscheduler": (145, 120), "sched_get_priority_min": (147, 126),
    "sched_get_priority_max": (146, 125), "getcpu": (309, 168), "exit": (60, 93), "exit_group": (231, 94),
    # Signals and waiting
    "rt_sigaction": (13, 134), "rt_sigprocmask": (14, 135), "rt_sigreturn": (15, 139),
    "rt_sigtimedwait": (128, 137), "sigaltstack": (131, 132), "restart_syscall": (219, 128),
    "alarm": (37, None), "setitimer": (38, 103), "pause": (34, None), "poll": (7, None), "ppoll": (271, 73),
    "select": (23, None), "pselect6": (270, 72), "nanosleep": (35, 101), "clock_nanosleep": (230, 115),
    # An event loop, which Polars starts. It can watch only descriptors that the process already has.
    "epoll_create1": (291, 20), "epoll_ctl": (233, 21), "epoll_wait": (232, None), "epoll_pwait": (281, 22),
    "eventfd2": (290, 19),
    # Facts about the process and the clock
    "clock_gettime": (228, 113), "clock_getres": (229, 114), "gettimeofday": (96, 169), "time": (201, None),
    "times": (100, 153), "getrusage": (98, 165), "getrlimit": (97, 163), "getrandom": (318, 278),
    "uname": (63, 160), "sysinfo": (99, 179), "getpid": (39, 172), "getppid": (110, 173),
    "gettid": (186, 178), "getuid": (102, 174), "geteuid": (107, 175), "getgid": (104, 176),
    "getegid": (108, 177),
}
# fmt: on

# Its flags lie behind a pointer that a filter cannot follow. Told that it is missing, libc uses clone.
CLONE3 = 435

ALL_BITS = 2**64 - 1
LOW_BITS = 2**32 - 1
CLONE_THREAD, CLONE_FILES = 0x10000, 0x400
MAP_SHARED = 0x1
AF_UNIX = 1
PR_SET_NAME, PR_GET_NAME = 15, 16
DESCRIPTOR_COMMANDS = (0, 1, 2, 3, 4, 1030)  # F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD_CLOEXEC
HARMLESS_IOCTLS = (0x5401, 0x5413, 0x5421, 0x5450, 0x5451)  # TCGETS, TIOCGWINSZ, FIONBIO, FIONCLEX, FIOCLEX


class Rule(NamedTuple):
    """A call that is allowed only while `argument & mask` is one of `values`."""

    numbers: Numbers
    argument: int
    mask: int
    values: tuple[int, ...]


def conditional(pid: int) -> dict[str, Rule]:
    # Before Linux 6.2, Landlock lets O_TRUNC empty a file that is opened only for reading.
    open_bits = os.O_TRUNC | os.O_ACCMODE
    open_modes = (os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_WRONLY | os.O_TRUNC, os.O_RDWR | os.O_TRUNC)
    thread = CLONE_THREAD | CLONE_FILES
    return {
        "open": Rule((2, None), 1, open_bits, open_modes),
        "openat": Rule((257, 56), 2, open_bits, open_modes),
        # The worker must be able to measure and remove every folder.
        "mkdir": Rule((83, None), 1, 0o700, (0o700,)),
        "mkdirat": Rule((258, 34), 2, 0o700, (0o700,)),
        "umask": Rule((95, 166), 0, 0o700, (0,)),
        # A shared mapping would hold memory, or write to disk, without being counted.
        "mmap": Rule((9, 222), 3, MAP_SHARED, (0,)),
        "clone": Rule((56, 220), 0, thread, (thread,)),
        # Polars' event loop wakes itself through a pair. With no bind, connect, sendto or sendmsg it is only a pipe.
        "socketpair": Rule((53, 199), 0, LOW_BITS, (AF_UNIX,)),
        "kill": Rule((62, 129), 0, LOW_BITS, (pid,)),
        "tgkill": Rule((234, 131), 0, LOW_BITS, (pid,)),
        "prlimit64": Rule((302, 261), 2, ALL_BITS, (0,)),  # limits may be read, never set
        "prctl": Rule((157, 167), 0, LOW_BITS, (PR_SET_NAME, PR_GET_NAME)),
        "fcntl": Rule((72, 25), 1, LOW_BITS, DESCRIPTOR_COMMANDS),
        "ioctl": Rule((16, 29), 1, LOW_BITS, HARMLESS_IOCTLS),
    }
