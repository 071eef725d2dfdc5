"""What the ticks of the tuning panel do: put the estimate on the sliders, and save."""

from __future__ import annotations

import queue
import textwrap
import threading
import time
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import AXES, pose_error
from lcc_validator.live.host import Host
from lcc_validator.live.rig import Rig
from lcc_validator.live.supervision import LiveMonitor
from lcc_validator.live.verdict_text import LINE_CHARACTERS, refinement_summary
from lcc_validator.overlay.annotation import AMBER, WHITE, Line
from lcc_validator.settings import APPLY, NO_NUDGE, PARAMETERS, Settings

_NOTICE_S = 8.0  # Long enough to read a path.
_MOST_LINES = 4  # The log has the rest.
_DECIMALS = 4  # Of a degree and of a metre.


class Tuning:
    """Ticks are done in their order on a thread of its own, as the panel would freeze for a refinement."""

    def __init__(
        self, rig: Rig, monitor: LiveMonitor, host: Host, set_sliders: Callable[[Mapping[str, Any]], Any]
    ) -> None:
        self._rig, self._monitor, self._host, self._set_sliders = rig, monitor, host, set_sliders
        self._ticks: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._notice: tuple[list[Line], float] = ([], 0.0)
        self._doubts: Sequence[str] = ()
        threading.Thread(target=self._run, name="tuning", daemon=True).start()

    def tick(self, name: str) -> None:
        self._ticks.put(name)

    @property
    def notice(self) -> list[Line]:
        """What came of the last tick, for the overlay: rqt has no place for an answer."""
        lines, until = self._notice
        return lines if time.monotonic() < until else []

    def _run(self) -> None:
        failed = False
        while True:
            queued_behind = not self._ticks.empty()
            name = self._ticks.get()
            try:
                if name != APPLY.name and failed and queued_behind:
                    raise InputError("the estimate was not applied")
                self._say(self._apply_estimate() if name == APPLY.name else self._save(), WHITE)
                failed = False
            except InputError as error:
                self._say(f"{name} did nothing: {error}", AMBER)
                failed = True

    def _apply_estimate(self) -> str:
        self._notice = [Line("Refining ...")], np.inf
        refinement, view = self._monitor.refinement()
        assert refinement.calibration is not None
        nudge = pose_error(refinement.calibration.T_camera_lidar, view.calibration.T_camera_lidar).round(_DECIMALS)
        sliders = {**NO_NUDGE, **{f"nudge_{axis}": value for axis, value in zip(AXES, nudge.tolist())}}
        fitted_s = refinement.calibration.time_offset_s or view.settings.time_offset
        sliders.update(_offset_sliders(fitted_s, view.settings))
        if beyond := [name for name, value in sliders.items() if PARAMETERS[name].objection(value)]:
            raise InputError(f"{', '.join(beyond)} cannot reach the estimate; call the refine service")
        self._set_sliders(sliders)
        self._doubts = refinement.doubts
        return f"The estimate is on the sliders: {refinement_summary(refinement)}"

    def _save(self) -> str:
        return f"Saved {self._rig.save(self._doubts if any(self._rig.settings.nudge) else ())}"

    def _say(self, text: str, colour: tuple[int, int, int]) -> None:
        (self._host.info if colour == WHITE else self._host.warn)(text)
        lines = textwrap.wrap(text, LINE_CHARACTERS, max_lines=_MOST_LINES, placeholder=" ...")
        self._notice = [Line(line, colour=colour) for line in lines], time.monotonic() + _NOTICE_S


def _offset_sliders(offset_s: float, settings: Settings) -> dict[str, float]:
    """As much as fits goes on the fine slider, which is the one that counts as a nudge and is saved."""
    coarse_s, limits = settings.time_offset - settings.fine_time_offset, PARAMETERS["fine_time_offset"].limits
    assert limits is not None
    fine_s = round(float(np.clip(offset_s - coarse_s, *limits)), _DECIMALS)
    return {"time_offset": round(offset_s - fine_s, 6), "fine_time_offset": fine_s}
