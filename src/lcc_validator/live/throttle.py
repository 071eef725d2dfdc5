"""Handing pairs from the sensors' threads to a worker that may be slower than they are."""

from __future__ import annotations

import threading
import time

from lcc_validator.frames.pairing import Pair

# Jitter may bring two frames of a stream at the capped rate close together, and neither should be lost for it.
_BURST = 2.0


class Throttle:
    """Holds the newest pair only. A pair over the rate cap is dropped, never delayed."""

    def __init__(self, rate_hz: float) -> None:
        self.rate_hz = rate_hz
        self.dropped = 0
        """Pairs that a newer one replaced before the worker came for them."""
        self._changed = threading.Condition()
        self._pair: Pair | None = None
        self._credit, self._credited_at = _BURST, -float("inf")

    def put(self, pair: Pair, now: float | None = None) -> None:
        now = time.monotonic() if now is None else now
        with self._changed:
            self._credit = min(self._credit + (now - self._credited_at) * self.rate_hz, _BURST)
            self._credited_at = now
            if self._pair is not None:
                self.dropped += 1
            elif self._credit >= 1:
                self._credit -= 1
            else:
                return
            self._pair = pair
            self._changed.notify()

    def take(self, timeout_s: float) -> Pair | None:
        with self._changed:
            self._changed.wait_for(lambda: self._pair is not None, timeout_s)
            pair, self._pair = self._pair, None
        return pair
