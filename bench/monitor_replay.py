"""The solver without ROS, on a clock that runs only while it works. A busy machine then disturbs it little."""

from __future__ import annotations

import time
from collections import deque
from contextlib import suppress
from typing import Any, Callable, Iterator

import cv2

from lcc_validator.errors import InputError
from lcc_validator.frames.records import Frame
from lcc_validator.frames.scans import has_few_rings
from lcc_validator.geometry.camera import Calibration
from lcc_validator.live.background import Job
from lcc_validator.live.budget import CpuBudget
from lcc_validator.live.monitor import Machine
from lcc_validator.live.solver import Solver
from lcc_validator.settings import Settings
from lcc_validator.sim.rig import EPOCH_S

TRANSPORT_S = 0.04  # From the sensors through the overlay to the solver.
KEPT_CLOUDS = 20


class Replay:
    """As on two cores: one takes frames, and the other solves."""

    def __init__(self) -> None:
        self.now_s = self.frames_cpu_s = self.solving_cpu_s = 0.0
        self._counted_to = time.process_time()

    def clock(self) -> float:
        before, self._counted_to = self._counted_to, time.process_time()
        self.now_s += self._counted_to - before
        self.frames_cpu_s += self._counted_to - before
        return self.now_s

    def cpu_clock(self) -> float:
        self.clock()
        return self.frames_cpu_s

    def skip(self, until_s: float = 0.0) -> float:
        """Leave the work since the last reading out, and give its cost."""
        before, self._counted_to = self._counted_to, time.process_time()
        self.now_s = max(self.now_s, until_s)
        return self._counted_to - before

    def reports(self, frames: Iterator[Frame], calibration: Calibration, checks_s: list[float]) -> list[dict[str, Any]]:
        cv2.setNumThreads(0)
        solver = Solver(Machine(lambda work: _TimedJob(work, self), CpuBudget(), self.clock, self.cpu_clock))
        solver.reset(calibration, Settings(), None)
        clouds, reports, due_s, checks, asked, sparse = deque(maxlen=KEPT_CLOUDS), [], 0.0, deque(checks_s), False, None
        for frame in frames:
            clouds.append(frame.cloud)
            sparse = has_few_rings(frame.cloud) if sparse is None else sparse
            arrival_s = max(frame.stamp, frame.cloud.stamp) - EPOCH_S
            self.skip(arrival_s + TRANSPORT_S)
            if checks and checks[0] <= self.now_s:
                asked = bool(checks.popleft())
                solver.request("check")
            news = [solver.poll()[0]]
            period_s = clouds[-1].stamp - clouds[-2].stamp if len(clouds) > 1 else 1.0
            if due_s <= arrival_s and self.now_s < arrival_s + TRANSPORT_S + period_s:
                around = list(clouds)[0 if sparse else -2 :]
                reports += [{**report, "time_s": self.clock()} for report in news if report]
                report, _, due_s, _ = solver.add(frame.image, frame.stamp, around, len(around) - 1, arrival_s)
                news = [report]
            if asked:
                asked = False
                with suppress(InputError):
                    news.append(answer := solver.answer())
                    asked = answer is None
            reports += [{**report, "time_s": self.clock()} for report in news if report]
        return reports


class _TimedJob(Job[Any]):
    def __init__(self, work: Callable[[], Any], replay: Replay) -> None:
        self._replay, self._started_s = replay, replay.clock()
        super().__init__(work)
        self.cpu_s = replay.skip()
        replay.solving_cpu_s += self.cpu_s

    @property
    def done(self) -> bool:
        return self._replay.clock() >= self._started_s + self.cpu_s

    def cancel(self) -> None:
        saved_s = max(self._started_s + self.cpu_s - self._replay.clock(), 0)
        self.cpu_s -= saved_s
        self._replay.solving_cpu_s -= saved_s
