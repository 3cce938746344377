"""Badly behaved models. Each is bounded by itself, so it would be harmless even if its guard failed."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import textwrap
from concurrent.futures import CancelledError
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import foldstack_submissions
from foldstack_stacking.problems import Refusal
from foldstack_submissions.models.fitting import FoldData, Goal
from foldstack_submissions.models.model import from_catalogue, from_file
from foldstack_submissions.models.training import Runner
from foldstack_submissions.sandbox import probe, selftest
from foldstack_submissions.sandbox.launcher import SubprocessError
from foldstack_submissions.sandbox.limits import Limits
from foldstack_submissions.sandbox.process import Monitor
from foldstack_submissions.sandbox.workspace import remove_abandoned, workspace
from tests.support.server import wait_for

FAULT = selftest.sandbox_fault()
pytestmark = pytest.mark.skipif(FAULT is not None, reason=str(FAULT))

FRAME = pd.DataFrame({"x": np.arange(10.0)})
DATA = FoldData(Goal("regression", "rmse", 0), FRAME[:6], np.arange(6.0), FRAME[6:], None)
TEMPLATE = """\
import os, sys, time
import numpy as np

class Model:
    def fit(self, X, y):
{fit}

    def predict(self, X):
        return {predict}

def build():
    return Model()
"""


def source(fit="pass", predict="np.zeros(len(X))"):
    return TEMPLATE.format(fit=textwrap.indent(textwrap.dedent(fit), " " * 8), predict=predict).encode()


def train(fit="pass", predict="np.zeros(len(X))", **limits):
    """The problem code, or None, and the log."""
    logs = []
    runner = Runner(Limits(**limits), monitor=Monitor(on_log=logs.append))
    try:
        runner.train_fold(from_file("model.py", source(fit, predict)), DATA)
    except Refusal as refusal:
        return refusal.problems[0].code, logs[-1]
    return None, logs[-1]


def each_denied(*statements):
    """Model code that says of each statement whether it was denied."""
    return f"""
    for statement in {statements!r}:
        try:
            exec(statement)
            print("allowed:", statement)
        except (PermissionError, ValueError):
            print("denied")
    """


def test_self_test_notices_everything_that_an_unconfined_process_can_do():
    assert selftest.try_forbidden(confined=False) == list(probe.attempts(Path(), 0))
    assert selftest.try_forbidden(confined=True) == []


def test_data_inside_a_library_folder_turns_contributed_code_off_but_not_the_catalogue():
    runner = Runner(private=(Path(np.__file__).parent / "data",))
    with pytest.raises(Refusal, match="inside a library folder") as refusal:
        runner.train_fold(from_file("model.py", source()), DATA)
    assert refusal.value.problems[0].code == "sandbox_unavailable"
    assert runner.train_fold(from_catalogue("linear"), DATA).valid.shape == (4,)


def test_a_raising_model_gets_its_own_traceback():
    code, log = train("print('fitting'); raise ValueError('no good')")
    assert code == "model_raised"
    assert log.startswith("fitting\nTraceback")
    assert 'File "model.py", line 6, in fit' in log
    assert "raise ValueError('no good')" in log
    assert "foldstack" not in log


@pytest.mark.parametrize(
    ("fit", "limits", "code"),
    [
        ("time.sleep(30)", {"seconds": 1}, "model_timeout"),
        ("os.close(1); os.close(2); time.sleep(30)", {"seconds": 2}, "model_timeout"),
        ("np.empty(2 * 2**30, 'u1')", {"memory_mb": 300}, "model_out_of_memory"),
        ("held = np.ones(400 * 2**20, 'u1'); time.sleep(10)", {"memory_mb": 300}, "model_out_of_memory"),
        ("open('big', 'wb').write(bytes(8 * 2**20))", {"disk_mb": 2}, "model_out_of_disk"),
        (
            "[open(str(i), 'w').close() for i in range(80)]; time.sleep(10)",
            {"files": 50},
            "model_out_of_disk",
        ),
        (
            """
            import tempfile
            deleted = [tempfile.TemporaryFile() for _ in range(8)]
            for file in deleted:
                file.write(bytes(2**20))
            time.sleep(10)
            """,
            {"disk_mb": 2},
            "model_out_of_disk",
        ),
        ("os.fork() or os._exit(0)", {}, "model_forbidden"),
        (
            """
            import threading
            for _ in range(20):
                threading.Thread(target=time.sleep, args=[10]).start()
            time.sleep(10)
            """,
            {"threads": 10},
            "model_too_many_threads",
        ),
        ("os.abort()", {}, "model_crashed"),
        ("os._exit(0)", {}, "model_crashed"),
        ("import a_library_that_nobody_has", {}, "model_import"),
    ],
)
def test_a_model_past_a_limit_ends_with_a_clear_verdict(fit, limits, code):
    assert train(fit, **limits)[0] == code


def test_endless_printing_is_stopped_and_the_log_stays_small():
    code, log = train("for line in range(200_000): print(line, 'x' * 100, chr(0))", log_mb=1)
    assert code == "model_too_much_output"
    assert log.startswith("0 xxx")
    assert "bytes left out" in log
    assert len(log) < 33_000
    assert "\0" not in log


@pytest.mark.parametrize(
    ("predict", "code"),
    [("np.full(len(X), np.nan)", "model_not_finite"), ("np.zeros(3)", "model_wrong_shape")],
)
def test_bad_predictions_are_refused(predict, code):
    assert train(predict=predict)[0] == code


def test_a_forged_answer_is_not_believed():
    forge = """
    open("answer.json", "w").write('{"method": "predict", "fit": 0.0, "predict": 0.0}')
    np.zeros(3).tofile("valid.f8")
    os._exit(0)
    """
    assert train(forge)[0] == "model_crashed"


def test_a_model_gets_no_file_listener_or_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "hush-hush")
    solution = tmp_path / "solution.csv"
    solution.write_text("hush-hush")
    solution.chmod(0o644)
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(socket.AF_UNIX) as local:
        monkeypatch.chdir(tmp_path)
        local.bind("listener")
        local.listen()
        attempts = (
            f"print(open({str(solution)!r}).read())",
            f"os.listdir({str(tmp_path)!r})",
            f"open({str(solution)!r}, 'w')",
            f"os.open({str(solution)!r}, os.O_RDONLY | os.O_TRUNC)",
            f"os.chmod({str(solution)!r}, 0o600)",
            f"os.rename({str(solution)!r}, 'taken')",
            f"os.symlink({str(solution)!r}, 'kept')",
            f"os.link({str(solution)!r}, 'kept')",
            f"import socket; socket.socket().connect({listener.getsockname()!r})",
            f"import socket; socket.socketpair(type=socket.SOCK_DGRAM)[0].connect({str(tmp_path / 'listener')!r})",
            f"import socket; socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'', {str(tmp_path / 'listener')!r})",
            f"import socket; socket.socket(socket.AF_UNIX).connect({str(tmp_path / 'listener')!r})",
            "import mmap; mmap.mmap(-1, 4096)",
            "os.execv(sys.executable, ['python', '-V'])",
        )
        code, log = train(textwrap.dedent(each_denied(*attempts)) + "print(dict(os.environ))")
        for server in (listener, local):
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()
    assert code is None
    assert log.splitlines()[:-1] == ["denied"] * len(attempts)
    assert "hush-hush" not in log
    assert (solution.read_text(), solution.stat().st_mode & 0o777) == ("hush-hush", 0o644)


def test_a_folder_on_the_import_path_is_not_readable(tmp_path, monkeypatch):
    """An editable install puts the checkout there, and the data folder may lie inside it."""
    (tmp_path / "database").write_text("hush-hush")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert train(f"open({str(tmp_path / 'database')!r})")[0] == "model_forbidden"
    checkout = Path(foldstack_submissions.__file__).resolve().parents[2]
    assert not any(checkout.is_relative_to(path) for path in selftest.library_paths())


def test_a_model_may_use_its_working_folder_which_is_then_removed():
    code, log = train("os.makedirs('a/b'); open('a/b/c', 'w').write('x'); print(os.getcwd())")
    assert code is None
    assert not Path(log.strip()).parent.exists()


def test_only_long_abandoned_working_folders_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with workspace() as abandoned, workspace() as in_use:
        os.utime(abandoned.scratch.parent, (0, 0))
        remove_abandoned()
        assert (abandoned.scratch.exists(), in_use.scratch.exists()) == (False, True)


def test_the_log_is_live_and_cancel_stops_the_process():
    logs = []

    def cancel_once_it_has_printed():
        if logs:
            raise CancelledError

    runner = Runner(monitor=Monitor(cancel_once_it_has_printed, logs.append))
    with pytest.raises(CancelledError):
        runner.train_fold(from_file("model.py", source("print(os.getpid()); time.sleep(30)")), DATA)
    assert not Path("/proc", logs[0].strip()).exists()


def test_a_model_inherits_nothing_from_the_one_before_and_holds_no_connection():
    report = """
    print(os.getppid(), os.getpid(), hasattr(np, "left_behind"), os.environ["HOME"] == os.getcwd())
    np.left_behind = y
    import stat
    for descriptor in range(256):
        try:
            assert not stat.S_ISSOCK(os.fstat(descriptor).st_mode)
        except OSError:
            pass
    """
    (code, first), (_, second) = train(report), train(report)
    (launcher, pid, *seen), (same_launcher, other_pid, *seen_later) = first.split(), second.split()
    assert code is None
    assert launcher == same_launcher
    assert pid != other_pid
    assert seen == seen_later == ["False", "True"]


def test_a_killed_launcher_is_not_the_models_fault_and_is_replaced():
    logs = []

    def kill_launcher():
        if logs:
            os.kill(int(logs[0].split()[0]), signal.SIGKILL)

    runner = Runner(monitor=Monitor(kill_launcher, logs.append))
    with pytest.raises(SubprocessError, match="killed from outside"):
        runner.train_fold(from_file("model.py", source("print(os.getppid(), os.getpid()); time.sleep(30)")), DATA)
    wait_for(lambda: not is_running(int(logs[0].split()[1])))

    idle = int(train("print(os.getppid())")[1])
    os.kill(idle, signal.SIGKILL)
    wait_for(lambda: not is_running(idle) and len(list(Path(f"/proc/{idle}/task").iterdir())) == 1)
    assert train()[0] is None


WORKER = """
import pickle, sys
from foldstack_submissions.models.training import Runner
from foldstack_submissions.sandbox.process import Monitor
Runner(monitor=Monitor(on_log=lambda log: print(log, flush=True))).train_fold(*pickle.load(sys.stdin.buffer))
"""


def test_a_subprocess_dies_with_its_worker(tmp_path):
    model = from_file("model.py", source("print(os.getpid()); time.sleep(60)"))
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", WORKER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as worker:
        worker.stdin.write(pickle.dumps((model, DATA)))
        worker.stdin.close()
        child = int(worker.stdout.readline())
        assert is_running(child)
        worker.kill()
    wait_for(lambda: not is_running(child), timeout=20)


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False
