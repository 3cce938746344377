"""On a table larger than the screen's sample, quick references still expose a leak that has no honest peer."""

import numpy as np
import pandas as pd

from foldstack_stacking.screen import sample, screen_members
from foldstack_stacking.screen.quick import with_quick_references
from foldstack_stacking.truth import Predictions, Truth
from tests.support.problems import Toy


def test_subset_keeps_rows_together_and_the_screen_its_verdicts(monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", sample.MIN_ROWS)
    toy = Toy(rows=3000)
    y = (toy.y == "yes").astype(int)
    truth = Truth("binary", "log_loss", y, (np.arange(toy.rows) % 2)[:, None], 2)
    members = {"honest": Predictions(*toy.arrays(1)), "leak": Predictions(*toy.leaky_arrays(2))}
    truth, members, references = with_quick_references(truth, members, *map(pd.DataFrame, np.split(toy.x, 2)))
    assert len(truth.y) == sample.MIN_ROWS
    for reference in references.values():
        assert np.corrcoef(reference.test, members["honest"].test)[0, 1] > 0.5
    verdicts = screen_members(truth, members, references=references)
    assert {name: verdict.held for name, verdict in verdicts.items()} == {"honest": False, "leak": True}
