"""Overlays under two calibrations, with close-ups of where they differ."""

from __future__ import annotations

import copy
from collections import Counter
from dataclasses import dataclass, replace
from typing import Sequence

import cv2
import numpy as np

from lcc_validator.alignment.climb import Guesses, edge_scores
from lcc_validator.alignment.evidence import pool, visible_edges
from lcc_validator.alignment.features import Features
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.io.gathering import gather
from lcc_validator.io.recording import Recording
from lcc_validator.overlay.renderer import Renderer, View
from lcc_validator.settings import Settings

_WHOLE_PX = 1200
_CLOSE_UP_SIZE = (640, 400)
_CLOSE_UPS = 2
# A close-up spans this share of the image's width, and more where the error would carry its points out of it.
_CLOSE_UP_SHARE, _SHIFTS_ACROSS = 0.17, 3.5
_CLEAR_SHIFT_PX = 8.0
_CELLS_ACROSS = 8
_WHOLE_DOTS = Settings(point_size=2, min_depth=2.0, max_depth=60.0, max_distance=300.0)
_EDGE_DOTS = replace(_WHOLE_DOTS, point_size=8)

Box = Sequence[int]
"""Left, top, width and height in pixels."""


@dataclass(frozen=True)
class Pane:
    """One view as a JPEG for each calibration."""

    pictures: list[bytes]
    size: tuple[int, int]
    box_percent: list[float]
    """The part of the image that it shows."""


@dataclass(frozen=True)
class Comparison:
    frame: str
    whole: Pane
    close_ups: list[Pane]
    shift_px: float | None
    """How far a typical edge moves from one calibration to the other."""


def compare(recording: Recording, calibrations: Sequence[Calibration], count: int) -> list[Comparison]:
    """Up to `count` frames under one calibration or two, the better one last, each for the images as they are."""
    # A copy, so that the recording keeps its own pairs, notes and count of skipped frames.
    few = copy.copy(recording)
    few.pairs, few.notes, few.skipped = recording.spread(2 * count), [], Counter()
    try:
        features = gather(few, calibrations[-1])
    except InputError:
        return []
    richest = {found.name for found in sorted(features, key=lambda found: -len(found.edges))[:count]}
    pairs = {pair.name: pair for pair in few.pairs}
    frames = ((few.frame(pairs[found.name]), found) for found in features if found.name in richest)
    return [_comparison(frame, found, calibrations) for frame, found in frames if frame]


def _comparison(frame: Frame, features: Features, calibrations: Sequence[Calibration]) -> Comparison:
    edges, weight = _edges(features, calibrations[-1].T_camera_lidar, trusted=len(calibrations) > 1)
    before, after = (_pixels(calibration, edges) for calibration in (calibrations[0], calibrations[-1]))
    with np.errstate(invalid="ignore"):
        inside = ((after >= 0) & (after < frame.size)).all(1)
    shift_px = np.hypot(*(before - after)[inside].T)
    known_px = shift_px[np.isfinite(shift_px)]
    typical_px = float(np.median(known_px)) if len(known_px) and len(calibrations) > 1 else None
    telling = weight[inside] * (0.5 + np.fmin(shift_px, _CLEAR_SHIFT_PX))
    boxes = _best_boxes(after[inside], telling, frame.size, typical_px or 0.0)

    scale = min(_WHOLE_PX / max(frame.size), 1.5)
    size = max(round(frame.size[0] * scale), 1), max(round(frame.size[1] * scale), 1)
    whole = _pane(frame, calibrations, (0, 0, *frame.size), size, _WHOLE_DOTS)
    outlines = Frame(_muted(frame.image), Cloud(edges))
    close_ups = [_pane(outlines, calibrations, box, _CLOSE_UP_SIZE, _EDGE_DOTS) for box in boxes]
    return Comparison(frame.name, whole, close_ups, typical_px)


