"""Undoing a host's or a participant's slip from the command line, against a real server."""

from foldstack.cli.output import Exit


def test_past_end_is_refused_and_a_closed_workspace_reopens(run, create, toy):
    slug = create(toy).slug
    assert "is in the past" in run("settings", slug, "ends_at=2016-06-01T18:00", code=Exit.REJECTED)
    run("settings", slug, "ends_at=2099-06-01T18:00")
    assert "2099-06-01 18:00:00+09:00" in run("settings", slug, "time_zone=Asia/Tokyo")
    assert run("close", slug, "--yes", "--no-wait", "--json")["phase"] == "closing"
    assert run("reopen", slug, "--json")["phase"] == "open"


def test_link_moves_nobody_unasked_and_a_removal_is_explained(run, create, toy, tokens):
    competition = create(toy, mode="hosted", solution="solution.csv")
    slug, rival = competition.slug, {"FOLDSTACK_TOKEN": tokens["rival"]}
    run("join", run("invite", slug), "--team", "Rivals", env=rival)
    competition.hosting.remove("client-rival", "Two accounts")
    assert "Two accounts" in run("status", slug, env=rival, code=Exit.NO_ACCESS)
    competition.hosting.allow_back("client-rival")
    assert "Two accounts" in run("status", slug, env=rival)

    link = run("invite", slug, "--as", "host")
    assert "out of your team Rivals" in run("join", link, env=rival, code=Exit.REJECTED)
    assert run("join", link, "--leave-team", "--json", env=rival)["you"]["role"] == "host"
