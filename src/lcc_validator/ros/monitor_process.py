"""The monitor's own process, so that solving never holds the overlay's interpreter lock. It imports no ROS."""

from __future__ import annotations

import io
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from lcc_validator.alignment.features import Extraction, Features
from lcc_validator.alignment.survey import Replay
from lcc_validator.compute.memory import return_idle_memory
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.gathering import gather
from lcc_validator.io.recordings.moment import Moment
from lcc_validator.settings import Settings
from lcc_validator.verdict.monitor import Monitor
from lcc_validator.verdict.refinement import Refinement

_NICENESS = 15
_REPLAYED_FRAMES = 6
_ANSWER_S = 120.0
# Before the slow imports. Ctrl-C reaches the solver too, but it is for the node to end it.
_IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


class Solver:
    """What the process can be asked to do."""

    def reset(self, calibration: Calibration, settings: Settings, mask: np.ndarray | None) -> None:
        self._moments: deque[Moment] = deque(maxlen=_REPLAYED_FRAMES)
        self._how = Extraction(mask=mask)
        self._monitor = Monitor(calibration, settings, Replay(self._replayed, self._how, _REPLAYED_FRAMES))

    def configure(self, settings: Settings) -> None:
        self._monitor.window.settings = settings

    def add(
        self, image: np.ndarray, stamp: float | None, clouds: list[Cloud], index: int, time_s: float
    ) -> tuple[dict[str, Any] | None, float]:
        """A report if one is due, and how long to leave until the next frame."""
        moment, window = Moment(image, stamp, clouds, index), self._monitor.window
        (features,) = gather(moment, window.calibration, self._how)
        if window.tracking:  # Whole frames are needed only to look for what has been lost.
            self._moments.clear()
        self._moments.append(moment)
        return self._monitor.add(features, time_s), self._monitor.frame_period_s

    def check(self) -> dict[str, Any]:
        return self._monitor.check()

    def refine(self) -> Refinement:
        return self._monitor.refine()

    def _replayed(self, calibration: Calibration, how: Extraction, count: int) -> list[Features]:
        return [gather(moment, calibration, how)[0] for moment in list(self._moments)[-count:]]


class _Answer(NamedTuple):
    value: Any
    refusal: str | None
    cpu_s: float


class SolverProcess:
    """A `Solver` in a process at low priority, which ends when this one does."""

    def __init__(self) -> None:
        self.cpu_s = 0.0
        """What it has used so far."""
        ours, theirs = socket.socketpair()
        for end in (ours, theirs):  # rospy gives every new socket a timeout.
            end.settimeout(None)
        with ours:  # The stream keeps it open.
            self._stream = ours.makefile("rwb")
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-c", f"{_IGNORE_CTRL_C}; from {__name__} import serve; serve({theirs.fileno()})"]
        # In the root folder no file of the user's can shadow a module.
        self._process = subprocess.Popen(
            ["nice", f"-n{_NICENESS}", *command],
            stdin=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
            env={**os.environ, **one_thread},
            cwd=Path("/"),
        )
        theirs.close()

    def call(self, method: str, *arguments: Any) -> Any:
        """A `Solver` method's result. Raises `InputError` as it does, or `OSError` or `EOFError` if it is gone."""
        # A frozen process blocks sending as well as receiving, and only its end releases both.
        deadline = threading.Timer(_ANSWER_S, self._process.kill)
        deadline.start()
        try:
            _send(self._stream, (method, arguments))
            answer: _Answer = pickle.load(self._stream)
        except pickle.UnpicklingError as error:
            raise EOFError("it ended in the middle of an answer") from error
        finally:
            deadline.cancel()
        self.cpu_s = answer.cpu_s
        if answer.refusal is not None:
            raise InputError(answer.refusal)
        return answer.value

    def kill(self) -> None:
        """It holds nothing that is worth an orderly end."""
        self._process.kill()
        self._process.wait()


def serve(descriptor: int) -> None:
    """Answer requests until the node hangs up."""
    threading.Thread(target=_end_with_the_node, daemon=True).start()
    cv2.setNumThreads(0)
    # Being nice is not enough: the kernel would still crowd the overlay's two threads onto the other core.
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    return_idle_memory()
    stream, solver = socket.socket(fileno=descriptor).makefile("rwb"), Solver()
    with suppress(EOFError, ConnectionError, pickle.UnpicklingError):
        while True:
            method, arguments = pickle.load(stream)
            try:
                value, refusal = getattr(solver, method)(*arguments), None
            except InputError as error:
                value, refusal = None, str(error)
            _send(stream, _Answer(value, refusal, time.process_time()))


def _send(stream: io.BufferedRWPair, value: object) -> None:
    """Straight into the socket: multiprocessing would first gather all the clouds in one more buffer."""
    pickle.dump(value, stream, protocol=5)
    stream.flush()


def _end_with_the_node() -> None:
    """Standard input closes even if the node is killed, and a long solution need not be finished first."""
    os.read(0, 1)
    os._exit(0)
