"""The fault harness in short: each fault once. benchmarks/faults.py is the long run."""

import pytest

from tests.operations.rig import faults
from tests.operations.rig.faults import BACK_ENDS, FAULTS, NEEDS, Run

ON_POSTGRESQL = (*NEEDS, faults.pause_worker_past_lease, faults.kill_worker_child)


@pytest.fixture(params=BACK_ENDS)
def run(once, request, tmp_path):
    with Run(request.param, tmp_path, teams=2) as running:
        yield running


def test_every_acknowledged_upload_reaches_exactly_one_verdict(run):
    share = [fault for fault in FAULTS if (fault in ON_POSTGRESQL) == bool(run.services) and run.can_suffer(fault)]
    for fault in share:
        run.suffer(fault, uploads=6)
    assert len(run.stream.acknowledged) == 6 * len(share)
    assert run.audit() == []

    # The audit itself can fail.
    run.cluster.query("UPDATE submissions_submission SET cv_score = 9")
    assert len(run.audit()) == len(run.stream.acknowledged)
