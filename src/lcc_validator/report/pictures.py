"""Overlays under two calibrations, with close-ups of where they differ."""

from __future__ import annotations

import copy
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Sequence

import cv2
import numpy as np

from lcc_validator.alignment.features import extract
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.io.recording import Recording
from lcc_validator.overlay.annotation import WHITE, Line, draw_panel
from lcc_validator.overlay.close_ups import ASPECT, Box, CloseUps, close_ups
from lcc_validator.overlay.edge_view import muted
from lcc_validator.overlay.renderer import Renderer, View
from lcc_validator.settings import Settings

_WHOLE_PX = 1200
_CLOSE_UP_SIZE = (_WHOLE_PX // 2, round(_WHOLE_PX / 2 / ASPECT))
_LOOKED_AT = 6
_SPARSE_POINTS = 60_000
_DOT_PX, _EDGE_DOT_PX = 2, 7
_GAP_PX = 8


@dataclass(frozen=True, eq=False)
class Pane:
    """One view, as a BGR picture for each calibration."""

    pictures: list[np.ndarray]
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


def before_after(frame: Frame, before: Calibration, after: Calibration) -> np.ndarray:
    """One BGR picture: the frame under each calibration, side by side, above close-ups of where they differ.

    The calibrations are for the images as they are.
    """
    pair = [before, after]
    shown = _comparison(frame, close_ups(extract(frame, after), pair, frame.size), pair)
    return np.hstack([_column(shown, at, label) for at, label in enumerate(("before", "after"))])


def compare(recording: Recording, calibrations: Sequence[Calibration], count: int) -> list[Comparison]:
    """The `count` most telling of a few frames, under one calibration or two, the better one last."""
    # A copy, so that the recording keeps its own count of skipped frames.
    few = copy.copy(recording)
    few.pairs, few.notes, few.skipped = recording.spread(max(_LOOKED_AT, count)), [], Counter()
    try:
        features = list(few.reduced(partial(extract, calibration=calibrations[-1]), len(few.pairs)))
    except InputError:
        return []
    pairs = {pair.name: pair for pair in few.pairs}
    frames = [(frame, found) for found in features if (frame := few.frame(pairs[found.name]))]
    places = [(frame, close_ups(found, calibrations, frame.size)) for frame, found in frames]
    places.sort(key=lambda place: -place[1].telling)
    return [_comparison(frame, found, calibrations) for frame, found in places[:count]]


def _comparison(frame: Frame, places: CloseUps, calibrations: Sequence[Calibration]) -> Comparison:
    scale = _WHOLE_PX / max(frame.size)
    size = max(round(frame.size[0] * scale), 1), max(round(frame.size[1] * scale), 1)
    # A tall picture is shown smaller than a wide one, and a sparse cloud is easily overlooked.
    dot_px = _DOT_PX + (2 * size[1] > size[0]) + (len(frame.cloud) < _SPARSE_POINTS)
    dots = _dots(places.edges, calibrations[-1], dot_px)
    whole = _pane(frame, calibrations, (0, 0, *frame.size), size, dots)
    outlines, edge_dots = Frame(muted(frame.image), Cloud(places.edges)), replace(dots, point_size=_EDGE_DOT_PX)
    near = [_pane(outlines, calibrations, box, _CLOSE_UP_SIZE, edge_dots) for box in places.boxes]
    return Comparison(frame.name, whole, near, places.shift_px)


def _dots(edges: np.ndarray, calibration: Calibration, size_px: int) -> Settings:
    """With colours that span the scene's depths, be it a room or a road."""
    pose, dots = calibration.T_camera_lidar, Settings(point_size=size_px, scale_points=False, max_distance=300.0)
    if not len(edges):
        return dots
    near, far = np.percentile(np.linalg.norm(edges @ pose[:3, :3].T + pose[:3, 3], axis=1), [2, 98]).tolist()
    return replace(dots, min_depth=0.6 * near, max_depth=1.3 * far)


def _pane(frame: Frame, calibrations: Sequence[Calibration], box: Box, size: tuple[int, int], dots: Settings) -> Pane:
    left, top, width, height = box
    smoothing = cv2.INTER_AREA if size[0] < width else cv2.INTER_CUBIC
    image = cv2.resize(frame.image[top : top + height, left : left + width], size, interpolation=smoothing)
    pictures = []
    for calibration in calibrations:
        view = View(Calibration(_cropped(calibration.camera, box).resized(size), calibration.T_camera_lidar), dots)
        picture = Renderer(NumpyBackend()).render(Frame(image, frame.cloud), view, score=False).picture
        assert picture is not None
        pictures.append(picture)
    return Pane(pictures, size, [100 * value / side for value, side in zip(box, frame.size * 2)])


def _column(shown: Comparison, at: int, label: str) -> np.ndarray:
    """All that is shown under one of the calibrations."""
    (width, height), (near_width, near_height) = shown.whole.size, _CLOSE_UP_SIZE
    rows = height + (_GAP_PX + near_height) * bool(shown.close_ups)
    column = np.zeros((rows, _WHOLE_PX + 2 * _GAP_PX, 3), np.uint8)
    column[:height, :width] = shown.whole.pictures[at]
    for number, pane in enumerate(shown.close_ups):
        left = number * (near_width + _GAP_PX)
        column[-near_height:, left : left + near_width] = pane.pictures[at]
        box = tuple(round(percent * side / 100) for percent, side in zip(pane.box_percent, shown.whole.size * 2))
        cv2.rectangle(column, box, WHITE, 2)
    draw_panel(column, [Line(label)])
    return column


def _cropped(camera: Camera, box: Box) -> Camera:
    left, top, width, height = box
    return replace(camera, cx=camera.cx - left, cy=camera.cy - top, size=(width, height))
