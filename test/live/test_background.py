"""Solutions in real forks, each from a process with one thread, as the solver's nearly is."""

import os
import time

import pytest

from lcc_validator.child_process import ChildDied, ChildProcess
from lcc_validator.errors import InputError
from support.forker import Forker
from support.processes import alive


@pytest.fixture
def forker():
    process = ChildProcess(Forker, os.environ, timeout_s=60)
    yield process
    process.close()


def test_a_fork_gives_its_result_or_its_refusal_and_its_crash_ends_the_solver(forker):
    assert forker.call("outcome", "pid") != forker.call("outcome", "pid")
    with pytest.raises(InputError, match="no good"):
        forker.call("outcome", "refuse")
    with pytest.raises(ChildDied):
        forker.call("outcome", "crash")


def test_a_fork_ends_when_it_is_cancelled_and_with_the_solver(forker):
    done, (first,) = forker.call("start")
    forker.call("cancel")
    assert not done and not alive(first)

    _, (second,) = forker.call("start")
    with pytest.raises(ChildDied, match="crashed"):
        forker.call("die")
    for _ in range(1000):
        time.sleep(0.01 * alive(second))
    assert not alive(second)
