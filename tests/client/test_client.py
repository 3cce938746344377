"""The notebook client, against a real server."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import cross_val_predict

import foldstack
from tests.support.problems import Toy


def test_data_comes_back_as_it_went_in_and_local_training_scores_as_scikit_learn_does(client, slug):
    toy = Toy("multiclass", rows=240, features=True)
    table = pd.DataFrame(toy.x, columns=list("wxyz"), index=pd.Index([f"{n:05d}" for n in range(480)], name="id"))
    table["target"] = pd.Series(toy.labels).map({"a": 1, "b": 2, "c": 10}).to_numpy()
    train, test = table[:240].sample(frac=1, random_state=0), table[240:].drop(columns="target")
    comp = client.create_competition(slug, train, test, task="multiclass", target_column="target").wait()
    pd.testing.assert_frame_equal(comp.train, train.reset_index())
    pd.testing.assert_frame_equal(comp.test, test.reset_index())

    oof = cross_val_predict(LogisticRegression(), comp.features, comp.y, cv=comp.cv, method="predict_proba")
    result = comp.fit_and_submit("logistic", LogisticRegression()).wait()
    assert (result.state, result.cv_score) == ("accepted", pytest.approx(log_loss(comp.y, oof)))

    own = {"features": comp.train.drop(columns="target")[::-1], "test_features": comp.test_features[list("zyxw")][::-1]}
    again = comp.fit_and_submit("own features", LogisticRegression(), **own).wait()
    assert again.duplicate_of == result.id
    matrix = comp.matrix()
    np.testing.assert_allclose(matrix.test.iloc[:, :3], matrix.test.iloc[:, 3:])
    with pytest.raises(foldstack.Rejected, match="target_among_features"):
        comp.fit_and_submit("cheat", LogisticRegression(), features=comp.train, test_features=comp.test)


def test_folds_given_as_a_series_follow_the_training_frames_index(client, slug, toy):
    train = pd.DataFrame({"x": toy.x[:400, 0], "target": toy.y})
    folds = pd.Series(np.arange(400) % 3, name="fold").sample(frac=1, random_state=0)
    comp = client.create_competition(slug, train, task="binary", target_column="target", folds=folds)
    assert comp.folds["fold"].tolist() == folds.sort_index().tolist()


def test_from_arrays_to_a_level_two_model_and_a_submission_file(create, toy):
    comp = create(toy)
    members = [comp.submit(f"m{seed}", *toy.arrays(seed)) for seed in range(3)]
    assert members[0].wait().cv_score == pytest.approx(log_loss(toy.y, toy.arrays(0)[0]))
    assert members[-1].wait().wait_for_stack().contribution["share"] > 0
    assert sorted(comp.leaderboard()["name"]) == ["m0", "m1", "m2"]

    matrix = comp.matrix()
    np.testing.assert_array_equal(matrix.oof["m1"], toy.arrays(1)[0])
    top = comp.fit_and_submit(
        "top", LogisticRegression(), features=matrix.oof, test_features=matrix.test, parents=matrix.parents
    ).wait()
    assert (top.state, sorted(top.parents)) == ("accepted", [member.id for member in members])

    stack = comp.refit("quick").wait()
    predicted = pd.read_csv(stack.download())["target"]
    assert log_loss(toy.y_test, predicted) < min(log_loss(toy.y_test, toy.arrays(seed)[1]) for seed in range(3))
    np.testing.assert_allclose(stack.model().predict(dict(comp.matrix().test.items())), predicted, atol=1e-6)
    assert set(stack.members["name"]) == {"m0", "m1", "m2", "top"}


def test_rejection_carries_the_problems_and_its_choices_settle_it(create, toy):
    comp = create(toy)
    oof, test = (
        first.assign(other=second["prediction"])
        for first, second in zip(toy.frames(*toy.arrays(0)), toy.frames(*toy.arrays(1)), strict=True)
    )
    with pytest.raises(foldstack.Rejected) as rejection:
        comp.dry_run(oof[:-2], test, columns=["other"]).wait()
    assert [(p.code, p.count) for p in rejection.value.problems] == [("missing_ids", 2)]

    with pytest.raises(foldstack.Rejected) as rejection:
        comp.submit("two columns", oof, test).wait()
    ambiguous = rejection.value.subject
    chosen = ambiguous.choose(next(choice for choice in ambiguous.choices if choice.value == "other")).wait()
    assert chosen.cv_score == pytest.approx(log_loss(toy.y, toy.arrays(1)[0]))
    assert [member.state for member in comp.submit_many(oof, test).wait()] == ["accepted", "accepted"]


def test_hold_warns_and_can_be_reviewed_and_names_stay_text_in_a_notebook(create, toy, leak):
    name = "<img src=x onerror=alert(1)>"
    comp = create(toy, title=name)
    for seed in range(3):
        comp.submit(f"m{seed}", *toy.arrays(seed)).wait()
    with pytest.warns(foldstack.HeldWarning):
        held = comp.submit(name, *leak).wait()
    assert [held.state, held.review("admit").state] == ["held", "accepted"]
    for shown in (comp, held, comp.refit("quick").wait()):
        assert "&lt;img" in shown._repr_html_() and "<img" not in shown._repr_html_()
    assert [held.withdraw().state, held.restore().state] == ["withdrawn", "accepted"]


def test_time_ordered_folds_take_what_cross_val_predict_gives(create):
    toy = Toy("regression")
    train = pd.DataFrame({"id": toy.ids[:400], "train_only": np.arange(400), "target": toy.y})
    comp = create(toy, train, fold_scheme="time")
    pd.testing.assert_frame_equal(comp.train, train)
    X, scored = toy.x[:400], comp.folds["fold"] >= 0
    oof = cross_val_predict(Ridge(), X, comp.y, cv=comp.cv)
    expected = pytest.approx(root_mean_squared_error(toy.y[scored], oof[scored]))
    assert comp.dry_run(oof, toy.arrays(0)[1]).settle().cv_score == expected
    assert comp.fit_and_submit("ridge", Ridge(), features=X, test_features=toy.x[400:]).wait().cv_score == expected


def test_workers_train_a_built_in_model_and_the_stack_predicts_new_rows(create):
    comp = create(Toy(features=True), n_folds=2)
    trained = comp.submit_model("tree", "decision_tree", parameters={"max_depth": np.int64(3)}).wait()
    assert trained.training()["parameters"]["max_depth"] == 3
    stack = comp.refit("quick").wait()
    pd.testing.assert_frame_equal(pd.read_csv(stack.predict(comp.test).download()), pd.read_csv(stack.download()))
    with pytest.raises(foldstack.Rejected, match="fit_and_submit"):
        comp.submit_model("object", LogisticRegression())
    starters = comp.submit_starters()
    assert [problem.code for problem in starters[-1].cancel().problems] == ["cancelled"]
    comp.hosting.delete()


def test_teams_are_formed_merged_and_moderated(create, rival, server, toy):
    hosted = create(toy, mode="hosted", solution="solution.csv", open_to_join=True)
    comp = rival.competition(hosted.slug).join("First")
    other = foldstack.Client(server.url, server.add_user("client-other").token).competition(hosted.slug).join("Second")
    comp.team.invite()
    comp.team.revoke_invitation(comp.team.invitations()["id"][0])
    assert comp.team.invitations().empty

    other.team.decline_merge(comp.team.offer_merge(other.you["team_id"])["id"])
    assert other.team.merges().empty
    other.team.accept_merge(comp.team.offer_merge(other.you["team_id"])["id"])
    other.team.make_owner("client-rival")
    comp.team.rename("Both")
    other.team.leave()
    team = hosted.teams().set_index("name").loc["Both"]
    assert team["members"] == [{"username": "client-rival", "role": "owner"}]

    hosted.hosting.disqualify(team["id"], "Two accounts.")
    assert comp.refresh().you["disqualified_reason"] == "Two accounts."
    hosted.hosting.reinstate(team["id"])
    hosted.hosting.remove("client-rival", "Asked to go.")
    hosted.hosting.allow_back("client-rival")
    assert comp.refresh().you["team_name"] == "Both"
    assert hosted.hosting.audit()["detail"].str.contains("Asked to go").any()


def test_hosted_competition_from_invitation_to_the_private_ranking(create, rival, toy):
    hosted = create(toy, mode="hosted", solution=Path("solution.csv"), daily_quota=2)
    with pytest.raises(foldstack.NotFound):
        rival.competition(hosted.slug)
    comp = rival.accept_invitation(hosted.hosting.invite(), "Rivals")
    _, weak = (comp.submit(f"m{noise}", *toy.arrays(0, noise)).wait() for noise in (0.3, 2))
    with pytest.raises(foldstack.QuotaExceeded):
        comp.submit("third", *toy.arrays(3))
    with pytest.raises(foldstack.NotAllowed):
        comp.hosting.close()
    with pytest.raises(foldstack.Rejected, match="no setting 'final_entry'"):
        hosted.hosting.configure(final_entry=1)

    assert hosted.hosting.configure(final_entries=1).json["final_entries"] == 1
    comp.team.pick_final(comp.team.entries().query(f"submission_id == {weak.id}")["id"])
    board = hosted.hosting.close().wait_until_closed(120).leaderboard()
    private = log_loss(toy.y_test[~toy.public], toy.arrays(0, 2)[1][~toy.public])
    assert board[["name", "score"]].values.tolist() == [["Rivals", pytest.approx(private)]]
