"""Which files a confined process may open: the libraries, its inputs, and one scratch folder."""

import os
import site
import stat
import struct
import sys
import sysconfig
import zoneinfo
from collections.abc import Iterable
from pathlib import Path

import foldstack_stacking
import foldstack_submissions
from foldstack_submissions.sandbox.kernel import call

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # the same on every architecture
ASK_VERSION = 1
RULE_PATH_BENEATH = 1

WRITE_FILE, READ_FILE, READ_DIR, REMOVE_DIR, REMOVE_FILE = (1 << bit for bit in range(1, 6))
MAKE_DIR, MAKE_REG, REFER, TRUNCATE = 1 << 7, 1 << 8, 1 << 13, 1 << 14
READ = READ_FILE | READ_DIR
# No links, pipes or devices: whatever the worker later opens in the scratch folder is a plain file.
WRITE = READ | WRITE_FILE | TRUNCATE | REMOVE_DIR | REMOVE_FILE | MAKE_DIR | MAKE_REG | REFER
FILE_RIGHTS = READ_FILE | WRITE_FILE | TRUNCATE
# Every right that each version of Landlock can withhold. Seccomp covers what the older ones cannot.
KNOWN_RIGHTS = {1: REFER - 1, 2: TRUNCATE - 1, 3: 2 * TRUNCATE - 1}

SYSTEM_PATHS = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    *("/dev/urandom", "/etc/localtime", *zoneinfo.TZPATH),
    # Numerical libraries size their buffers and thread pools from these.
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu"),
    *(f"/proc/self/{name}" for name in ("maps", "stat", "statm", "status")),
    *(f"/sys/fs/cgroup/{name}" for name in ("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")),
)


def library_paths() -> list[Path]:
    """What any confined process may read.

    Never `sys.path` or `sys.prefix`: with an editable install they hold the checkout, and the data
    folder may lie there.
    """
    paths: list[str | Path] = [
        *SYSTEM_PATHS,
        sysconfig.get_path("stdlib"),
        Path(sys.base_prefix, "lib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        *foldstack_stacking.__path__,
        *foldstack_submissions.__path__,
    ]
    return [Path(path).resolve() for path in paths if os.access(path, os.R_OK)]


def restrict_files(*, readable: Iterable[Path], writable: Iterable[Path]) -> None:
    """Deny this thread, and any it starts, every other path."""
    version = call("syscall", CREATE_RULESET, None, 0, ASK_VERSION)
    known = KNOWN_RIGHTS[min(version, max(KNOWN_RIGHTS))]
    ruleset = call("syscall", CREATE_RULESET, struct.pack("=Q", known), 8, 0)
    for paths, rights in ((readable, READ), (writable, WRITE)):
        for path in paths:
            _allow(ruleset, path, rights & known)
    call("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: Path, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH)
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        rights &= FILE_RIGHTS
    call("syscall", ADD_RULE, ruleset, RULE_PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)
