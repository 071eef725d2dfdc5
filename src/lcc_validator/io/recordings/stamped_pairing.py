"""Pairing recorded messages with the node's own pairer, and saying why when that goes badly."""

from __future__ import annotations

import math
from array import array
from typing import Any, Iterable, Iterator

import numpy as np

from lcc_validator.frames.pairing import Message, Pair, Pairer
from lcc_validator.settings import PARAMETERS, Settings

# No transport delays one sensor by this much more than the other.
_DIFFERENT_CLOCKS_S = 0.5
_BY_ARRIVAL = "--sync-mode latest_pair pairs them by the time of recording"


class _Rhythm:
    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.stamps, self.arrivals = array("d"), array("d")

    @property
    def lead_s(self) -> float:
        """How far the sensor's clock is ahead of the recorder's."""
        return float(np.median(np.subtract(self.stamps, self.arrivals)))

    @property
    def frozen(self) -> bool:
        return len(self.stamps) > 2 and min(self.stamps) == max(self.stamps)

    def __str__(self) -> str:
        count, span_s = len(self.arrivals), self.arrivals[-1] - self.arrivals[0]
        return f"{count} {self.kind}s" + (f" at {(count - 1) / span_s:.3g} Hz" if span_s > 0 else "")


class StampedPairing:
    """Pairs one run of messages."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pairer = Pairer(settings)
        self._images, self._clouds = _Rhythm("image"), _Rhythm("cloud")
        self._count = 0

    def pairs(self, messages: Iterable[tuple[bool, Message[Any]]]) -> Iterator[Pair]:
        """The pairs among (is an image, message), which come in the order of arrival."""
        for is_image, message in messages:
            rhythm = self._images if is_image else self._clouds
            rhythm.stamps.append(message.stamp)
            rhythm.arrivals.append(message.arrival)
            yield from self._counted(self._pairer.add_image(message) if is_image else self._pairer.add_cloud(message))
        yield from self._counted(self._pairer.poll(math.inf))

    def failure(self) -> str | None:
        """Why there are no pairs, or none to trust."""
        for rhythm in (self._images, self._clouds):
            if not rhythm.stamps:
                return f"no {rhythm.kind} lies between --start and the end of --duration"
            if rhythm.frozen and self._settings.sync_mode == "approximate":
                return f"all {rhythm} carry the same stamp; {_BY_ARRIVAL}"
        if self._count:
            return None
        return f"{self._images} and {self._clouds} give no pair: {self._clock_gap() or self._slop()}"

    def remarks(self) -> list[str]:
        """What the user should know about the pairs that there are."""
        remarks = [f"stamps go back {self._pairer.jumps} times; pairing starts anew there"] * bool(self._pairer.jumps)
        if self._settings.sync_mode != "approximate":
            return remarks
        if gap := self._clock_gap():
            remarks.append(f"the pairs may be wrong: {gap}")
        elif 2 * self._count < min(len(self._images.stamps), len(self._clouds.stamps)):
            remarks.append(f"{self._images} and {self._clouds} give only {self._count} pairs: {self._slop()}")
        return remarks

    def _counted(self, pairs: list[Pair]) -> list[Pair]:
        self._count += len(pairs)
        return pairs

    def _clock_gap(self) -> str | None:
        offset_s = self._clouds.lead_s - self._images.lead_s
        gap_s = offset_s - self._settings.time_offset
        if abs(gap_s) < _DIFFERENT_CLOCKS_S:
            return None
        settable = PARAMETERS["time_offset"].objection(offset_s) is None
        return (
            f"the clocks differ, with cloud stamps {abs(gap_s):.2f} s {'ahead of' if gap_s > 0 else 'behind'} "
            f"image stamps; {_BY_ARRIVAL}" + f", or try --time-offset {offset_s:.2f}" * settable
        )

    def _slop(self) -> str:
        return f"their stamps are over {self._settings.sync_slop:g} s apart; raise --sync-slop, or {_BY_ARRIVAL}"
