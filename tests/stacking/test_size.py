"""The shortcuts that large inputs take give the same answers."""

import tracemalloc

import numpy as np
import pytest

from foldstack_stacking import model, panel, summary
from foldstack_stacking.comparison import paired_difference
from foldstack_stacking.metrics import get_metric
from tests.stacking.cases import make_case


@pytest.fixture
def shrink_limits(monkeypatch):
    """Makes a problem of a few megabytes count as large."""

    def shrink():
        monkeypatch.setattr(panel, "LEAN_BYTES", 0)
        monkeypatch.setattr(model, "BATCH_CELLS", 1 << 16)
        monkeypatch.setattr(panel, "CHUNK_CELLS", 1 << 17)
        for module in (panel, summary):
            monkeypatch.setattr(module, "PART_CELLS", 1 << 14)

    return shrink


@pytest.mark.parametrize("settings", [{"metric": "f1"}, {"learners": ["linear", "adaptive", "median"], "levels": 3}])
def test_a_lean_refit_gives_the_same_stack(shrink_limits, settings):
    case = make_case("multiclass", rows=1500, classes=12, members=3)
    expected = case.stack(**settings)
    shrink_limits()
    result = case.stack(**settings)
    np.testing.assert_allclose(result.test_predictions, expected.test_predictions, atol=1e-3)
    assert result.cv_score == pytest.approx(expected.cv_score, rel=1e-3)


def test_many_classes_add_less_memory_than_their_input(shrink_limits):
    case = make_case("multiclass", rows=6000, classes=50, members=20)
    make_case("multiclass").stack()  # imports are not counted
    shrink_limits()
    tracemalloc.start()
    try:
        case.stack(test=None).summary()
        added = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert added < sum(values.nbytes for values in case.oof.values())


def test_on_many_rows_within_noise_is_still_the_paired_tests_verdict():
    case, random = make_case("regression", rows=30_000, members=4), np.random.default_rng(1)
    for at, noise in enumerate([0.1, 0.2, 0.3, 1]):
        case.add(f"worse {at}", lambda members, noise=noise: members["m0"] + noise * random.normal(size=30_000))
    found = case.stack().summary()
    best = case.oof[found["best_single"]]
    expected = [paired_difference(get_metric("rmse"), case.y, own, best).within_noise for own in case.oof.values()]
    assert [member["within_noise_of_best"] for member in found["members"]] == expected
    assert 1 < sum(expected) < len(expected)
