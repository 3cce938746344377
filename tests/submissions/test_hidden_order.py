"""No served order tells the hidden labels, and the public rows are whole groups."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from foldstack_submissions import export
from foldstack_submissions.hidden_order import has_pattern

ROWS = 120
RANDOM = np.random.default_rng(0)
TRAIN = pd.DataFrame(
    {"id": range(ROWS), "x": RANDOM.normal(size=ROWS), "g": np.arange(ROWS) // 4, "target": [0, 1] * 60}
)
SORTED = pd.DataFrame(
    {"id": RANDOM.permutation(ROWS) + 1000, "x": np.arange(ROWS) / 4, "target": np.repeat([0, 1], 60)}
)
MIXED = SORTED.sample(frac=1, random_state=0)


def served(dataset):
    """Each served list of the test rows' ids."""
    dataset.test_csv(test := io.BytesIO())
    files = (test.getvalue(), b"".join(export.sample_csv(dataset.layout)))
    return [pd.read_csv(io.BytesIO(file))["id"] for file in files]


def best_accuracy_by_position(ids):
    labels = SORTED.set_index("id").loc[ids, "target"].to_numpy()
    right = np.mean(labels == (np.arange(ROWS) >= ROWS / 2))
    return max(right, 1 - right)


def labels_by_id(dataset):
    ids = np.array(dataset.layout.test_index.ids.to_pylist(), int)
    return {at: y for part in (dataset.public, dataset.private) for at, y in zip(ids[part.rows], part.y, strict=True)}


def told(dataset):
    return [note.code for note in dataset.notes if "tell" in note.code]


@pytest.mark.parametrize(
    ("files", "notes"),
    [
        ({}, []),
        ({"sample": SORTED[["id"]].assign(target=0)}, ["order_tells_labels"]),
        ({"sample": MIXED[["id"]].assign(target=0)}, []),
        ({"test": SORTED[["id", "x"]]}, ["order_tells_labels"]),
        ({"test": SORTED[["id", "x"]], "sample": SORTED[["id"]].assign(target=0)}, ["order_tells_labels"]),
        ({"test": SORTED[["id", "x"]], "sample": MIXED[["id"]].assign(target=0)}, ["order_tells_labels"]),
        ({"test": MIXED[["id", "x"]], "sample": SORTED[["id"]].assign(target=0)}, ["order_tells_labels"]),
    ],
)
def test_rows_sorted_by_class_are_served_in_an_order_that_tells_nothing(desk, files, notes):
    dataset = desk.dataset(TRAIN, solution=SORTED[["id", "target"]], hosted=True, **files)
    assert all(best_accuracy_by_position(ids) < 0.65 for ids in served(dataset))
    assert told(dataset) == notes
    assert labels_by_id(dataset) == SORTED.set_index("id")["target"].to_dict()
    if "test" in files:
        assert dataset.test_features["x"].tolist() == SORTED.set_index("id").loc[served(dataset)[0], "x"].tolist()


def test_shuffled_test_file_still_follows_a_sample_that_tells_nothing(desk):
    files = {"test": SORTED[["id", "x"]], "sample": MIXED[["id"]].assign(target=0), "solution": MIXED[["id", "target"]]}
    assert served(desk.dataset(TRAIN, hosted=True, **files))[1].tolist() == MIXED["id"].tolist()


def test_rows_without_ids_are_numbered_after_the_shuffle(desk):
    dataset = desk.dataset(TRAIN[["x", "target"]], test=SORTED[["x"]], solution=SORTED[["target"]], hosted=True)
    assert served(dataset)[0].tolist() == list(range(ROWS))
    assert not dataset.test_features["x"].is_monotonic_increasing
    assert dataset.private.y.tolist() == (dataset.test_features["x"][dataset.private.rows] >= 15).tolist()


@pytest.mark.parametrize(("test", "hosted", "notes"), [(MIXED, True, []), (SORTED, False, ["order_tells_labels"])])
def test_hosts_order_is_kept_where_it_tells_nothing_or_the_team_has_the_file(desk, test, hosted, notes):
    dataset = desk.dataset(TRAIN, test=test[["id", "x"]], solution=SORTED[["id", "target"]], hosted=hosted)
    assert (served(dataset)[0].tolist(), told(dataset)) == (test["id"].tolist(), notes)


