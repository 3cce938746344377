from pathlib import Path

import pytest

from foldstack.errors import StaleWarning


def test_pull_waits_for_todays_members_and_never_saves_a_withdrawn_model_unasked(create, run, toy, slug):
    competition = create(toy)
    first = competition.submit("first", *toy.arrays(1)).wait_for_stack()
    assert first.contribution["share"] == pytest.approx(1)
    alone = competition.stack()
    second = competition.submit("second", *toy.arrays(2)).wait()
    assert [member["name"] for member in run("pull", slug, "--json")["stack"]["members"]] == ["first", "second"]
    assert "lacks 1 model: second" in run("pull", slug, "--stack", alone.id)

    Path("submission.csv").unlink()
    first.withdraw(), second.withdraw()
    assert "No submission is admitted" in run("pull", slug, code=1)
    assert not Path("submission.csv").exists()
    assert "Do not hand it in" in run("pull", slug, "--stack", alone.id, code=8)
    with pytest.warns(StaleWarning, match="members_out"):
        alone.download()
    assert first.restore().wait_for_stack().contribution["stack_id"] == alone.id
