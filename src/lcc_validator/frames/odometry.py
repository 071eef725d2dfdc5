"""The motion of a recording's scans: from its recorded poses where the scans bear them out, else from the scans."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from lcc_validator.compute.forks import in_parallel
from lcc_validator.compute.threads import in_threads
from lcc_validator.frames.disagreement import Comparison, disagreement
from lcc_validator.frames.motion import Trajectory, Twist
from lcc_validator.frames.scan_sequence import ScanSequence
from lcc_validator.frames.scans import Scans

_TESTED_SCANS = 5  # Enough to outvote a false match or two.


class Odometry:
    """Twists by the scan's index. What is found is kept, so reading a source again costs nothing."""

    def __init__(self, scans: Scans, trajectories: Sequence[Trajectory | None] = ()) -> None:
        """There is a trajectory, or None, for each scan; or there are none at all."""
        self.scans = scans
        self._trajectories = trajectories
        self._sequence = ScanSequence(scans)
        self._faults: dict[Trajectory, str | None] = {}
        self._twists: dict[int, Twist | None] = {}

    @property
    def notes(self) -> list[str]:
        """Why recorded poses were not used."""
        return list(dict.fromkeys(fault for fault in self._faults.values() if fault))

    def twists(self, indices: Sequence[int]) -> dict[int, Twist | None]:
        """None where the motion is not known."""
        if any(index not in self._twists for index in indices):
            # Scans that had none are tried again, since the new ones may carry a twist to them.
            found = self._recorded(indices)
            found.update(self._sequence.twists([index for index in indices if index not in found]))
            self._twists.update({index: self._twists.get(index) or found.get(index) for index in indices})
        return {index: self._twists[index] for index in indices}

    def _recorded(self, indices: Sequence[int]) -> dict[int, Twist]:
        """The twists from recorded poses. Each trajectory is tested when it is first needed."""
        by_trajectory: dict[Trajectory, dict[int, Twist]] = {}
        for index, twist in zip(indices, in_threads(self._recorded_at, indices)):
            if twist is not None and (trajectory := self._trajectories[index]):
                by_trajectory.setdefault(trajectory, {})[index] = twist
        found: dict[int, Twist] = {}
        for trajectory, twists in by_trajectory.items():
            if trajectory not in self._faults:
                self._faults[trajectory] = self._fault(twists)
            if not self._faults[trajectory]:
                found.update(twists)
        return found

    def _recorded_at(self, index: int) -> Twist | None:
        trajectory = self._trajectories[index] if self._trajectories else None
        cloud = self.scans.cloud(index) if trajectory else None
        return trajectory.twist_at(cloud.middle_stamp) if trajectory and cloud is not None else None

    def _fault(self, recorded: dict[int, Twist]) -> str | None:
        """Scans from the slowest to the fastest are tested. Where none can be matched, the poses are believed."""
        by_speed = sorted(recorded, key=lambda index: float(np.linalg.norm(recorded[index].linear_m_s)))
        places = np.linspace(len(by_speed) - 1, 0, min(_TESTED_SCANS, len(by_speed)))
        tested = [by_speed[round(place)] for place in places.tolist()]
        comparisons = in_parallel(lambda index: self._compared(index, recorded[index]), tested)
        return disagreement([each for each in comparisons if each])

    def _compared(self, index: int, recorded: Twist) -> Comparison | None:
        measured = self._sequence.alone(index)
        if measured is not None and not Comparison(recorded, measured).agrees:
            # A match from rest may have followed other traffic, so the recorded twist gets a hearing of its own.
            measured = self._sequence.near(index, recorded, 0.0) or measured
        return None if measured is None else Comparison(recorded, measured)
