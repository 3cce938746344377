import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import log_loss

from tests.support.problems import Toy, csv


@pytest.fixture(scope="module")
def founder(browser, server):
    return server.add_user("browser-founder")


def create(caller, toy, slug):
    caller.call("POST", "/competitions", data=toy.form(slug), files=toy.files())
    assert caller.settled(f"/competitions/{slug}")["state"] == "ready"


def drop(visitor, label, path):
    """Drag a file in from the desktop, as the operating system would."""
    box = visitor.field(label).bounding_box()
    session = visitor.page.context.new_cdp_session(visitor.page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 40, "y": box["y"] + 40, "data": data})


def test_a_team_goes_from_its_files_to_a_better_submission_through_the_forms(visit, founder):
    toy, host = Toy(rows=1000), visit(founder)
    host.page.get_by_role("link", name="New", exact=True).click()
    host.fill({"Title": "Browser churn"})
    host.attach("Training file", toy.files()["train"])
    host.attach("Test file", toy.files()["test"])
    host.sees("1,000 rows, 2 columns")
    proposed = {"Target column": "target", "Id column": "id", "Task": "binary", "Metric": "log_loss"}
    for label, value in (proposed | {"Scheme": "stratified"}).items():
        expect(host.field(label)).to_have_value(value)
    host.fill({"Number of folds": "4"})
    assert host.faults() == []
    host.press("Create competition")
    host.sees("What to do next")
    assert sorted(pd.read_csv(host.download("folds.csv"))["fold"].unique()) == [0, 1, 2, 3]

    host.upload("first", toy.model(1))
    host.sees_state("accepted")
    host.sees(f"{log_loss(toy.y, toy.arrays(1)[0]):.5f}")
    host.open_tab("Team")
    teammate = visit()
    teammate.join(host.invite("Invite teammates"), "browser-teammate")
    teammate.upload("second", toy.model(2))
    teammate.sees_state("accepted")

    host.open_tab("Stack")
    host.field("Effort").select_option("quick")
    host.press("Refit now")
    host.sees_state("published")
    host.sees("second")
    handed_in = pd.read_csv(host.download("submission.csv")).set_index("id").loc[toy.ids[toy.rows :], "target"]
    assert log_loss(toy.y_test, handed_in) < min(log_loss(toy.y_test, toy.arrays(seed)[1]) for seed in (1, 2))
    host.open_tab("Leaderboard")
    host.sees("browser-teammate")


def test_a_dry_run_settles_an_ambiguous_file_that_is_dropped_only_once(visit, founder, tmp_path):
    toy, host = Toy(), visit(founder)
    create(founder, toy, "browser-dry-run")
    paths = {"Out-of-fold predictions": tmp_path / "two.csv", "Test predictions": tmp_path / "two_test.csv"}
    for path, first, second in zip(paths.values(), toy.frames(*toy.arrays(1)), toy.arrays(2), strict=True):
        first.rename(columns={"prediction": "forest"}).assign(ridge=second).to_csv(path, index=False)
    host.page.goto("/c/browser-dry-run/upload/")
    for label, path in paths.items():
        drop(host, label, path)
        host.sees(path.name)

    host.press("Dry run")
    host.sees("would be rejected")
    assert host.faults() == []
    host.field("Use ridge").first.check()
    host.press("Dry run")
    host.sees("pass every check")
    assert founder.call("GET", "/competitions/browser-dry-run/submissions")["items"] == []
    host.press("Upload")
    host.sees_state("accepted")
    host.sees(f"{log_loss(toy.y, toy.arrays(2)[0]):.5f}")


def test_a_refused_form_keeps_its_chosen_files(visit, founder):
    toy, host = Toy(), visit(founder)
    create(founder, toy, "browser-taken")
    host.page.goto("/new/")
    host.fill({"Title": "Browser taken"})
    host.attach("Training file", csv(pd.DataFrame({"price": toy.x[:, 0], "label": toy.labels}), "train.csv"))
    expect(host.field("Task")).to_have_value("binary")
    host.field("Target column").select_option("price")
    expect(host.field("Task")).to_have_value("regression")
    host.press("Create competition")
    host.sees("browser-taken is taken")
    expect(host.field("Short name")).to_be_focused()
    host.fill({"Short name": "browser-free"})
    host.press("Create competition")
    host.sees("RMSE, lower is better")
    host.sees("What to do next")


def test_creating_and_uploading_work_without_javascript(visit, founder):
    toy, host = Toy(), visit(founder, java_script_enabled=False)
    host.page.goto("/new/")
    host.fill({"Title": "Browser plain", "Target column": "target"})
    host.field("Task").select_option("binary")
    host.attach("Training file", toy.files()["train"])
    host.attach("Test file", toy.files()["test"])
    host.press("Create competition")
    host.upload("plain", toy.model(1))
    host.sees_state("accepted")
