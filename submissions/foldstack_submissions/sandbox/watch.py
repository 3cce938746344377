"""The worker's view of a running subprocess: what it printed and what it uses."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from foldstack_submissions.sandbox.limits import MB, Limits

LOG_HEAD_BYTES = 8_000
LOG_TAIL_BYTES = 24_000


class Log:
    """The start and the end of a process's output. The end has the traceback."""

    def __init__(self) -> None:
        self.size = 0
        self._kept = bytearray()

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._kept += chunk
        del self._kept[LOG_HEAD_BYTES:-LOG_TAIL_BYTES]

    def __str__(self) -> str:
        skipped = self.size - len(self._kept)
        gap = f"\n[{skipped:,} bytes left out]\n".encode() if skipped else b""
        return as_text(self._kept[:LOG_HEAD_BYTES] + gap + self._kept[LOG_HEAD_BYTES:])


def as_text(output: bytes | bytearray) -> str:
    """PostgreSQL cannot store a NUL."""
    return output.decode(errors="replace").replace("\0", "")


def check_usage(pid: int, scratch: Path, limits: Limits) -> None:
    """Raise the verdict if the process is past a limit that the kernel does not enforce by itself."""
    counters = _counters(pid) if sys.platform == "linux" else {}
    if counters.get("VmRSS", 0) * 1024 > limits.memory_mb * MB:
        raise limits.out_of_memory()
    if counters.get("Threads", 0) > limits.threads:
        raise limits.too_many_threads()
    # Counting writes also catches files that were deleted but are still held open.
    if counters.get("wchar", 0) > limits.disk_mb * MB or _overfull(scratch, limits):
        raise limits.out_of_disk()


def _counters(pid: int) -> dict[str, int]:
    counters = {}
    for name in ("status", "io"):
        # Either file can go, or close to us, as the process ends.
        with suppress(OSError):
            for line in Path(f"/proc/{pid}/{name}").read_bytes().split(b"\n"):
                key, _, value = line.partition(b":")
                if key in (b"VmRSS", b"Threads", b"wchar"):
                    counters[key.decode()] = int(value.split()[0])
    return counters


def _overfull(scratch: Path, limits: Limits) -> bool:
    folders, files, size = [os.fspath(scratch)], 0, 0
    while folders:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    files += 1
                    size += entry.stat().st_blocks * 512
                    if files > limits.files or size > limits.disk_mb * MB:
                        return True
                    if entry.is_dir():
                        folders.append(entry.path)
        except FileNotFoundError:
            continue
        except OSError:  # nested too deep to measure
            return True
    return False
