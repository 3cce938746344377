"""A hosted competition that holds one of everything, and a valid request to every route."""

import re
from functools import cache

from django.core.files.base import ContentFile
from django.urls import URLResolver, get_resolver, reverse

from foldstack_platform.api import api
from foldstack_platform.jobs.models import Job
from foldstack_platform.training.models import Boundary, Prediction, Training
from tests.support.hosted import run_night
from tests.support.people import Person, run_jobs

TOY = "/competitions/toy"


def fill(cast, toy):
    """The values of the routes' parameters."""
    blue, made = cast.teammate, cast.teammate.user
    authors = enumerate((blue, blue, blue, cast.rival, cast.rival, cast.host))
    first, *_ = [person.submit(toy.model(seed), f"{person.user.username} model {seed}") for seed, person in authors]
    blue.submit(toy.upload(*toy.leaky_arrays(9)), "teammate leak")
    batch, trial = (blue.call("POST", f"{TOY}/{kind}", files=toy.model(7)) for kind in ("batches", "dry-runs"))
    run_jobs()
    run_night()
    stack, team = blue.get(f"{TOY}/stack")["id"], blue.get(TOY)["you"]["team_id"]
    invitation = cast.owner.call("POST", f"{TOY}/invitations", {})
    cast.host.invite(Person("removed"), "participant")
    cast.host.call("POST", f"{TOY}/members/remove", {"username": "removed", "reason": "Second account"})

    # Permission does not depend on what these hold, so nothing is trained for them.
    def file():
        return ContentFile(b"content", "file")

    Training.objects.create(submission_id=first["id"], model_file=file(), model_name="model.py")
    done = {"stack_id": stack, "author": made, "progress": "done"}
    return {
        "slug": "toy",
        "part": "oof",
        "secret": invitation["secret"],
        "invitation_id": invitation["id"],
        "token_id": made.tokens.get().pk,
        "team_id": team,
        "merge_id": cast.rival.call("POST", f"{TOY}/merges", {"target": team})["id"],
        "submission_id": first["id"],
        "batch_id": batch["id"],
        "trial_id": trial["id"],
        "stack_id": stack,
        "other_id": stack,
        "grand_stack_id": cast.host.get(f"{TOY}/stack?scope=grand")["id"],
        "prediction_id": Prediction.objects.create(rows_file=file(), result_file=file(), **done).pk,
        "boundary_id": Boundary.objects.create(x="x0", y="x1", result_file=file(), **done).pk,
        "job_id": Job.objects.first().pk,
    }


@cache
def openapi():
    return api.get_openapi_schema(path_prefix="/")


def api_routes():
    """Each operation of the OpenAPI schema, as `METHOD /path`."""
    return {
        f"{method.upper()} {path}": item for path, items in openapi()["paths"].items() for method, item in items.items()
    }


def page_routes(patterns=None):
    """Each page's name and parameters, but for those that the login library and the API bring."""
    routes = {}
    for pattern in patterns or get_resolver().url_patterns:
        if isinstance(pattern, URLResolver):
            routes |= {} if pattern.namespace == "api" else page_routes(pattern.url_patterns)
        elif not pattern.name.startswith("account_"):
            routes[pattern.name] = list(pattern.pattern.converters)
    return routes


def page_address(name, values):
    return reverse(name, kwargs={parameter: values[parameter] for parameter in page_routes()[name]})


def field_values(route, values):
    """A valid value for any field that a route takes."""
    return {
        **{"name": "new", "slug": "new", "task": "binary", "target_column": "target", "reason": "Because"},
        **{"decision": "admit", "scope": "team", "effort": "quick", "kind": "teammate", "x": "x0", "y": "x1"},
        **{"options": {}, "option": "rows", "value": "id", "entries": [], "confirmation": "toy"},
        "username": "removed" if re.search("allow.back", route) else "teammate",
        "secret": values["secret"],
        "target": values["team_id"],
    }


def api_arguments(route, values):
    """The body that the schema requires of a route, as arguments of `Person.request`."""
    content = api_routes().get(route, {}).get("requestBody", {}).get("content", {})
    fields = field_values(route, values)
    if multipart := content.get("multipart/form-data"):
        names = multipart["schema"]["properties"]
        files = {name: ("file.csv", b"id\n") for name in ("train", "oof", "rows") if name in names}
        return {"form": {name: fields[name] for name in ("name", "slug", "task", "target_column")}, "files": files}
    if reference := content.get("application/json", {}).get("schema", {}).get("$ref"):
        schema = openapi()["components"]["schemas"][reference.rpartition("/")[2]]
        return {"body": {name: fields[name] for name in schema["properties"] if name in fields}}
    return {}
