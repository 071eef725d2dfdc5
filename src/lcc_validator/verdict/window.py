"""The verdict over a sliding window of frames, which notices when the mount moves.

A long window judges finely but would take half its length to outvote the frames from before a bump. So the newest few
frames are also solved by themselves, and when they disagree with the rest, the rest is dropped.
"""

from __future__ import annotations

import statistics
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lcc_validator.alignment.features import Features
from lcc_validator.geometry.camera import Calibration
from lcc_validator.settings import Settings
from lcc_validator.verdict.judge import judge
from lcc_validator.verdict.result import Result

RECENT_FRAMES = 4
# One odd view must not empty the window, so a change has to show this many times running.
_CONFIRMATIONS = 2
# Recent frames have lost the estimate when their edges agree less than this share of how well they used to.
_LOST_SHARE = 0.5
# Tracking sees no rival peaks, so the whole range is searched again this often.
_SEARCH_PERIOD_S = 15.0


class _Entry(NamedTuple):
    time_s: float
    features: Features


class Window:
    """Frames in the order of their arrival, judged against one calibration."""

    def __init__(self, calibration: Calibration, settings: Settings) -> None:
        self.calibration, self.settings = calibration, settings
        self._entries: list[_Entry] = []
        self._tracked: np.ndarray | None = None
        self._alarmed: set[str] = set()
        self._searched_at = -np.inf
        self._suspicions = self._added = 0
        self.cuts = 0
        self._usual_significance: deque[float] = deque(maxlen=15)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def features(self) -> list[Features]:
        return [entry.features for entry in self._entries]

    @property
    def newest_s(self) -> float:
        return self._entries[-1].time_s if self._entries else 0.0

    @property
    def span_s(self) -> float:
        return self.newest_s - self._entries[0].time_s if self._entries else 0.0

    @property
    def tracking(self) -> bool:
        """Whether the last solution stood out, so that the next is cheap."""
        return self._tracked is not None

    @property
    def young(self) -> bool:
        """Whether it has only just been started or cut."""
        return self._added <= RECENT_FRAMES + 4

    @property
    def in_doubt(self) -> bool:
        """Whether the newest frames disagree with the rest, though not yet for long enough."""
        return self._suspicions > 0

    def add(self, features: Features, time_s: float) -> None:
        """Take a frame. A standing rig's frames replace one another, so the views from before it stopped stay."""
        entries = [entry for entry in self._entries if time_s - entry.time_s <= self.settings.window_sec]
        alike = [entry for entry in entries if entry.features.glance.same_view(features.glance)]
        stale = {id(entry) for entry in alike[: 1 - 2 * RECENT_FRAMES]}
        entries = [entry for entry in entries if id(entry) not in stale and entry.features.camera == features.camera]
        self._entries = [*entries, _Entry(time_s, features)][-self.settings.window_frames :]
        self._added += 1

    def cut_if_changed(self, *, at_once: bool = False) -> bool:
        """Drop all but the newest frames if these no longer agree with the estimate, and say whether it did."""
        if self._tracked is None or len(self) <= RECENT_FRAMES:
            self._suspicions = 0
            return False
        self._suspicions = self._suspicions + 1 if self._recent_frames_disagree(self._tracked) else 0
        if self._suspicions < (1 if at_once else _CONFIRMATIONS):
            return False
        self._entries, self._tracked, self._suspicions = self._entries[-RECENT_FRAMES:], None, 0
        self._added, self.cuts = RECENT_FRAMES, self.cuts + 1
        self._usual_significance.clear()
        return True

    def solve(self, *, search: bool = False) -> Result:
        """Judge the calibration on the whole window. No alarm is raised on tracking alone."""
        now_s, result = self.newest_s, None
        if self._tracked is not None and not search and now_s - self._searched_at < _SEARCH_PERIOD_S:
            result = judge(self.features, self.calibration, self.settings, previous=self._tracked)
        if result is None or result.T_camera_lidar is None or alarms(result) - self._alarmed:
            result, self._searched_at = judge(self.features, self.calibration, self.settings), now_s
        self._tracked, self._alarmed = result.T_camera_lidar, alarms(result)
        return result

    def _recent_frames_disagree(self, tracked: np.ndarray) -> bool:
        estimate = replace(self.calibration, T_camera_lidar=tracked)
        recent = judge(self.features[-RECENT_FRAMES:], estimate, self.settings, previous=tracked)
        significance, usual = recent.evidence.get("significance", 0.0), self._usual_significance
        if alarms(recent) or (usual and significance < _LOST_SHARE * statistics.median(usual)):
            return True
        usual.append(significance)
        return False


def alarms(result: Result) -> set[str]:
    return {name for name, axis in result.axes.items() if axis.status in ("warn", "fail")}
