import sys

from foldstack.progress import progress_bar


def draw(**settings):
    with progress_bar("Uploading", **settings) as report:
        report(completed=1, total=4)


def test_nothing_is_drawn_into_a_pipe(capsys):
    draw(delay=0)
    assert capsys.readouterr() == ("", "")


def test_a_notebook_gets_a_bar_for_long_work_alone_and_it_is_wiped(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    draw()
    assert capsys.readouterr() == ("", "")
    draw(delay=0)
    drawn = capsys.readouterr().out
    assert "Uploading" in drawn and "\n" not in drawn and not drawn.split("\r")[-2].strip()
