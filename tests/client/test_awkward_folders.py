"""Made-up folders that were once misread give the same, right, answer through `blend` and through the server."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foldstack.cli.output import Exit
from foldstack.folders import pack_folder
from tests.support.people import run_jobs
from tests.support.problems import Toy

FOLDERS = Path(__file__).parent / "folders"
# The task and the metric, and then each model's score or the code that it is rejected with.
CASES = {
    "class-codes": ("multiclass", "accuracy", {"m": 0.8}),
    "each-with-columns": ("regression", "rmse", {"ridge": 4.3933, "boost": 4.197, "weight": "doubtful_column"}),
    "labels-show-other-order": ("binary", "log_loss", {"m": "wrong_row_order"}),
    "missing-class-column": ("multiclass", "log_loss", {"m": "class_columns"}),
    "models-side-by-side-array": ("multiclass", "log_loss", {"model 1": 0.8966, "model 2": 0.9553}),
    "no-test-columns-option": ("regression", "rmse", {"k": 3.4278, "m": 3.4189}),
    "pycaret-score": ("binary", "log_loss", {"m": 0.5061}),
    "residual-stacked": (
        "regression",
        "rmse",
        {"ridge": 712.5, "forest": 711.41, "boost": 709.96, "ensemble": 711.08}
        | dict.fromkeys(["residual", "abs_error"], "derived_from_label"),
    ),
    "true-votes-stacked": ("multiclass", "log_loss", {"m": 0.8657}),
}
BLEND = ("--effort", "quick", "--json")


def close_to(expected):
    return {name: one if isinstance(one, str) else pytest.approx(one, rel=1e-4) for name, one in expected.items()}


def outcomes(blended):
    left_out = {name: out["problems"][0]["code"] for name, out in blended["left_out"].items()}
    return {member["name"]: member["cv_score"] for member in blended["members"]} | left_out


@pytest.mark.parametrize("case", CASES)
def test_blend_reads_the_folder(run, case):
    _, metric, expected = CASES[case]
    command = ("blend", FOLDERS / case / "p", "--target", "y", "--metric", metric, *BLEND)
    if case == "no-test-columns-option":  # its model is a straight line through the labels, which the screen holds
        command += ("--admit", "m")
    if all(isinstance(outcome, str) for outcome in expected.values()):
        assert [one["code"] for one in run(*command, code=Exit.REJECTED)["problems"][1:]] == list(expected.values())
    else:
        assert outcomes(run(*command)) == close_to(expected)


@pytest.mark.parametrize("case", CASES)
def test_server_reads_the_folder(host, tmp_path, case):
    task, metric, expected = CASES[case]
    data = {path.stem: (path.name, path.read_bytes()) for path in (FOLDERS / case).glob("*.csv")}
    host.call(
        "POST", "/competitions", form={"slug": "c", "task": task, "metric": metric, "target_column": "y"}, files=data
    )
    run_jobs()
    packed = pack_folder(FOLDERS / case / "p", tmp_path).read_bytes()
    batch = host.call("POST", "/competitions/c/batches", files={"oof": ("p.zip", packed)})
    run_jobs("score")
    verdicts = {
        one["name"]: one["problems"][0]["code"] if one["state"] == "rejected" else one["cv_score"]
        for one in host.get(f"/batches/{batch['id']}")["submissions"]
    }
    assert verdicts == close_to(expected)
    for one in host.get(f"/batches/{batch['id']}")["submissions"]:
        if verdicts[one["name"]] == "doubtful_column":
            (choice,) = one["problems"][0]["choices"]
            again = host.call(
                "POST", f"/submissions/{one['id']}/reread", {"options": {choice["option"]: choice["value"]}}
            )
            run_jobs("score")
            assert host.get(f"/submissions/{again['id']}")["cv_score"] is not None


def test_picked_columns_are_the_only_models_and_a_doubtful_one_can_be_vouched_for(run):
    command = ("blend", FOLDERS / "each-with-columns" / "p", "--target", "y", *BLEND)
    assert list(outcomes(run(*command, "--each", "--columns", "ridge,boost"))) == ["ridge", "boost"]
    (choice,) = run(*command)["left_out"]["weight"]["problems"][0]["choices"]
    for answer in (("--option", f"{choice['option']}={choice['value']}"), ("--admit", "weight")):
        assert outcomes(run(*command, *answer))["weight"] != "doubtful_column"


def test_each_question_has_an_answer_that_changes_no_other_model(run, write, toy):
    write(toy, plain=toy.arrays(1))
    oof, test = toy.frames(*toy.arrays(2))
    oof.assign(other=toy.arrays(3)[0]).to_csv("models/lr=0.1_oof.csv", index=False)
    pd.DataFrame({"id": test["id"], "a": test["prediction"], "b": 1 - test["prediction"] ** 2}).to_csv(
        "models/lr=0.1_test.csv", index=False
    )
    problems = run("blend", "models", *BLEND)["left_out"]["lr=0.1"]["problems"]
    answers = [part for one in problems for part in ("--option", "{option}={value}".format(**one["choices"][0]))]
    by_choice = run("blend", "models", *answers, *BLEND)
    by_flag = run("blend", "models", "--columns", "prediction", "--test-columns", "a", *BLEND)
    assert outcomes(by_choice) == outcomes(by_flag) and not by_flag["left_out"]
    for wrong, code in (("nobody:columns=a", "unknown_model"), ("colums=a", "bad_option")):
        assert run("blend", "models", "--option", wrong, *BLEND, code=Exit.REJECTED)["problems"][0]["code"] == code


def test_weak_model_whose_labels_prove_its_order_is_stacked(run, write, toy):
    write(toy, **{f"m{seed}": toy.arrays(seed) for seed in range(4)})
    weak = 0.5 + np.random.default_rng(0).normal(size=(2, toy.rows)) / 50
    np.save("models/weak_test.npy", weak[1])
    pd.DataFrame({"p": weak[0]}).to_csv("models/weak_oof.csv", index=False)
    assert outcomes(run("blend", "models", *BLEND))["weak"] == "wrong_row_order"
    pd.DataFrame({"p": weak[0], "y": toy.y}).to_csv("models/weak_oof.csv", index=False)
    assert not run("blend", "models", *BLEND)["left_out"]


def test_folder_says_what_it_could_not_read(run, write, toy, tmp_path):
    write(toy, lgbm_cv5=toy.arrays(1))
    for side in ("oof", "test"):
        Path(f"models/net_{side}.json").write_text("[0.5]")
    found = outcomes(run("blend", "models", *BLEND))
    assert (list(found), found["net"]) == (["lgbm_cv5", "net"], "unknown_format")


def test_file_of_another_files_errors_is_no_member(run, write):
    toy = Toy("regression")
    oof, test = toy.arrays(1)
    write(toy, first=(oof, test), second=toy.arrays(2), third=(np.abs(toy.y - oof), np.abs(test)))
    found = outcomes(run("blend", "models", *BLEND))
    assert (list(found), found["third"]) == (["first", "second", "third"], "derived_from_label")
