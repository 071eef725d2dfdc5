import os
import signal
import sys
from pathlib import Path

import cv2
import pytest

from lcc_validator.compute.forks import ParentsCall, allowing_forks, in_parallel
from lcc_validator.errors import InputError
from support.batches import wait_for
from support.processes import alive, children, running


@pytest.fixture
def forks():
    cores = cv2.getNumThreads()
    cv2.setNumThreads(2)
    with allowing_forks():
        yield
    cv2.setNumThreads(cores)


def test_results_come_in_order_from_other_processes_which_then_end(forks):
    before = children(os.getpid())

    results = list(in_parallel(lambda number: (number**2, os.getpid()), range(20)))

    assert [square for square, _ in results] == [number**2 for number in range(20)]
    assert os.getpid() not in {pid for _, pid in results}
    assert children(os.getpid()) == before
    assert cv2.getNumThreads() == 2


def test_a_library_call_never_forks():
    assert set(in_parallel(lambda _: os.getpid(), range(4))) == {os.getpid()}


def test_an_error_is_raised_in_the_parent_after_the_results_before_it(forks):
    def work(number):
        if number == 3:
            raise InputError("frame 3 is too small")
        return number

    results = in_parallel(work, range(6))

    assert [next(results) for _ in range(3)] == [0, 1, 2]
    with pytest.raises(InputError, match="frame 3"):
        next(results)


def test_the_parent_does_the_work_of_forks_that_are_killed_or_cannot_start(forks, monkeypatch):
    parent = os.getpid()

    def work(number):
        if os.getpid() != parent and number > 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    def refused():
        raise BlockingIOError

    assert list(in_parallel(work, range(8))) == list(range(8))
    monkeypatch.setattr(os, "fork", refused)
    assert list(in_parallel(work, range(8))) == list(range(8))


def test_a_fork_has_its_parent_read_and_gets_its_refusals(forks):
    def read(number):
        if number == 1:
            raise InputError("damaged")
        return os.getpid()

    def work(number):
        try:
            return call(number), os.getpid()
        except InputError as error:
            return str(error), os.getpid()

    call = ParentsCall(read)
    answers, workers = zip(*in_parallel(work, range(3)))

    assert answers == (os.getpid(), "damaged", os.getpid())
    assert os.getpid() not in workers


def test_forks_end_when_their_parent_is_killed(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2] / "src"))
    program = (
        "import cv2, time; from lcc_validator.compute.forks import *; cv2.setNumThreads(2)\n"
        "with allowing_forks(): list(in_parallel(time.sleep, [0.05] * 1000))"
    )
    with running(sys.executable, "-c", program) as parent:
        wait_for(lambda: len(children(parent.pid)) == 2)
        forks = children(parent.pid)
        parent.kill()
        wait_for(lambda: not any(map(alive, forks)))
