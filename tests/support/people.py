"""People who call the API inside the test's own process, with jobs run by the real runner on demand."""

import json

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from foldstack_platform.accounts.models import User
from foldstack_platform.accounts.tokens import create_token
from foldstack_platform.jobs.kinds import QUEUES
from foldstack_platform.jobs.models import Job
from foldstack_workers.runner import run_next


def run_jobs(*queues, may_crash=False):
    """Run queued jobs, without their delays, until none is left. A job that crashes fails the test."""
    queues = queues or tuple(QUEUES)
    for _ in range(10_000):
        if not any(run_next(queue) for queue in queues):
            waiting = Job.objects.filter(state="queued", queue__in=queues).order_by("run_after")
            if not waiting.update(run_after=timezone.now()):
                return
            # A round waits for the other jobs, so let those go first.
            if waiting.exclude(kind="round").exists():
                waiting.filter(kind="round").update(run_after=timezone.now() + timezone.timedelta(days=1))
        crashed = Job.objects.filter(error__contains="Traceback").first()
        assert may_crash or crashed is None, crashed.error
    raise AssertionError("the jobs never end")


class Person:
    """`api` carries their token, and `browser` their session."""

    def __init__(self, name, **fields):
        self.user = User.objects.create(username=name, **fields)
        self.token = create_token(actor=self.user, name="test")[1]
        self.api = Client(headers={"Authorization": f"Bearer {self.token}"})
        self.browser = Client()
        self.browser.force_login(self.user)

    def request(self, method, path, body=None, *, form=None, files=None, **arguments):
        path = f"/api/v1{path}"
        if files is None and form is None:
            data = "" if body is None else json.dumps(body)
            return self.api.generic(method, path, data, content_type="application/json", **arguments)
        uploads = {field: SimpleUploadedFile(*file) for field, file in (files or {}).items()}
        return self.api.post(path, {**(form or {}), **uploads}, **arguments)

    def call(self, method, path, body=None, **arguments):
        response = self.request(method, path, body, **arguments)
        assert response.status_code < 300, (response.status_code, response.content)
        return response.json() if response.content else None

    def get(self, path):
        return self.call("GET", path)

    def fetch(self, path):
        response = self.request("GET", path)
        assert response.status_code == 200, response.content
        return b"".join(response)

    def refused(self, method, path, body=None, **arguments):
        """The status and the first problem's code."""
        response = self.request(method, path, body, **arguments)
        assert response.status_code >= 400, response.status_code
        return response.status_code, response.json()["problems"][0]["code"]

    def create(self, toy, slug="toy", *, solution=False, **form):
        files = toy.files(solution or form.get("mode") == "hosted")
        self.call("POST", "/competitions", form=toy.form(slug, **form), files=files)
        run_jobs()
        competition = self.get(f"/competitions/{slug}")
        assert competition["state"] == "ready", competition["problems"]
        return competition

    def submit(self, files, name="model", slug="toy", **form):
        """Upload and score, leaving the refit that follows on the queue."""
        queued = self.call("POST", f"/competitions/{slug}/submissions", form={"name": name, **form}, files=files)
        run_jobs("score")
        return self.get(f"/submissions/{queued['id']}")

    def refit(self, slug="toy", **body):
        queued = self.call("POST", f"/competitions/{slug}/stacks", {"effort": "quick", **body})
        run_jobs()
        return self.get(f"/stacks/{queued['id']}")

    def invite(self, guest, kind="teammate", slug="toy", team_name=""):
        secret = self.call("POST", f"/competitions/{slug}/invitations", {"kind": kind})["secret"]
        return guest.call("POST", "/invitations/accept", {"secret": secret, "team_name": team_name})
