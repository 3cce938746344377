"""Commands that need no server."""

from pathlib import Path
from typing import Any

import click

from foldstack.cli import options as shared
from foldstack.cli.output import Command, answer, finish, say, say_facts, say_problems, say_table
from foldstack.wording import format_score

test_columns_option = click.option("--test-columns", help="Those of the test file, where they have other names.")


@click.command(cls=Command)
@shared.slug_argument
@click.argument("oof", type=shared.FILE)
@click.argument("test", type=shared.FILE, required=False)
@shared.columns_option
@test_columns_option
@shared.reading_option
@click.option("--offline", is_flag=True, help="Do not even try the server.")
def check(slug: str, oof: Path, test: Path | None, options: dict[str, str], offline: bool, **picks: str | None) -> None:
    """Check and score prediction files on this machine.

    It needs no server once `download` or `check` has reached it. The files are never sent.
    """
    from foldstack.offline.checking import check_files, find_layout

    layout, fresh = find_layout(slug, offline=offline)
    checked = check_files(layout, oof, test, options | shared.given(**picks))
    answer(checked.as_dict())
    facts = {
        "State": checked.state,
        "CV score": format_score(checked.cv_score, checked.cv_spread),
        "Read as": " ".join(checked.report.get("sentences", ())) or None,
        "Checked against": f"{slug}, {'as it is now' if fresh else 'as last downloaded'}",
    }
    say_facts(oof.name, facts)
    say_problems(checked.problems)
    finish([checked.state])


@click.command(cls=Command)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--train", type=shared.FILE, help="The training rows, with the target.")
@shared.data_options
@click.option("--effort", type=shared.EFFORTS, default="full", show_default=True)
@click.option("--each", is_flag=True, help="Take each of a file's several prediction columns as a model.")
@shared.columns_option
@test_columns_option
@click.option(
    "--option",
    "options",
    multiple=True,
    metavar="[MODEL:]NAME=VALUE",
    help="How to read an ambiguous file: every model's, or one's. Repeatable.",
)
@click.option("--admit", multiple=True, metavar="NAME", help="Stack this model even if it is held. Repeatable.")
@click.option("--to", type=shared.FOLDER, default=".", help="The folder to write in. By default, this one.")
@click.option("--strict", is_flag=True, help="Exit with 1 or 3 if any model was rejected or held.")
def blend(folder: Path, to: Path, strict: bool, **settings: Any) -> None:
    """Stack a FOLDER of prediction files, with no server.

    Writes submission.csv and report.html. Files named train, test, folds and sample_submission are looked for
    in FOLDER, then beside it. With no folds file, the fold column of the predictions is used.
    """
    from foldstack.offline.blending import blend_folder
    from foldstack_stacking.report.words import replaced_sentence, score_sentence

    blended = blend_folder(folder, to, **shared.given(**settings))
    summary = blended.summary
    answer(blended.as_dict())
    facts = {
        "CV score": f"{format_score(summary['cv_score'], summary['cv_spread'])} ({summary['metric']})",
        "About it": score_sentence(summary),
        "Best single model": f"{format_score(summary['baselines']['best_single'])} ({summary['best_single']})",
        "Plain mean": summary["baselines"]["mean"],
        "Method": summary["explanation"],
        "Replaced": replaced_sentence(summary) or None,
    }
    say_facts(f"Stack of {folder}", facts)
    members = sorted(summary["members"], key=lambda member: -member["share"])
    say_table(members, ("name", "cv_score", "weight", "share", "loss_without", "copy_of"))
    for name, checked in blended.left_out.items():
        say_problems(checked.problems, f"{name} ({checked.state})")
    if any(checked.state == "held" for checked in blended.left_out.values()):
        say("Here you are the reviewer: to stack a held model all the same, give --admit NAME.")
    for note in blended.notes:
        say(note)
    say(f"Saved {', '.join(map(str, blended.files))}.")
    finish(checked.state for checked in blended.left_out.values() if strict)


COMMANDS = (check, blend)
