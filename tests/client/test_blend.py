"""`foldstack blend`, which needs no server."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error

from foldstack.cli.output import Exit
from tests.support.problems import Toy

BLEND = ("blend", "models", "--effort", "quick", "--json")


def honest(toy):
    return {f"m{seed}": toy.arrays(seed) for seed in range(4)}


def names(blended):
    return [member["name"] for member in blended["members"]]


def reasons(blended):
    return {name: (out["state"], out["problems"][0]["code"]) for name, out in blended["left_out"].items()}


def declare(toy, name, folds):
    frame = pd.read_csv(path := f"models/{name}_oof.csv")
    frame.assign(kfold=frame["id"].map(dict(zip(toy.ids, folds, strict=False)))).dropna().to_csv(path, index=False)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_blend_beats_every_model_on_the_test_labels(run, write, task):
    toy = Toy(task)
    write(toy, **honest(toy))
    assert any("No file gave the folds" in note for note in run(*BLEND)["notes"])
    submission = pd.read_csv("submission.csv", index_col="id")
    loss = root_mean_squared_error if task == "regression" else log_loss
    assert list(submission.index) == list(toy.ids[toy.rows :])
    assert loss(toy.y_test, submission) < min(loss(toy.y_test, test) for _, test in honest(toy).values())


def test_bad_files_stop_no_other_and_the_report_names_them(run, write, toy, leak):
    write(toy, **honest(toy), **{"<b>leak": leak, "cut": toy.arrays(8), "lone": toy.arrays(9)})
    Path("models/cut_oof.csv").write_text("id,prediction\nr0000001,0.5\n")
    Path("models/lone_test.csv").unlink()
    Path("models/old_oof.pkl").write_bytes(b"\x80\x04.")
    Path("models/weights.pt").write_bytes(b"\x80\x04.")
    np.save("models/mixed_oof.npy", toy.arrays(5)[0][::-1])
    np.save("models/mixed_test.npy", toy.arrays(5)[1][::-1])
    blended = run(*BLEND)
    assert names(blended) == list(honest(toy))
    assert reasons(blended) == {
        "<b>leak": ("held", "suspected_leak"),
        "cut": ("rejected", "missing_ids"),
        "lone": ("held", "no_test_file"),
        "mixed": ("held", "wrong_row_order"),
        "old": ("rejected", "pickle_refused"),
    }
    report = Path("report.html").read_text()
    assert "&lt;b&gt;leak" in report and "<b>leak" not in report and "cut was rejected" in report
    assert "<b>leak" in names(run(*BLEND, "--admit", "<b>leak", "--strict", code=Exit.REJECTED))


def test_folds_are_those_that_most_files_declare_unless_a_file_gives_them(run, write, toy):
    write(toy, **honest(toy))
    rows = np.arange(toy.rows)
    for name, folds in {"m0": rows % 3, "m1": rows % 4, "m2": 4 - rows % 4}.items():
        declare(toy, name, folds)
    blended = run(*BLEND)
    assert (len(blended["fold_scores"]), reasons(blended)) == (4, {"m0": ("held", "different_folds")})
    pd.DataFrame({"id": toy.ids[: toy.rows], "fold": rows % 3}).to_csv("folds.csv", index=False)
    assert names(run(*BLEND)) == ["m0", "m3"]


def test_time_ordered_files_may_lack_their_first_block(run, write, toy):
    write(toy, **honest(toy))
    for name in honest(toy):
        declare(toy, name, [np.nan] * 80 + list(np.arange(320) // 80))
    blended = run(*BLEND, "--fold-scheme", "time")
    assert (names(blended), blended["rows"]) == (list(honest(toy)), 240)


def test_test_rows_come_from_the_predictions_where_no_file_lists_them(run, write, toy):
    write(toy, **honest(toy))
    run(*BLEND, "--to", "listed")
    Path("test.csv").unlink()
    run(*BLEND, "--to", "inferred")
    listed, inferred = (
        pd.read_csv(f"{to}/submission.csv", index_col="id").sort_index() for to in ("listed", "inferred")
    )
    pd.testing.assert_frame_equal(listed, inferred)


def test_second_run_in_one_folder_does_not_stack_the_first(run, write, toy):
    write(toy, **honest(toy))
    first, second = (run("blend", ".", "--effort", "quick", "--json") for _ in range(2))
    assert first == second and len(names(first)) == 4 and not first["left_out"]


def test_wide_pair_is_one_model_a_column_and_is_never_overwritten(run, write, toy):
    write(toy)
    for side, (name, ids) in enumerate({"oof": toy.ids[: toy.rows], "submission": toy.ids[toy.rows :]}.items()):
        columns = {model: arrays[side] for model, arrays in honest(toy).items()}
        pd.DataFrame({"id": ids, **columns}).to_csv(f"models/{name}.csv", index=False)
    assert names(run(*BLEND)) == list(honest(toy))
    assert run(*BLEND, "--to", "models", code=Exit.REJECTED)["problems"][0]["code"] == "would_overwrite"


def test_nothing_to_stack_is_refused_with_every_reason(run, write, toy):
    write(toy)
    assert run(*BLEND, code=Exit.REJECTED)["problems"][0]["code"] == "no_models"
    Path("models/a_oof.csv").write_text("id,prediction\n")
    assert [problem["code"] for problem in run(*BLEND, code=Exit.REJECTED)["problems"]] == ["no_members", "no_rows"]
