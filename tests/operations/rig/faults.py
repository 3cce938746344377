"""The fault harness: inflicts one fault at a time on a stream of uploads and refits, and audits what is left.

A fault is a function of the run. When it returns, the part that it broke has been started again.
"""

import contextlib
import itertools
import os
import signal
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from tests.operations.rig.cluster import Cluster, begin_upload, children_of, environment_for
from tests.operations.rig.services import Missing, Postgres, Redis, SmallDisk
from tests.operations.rig.stream import PATIENCE_SECONDS, SLUG, Stream, open_competition, submit
from tests.support.server import wait_for

BACK_ENDS = ("SQLite and files", "PostgreSQL and Redis")
WORKERS = {"score": ["--queue", "score"], "refit": ["--queue", "refit"]}
DOWN_SECONDS = 1.5
DISK_MEGABYTES = 512


def kill_worker_child(run):
    for child in children_of(run.cluster.processes[next(run.workers)].pid):
        os.kill(child, signal.SIGKILL)


def kill_worker(run):
    run.restart(next(run.workers))


def kill_web(run):
    run.restart("web")


def kill_beat(run):
    run.restart("beat")


def kill_everything(run):
    run.cluster.kill(*run.cluster.roles)
    for service in run.services.values():
        service.stop()
        service.start()
    run.cluster.start()


def restart_redis_empty(run):
    run.interrupt(run.services["redis"])


def restart_postgresql(run):
    run.interrupt(run.services["postgres"])


def pause_worker_past_lease(run):
    worker = next(run.workers)
    run.cluster.signal(worker, signal.SIGSTOP)
    time.sleep(run.lease + 3)  # the sweeper's tick and grace as well
    run.cluster.signal(worker, signal.SIGCONT)


def run_two_beats(run):
    run.cluster.define("second beat", "beat", FOLDSTACK_PULSE_FILE=str(pulse := run.cluster.logs / "pulse"))
    run.cluster.start("second beat")
    wait_for(pulse.exists)
    run.set_night(in_seconds=1)
    time.sleep(2.5)
    run.cluster.kill("second beat")
    del run.cluster.roles["second beat"]
    pulse.unlink()


def fill_disk(run):
    with run.disk.full():
        time.sleep(DOWN_SECONDS)


def cut_upload_short(run):
    for team in run.stream.teams:
        begin_upload(run.cluster.port, team.token, SLUG).close()


def miss_nightly_hour(run):
    run.set_night(in_seconds=1)
    run.cluster.kill(*run.cluster.roles)
    time.sleep(1)
    run.cluster.start()


FAULTS = (
    kill_worker_child,
    restart_redis_empty,
    kill_worker,
    fill_disk,
    restart_postgresql,
    kill_web,
    pause_worker_past_lease,
    kill_everything,
    run_two_beats,
    cut_upload_short,
    kill_beat,
    miss_nightly_hour,
)
NEEDS = {restart_redis_empty: "redis", restart_postgresql: "postgres"}
NEEDS_NIGHT = (run_two_beats, miss_nightly_hour)


class Run:
    """One back end under fault. `resumed` holds, for each fault, the seconds until the backlog was cleared."""

    def __init__(self, back_end, folder, lease=3, teams=4):
        self.back_end, self.folder, self.lease, self.team_count = back_end, folder, lease, teams
        self.services, self.disk, self.skipped = {}, None, []
        self.workers, self.nights, self.resumed = itertools.cycle(WORKERS), [], defaultdict(list)

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            self.cluster = undo.enter_context(Cluster(self.folder / "logs", self._environment(undo)))
            for name, queues in WORKERS.items():
                self.cluster.define(name, "worker", "--concurrency", "2", *queues)
            self.cluster.define("beat", "beat")
            self.host, *teams = self.cluster.add_users("host", *(f"team{n}" for n in range(self.team_count)))
            self.cluster.start()
            self.stream = undo.enter_context(Stream(self.cluster, self.host, teams))
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_):
        self._undo.close()

    def _environment(self, undo):
        variables = {"FOLDSTACK_LEASE_SECONDS": str(self.lease), "FOLDSTACK_TICK_SECONDS": str(min(5, self.lease / 6))}
        if self.back_end == BACK_ENDS[1]:
            self.services = {"postgres": undo.enter_context(Postgres()), "redis": undo.enter_context(Redis())}
            variables |= {"DATABASE_URL": self.services["postgres"].url, "REDIS_URL": self.services["redis"].url}
        try:
            self.disk = undo.enter_context(SmallDisk(DISK_MEGABYTES))
        except Missing as reason:
            self.skipped.append(f"fill_disk: {reason}")
        return environment_for((self.disk or self).folder / "home", **variables)

    def can_suffer(self, fault):
        if fault is fill_disk:
            return self.disk is not None
        return fault not in NEEDS or NEEDS[fault] in self.services

    def suffer(self, fault, uploads):
        if fault in NEEDS_NIGHT:
            self._open_night()
        before = len(self.stream.acknowledged)
        sending = self.stream.send(uploads - 1)
        wait_for(lambda: len(self.stream.acknowledged) - before >= uploads // 3, pause=0.005)  # work is in flight
        fault(self)
        back = time.monotonic()
        for future in [*sending, *self.stream.send(1)]:  # the last one proves that new work is taken too
            future.result()
        wait_for(lambda: self.stream.is_settled() and self._nights_ran(), PATIENCE_SECONDS, pause=0.1)
        self.resumed[fault.__name__].append(time.monotonic() - back)
        assert not self.cluster.dead(), f"{fault.__name__} ended {self.cluster.dead()}"

    def restart(self, role):
        self.cluster.kill(role)
        self.cluster.start(role)

    def interrupt(self, service):
        service.stop()
        time.sleep(DOWN_SECONDS)
        service.start()

    def _open_night(self):
        """A competition has one run a night, so each fault that needs a night gets a small one of its own."""
        self.nights.append(slug := f"night{len(self.nights)}")
        open_competition(self.host, self.stream.toy, slug)
        submit(self.host, slug, self.stream.toy.model(0))

    def set_night(self, in_seconds):
        at = datetime.now(UTC) + timedelta(seconds=in_seconds)
        self.host.call("PATCH", f"/competitions/{self.nights[-1]}", json={"nightly_at": at.time().isoformat()})

    def _nightly_boards(self):
        boards = "SELECT competition_id FROM leaderboards_leaderboard WHERE kind = 'nightly'"
        return self.cluster.query(boards)

    def _nights_ran(self):
        return len(set(self._nightly_boards())) == len(self.nights)

    def audit(self):
        extra = len(self._nightly_boards()) - len(self.nights)
        return self.stream.audit() + ([f"{extra} nightly runs were published twice"] if extra else [])

    def jobs_interrupted(self):
        """Proof that the faults hit work in flight."""
        return self.cluster.query("SELECT COUNT(*) FROM jobs_job WHERE error != ''")[0][0]
