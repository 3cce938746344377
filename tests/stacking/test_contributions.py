import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from foldstack_stacking.contributions import group_shares
from foldstack_stacking.truth import HiddenLabels, Predictions, Truth
from tests.stacking.cases import TASKS, make_case


def entries(result):
    return {entry["name"]: entry for entry in result.summary()["members"]}


def uneven_case():
    case, random = make_case("regression", rows=3000, members=3), np.random.default_rng(1)
    case.add("m2", lambda members: members["m2"] + 2 * random.normal(size=3000))
    case.add("noise", lambda _: 20 + random.normal(size=3000))
    return case


def test_shares_are_non_negative_weights_times_what_each_member_explains():
    case = uneven_case()
    x = np.column_stack(list(case.oof.values()))
    parts = LinearRegression(positive=True).fit(x, case.y).coef_ * np.cov(x.T, case.y)[-1, :-1]
    assert list(case.stack().contributions.values()) == pytest.approx(parts / parts.sum(), abs=0.01)


def test_loss_without_is_what_a_cross_validated_refit_loses():
    case = uneven_case()

    def rmse(names):
        x = np.column_stack([case.oof[name] for name in names])
        return np.std(cross_val_predict(LinearRegression(), x, case.y, cv=PredefinedSplit(case.folds)) - case.y)

    found = entries(case.stack())
    for name, entry in found.items():
        assert entry["loss_without"] == pytest.approx(rmse(set(found) - {name}) - rmse(found), rel=0.02, abs=1e-4)
    assert found["m0"]["loss_without_interval"][0] > 0 > found["noise"]["loss_without_interval"][0]
    assert not found["noise"]["within_noise_of_best"]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("jitter", [0, 0.003])
def test_a_copy_earns_nothing_and_takes_nothing(task, jitter):
    case, random = make_case(task, rows=1500), np.random.default_rng(1)
    before = case.stack().contributions
    case.add("copy", lambda members: members["m1"] ** (1 + jitter * random.uniform(-1, 1, members["m1"].shape) / 3))
    result = case.stack()
    assert result.contributions == pytest.approx(before | {"copy": 0}, abs=0.005)
    found = entries(result)
    assert (found["copy"]["copy_of"], found["copy"]["neighbour"], found["m1"]["copy_of"]) == ("m1", "m1", None)
    assert found["m1"]["loss_without"] > 0


def test_a_member_built_on_others_is_credited_only_for_what_it_adds():
    case = make_case("regression")
    case.add("blend", lambda members: (members["m0"] + members["m1"]) / 2)
    assert case.stack(learners=["mean"]).contributions["blend"] == 0
    case.add("blend", lambda members: (members["m0"] + members["m1"] + members["m3"]) / 3)
    del case.oof["m3"], case.test["m3"]
    declared = case.stack(parents={"blend": ["m0", "m1", "withdrawn"]}).contributions
    assert declared["blend"] < 0.1 < 0.5 < case.stack().contributions["blend"]
    assert min(declared["m0"], declared["m1"]) > 0.2


@pytest.mark.parametrize("task", TASKS)
def test_on_hidden_rows_a_faker_comes_last_and_a_copier_earns_nothing(task):
    case = make_case(task, rows=1500)
    truth = Truth(task, "rmse" if task == "regression" else "log_loss", case.y, case.folds[:, None], 3)
    case.oof["m3"] = 0.1 * case.oof["m3"] + 0.9 * (np.eye(3)[case.y] if task == "multiclass" else case.y)
    case.add("copy", lambda members: members["m0"])
    members = {name: Predictions(case.oof[name], case.test[name]) for name in case.oof}
    owner = {"m0": "pair", "m1": "pair", "m2": "solo", "m3": "faker", "copy": "copier"}
    shares = group_shares(truth, members, owner, HiddenLabels(np.arange(500, 1500), case.y_test[500:]))
    assert shares["pair"] > shares["solo"] > shares["faker"]
    assert shares["copier"] == 0


def test_member_that_the_stack_barely_uses_earns_little_however_good_it_is():
    case = make_case("regression", rows=1500, members=3)
    truth = Truth("regression", "rmse", case.y, case.folds[:, None])
    members = {name: Predictions(case.oof[name], case.test[name]) for name in case.oof}
    hidden, owner = HiddenLabels(np.arange(1500), case.y_test), {name: name for name in members}
    assert group_shares(truth, members, owner, hidden)["m2"] > 0.15
    shares = group_shares(truth, members, owner, hidden, {"m0": 0.5, "m1": 0.49, "m2": 0.01})
    assert 0 < shares["m2"] < 0.05 and sum(shares.values()) == pytest.approx(1)
