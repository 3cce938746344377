"""The engine's description of a stack, with its members under the names that they have today."""

from collections.abc import Mapping
from typing import Any

from foldstack_platform.stacks.models import Stack
from foldstack_stacking.report import words


def renamed_summary(stack: Stack) -> dict[str, Any]:
    if not stack.summary:
        return {}
    summary, names = dict(stack.summary), stack.names
    summary["best_single"] = names[summary["best_single"]]
    summary["correlations"] = summary["correlations"] | {
        "names": [names[key] for key in summary["correlations"]["names"]]
    }
    if summary.get("published_member"):
        summary["published_member"] = names[summary["published_member"]]
    if "replaced" in summary:
        summary["replaced"] = {names[key]: counts for key, counts in summary["replaced"].items()}
    return summary


def renamed_details(details: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {**details, "copy_of": names.get(details["copy_of"]), "neighbour": names.get(details["neighbour"])}


def sentences(summary: Mapping[str, Any]) -> list[str]:
    told = (words.score_sentence, words.gain_sentence, words.replaced_sentence)
    return [sentence for sentence in (summary["explanation"], *(tell(summary) for tell in told)) if sentence]
