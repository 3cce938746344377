import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldstack_stacking.folds import fingerprint, make_folds, splits
from foldstack_stacking.problems import Refusal

seeded = settings(max_examples=25, derandomize=True, deadline=None)
Y = np.arange(200) % 2


@seeded
@given(seed=st.integers(0, 999), n_folds=st.integers(2, 7))
def test_stratified_folds_share_out_every_class_evenly(seed, n_folds):
    y = np.random.default_rng(seed).choice(3, 150, p=[0.8, 0.15, 0.05])
    fold = make_folds(y, "multiclass", scheme="stratified", n_folds=n_folds, seed=seed)[:, 0]
    for rows in (y == 0, y == 1, y == 2, y >= 0):
        assert np.ptp(np.bincount(fold[rows], minlength=n_folds)) <= 1


@seeded
@given(seed=st.integers(0, 999), scheme=st.sampled_from(["shuffled", "stratified", "grouped", "holdout", "time"]))
def test_a_group_is_never_split(seed, scheme):
    groups = np.sort(np.random.default_rng(seed).integers(30, size=200))
    fold = make_folds(Y, "binary", scheme=scheme, groups=groups, seed=seed)[:, 0]
    assert all(np.ptp(fold[groups == group]) == 0 for group in np.unique(groups))
    assert fold.max() == (0 if scheme == "holdout" else 4)


@seeded
@given(seed=st.integers(0, 999), scheme=st.sampled_from(["time", "holdout"]))
def test_time_ordered_fits_see_only_earlier_rows(seed, scheme):
    times = np.random.default_rng(seed).integers(15, size=200)
    fits = splits(make_folds(Y, "binary", scheme=scheme, times=times), ordered=True)
    assert len(fits) == (5 if scheme == "time" else 1)
    assert all(times[fit.train].max() < times[fit.valid].min() for fit in fits)


def test_a_holdout_takes_its_share_of_each_class():
    fold = make_folds(Y, "binary", scheme="holdout", holdout=0.3)[:, 0]
    assert np.bincount(Y[fold == 0]).tolist() == [30, 30]


def test_repeats_differ_and_the_seed_fixes_them():
    first, again, other = (make_folds(Y, "binary", scheme="shuffled", repeats=2, seed=seed) for seed in (1, 1, 2))
    assert (first[:, 0] != first[:, 1]).any()
    assert fingerprint(first) == fingerprint(again.astype(np.int64)) != fingerprint(other)
    assert len(splits(first)) == 10


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"scheme": "lucky"}, "unknown_fold_scheme"),
        ({"scheme": "shuffled", "n_folds": 1}, "bad_fold_count"),
        ({"scheme": "time", "repeats": 2}, "bad_repeats"),
        ({"scheme": "holdout", "holdout": 20}, "bad_holdout"),
        ({"scheme": "grouped"}, "groups_needed"),
        ({"scheme": "grouped", "groups": Y}, "too_few_for_folds"),
        ({"scheme": "shuffled", "times": Y}, "times_ignored"),
        ({"scheme": "time", "groups": Y}, "groups_overlap_in_time"),
    ],
)
def test_impossible_settings_are_refused(options, code):
    with pytest.raises(Refusal) as caught:
        make_folds(Y, "binary", **options)
    assert caught.value.problems[0].code == code
