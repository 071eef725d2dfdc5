"""Likely extrinsics where there is no guess at all.

Seen from the LiDAR, turning the camera about the vertical only slides its image along the horizon. So for each tilt of
the camera, one correlation with a panorama of the cloud's edges scores every heading.
"""

from __future__ import annotations

import itertools
import math
from typing import Iterator, Sequence

import numpy as np

from lcc_validator.alignment.blocks import CELL_POWER
from lcc_validator.alignment.features import Features
from lcc_validator.alignment.image_edges import LEVELS
from lcc_validator.frames.sweep import azimuth_from
from lcc_validator.geometry.pose import T_BODY_OPTICAL, from_rpy, inverted, lengths

# The panorama.
_COLUMNS = 360  # A degree is about a pixel of the coarsest map.
_CELL_RAD = 2 * math.pi / _COLUMNS
_FAR_M = 12.0  # The camera is taken to sit at the LiDAR, which misplaces nearer edges by a cell or more.
_EMPTY_ROWS_SHARE = 0.005  # Of the edges, above and below, whose rows are not worth their time.

# The tilts that are tried.
_PITCH_STEP_DEG, _ROLL_STEP_DEG = 1.0, 2.0  # Each moves the image's pixels by about a cell.
_LEVEL_DEG, _STEEPEST_DEG = 8.0, 46.0  # Mounted level by eye; and on a 45 degree bracket.
_SAME_MOUNTING_DEG = 4.0  # Within the reach of one coarse match.
_PER_FAMILY = 10  # Each costs two coarse matches.


def likely_mountings(features: Sequence[Features]) -> Iterator[list[np.ndarray]]:
    """For one family of mountings after another, the usual first, the few T_camera_lidar that fit best.

    The features need edges all around. An upside-down LiDAR is the same as a camera rolled by half a turn.
    """
    if not any(len(frame.edges) for frame in features):
        return
    panorama = _Panorama(features)
    level, tilted = _tilts()
    families = (((0,), level), ((180, 90, -90), level), ((0,), tilted), ((180,), tilted), ((90, -90), tilted))
    for quarter_turns_deg, tilts in families:
        attitudes = [(roll + quarter, pitch) for quarter in quarter_turns_deg for roll, pitch in tilts]
        yield _best_apart([panorama.best_heading(*attitude) for attitude in attitudes])


def _tilts() -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
    """Rolls and pitches of a camera that is nearly level with the LiDAR, and of one that is tilted on either axis."""
    rolls, pitches = (np.arange(-_STEEPEST_DEG, _STEEPEST_DEG + 1, step) for step in (_ROLL_STEP_DEG, _PITCH_STEP_DEG))
    level, tilted = [], []
    for roll, pitch in itertools.product(rolls.tolist(), pitches.tolist()):
        if max(abs(roll), abs(pitch)) <= _LEVEL_DEG:
            level.append((roll, pitch))
        elif min(abs(roll), abs(pitch)) <= _LEVEL_DEG / 2 or math.hypot(roll, pitch) <= _STEEPEST_DEG / 2:
            tilted.append((roll, pitch))
    return level, tilted


def _best_apart(scored: list[tuple[float, np.ndarray]]) -> list[np.ndarray]:
    kept: list[np.ndarray] = []
    same_trace = 1 + 2 * math.cos(math.radians(_SAME_MOUNTING_DEG))
    for _, pose in sorted(scored, key=lambda pair: -pair[0]):
        if all(np.vdot(pose[:3, :3], other[:3, :3]) < same_trace for other in kept):
            kept.append(pose)
        if len(kept) == _PER_FAMILY:
            break
    return kept


