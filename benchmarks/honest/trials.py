"""Put one team before the screen, in each of the ways that its members could arrive."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, product

from benchmarks.honest.kinds import Members
from benchmarks.honest.teams import Team
from foldstack_stacking.screen import Verdict, screen_members, screen_newcomer
from foldstack_stacking.truth import Predictions


def judge_team(team: Team, references: Members) -> Iterator[dict[str, object]]:
    """Every verdict: with no teammates, two and all of them, and with each kind of evidence."""
    untested = replace(team, **{role: _untested(getattr(team, role)) for role in ("unusual", "ordinary")})
    untested = replace(untested, faulty={name: m for name, m in _untested(team.faulty).items() if "leak" in name})
    settings = {
        "members alone": (team, {}),
        "features": (team, {"references": references}),
        "public labels": (team, {"public": team.public}),
        "features and public labels": (team, {"references": references, "public": team.public}),
        "no test rows": (untested, {}),
        "features but no test rows": (untested, {"references": _untested(references)}),
    }
    for size, (given, (judged, evidence)) in product((0, 2, len(team.ordinary)), settings.items()):
        teammates = dict(islice(judged.ordinary.items(), size))
        for role, when, name, verdict in _verdicts(judged, teammates, evidence):
            problems = [problem.as_dict() for problem in verdict.problems]
            circumstances = {"when": when, "evidence": given, "teammates": size}
            yield {"role": role, "member": name, **circumstances, "held": verdict.held, "problems": problems}


def _untested(members: Members) -> Members:
    return {name: Predictions(member.oof) for name, member in members.items()}


def _verdicts(team: Team, teammates: Members, evidence: dict) -> Iterator[tuple[str, str, str, Verdict]]:
    arrive = partial(screen_newcomer, team.truth, others=teammates, **evidence)
    for name, member in team.unusual.items():
        yield "unusual", "as a newcomer", name, arrive(member)
    ordinary = {f"teammate {name}": member for name, member in teammates.items()}
    for name, verdict in screen_members(team.truth, ordinary | team.unusual, **evidence).items():
        yield "ordinary" if name in ordinary else "unusual", "at a refit", name, verdict
    if len(teammates) == len(team.ordinary):
        for name, member in team.faulty.items():
            yield name.split(".")[0], "as a newcomer", name, arrive(member)
