"""What one subprocess may use, and the verdict for each limit it can pass."""

import os
from dataclasses import dataclass, fields
from typing import Self

from foldstack_stacking.problems import Refusal

MB = 2**20


@dataclass(frozen=True)
class Limits:
    seconds: int = 1800
    memory_mb: int = 4096
    disk_mb: int = 2048  # written in all, whether or not it is deleted again
    files: int = 1000
    log_mb: int = 16
    threads: int = 128
    cores: int = 1  # the size of the libraries' thread pools

    @classmethod
    def from_environment(cls, prefix: str) -> Self:
        """Each limit may be set by a variable named after it, such as PREFIX + MEMORY_MB."""
        names = {field.name: prefix + field.name.upper() for field in fields(cls)}
        return cls(**{field: int(os.environ[name]) for field, name in names.items() if name in os.environ})

    def out_of_time(self) -> Refusal:
        return Refusal.of(
            "model_timeout",
            f"The model was stopped after {self.seconds:,} seconds, the limit for one fold. "
            "Make it smaller, or train it yourself and upload its predictions.",
        )

    def out_of_memory(self) -> Refusal:
        return Refusal.of(
            "model_out_of_memory",
            f"The model needs more than the {self.memory_mb:,} MB of memory that one fold may use. "
            "Make it smaller, or train it yourself and upload its predictions.",
        )

    def out_of_disk(self) -> Refusal:
        return Refusal.of(
            "model_out_of_disk",
            f"The model wrote more than the {self.disk_mb:,} MB or {self.files:,} files that one fold may. "
            "Switch off its caches and checkpoints.",
        )

    def too_much_output(self) -> Refusal:
        return Refusal.of(
            "model_too_much_output",
            f"The model printed more than {self.log_mb} MB in one fold. Turn its verbosity down.",
        )

    def too_many_threads(self) -> Refusal:
        return Refusal.of(
            "model_too_many_threads",
            f"The model started more than {self.threads} threads. Folds already run side by side: set n_jobs=1.",
        )