class _Panorama:
    """The cloud's edges by elevation, frame, kind and azimuth, and the coarsest maps that they are compared with."""

    def __init__(self, features: Sequence[Features]) -> None:
        self._camera = features[0].camera
        splats = np.concatenate([_splats(frame, 4 * number) for number, frame in enumerate(features)], axis=1)
        elevation, azimuth, channel, weight = splats
        lowest, highest = np.round(np.quantile(elevation, [_EMPTY_ROWS_SHARE, 1 - _EMPTY_ROWS_SHARE]))
        bins = np.arange(lowest, highest + 2) - 0.5, np.arange(4 * len(features) + 1) - 0.5, np.arange(_COLUMNS + 1)
        cells = np.histogramdd((elevation, channel, (azimuth + 0.5) % _COLUMNS), bins, weights=weight)[0]
        self._edges = (np.sign(cells) * np.abs(cells) ** CELL_POWER).reshape(-1, _COLUMNS).astype(np.float32)
        self._squares = self._edges**2
        left, up = _CELL_RAD * np.mgrid[:_COLUMNS, lowest : highest + 1]
        self._rays = np.stack([np.cos(up) * np.cos(left), np.cos(up) * np.sin(left), np.sin(up)]).astype(np.float32)
        maps = np.stack([frame.maps[-1] for frame in features]).transpose(2, 3, 0, 1).astype(np.float32)
        self._maps = [_rolled(maps, quarters) for quarters in range(4)]

    def best_heading(self, roll_deg: float, pitch_deg: float) -> tuple[float, np.ndarray]:
        """The best score of a camera with this roll and pitch, in standard deviations, and its extrinsic."""
        ahead = _mounting(roll_deg, pitch_deg, 0.0)
        maps = self._maps[round(roll_deg / 90) % 4]
        u, v, seen = self._camera.project(np, *np.tensordot(ahead[:3, :3].astype(np.float32), self._rays, 1))
        # The maps are zero along their border, which is where every ray that misses the image is sent.
        column, row = (
            np.where(seen, at / 2 ** (LEVELS - 1) + 0.5, 0).clip(0, side - 1).astype(np.intp)
            for at, side in ((u, maps.shape[1]), (v, maps.shape[0]))
        )
        covered = np.flatnonzero(((column % (maps.shape[1] - 1) > 0) & (row % (maps.shape[0] - 1) > 0)).any(1))
        image = maps[row[covered], column[covered]].reshape(len(covered), len(self._edges))
        slid = np.arange(len(covered))[:, None], (covered[:, None] + np.arange(_COLUMNS)) % _COLUMNS
        score, variance = (image @ self._edges)[slid].sum(0), (image**2 @ self._squares)[slid].sum(0)
        standard = score / np.sqrt(variance + 1e-6)
        return float(standard.max()), _mounting(roll_deg, pitch_deg, float(standard.argmax()) * _CELL_RAD)


def _mounting(roll_deg: float, pitch_deg: float, heading_rad: float) -> np.ndarray:
    T_lidar_body = from_rpy((math.radians(roll_deg), math.radians(pitch_deg), heading_rad), (0, 0, 0))
    return inverted(T_lidar_body @ T_BODY_OPTICAL)


def _splats(frame: Features, first_channel: int) -> np.ndarray:
    """(4, N): elevation and azimuth in cells, the plane of the maps that an upright camera would read, and weight."""
    edges = frame.edges
    (x, y, z), (dx, dy, dz), range_m = edges.xyz, edges.crossing, lengths(edges.xyz)
    flat_m = np.maximum(np.hypot(x, y), 1e-6)
    right, down = (y * dx - x * dy) / flat_m, ((x * dx + y * dy) * z / flat_m - dz * flat_m) / range_m
    vertical = np.abs(down) > np.abs(right)
    sign = np.where(edges.signed & (np.where(vertical, down, right) < 0), -1, 1)
    angles = np.arctan2(z, flat_m) / _CELL_RAD, azimuth_from(x, y, 0.0) / _CELL_RAD
    weight = sign * edges.weight * np.minimum(range_m / _FAR_M, 1)
    return np.stack([*angles, first_channel + 2 * edges.signed + vertical, weight])


def _rolled(maps: np.ndarray, quarters: int) -> np.ndarray:
    """The four planes (last axis) as an upright camera would have them, from one rolled by so many quarter turns."""
    for _ in range(quarters):
        maps = maps[..., [1, 0, 3, 2]] * np.array([1, 1, -1, 1], np.float32)
    return np.ascontiguousarray(maps)
