from dataclasses import dataclass

from django.utils import timezone

from foldstack_platform.leaderboards.schedule import start_due_rounds
from tests.support.people import Person, run_jobs


@dataclass
class Cast:
    """A hosted competition named `toy`: the host, two people in Blue, a rival in Red, and an outsider."""

    host: Person
    owner: Person
    teammate: Person
    rival: Person
    outsider: Person


def make_cast(toy, **settings):
    cast = Cast(*map(Person, ("host", "owner", "teammate", "rival", "outsider")))
    cast.host.create(toy, mode="hosted", **settings)
    cast.host.invite(cast.owner, "participant", team_name="Blue")
    cast.owner.invite(cast.teammate)
    cast.host.invite(cast.rival, "participant", team_name="Red")
    return cast


def run_night(days=1):
    start_due_rounds(timezone.now() + timezone.timedelta(days=days))
    run_jobs()


def close(host, slug="toy"):
    host.call("POST", f"/competitions/{slug}/close")
    run_night()
    assert host.get(f"/competitions/{slug}")["phase"] == "closed"
