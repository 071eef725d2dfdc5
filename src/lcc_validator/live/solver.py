"""The monitor as its own process holds it: frames go in, and reports come out."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from lcc_validator.alignment.features import Extraction, Features
from lcc_validator.alignment.survey import Replay
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.gathering import gather
from lcc_validator.io.recordings.moment import Moment
from lcc_validator.settings import Settings
from lcc_validator.verdict.monitor import Monitor
from lcc_validator.verdict.refinement import Refinement

_REPLAYED_FRAMES = 6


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
