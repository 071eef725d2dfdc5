"""Per-point time, which every driver counts in its own unit and from its own origin."""

from __future__ import annotations

import numpy as np

_UNITS_S = (1.0, 1e-3, 1e-6, 1e-9)
# No scan lasts longer. As units are 1000 apart, this tells the unit of any scan that lasts over 5 ms.
_LONGEST_SCAN_S = 5.0
_SAMPLE_SIZE = 1009
# A time this far off, which the sample missed, becomes NaN. Else one point would make a sweep look like a merged cloud.
_STRAY_S = 4 * _LONGEST_SCAN_S


def seconds_after(stamp: float | None, values: np.ndarray, name: str) -> np.ndarray | None:
    """A time field as float32 seconds after the stamp, or None if it does not tell the points apart.

    Names and types do not settle the convention (Hesai's and Livox's `timestamp` are 1e9 apart), so values do.
    """
    if not values.size:
        return None
    with np.errstate(all="ignore"):
        sample = values[np.linspace(0, len(values) - 1, min(len(values), _SAMPLE_SIZE)).astype(np.intp)]
        measured = sample[np.isfinite(sample) & (sample != 0)]
        convention = _convention(stamp, measured, name) if measured.size else None
        if convention is None:
            return None
        seconds = _in_seconds(values, *convention)
        stray = np.abs(seconds) > _STRAY_S
        return np.where(stray, np.float32(np.nan), seconds) if stray.any() else seconds


def _in_seconds(values: np.ndarray, unit_s: float, origin: float) -> np.ndarray:
    if origin == 0 and unit_s == 1:
        return values.astype(np.float32, copy=False)
    seconds = np.empty(values.shape, np.float32)
    if origin == 0:
        return np.multiply(values, np.float32(unit_s), out=seconds, dtype=np.float32, casting="unsafe")
    np.subtract(values, origin, out=seconds, dtype=np.float64, casting="unsafe")
    if unit_s != 1:
        seconds *= np.float32(unit_s)
    return seconds


def _convention(stamp: float | None, measured: np.ndarray, name: str) -> tuple[float, float] | None:
    """The unit in seconds, and the stamp as the field would give it."""
    low, high = float(measured.min()), float(measured.max())
    span, reach = high - low, max(abs(low), abs(high))
    if measured.dtype.kind == "f" and 0 < span < 50 * np.spacing(measured.dtype.type(reach)):
        return None  # Epoch seconds in float32 step by 128 s.
    if span == 0:
        return None
    units = [unit for unit in _UNITS_S if span * unit <= _LONGEST_SCAN_S and (unit < 1 or measured.dtype.kind == "f")]
    if not units:
        return None
    # Near time zero, as in a simulation, both readings fit, and the name decides.
    if stamp and (stamp > 2 * _LONGEST_SCAN_S or name == "timestamp"):
        nearest = min(units, key=lambda unit: abs(low * unit - stamp))
        if abs(low * nearest - stamp) <= max(2 * span * nearest, 0.5):
            return nearest, stamp / nearest
    unit_s = 1e-9 if measured.dtype.kind != "f" and name in ("t", "offset_time", "time_stamp") else units[0]
    is_relative = reach * unit_s <= _LONGEST_SCAN_S
    # Otherwise they are on a clock of their own, and drivers that do this stamp the start of the scan.
    return unit_s, 0.0 if is_relative else low
