"""The test of each new frame against the pose that was last found. It never waits for a solution."""

from __future__ import annotations

import math
import statistics
from collections import deque
from typing import Callable, Sequence

import numpy as np

from lcc_validator.alignment.estimate import Sensors
from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.verdict.changes import LOST_SHARE, RECENT_FRAMES
from lcc_validator.verdict.knocks import FEWEST_FRAMES, Agreement, Knock, agreement_of, find_knock
from lcc_validator.verdict.result import Result

USUAL_FRAMES = 8
"""The usual agreement is the median of so many, about three seconds."""
# Of the usual. Real frames seldom fall below it, a degree leaves half at most, and 20 cm forward about 0.6.
_SUSPECT_SHARE = 0.7
# Two thin frames often take one axis for another. Real frames of 64 beams usually have a significance of 7 or more,
# and those of 16 beams 5. It is the median of so many frames, as it is about the rig and not about one place.
_TELLING_SIGNIFICANCE, _TELLING_FRAMES = 6.0, 30
_MOST_FITTED = 3  # Frames. Where so many do not name a knock, their edges are too few to be trusted without a search.
_MOST_SUSPECTS = 6  # A second of frames, which outlasts a poor stretch of a street.


class Lookout:
    def __init__(self, solved: Sequence[Agreement] = ()) -> None:
        """It can look only once it has the agreements of some frames that were solved."""
        self._usual: deque[float] = deque((each.score for each in solved), USUAL_FRAMES)
        self._significances: deque[float] = deque((each.significance for each in solved), _TELLING_FRAMES)
        self._suspects: list[float] = []
        """The agreement of each of the newest frames, for as long as they have fitted poorly."""

    @property
    def suspicious(self) -> bool:
        return bool(self._suspects)

    def look(self, newest: Callable[[int], FeatureSet], sensors: Sensors, tolerances: np.ndarray) -> Knock | None:
        """At a frame that has just come. `newest` gives so many frames."""
        (agreement, significance), usual = agreement_of(newest(1), sensors.fit), statistics.median(self._usual)
        if agreement >= _SUSPECT_SHARE * usual:
            self._usual.append(agreement)
            self._significances.append(significance)
            self._suspects = []
            return None
        self._suspects.append(agreement)
        if statistics.median(self._significances) < _TELLING_SIGNIFICANCE:
            return None
        # The newest two come first, since a frame from before a knock may have fitted poorly by chance.
        counts = range(FEWEST_FRAMES, min(len(self._suspects), _MOST_FITTED) + 1)
        return next(filter(None, (find_knock(newest(count), sensors, usual, tolerances) for count in counts)), None)

    def after_knock(self) -> None:
        self._suspects = []

    @property
    def baffled(self) -> bool:
        """Whether frames keep fitting poorly, and no knock explains them."""
        return len(self._suspects) >= _MOST_SUSPECTS

    def give_up(self) -> bool:
        """Say whether the suspects have lost the pose. If not, the scene has become duller, and the usual follows."""
        lost = statistics.median(self._suspects[-RECENT_FRAMES:]) < LOST_SHARE * statistics.median(self._usual)
        self._usual.extend([] if lost else self._suspects[-FEWEST_FRAMES:])
        self._suspects = []
        return lost


def tolerances_of(result: Result) -> np.ndarray:
    """Infinite where a whole window could not judge an axis, as two frames then cannot either."""
    return np.array([math.inf if axis.status == "unjudged" else axis.tolerance for axis in result.axes.values()])