def test_rows_in_time_order_stay_so_though_the_target_has_a_trend(desk):
    test = SORTED.assign(id=np.arange(ROWS) + 1000, target=SORTED["x"] + 1)
    files = {"test": test[["id", "x"]], "solution": test[["id", "target"]]}
    dataset = desk.dataset(TRAIN, "regression", time_column="x", hosted=True, **files)
    assert (served(dataset)[0].tolist(), told(dataset)) == (test["id"].tolist(), [])


@pytest.mark.parametrize("pattern", ["{row}", "{label}_{code}.jpg", "{code}_{label}.jpg"])
def test_host_is_told_of_ids_that_tell(desk, pattern):
    ids = [pattern.format(row=row, code=code, label=["cat", "dog"][y]) for row, code, _, y in SORTED.itertuples()]
    assert told(desk.dataset(TRAIN, solution=SORTED[["target"]].assign(id=ids), hosted=True)) == ["ids_tell_labels"]


@pytest.mark.parametrize(
    "labels",
    [
        np.repeat([0, 1, 2], 5),
        np.tile([0, 1, 2], 30),
        np.tile([0, 0, 1, 1], 30),
        np.repeat(RANDOM.permutation(200), 3),
        np.arange(2000) >= 1994,
        RANDOM.random(2000) < np.linspace(0.35, 0.65, 2000),
    ],
    ids=["a few, sorted", "in turn", "in pairs", "many classes", "a rare class last", "a drift"],
)
def test_patterns_are_found(labels):
    assert has_pattern(labels)


def test_random_orders_are_seldom_taken_for_patterns():
    random = np.random.default_rng(1)
    shares = ([0.5, 0.5], [0.99, 0.01], np.full(50, 0.02))
    draws = [random.choice(len(p), rows, p=p) for p in shares for rows in (12, 100, 1000) for _ in range(100)]
    assert sum(map(has_pattern, draws)) <= 3


@settings(max_examples=10, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(2, 40), st.sampled_from(["test", "solution"]))
def test_each_group_is_wholly_public_or_wholly_private(desk, n_groups, holder):
    groups = np.random.default_rng(n_groups).permutation(ROWS) % n_groups
    files = {"test": MIXED[["id", "x"]], "solution": MIXED[["id", "target"]]}
    files[holder] = files[holder].assign(g=groups)
    dataset = desk.dataset(TRAIN, group_column="g", test=files["test"], solution=files["solution"][::-1])
    public, private = set(groups[dataset.public.rows]), set(groups[dataset.private.rows])
    assert public and private and not public & private
    assert abs(len(dataset.public.rows) - 0.3 * ROWS) <= ROWS / n_groups


def test_host_is_told_where_groups_cannot_be_kept_whole(desk):
    def codes(test, solution):
        return {note.code for note in desk.dataset(TRAIN, group_column="g", test=test, solution=solution).notes}

    assert "test_groups_unknown" in codes(MIXED[["id", "x"]], MIXED[["id", "target"]])
    usage = MIXED[["id", "target"]].assign(Usage=["Public", "Private"] * 60)
    assert "usage_splits_groups" in codes(MIXED[["id", "x"]].assign(g=np.arange(ROWS) // 4), usage)


@pytest.mark.parametrize("is_sorted", [True, False])
def test_rows_that_are_sorted_within_each_group_tell_their_labels(desk, is_sorted):
    labels = np.tile([1, 1, 0, 0], (ROWS // 4, 1))
    labels = labels if is_sorted else np.random.default_rng(1).permuted(labels, axis=1)
    rows = SORTED.assign(g=np.arange(ROWS) // 4 + 500, target=labels.ravel())
    files = {"test": rows.drop(columns="target"), "solution": rows[["id", "target"]]}
    dataset = desk.dataset(TRAIN, **files, group_column="g", hosted=True)
    assert told(dataset) == ["order_tells_labels"] * is_sorted
    assert served(dataset)[0].equals(rows["id"]) != is_sorted


def test_sorted_target_that_is_mostly_at_its_cap_tells(desk):
    rows = SORTED.assign(target=np.minimum(np.arange(ROWS), 20))
    files = {"test": rows.drop(columns="target"), "solution": rows[["id", "target"]]}
    assert told(desk.dataset(TRAIN, "regression", **files, hosted=True)) == ["order_tells_labels"]
