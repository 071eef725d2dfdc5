"""How each camera of a fleet stands now, from its results over time."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Iterable, Sequence

from lcc_validator.report.drift import Drift, drifts
from lcc_validator.report.result_file import Record, camera_records, gist, judged_axes, severity

_ALARMS = ("fail", "warn")


@dataclass(frozen=True, eq=False)
class CameraState:
    """One camera of one named robot."""

    robot: str
    camera: str
    """Its topic, with the LiDAR's where the robot has several; empty if none of its recordings could be read."""
    listed: Sequence[Record]
    """Its results of this run."""
    earlier: Sequence[Record] = ()
    """Those of the runs before, as the last of them knew them."""

    @cached_property
    def records(self) -> list[Record]:
        """Of all runs: the dated ones oldest first, and then the others."""
        known = {_identity(record) for record in self.listed if record["verdict"] != "error"}
        records = [*(record for record in self.earlier if _identity(record) not in known), *self.listed]
        worst_last = sorted(records, key=severity, reverse=True)  # Of two with the same time.
        return sorted(worst_last, key=lambda record: (not record["recorded_at"], record["recorded_at"] or ""))

    @property
    def dated(self) -> list[Record]:
        return [record for record in self.records if record["recorded_at"]]

    @cached_property
    def now(self) -> Record:
        """The result that stands. Of undated ones none is known to be the latest, so the worst stands for them."""
        standing, *later = self.dated or [min(self.listed, key=severity)]
        for record in later:
            standing = record if _supersedes(record, standing) else standing
        return standing

    @property
    def worst(self) -> Record:
        return min(self.listed, key=severity)

    @cached_property
    def drifts(self) -> list[Drift]:
        return drifts(self.dated)

    @property
    def change(self) -> str:
        """Since the last run or, where there was none, since the recording before. Empty if there is none."""
        before = self.earlier or self.dated[:-1]
        was, now = replace(self, listed=before, earlier=()).now["verdict"] if before else None, self.now["verdict"]
        if was in (None, now):
            return ""
        if now == "pass" and was in _ALARMS:
            return f"mended (was {was})"
        return f"newly {'failing' if now == 'fail' else 'warning'} (was {was})" if now in _ALARMS else f"was {was}"

    @property
    def remarks(self) -> list[str]:
        """All that there is to say beside the verdict and its `gist`."""
        remarks = [self.change, *map(str, self.drifts)]
        if self.dated and self.now is not self.dated[-1]:
            remarks.append(f"the latest recording ({self.dated[-1]['verdict']}) does not show it mended")
        undated = [record for record in self.listed if self.dated and not record["recorded_at"]]
        if undated:
            worst = min(undated, key=severity)["verdict"]
            remarks.append(f"{len(undated)} undated recording{'s' * (len(undated) != 1)} left out (at worst {worst})")
        return list(filter(None, remarks))

    @property
    def summary(self) -> str:
        return "; ".join(filter(None, (gist(self.now), *self.remarks)))

    @property
    def rank(self) -> tuple[int, bool, float]:
        """Sorts the worst first, and among equals those that drift."""
        verdict, excess = severity(self.now)
        return verdict, not self.drifts, excess


def camera_states(records: Iterable[Record], earlier: Iterable[Record] = ()) -> list[CameraState]:
    """For each camera of each named robot in `records`, worst first. `earlier` are those of the runs before."""
    listed, history = _by_robot(records), _by_robot(earlier)
    states = []
    for robot, own in listed.items():
        past = history[robot]
        # A recording that could not be read names no camera, and neither does a result of release 0.3.0 or before.
        pairs = _pairs(own) or _pairs(past) or [("", "")]
        for pair in pairs:
            name = " + ".join(pair) if len({lidar for _, lidar in pairs}) > 1 else pair[0]
            mine = [record for record in own if _pair(record) in (pair, None)]
            before = [record for record in past if _pair(record) == pair or (not _pair(record) and len(pairs) == 1)]
            states.append(CameraState(robot, name, mine, before))
    return sorted(states, key=lambda state: state.rank)


def _by_robot(records: Iterable[Record]) -> dict[str, list[Record]]:
    by_robot: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        if record["robot"]:
            by_robot[record["robot"]] += camera_records(record)
    return by_robot


def _pair(record: Record) -> tuple[str, str] | None:
    return (record["camera"], record["lidar"]) if "camera" in record else None


def _pairs(records: Iterable[Record]) -> list[tuple[str, str]]:
    return list(dict.fromkeys(filter(None, map(_pair, records))))


def _identity(record: Record) -> tuple[str, str | None]:
    """A robot may write each night's bag under the same name."""
    return record["recording"], record["recorded_at"]


def _supersedes(later: Record, standing: Record) -> bool:
    """A night that cannot tell does not mend a robot, unless it passes the very axes that were off."""
    if standing["verdict"] not in _ALARMS or later["verdict"] in (*_ALARMS, "pass"):
        return True
    were_off = {name for name, axis in judged_axes(standing).items() if axis["status"] in _ALARMS}
    return bool(were_off) and were_off <= judged_axes(later).keys()
