"""The LiDAR's edges alone, coloured by how far each lies from the image's, and a magnified inset on the worst."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.features import Extraction, extract
from lcc_validator.alignment.model import CLOCK, GUESSED_SWEEP, SWEEP, Hypotheses
from lcc_validator.alignment.terms.edges import EdgeTerm
from lcc_validator.frames.motion import STANDING
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.pose import perturbed
from lcc_validator.overlay.annotation import WHITE, Line
from lcc_validator.overlay.renderer import View

# Each edge is tried across its outline by these turns. Further off, it would meet a neighbour's outline.
_TURNS_DEG = np.linspace(-1.2, 1.2, 17)
_NEIGHBOURHOOD_DEG = 8.0  # One edge's own score is mostly noise, so those this near decide together.
_LEAST_PEAK = 0.25  # Of the frame's clear peaks. Edges with less meet no outline at any turn, as in foliage.
_CLEAR_PERCENT = 75
_AS_GOOD = 0.85  # Of the best score. An edge that has this much where it is lies on its outline.

_ON, _NEAR, _OFF, _NO_OUTLINE = (60, 230, 60), (0, 220, 255), (40, 40, 255), (150, 110, 90)
_ON_DEG, _NEAR_DEG = 0.2, 0.35  # Between the turns that are tried, on either side of the usual tolerance.
KEY = [
    Line("On its outline", colour=_ON),
    Line("About 0.3 deg off", colour=_NEAR),
    Line("Further off", colour=(110, 110, 255)),
]

_INSET_SHARE, _ZOOM = 0.3, 3  # Of the image's width.
_INSET_ASPECT = 1.6
_CLEARLY_WORSE = 1.5  # The inset moves only to a place that shows the error this much better, or it would jump about.


@dataclass(frozen=True, eq=False)
class EdgeFit:
    pixels: np.ndarray
    """(N, 2), in the full image."""
    colours: np.ndarray
    """(N, 3)."""
    telling: np.ndarray
    """How well each shows the error."""


def fit_of_edges(frame: Frame, view: View) -> EdgeFit:
    """It takes as long as a frame of a check does, and runs on NumPy."""
    calibration, timing = view.nudged, frame.timing
    moving = view.settings.correct_motion and frame.twist is not None
    features = extract(frame if moving else replace(frame, twist=STANDING), calibration, Extraction(mask=view.mask))
    frames = FeatureSet([features], 1)
    frames.offset_given = bool(view.settings.time_offset) or timing.by_stamps
    at = Hypotheses.at(features.camera, calibration.T_camera_lidar).with_value(CLOCK, timing.on_time_s)
    if timing.sweep_share is not None:
        at = at.with_value(SWEEP, timing.sweep_share).with_value(GUESSED_SWEEP, timing.sweep_share)
    edges = EdgeTerm.prepare(frames, at).sharpest()
    edges = edges.select(edges.unoccluded(at) & edges.points.pixels(at)[2]) if edges else edges
    if not edges:
        return EdgeFit(np.zeros((0, 2)), np.zeros((0, 3), np.uint8), np.zeros(0))

    pixels = np.column_stack(edges.points.pixels(at)[:2])
    scores = _shared_with_neighbours(_scores_across(edges, at), edges, pixels / at.camera.fx)
    peak, here = scores.max(0), scores[len(_TURNS_DEG) // 2]
    off_deg = np.abs(_TURNS_DEG[scores.argmax(0)]) * (here < _AS_GOOD * peak)
    has_outline = peak > _LEAST_PEAK * np.percentile(peak, _CLEAR_PERCENT)
    grade = has_outline * (1 + np.digitize(off_deg, (_ON_DEG, _NEAR_DEG)))
    colours = np.array([_NO_OUTLINE, _ON, _NEAR, _OFF], np.uint8)[grade]
    # Where nothing is off, the clearest outlines show that best.
    telling = has_outline * (peak - here + 0.1 * peak)
    return EdgeFit((pixels + 0.5) * calibration.camera.fx / features.camera.fx - 0.5, colours, telling)


def draw_edges(picture: np.ndarray, pixels: np.ndarray, colours: np.ndarray, dot_px: int) -> None:
    """Those that are off come last, and so lie on top."""
    height, width = picture.shape[:2]
    order = np.argsort(colours[:, 2], kind="stable")
    corners = np.round(pixels[order] - (dot_px - 1) / 2).astype(int)
    for step in np.ndindex(dot_px, dot_px):
        u, v = (corners + step).T
        inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
        picture[v[inside], u[inside]] = colours[order][inside]


def muted(image: np.ndarray) -> np.ndarray:
    """Grey with its shadows lifted, on which every dot's colour stands out."""
    curve = (215 * np.linspace(0, 1, 256) ** 0.7).astype(np.uint8)
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), curve), cv2.COLOR_GRAY2BGR)


