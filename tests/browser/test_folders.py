import pytest
from sklearn.metrics import log_loss

from tests.browser.test_workspace import create, drop
from tests.support.problems import Toy


def test_a_folder_is_chosen_or_dropped_and_each_subfolder_is_a_model(visit, server, tmp_path):
    toy, caller = Toy(), server.add_user("folder-sender")
    create(caller, toy, "folders")
    for seed, folder in enumerate(("chosen/forest", "chosen/linear", "dropped/knn", "dropped/svm")):
        (tmp_path / folder).mkdir(parents=True)
        for side, (_, content) in toy.model(seed).items():
            (tmp_path / folder / f"{side}.csv").write_bytes(content)
    (tmp_path / "chosen/.DS_Store").write_bytes(b"\0")

    host = visit(caller)
    host.page.goto("/c/folders/upload/")
    host.page.get_by_text("Many models", exact=True).click()
    host.field("A folder of models").set_input_files(tmp_path / "chosen")
    host.sees("chosen, 4 files")
    host.press("Upload")
    host.sees("2 accepted")

    host.page.goto("/c/folders/upload/")
    drop(host, "Out-of-fold predictions", tmp_path / "dropped")
    host.sees("dropped, 4 files")
    host.press("Upload")
    host.sees("2 accepted")

    scores = {row["name"]: row["cv_score"] for row in caller.call("GET", "/competitions/folders/submissions")["items"]}
    names = ("forest", "linear", "knn", "svm")
    assert scores == pytest.approx({name: log_loss(toy.y, toy.arrays(seed)[0]) for seed, name in enumerate(names)})
