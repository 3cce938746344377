"""The command line, against a real server."""

from pathlib import Path

import httpx
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from foldstack.cli.output import Exit
from tests.support.problems import Toy

PAIR = ("models/a_oof.csv", "models/a_test.csv")


def test_login_checks_the_token_and_lasts_until_logout(run, server, tokens):
    assert "foldstack login" in run("status", code=Exit.NO_ACCESS)
    run("login", server.url, input="wrong\n", code=Exit.NO_ACCESS)
    assert "as client-host" in run("login", server.url, input=tokens["host"])
    run("status")
    run("logout")
    assert run("status", "--json", code=Exit.NO_ACCESS)["problems"][0]["code"] == "not_signed_in"


def test_from_create_to_pull(run, client, slug, toy, write):
    write(toy, a=toy.arrays(0), b=toy.arrays(1), c=toy.arrays(2))
    created = run("create", slug, "--train", "train.csv", "--test", "test.csv", "--set", "n_folds=4", "--json")
    assert (created["task"], created["state"], created["facts"]["n_folds"]) == ("binary", "ready", 4)
    run("download", slug)
    assert pd.read_csv(f"{slug}/folds.csv")["fold"].nunique() == 4

    first = run("submit", slug, *PAIR, "--json")
    assert (first["name"], first["contribution"]["share"]) == ("a", pytest.approx(1))
    Path("models/c_oof.csv").write_text("id,prediction\nr0000001,0.5\n")
    many = run("submit", slug, "models", "--json", code=Exit.REJECTED)
    assert {row["name"]: row["state"] for row in many} == {"a": "accepted", "b": "accepted", "c": "rejected"}
    assert [bool(row["contribution"]) for row in many] == [True, True, False]
    assert "is now withdrawn" in run("withdraw", first["id"])
    assert "is now accepted" in run("withdraw", first["id"], "--undo")
    run("withdraw", first["id"])
    assert len(run("status", slug, "--json")["submissions"]) == 4
    assert len(run("leaderboard", slug, "--top", 1, "--json")["rows"]) == 1

    assert "Best single model" in run("refit", slug, "--effort", "quick")
    run("pull", slug, "--to", "out")
    assert log_loss(toy.y_test, pd.read_csv("out/submission.csv")["target"]) < log_loss(toy.y_test, toy.arrays(0)[1])


def test_check_agrees_with_the_server_and_then_works_without_it(run, create, toy, write, monkeypatch):
    slug = create(toy).slug
    write(toy, a=toy.arrays(0))
    run("check", slug, *PAIR, "--offline", code=Exit.NO_ACCESS)
    run("download", slug)
    on_server = run("submit", slug, *PAIR, "--dry-run", "--json")

    def refuse(transport, request):
        raise httpx.ConnectError("The server is away.")

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", refuse)
    here = run("check", slug, *PAIR, "--json")
    assert here == {key: on_server[key] for key in here}
    assert "as last downloaded" in run("check", slug, PAIR[0], code=Exit.HELD)
    run("check", slug, *reversed(PAIR), code=Exit.REJECTED)
    run("check", "never-downloaded", *PAIR, code=Exit.SERVER)


def test_names_stay_text_in_the_terminal(run, create, toy, write):
    slug, name = create(toy).slug, "[bold]x[/]"
    write(toy, a=toy.arrays(0))
    refused = run("submit", slug, *PAIR, "--name", "x \x1b]0;title\x07", color=True, code=Exit.REJECTED)
    assert "on one line" in refused and "\x1b]" not in refused
    outputs = [run("submit", slug, *PAIR, "--name", name, color=True), run("status", slug), run("leaderboard", slug)]
    assert all(name in output for output in outputs)


def test_a_parent_whose_name_is_shared_needs_its_id(run, create, toy, write):
    slug = create(toy).slug
    write(toy, a=toy.arrays(0))
    _, second = (run("submit", slug, *PAIR, "--json")["id"] for _ in range(2))
    assert "ambiguous_parent" in run("submit", slug, *PAIR, "--parent", "a", code=Exit.REJECTED)
    assert run("submit", slug, *PAIR, "--parent", f"a #{second}", "--json")["parents"] == [second]


def test_ambiguous_upload_prints_the_options_that_settle_it(run, create, toy):
    slug = create(toy).slug
    for name, frame in zip(("o.csv", "t.csv"), toy.frames(*toy.arrays(0)), strict=True):
        frame.assign(other=frame["prediction"] ** 2).to_csv(name, index=False)
    assert "--option columns=other" in run("submit", slug, "o.csv", "t.csv", code=Exit.REJECTED)
    rejected = run("status", slug, "--json")["submissions"][0]
    assert run("reread", rejected["id"], "--option", "columns=prediction", "--json")["state"] == "accepted"
    assert "already_settled" in run("reread", rejected["id"], "--each", code=Exit.REJECTED)
    assert "is removed" in run("remove", rejected["id"])
    assert len(run("status", slug, "--json")["submissions"]) == 1
    assert "--dry-run cannot" in run("submit", slug, "o.csv", "--each", "--dry-run", code=Exit.USAGE)


def test_model_file_is_trained_or_refused_with_the_workers_reason(run, create):
    comp = create(Toy(features=True), n_folds=2)
    assert "decision_tree" in run("train", comp.slug)
    assert "bad_parameter" in run("train", comp.slug, "knn", "--set", "n_neighbors=-1", code=Exit.REJECTED)
    if problems := comp.catalogue()["code_problems"]:
        pytest.skip(problems[0]["message"])
    Path("bayes.py").write_text("from sklearn.naive_bayes import GaussianNB as build\n")
    trained = run("submit", comp.slug, "bayes.py", "--json")
    assert (trained["name"], trained["source"], trained["state"]) == ("bayes", "python", "accepted")


def test_host_and_rival_run_a_competition(run, create, toy, write, tokens):
    slug, rival = create(toy, mode="hosted", solution="solution.csv").slug, {"FOLDSTACK_TOKEN": tokens["rival"]}
    write(toy, a=toy.arrays(0))
    changed = run("settings", slug, "daily_quota=1", "title=2027", "ends_at=", "--json")
    assert (changed["daily_quota"], changed["title"], changed["ends_at"]) == (1, "2027", None)
    run("join", run("invite", slug, "--as", "participant"), "--team", "Rivals", env=rival)
    run("submit", slug, *PAIR, env=rival)
    run("submit", slug, *PAIR, env=rival, code=Exit.QUOTA)
    entry = run("final", slug, "--json", env=rival)[0]
    assert run("final", slug, entry["id"], "--json", env=rival)[0]["final"]
    assert run("close", slug, "--yes", "--json")["phase"] == "closed"
    assert "Rivals" in run("leaderboard", slug)


def test_shell_completes_competitions_names(run, create, toy):
    slug = create(toy).slug
    assert "_FOLDSTACK_COMPLETE=zsh_complete" in run("completion", "zsh")
    words = {"_FOLDSTACK_COMPLETE": "bash_complete", "COMP_WORDS": f"foldstack pull {slug[:-1]}", "COMP_CWORD": "2"}
    assert run(env=words, prog_name="foldstack").split() == [f"plain,{slug}"]
