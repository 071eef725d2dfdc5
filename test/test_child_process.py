"""The protocol that the batch and the live monitor share, in real processes."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import pytest

from lcc_validator.child_process import ChildDied, ChildProcess, ChildTimedOut
from lcc_validator.errors import InputError
from support.batches import wait_for
from support.processes import alive
from support.served import Served

MORE_THAN_A_SOCKET_HOLDS = bytes(1 << 24)


def started(**options):
    return closing(ChildProcess(Served, os.environ, **options))


def test_it_answers_and_outlives_a_refusal_and_ctrl_c():
    with started() as child:
        pid = child.call("pid")
        with pytest.raises(InputError, match="that cannot serve"):
            child.call("refuse")
        os.kill(pid, signal.SIGINT)
        assert child.call("echo", MORE_THAN_A_SOCKET_HOLDS) == MORE_THAN_A_SOCKET_HOLDS
        assert child.cpu_s > 0
    assert not Path(f"/proc/{pid}").exists()
    with pytest.raises(ChildDied):
        child.call("pid")


def test_a_crash_is_explained_by_its_last_line():
    cause = r"^crashed \(EOFError: a file was cut short\)$"
    with tempfile.TemporaryFile() as log, started(log=log) as child, pytest.raises(ChildDied, match=cause):
        child.call("crash")


def test_a_kill_releases_the_call_and_is_named():
    with started() as child, pytest.raises(ChildDied, match=r"killed by signal 9 \(out of memory\?\)"):
        threading.Timer(0.2, child.kill).start()
        child.call("hang")


def test_a_stopped_process_times_out_even_while_it_is_sent_to():
    with started(timeout_s=2) as child:
        os.kill(child.call("pid"), signal.SIGSTOP)
        with pytest.raises(ChildTimedOut, match="no answer in 2 s"):
            child.call("echo", MORE_THAN_A_SOCKET_HOLDS)


def test_no_file_in_the_working_folder_shadows_a_module(tmp_path, monkeypatch):
    for name in ("signal", "pickle"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(1)\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    with started() as child:
        assert child.call("echo", 1) == 1


def test_it_ends_in_the_middle_of_a_call_when_its_parent_is_killed():
    program = (
        "import os; from lcc_validator.child_process import ChildProcess; from support.served import Served; "
        "ChildProcess(Served, os.environ).call('hang')"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, env=environment) as parent:
        _, pid = parent.stdout.readline().split()
        parent.kill()
    wait_for(lambda: not alive(int(pid)), 10)
