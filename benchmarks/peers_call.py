"""Calls `peers.py` in the peers' own interpreter."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foldstack_stacking.truth import Array


class Answer(NamedTuple):
    output: Array
    seconds: float


def call_peers(
    python: Path,
    requests: Sequence[Mapping[str, Any]],
    arrays: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame] | None = None,
) -> list[Answer]:
    """Each request names a `peer`, a `task` and a `metric`; all share the arrays and tables."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "arrays.npz", **arrays)
        (folder / "requests.json").write_text(json.dumps(requests))
        for part, table in (tables or {}).items():
            table.to_csv(folder / f"{part}.csv", index=False)
        script = Path(__file__).resolve().with_name("peers.py")
        subprocess.run([python.absolute(), script, folder], check=True, cwd=folder)
        answers = [dict(np.load(folder / f"answer_{number}.npz")) for number in range(len(requests))]
    return [Answer(answer["output"], float(answer["seconds"])) for answer in answers]