def _edges(features: Features, T_camera_lidar: np.ndarray, *, trusted: bool) -> tuple[np.ndarray, np.ndarray]:
    """The LiDAR's edges (N, 3) that the camera can see, with the known motion taken out, and how much each tells.

    At a trusted pose that is its score, which comes to nothing in foliage. At any other, the places with the best
    scores would flatter the pose.
    """
    if not len(features.edges):
        return np.zeros((0, 3), np.float32), np.zeros(0)
    evidence = pool([features], T_camera_lidar).select(visible_edges([features], T_camera_lidar))
    scored = trusted and len(evidence)
    weight = edge_scores(evidence, Guesses.at(T_camera_lidar[None], evidence)) if scored else np.abs(evidence.weight)
    return np.ascontiguousarray(evidence.xyz.T, np.float32), weight


def _pixels(calibration: Calibration, xyz: np.ndarray) -> np.ndarray:
    """(N, 2); NaN where the lens does not see the point."""
    pose = calibration.T_camera_lidar
    u, v, seen = calibration.camera.project(np, *(pose[:3, :3] @ xyz.T + pose[:3, 3:]))
    return np.where(seen[:, None], np.column_stack([u, v]), np.nan)


def _best_boxes(pixels: np.ndarray, weight: np.ndarray, size: tuple[int, int], shift_px: float) -> list[Box]:
    """The boxes that hold the most weight and do not overlap, from left to right."""
    aspect = _CLOSE_UP_SIZE[0] / _CLOSE_UP_SIZE[1]
    width = int(min(max(_CLOSE_UP_SHARE * size[0], _SHIFTS_ACROSS * shift_px), size[0] / 3, size[1] * aspect))
    height, cell = int(width / aspect), width // _CELLS_ACROSS
    if cell < 1:
        return []
    heat = np.zeros((size[1] // cell + 1, size[0] // cell + 1))
    np.add.at(heat, tuple((pixels[:, ::-1] // cell).astype(int).T), weight)
    across, down = width // cell, height // cell
    # The root favours edges that are spread over the box to one clump.
    heat = cv2.blur(
        np.sign(heat) * np.sqrt(np.abs(heat)), (across, down), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT
    )
    heat = heat[: (size[1] - height) // cell + 1, : (size[0] - width) // cell + 1]
    boxes = []
    while len(boxes) < _CLOSE_UPS and heat.max() > 1e-9:
        row, column = divmod(int(heat.argmax()), heat.shape[1])
        boxes.append((column * cell, row * cell, width, height))
        heat[max(row - down, 0) : row + down + 1, max(column - across, 0) : column + across + 1] = 0
    return sorted(boxes)


def _pane(frame: Frame, calibrations: Sequence[Calibration], box: Box, size: tuple[int, int], dots: Settings) -> Pane:
    left, top, width, height = box
    smoothing = cv2.INTER_AREA if size[0] < width else cv2.INTER_CUBIC
    image = cv2.resize(frame.image[top : top + height, left : left + width], size, interpolation=smoothing)
    pictures = []
    for calibration in calibrations:
        view = View(Calibration(_cropped(calibration.camera, box).resized(size), calibration.T_camera_lidar), dots)
        picture = Renderer(NumpyBackend()).render(Frame(image, frame.cloud), view, score=False).picture
        assert picture is not None
        pictures.append(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 82])[1].tobytes())
    return Pane(pictures, size, [100 * value / side for value, side in zip(box, frame.size * 2)])


def _cropped(camera: Camera, box: Box) -> Camera:
    left, top, width, height = box
    return replace(camera, cx=camera.cx - left, cy=camera.cy - top, size=(width, height))


def _muted(image: np.ndarray) -> np.ndarray:
    """Grey with its shadows lifted, on which every dot's colour stands out."""
    curve = (215 * np.linspace(0, 1, 256) ** 0.7).astype(np.uint8)
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), curve), cv2.COLOR_GRAY2BGR)
