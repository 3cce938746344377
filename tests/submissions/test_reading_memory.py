"""A small file of very many classes is read leanly, or refused before it is opened."""

import tracemalloc

import numpy as np
import pandas as pd

from foldstack_submissions import room
from tests.support.files import refusal

CLASSES, ROWS = 500, 2000
LABELS = np.array([f"k{row % CLASSES}" for row in range(ROWS)])


def many_classes(desk):
    layout = desk.dataset(pd.DataFrame({"id": range(ROWS), "target": LABELS}), "multiclass", "accuracy").layout
    guessed = np.random.default_rng(0).choice(LABELS, ROWS)
    return layout, pd.DataFrame({"id": range(ROWS), "p": guessed})[::-1]


def test_labels_take_little_more_memory_than_the_array_that_they_become(desk):
    layout, sent = many_classes(desk)
    tracemalloc.start()
    oof = desk.read(layout, sent).predictions.oof
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array(layout.classes)[oof.argmax(axis=1)].tolist() == sent["p"][::-1].tolist()
    assert peak < 1.3 * oof.nbytes


def test_what_cannot_fit_is_refused_unread_naming_memory(desk, monkeypatch):
    layout, _ = many_classes(desk)
    monkeypatch.setattr(room, "memory_limit", lambda: 10 * CLASSES * ROWS)
    assert "memory" in refusal(desk.read, layout, b"PAR1\0 not even a table")["too_large_for_memory"].message
