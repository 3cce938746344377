"""Decides whether this machine may run contributed code, by trying to do from inside what is forbidden."""

import json
import socket
import tempfile
from collections.abc import Iterable
from contextlib import closing
from functools import cache
from pathlib import Path

from foldstack_stacking.problems import Refusal
from foldstack_submissions.sandbox import probe
from foldstack_submissions.sandbox.landlock import library_paths
from foldstack_submissions.sandbox.launcher import Launcher, SubprocessError
from foldstack_submissions.sandbox.limits import Limits
from foldstack_submissions.sandbox.process import Monitor, run
from foldstack_submissions.sandbox.workspace import workspace


def sandbox_fault(private: Iterable[Path] = ()) -> str | None:
    """Why the sandbox does not hold here, or None if it does. No model may ever read `private` paths."""
    for path in private:
        for library in library_paths():
            if path.resolve().is_relative_to(library):
                return "The server's data lies inside a library folder, which models may read."
    return _kernel_fault()


def unavailable(fault: str) -> Refusal:
    return Refusal.of(
        "sandbox_unavailable",
        f"This server cannot run contributed models safely. {fault} "
        "Choose a built-in model, or train yours yourself and upload its predictions.",
    )


def try_forbidden(*, confined: bool) -> list[str]:
    """What a subprocess achieves of the things that a model must not do."""
    with (
        workspace() as space,
        tempfile.TemporaryDirectory() as outside,
        socket.create_server(("127.0.0.1", 0)) as listener,
        closing(Launcher(probe.__name__, cores=1)) as launcher,
    ):
        file = Path(outside, "bait")
        file.touch()
        (space.inbox / probe.BAIT).write_text(json.dumps({"file": str(file), "port": listener.getsockname()[1]}))
        run(launcher, space, Limits(seconds=120), confined=confined, monitor=Monitor())
        return list(json.loads((space.scratch / probe.ACHIEVED).read_text()))


@cache
def _kernel_fault() -> str | None:
    try:
        achieved = try_forbidden(confined=True)
    except (SubprocessError, Refusal, OSError) as error:
        return f"The sandbox needs Linux 5.13 or later with Landlock and seccomp, and did not start ({error})."
    return f"In the self-test, a confined process could {', '.join(achieved)}." if achieved else None
