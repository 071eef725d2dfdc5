"""A mount that creeps, seen in one camera's results over time before it reaches the tolerance."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from lcc_validator.report.evidence import epoch_s
from lcc_validator.report.result_file import Record, figure, judged_axes

_SPANS = (20, 10, 5, 3)  # Of the latest readings. A long one shows a slow drift, and a short one a drift that is new.
_SLOPE_STDS = 2.5  # With the two tests below, noise of a fifth of the tolerance flags about one camera in fifty.
_LARGEST_STEP = 0.75  # Share of the whole change. More in one step is a knock or a repair.
_LEAST_SHARE = 0.5  # Of the tolerance. Nearer to zero there is nothing to do yet.
_DAY_S = 86_400


class Drift(NamedTuple):
    axis: str
    unit: str
    change: float
    days: float
    days_left: float
    """Until the tolerance at this rate; zero once it is reached."""

    def __str__(self) -> str:
        moved = f"{self.axis} drifts by {figure(self.change, self.unit, '+')} in {_days(self.days)}"
        return moved + (f", and would reach its tolerance in {_days(self.days_left)}" if self.days_left else "")


def drifts(records: Sequence[Record]) -> list[Drift]:
    """The axes that move steadily away from zero. The records are dated, and oldest first."""
    found = []
    for name in judged_axes(records[-1]) if records else ():
        readings = [record for record in records if name in judged_axes(record)]
        over_spans = (_drift(name, readings[-span:]) for span in _SPANS if len(readings) >= _SPANS[-1])
        found.append(next(filter(None, over_spans), None))
    return list(filter(None, found))


def _drift(name: str, records: Sequence[Record]) -> Drift | None:
    axes = [record["axes"][name] for record in records]
    days = np.array([epoch_s(record["recorded_at"]) for record in records]) / _DAY_S
    errors, weights = np.array([axis["error"] for axis in axes]), np.array([axis["std"] ** -2.0 for axis in axes])
    if days[-1] == days[0]:
        return None
    days -= np.average(days, weights=weights)
    information = float(weights @ days**2)
    slope, last, tolerance = float(weights @ (days * errors)) / information, errors[-1], axes[-1]["tolerance"]
    span = float(days[-1] - days[0])
    outwards = slope * last > 0 and abs(last) >= max(_LEAST_SHARE * tolerance, abs(errors[0]))
    steady = np.abs(np.diff(errors)).max() <= _LARGEST_STEP * abs(last - errors[0])
    if not (outwards and steady and abs(slope) * np.sqrt(information) >= _SLOPE_STDS):
        return None
    return Drift(name, axes[-1]["unit"], slope * span, span, max(tolerance - abs(last), 0) / abs(slope))


def _days(days: float) -> str:
    return "under a day" if days <= 0.5 else f"{days:.0f} day{'s' if days >= 1.5 else ''}"
