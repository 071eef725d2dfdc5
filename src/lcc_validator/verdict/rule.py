"""The rule that turns an axis's error and uncertainty into a status."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import AXES, UNITS
from lcc_validator.settings import Settings
from lcc_validator.verdict.result import Axis

TOLERANCE_STDS = 3  # A right calibration then warns on one axis in 370.
CAP_FLOORS = 4
"""No axis is judged with a tolerance of more floors than this, and none passes that might be further off."""

_ADVICE = {
    "roll": "Record level edges, such as kerbs, sills and roofs, on both sides of the image.",
    "pitch": "Record level edges both near and beyond 15 m, from several places.",
    "yaw": "Record upright edges, such as poles and corners, both near and beyond 15 m.",
    "x": "Record objects within 8 m on both sides of the image, standing still or with odometry.",
    "y": "Record upright edges within 8 m together with distant ones, from several places.",
    "z": "Record level edges or floor markings within 8 m together with distant ones.",
}


def floors(settings: Settings) -> np.ndarray:
    """The least tolerance of each axis."""
    return np.repeat([settings.rotation_tolerance, settings.translation_tolerance], 3)


def tolerance_of(std: np.ndarray | float, floor: np.ndarray | float) -> np.ndarray:
    return np.maximum(TOLERANCE_STDS * std, floor)


def rule(name: str, error: float, std: float, floor: float, doubt: str = "") -> Axis:
    """Judge one axis. A doubt is a reason, found elsewhere, not to."""
    tolerance, cap, unit = float(tolerance_of(std, floor)), CAP_FLOORS * floor, UNITS[AXES.index(name)]
    status = "pass" if abs(error) <= tolerance else "warn" if abs(error) <= 2 * tolerance else "fail"
    if not tolerance <= cap:
        doubt = f"the data pin it no closer than {tolerance:.2g} {unit}"
    elif not doubt and status == "pass" and abs(error) + TOLERANCE_STDS * std > cap:
        doubt = f"it may be right, but an error of {cap:g} {unit} cannot be ruled out"
    axis = Axis(status, unit, float(error), float(std), tolerance)
    return unjudged(name, axis, doubt) if doubt else axis


def unjudged(name: str, axis: Axis, reason: str) -> Axis:
    return replace(axis, status="unjudged", bound=None, reason=reason, advice=_ADVICE[name])


def none_judged(reason: str, advice: str) -> dict[str, Axis]:
    return {name: Axis("unjudged", unit, reason=reason, advice=advice) for name, unit in zip(AXES, UNITS)}


def named_axes(names: Iterable[str] | str) -> tuple[str, ...]:
    """Axes from a user's list, or from one string with commas or spaces, in their usual order."""
    wanted = {name.lower() for name in (names.replace(",", " ").split() if isinstance(names, str) else names)}
    if not wanted or wanted - set(AXES):
        given = f"unknown axis {min(wanted - set(AXES))!r}" if wanted else "no axis is named"
        raise InputError(f"{given}; the axes are {', '.join(AXES)}")
    return tuple(name for name in AXES if name in wanted)
