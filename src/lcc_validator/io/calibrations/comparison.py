"""How two calibrations differ."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any

import numpy as np

from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.pose import AXES, UNITS, pose_error

_GRID_POINTS = 41
_PLACES_IN_K = {"fx": (0, 0), "fy": (1, 1), "cx": (0, 2), "cy": (1, 2), "skew": (0, 1)}


def compare_extrinsics(T_first: np.ndarray, T_second: np.ndarray) -> dict[str, Any]:
    """The error of the first against the second, per axis as `lcc check` gives it, and in all."""
    error = pose_error(T_first, T_second)
    return {
        "axes": {axis: {"error": float(value), "unit": unit} for axis, value, unit in zip(AXES, error, UNITS)},
        "rotation_deg": float(np.linalg.norm(error[:3])),
        "translation_m": float(np.linalg.norm(error[3:])),
    }


def compare_cameras(first: Camera, second: Camera) -> dict[str, Any]:
    """The parameters side by side, and how far apart the two cameras draw the same rays."""
    pairs = {name: (float(first.K[at]), float(second.K[at])) for name, at in _PLACES_IN_K.items()}
    if type(first.lens) is type(second.lens):  # Terms of different models mean different things.
        names = first.lens.term_names
        pairs.update(zip(names, zip_longest(first.lens.coefficients, second.lens.coefficients, fillvalue=0.0)))
    return {
        "model": [first.lens.model, second.lens.model],
        "size": [first.size, second.size],
        "parameters": {name: {"first": a, "second": b, "difference": a - b} for name, (a, b) in pairs.items()},
        "shift_px": _shift_px(first, second),
    }


def _shift_px(first: Camera, second: Camera) -> dict[str, float] | None:
    """Over a grid on the image; None for images of different sizes, whose pixels do not compare."""
    if first.size and second.size and first.size != second.size:
        return None
    width, height = second.size or first.size or (2 * second.cx, 2 * second.cy)
    grid = np.meshgrid(np.linspace(0, width - 1, _GRID_POINTS), np.linspace(0, height - 1, _GRID_POINTS))
    rays = second.rays(*grid).reshape(-1, 3).T
    (u1, v1, seen1), (u2, v2, seen2) = first.project(np, *rays), second.project(np, *rays)
    shift = np.hypot(u1 - u2, v1 - v2)[seen1 & seen2]
    return {"median": float(np.median(shift)), "max": float(shift.max())} if len(shift) else None
