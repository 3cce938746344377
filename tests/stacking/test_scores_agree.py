"""A stack, its members and its baselines are scored alike, and each number says what it is the score of."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from foldstack_stacking.metrics import METRICS
from foldstack_stacking.objectives import sigmoid, softmax
from foldstack_stacking.report import words
from foldstack_stacking.report.sections import render_sections
from foldstack_stacking.scoring import decide_test, score_oof
from foldstack_stacking.truth import Predictions, Truth
from tests.stacking.cases import Case, make_case

LABEL_METRICS = [metric.name for metric in METRICS.values() if metric.needs == "labels"]


def rare_classes(task):
    """One member, whose plain rule seldom names a rare class."""
    random = np.random.default_rng(0)
    if task == "binary":
        chances = sigmoid(1.3 * random.normal(size=3000) - 2.5)
        y = (random.random(3000) < chances).astype(int)
    else:
        chances = softmax(random.normal(size=(3000, 3)) + np.array([2.5, 0, -0.5]))
        y = (np.log(chances) + random.gumbel(size=chances.shape)).argmax(axis=1)
    return Case(task, {"only": chances[:1500]}, {"only": chances[1500:]}, y[:1500], y[1500:], np.arange(1500) % 5)


def truth_of(case, metric):
    return Truth(case.task, metric, case.y, case.folds[:, None], case.y.max() + 1)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("metric", LABEL_METRICS)
def test_a_stack_of_one_member_scores_what_that_member_scores_everywhere(task, metric):
    case = rare_classes(task)
    result, truth = case.stack(metric=metric), truth_of(case, metric)
    summary, member = result.summary(), Predictions(case.oof["only"], case.test["only"])
    scores = [score_oof(truth, member.oof).overall, summary["members"][0]["cv_score"], summary["baselines"]["mean"]]
    assert scores == [result.cv_score] * 3
    assert summary["levels"][0][0]["cv_score"] == result.cv_score
    assert summary["gain"] == 0
    np.testing.assert_array_equal(decide_test(truth, member), result.test_decisions)
    np.testing.assert_array_equal(result.test_predictions, member.test)


def test_a_members_probabilities_are_tuned_and_its_hard_labels_are_not():
    case = rare_classes("binary")
    truth, labels = truth_of(case, "f1"), (case.oof["only"] > 0.5).astype(float)
    assert score_oof(truth, labels).overall == pytest.approx(f1_score(case.y, labels))
    assert score_oof(truth, case.oof["only"]).overall > f1_score(case.y, labels) + 0.1
    constant = case.stack(metric="f1").summary()["baselines"]["constant"]
    assert constant == pytest.approx(f1_score(case.y, np.ones(1500)))


def test_the_best_single_model_is_the_best_once_thresholds_are_tuned():
    case, random = rare_classes("binary"), np.random.default_rng(1)
    case.add("bold", lambda members: (3 * members["only"] * random.lognormal(sigma=1, size=1500)).clip(0, 0.99))
    result = case.stack(metric="f1", learners=["best_single"])
    assert (result.weights["only"], result.summary()["best_single"]) == (1, "only")


def test_the_headline_of_a_simple_method_is_that_methods_own_score():
    methods = set()
    for seed in range(30):
        case = make_case("regression", rows=40, members=3, noise=0.3, seed=seed)
        for name in ("m1", "m2") if seed % 3 == 0 else ():
            case.oof[name] += 3 * np.random.default_rng(seed).permutation(np.linspace(-1, 1, 40))
        result = case.stack(test=None)
        summary = result.summary()
        methods.add(result.method)
        for learner in summary["levels"][0]:
            assert learner["label"] != result.method or learner["cv_score"] == result.cv_score
        if result.method == "Plain mean":
            assert result.cv_score == summary["baselines"]["mean"]
            assert "that of what is published, plain mean" in words.score_sentence(summary)
        if result.method == "Best single model":
            assert summary["gain"] == 0
            assert "gains nothing" in words.gain_sentence(summary)
            assert summary["best_single"] in words.score_sentence(summary)
    assert {"Plain mean", "Best single model", "Hill climbing"} <= methods


def test_the_explanation_counts_every_member():
    case = make_case("regression")
    case.add("twin", lambda members: members["m0"])
    assert case.stack(learners=["linear"]).explanation.startswith("The 5 members (4 without exact copies)")


def test_a_summary_stored_without_the_newer_keys_reads_without_contradiction():
    summary = make_case("regression").stack().summary()
    del summary["replaced"], summary["published_member"]
    summary |= {"method": "Best single model", "gain": 0.0033}
    summary["levels"][0][-1]["weight"] = -0.821
    assert "gains nothing" in words.gain_sentence(summary)
    assert "picking a member without each fold" in words.score_sentence(summary)
    assert words.replaced_sentence(summary) == ""
    levels = render_sections(summary, 4, {})["levels"]
    assert "%" not in levels
    assert "negative weight" in levels