class Inset:
    """Remembers which place it has shown."""

    def __init__(self) -> None:
        self._cell = (0, 0)

    def draw(self, picture: np.ndarray, image: np.ndarray, fit: EdgeFit, dot_px: int) -> None:
        """In the bottom right corner, with a frame around the place that it shows."""
        width = int(min(_INSET_SHARE * image.shape[1], _INSET_ASPECT * image.shape[0] / 2)) // _ZOOM
        height = int(width / _INSET_ASPECT)
        if not fit.telling.any() or height < 4:
            return
        left, top = self._place(fit, width, height, image.shape[1::-1])
        close = cv2.resize(
            muted(image[top : top + height, left : left + width]), None, None, _ZOOM, _ZOOM, cv2.INTER_CUBIC
        )
        draw_edges(close, (fit.pixels - (left, top) + 0.5) * _ZOOM - 0.5, fit.colours, 2 * dot_px)
        line_px = max(dot_px // 2, 1)
        cv2.rectangle(picture, (left, top), (left + width, top + height), WHITE, line_px)
        cv2.rectangle(close, (0, 0), (close.shape[1] - 1, close.shape[0] - 1), WHITE, 2 * line_px)
        picture[-close.shape[0] :, -close.shape[1] :] = close

    def _place(self, fit: EdgeFit, width: int, height: int, size: tuple[int, ...]) -> tuple[int, int]:
        """Places overlap by half."""
        step = np.array([width // 2, height // 2])
        cells = np.zeros(tuple(np.array(size) // step + 1))
        np.add.at(cells, tuple((fit.pixels.clip(0, np.array(size) - 1) // step).astype(int).T), fit.telling)
        places = (cells[:-1, :-1] + cells[1:, :-1] + cells[:-1, 1:] + cells[1:, 1:])[:-1, :-1]
        held = places[self._cell] if all(np.less(self._cell, places.shape)) else 0.0
        if places.max() > _CLEARLY_WORSE * held:
            self._cell = divmod(int(places.argmax()), places.shape[1])
        left, top = np.minimum(self._cell * step, np.subtract(size, (width, height))).tolist()
        return left, top


def _scores_across(edges: EdgeTerm, at: Hypotheses) -> np.ndarray:
    """(turns, N): upright edges are moved by yaw, and level ones by pitch."""
    scores = np.zeros((len(_TURNS_DEG), len(edges)), np.float32)
    for axis, which in ((2, edges.plane % 2 == 0), (1, edges.plane % 2 == 1)):
        some = edges.select(which)
        for row, turn_deg in enumerate(_TURNS_DEG if len(some) else ()):
            scores[row, which] = some.scores(at.with_poses(perturbed(at.pose, turn_deg * np.eye(6)[axis])[None]))
    return scores


def _shared_with_neighbours(scores: np.ndarray, edges: EdgeTerm, places_rad: np.ndarray) -> np.ndarray:
    """Each edge's scores together with those of the edges around it that run the same way."""
    column, row = (places_rad.clip(0) // math.radians(_NEIGHBOURHOOD_DEG / 2)).astype(int).T
    level = edges.plane % 2
    cells = np.zeros((2, row.max() + 1, column.max() + 1, len(scores)), np.float32)
    np.add.at(cells, (level, row, column), scores.T)
    around = np.stack([cv2.blur(each, (3, 3), borderType=cv2.BORDER_CONSTANT) for each in cells])
    # A turn of the mount shows everywhere alike, and a passing car does not. So the whole frame has half a say.
    own, whole = around[level, row, column], cells.sum((1, 2))[level]
    return (own + whole * (own.max(1) / np.maximum(whole.max(1), 1e-6))[:, None].clip(0)).T
