"""Finding the places in a frame where the difference between two calibrations shows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence, Tuple

import cv2
import numpy as np

from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.features import Features
from lcc_validator.alignment.model import Hypotheses
from lcc_validator.alignment.terms.edges import EdgeTerm
from lcc_validator.geometry.camera import Calibration

ASPECT = 1.6

_COUNT = 2
# A close-up spans this share of the image's width, and more where the error would carry its points out of it.
_SHARE, _SHIFTS_ACROSS = 0.17, 3.5
_LEAST_SHIFT_PX, _CLEAR_SHIFT_PX = 0.5, 8.0
_CELLS_ACROSS = 8

Box = Tuple[int, int, int, int]
"""Left, top, width and height in pixels."""


@dataclass(frozen=True, eq=False)
class CloseUps:
    edges: np.ndarray
    """(N, 3): the LiDAR's edges that the camera can see, with the known motion taken out."""
    boxes: list[Box]
    """From left to right."""
    telling: float = 0.0
    """How well they show it, for choosing among frames."""
    shift_px: float | None = None
    """How far a typical edge moves from one calibration to the other."""


def close_ups(features: Features, calibrations: Sequence[Calibration], size: tuple[int, int]) -> CloseUps:
    """For one calibration or two, the better one last, in an image of this size."""
    pose, two = calibrations[-1].T_camera_lidar, len(calibrations) > 1
    seen_from = Hypotheses.at(features.camera, pose)
    edges = EdgeTerm.prepare(FeatureSet([features], 1), seen_from).sharpest()
    edges = edges.select(edges.unoccluded(seen_from)) if edges else edges
    if not edges:
        return CloseUps(np.zeros((0, 3), np.float32), [])
    # A score comes to nothing in foliage. But under a pose that is not trusted, the best scores would flatter it.
    weight = edges.scores(seen_from) if two else np.abs(edges.weight)
    before, after = (_pixels(calibration, edges.points.xyz) for calibration in (calibrations[0], calibrations[-1]))
    with np.errstate(invalid="ignore"):
        inside = ((after >= 0) & (after < size)).all(1)
    shift = (before - after)[inside]
    # Only a shift across an outline can be seen: a kerb shows no error of yaw. Odd planes hold the level outlines.
    across_px = np.abs(np.where(edges.plane[inside] % 2, shift[:, 1], shift[:, 0]))
    weight = weight[inside] * (_LEAST_SHIFT_PX + np.fmin(across_px, _CLEAR_SHIFT_PX))
    typical_px = _median_length(shift) if two else None
    boxes, telling = _best_boxes(after[inside], weight, size, typical_px or 0.0)
    return CloseUps(np.ascontiguousarray(edges.points.xyz.T, np.float32), boxes, telling, typical_px)


def _pixels(calibration: Calibration, xyz: np.ndarray) -> np.ndarray:
    """(N, 2) for points (3, N); NaN where the lens does not see one."""
    pose = calibration.T_camera_lidar
    u, v, seen = calibration.camera.project(np, *(pose[:3, :3] @ xyz + pose[:3, 3:]))
    return np.where(seen[:, None], np.column_stack([u, v]), np.nan)


def _median_length(shift: np.ndarray) -> float | None:
    lengths = np.hypot(*shift[np.isfinite(shift).all(1)].T)
    return float(np.median(lengths)) if len(lengths) else None


def _best_boxes(
    pixels: np.ndarray, weight: np.ndarray, size: tuple[int, int], shift_px: float
) -> tuple[list[Box], float]:
    """The boxes that hold the most weight and do not overlap, and how much that is."""
    width = int(min(max(_SHARE * size[0], _SHIFTS_ACROSS * shift_px), size[0] / 3, size[1] * ASPECT))
    height, cell = int(width / ASPECT), width // _CELLS_ACROSS
    if cell < 1 or shift_px > width:  # An error so large is plain in the whole frame.
        return [], 0.0
    heat: np.ndarray = np.zeros((size[1] // cell + 1, size[0] // cell + 1))
    np.add.at(heat, tuple((pixels[:, ::-1] // cell).astype(int).T), weight)
    across, down = width // cell, height // cell
    # The root favours edges that are spread over the box to one clump.
    heat = np.sign(heat) * np.sqrt(np.abs(heat))
    heat = cv2.blur(heat, (across, down), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)
    heat = heat[: (size[1] - height) // cell + 1, : (size[0] - width) // cell + 1]
    boxes: list[Box] = []
    held = 0.0
    while len(boxes) < _COUNT and heat.max() > 1e-9:
        row, column = divmod(int(heat.argmax()), heat.shape[1])
        boxes.append((column * cell, row * cell, width, height))
        held += float(heat.max())
        heat[max(row - down, 0) : row + down + 1, max(column - across, 0) : column + across + 1] = 0
    return sorted(boxes), held
