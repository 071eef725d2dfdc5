"""Sifting many far-apart extrinsics cheaply, to find the few that deserve a full search."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Callable, Sequence

import numpy as np

from lcc_validator.alignment.atlas import Atlas
from lcc_validator.alignment.blocks import divide
from lcc_validator.alignment.climb import Guesses, climb, edge_scores
from lcc_validator.alignment.evidence import Evidence, pool
from lcc_validator.alignment.features import Extraction, Features
from lcc_validator.alignment.image_edges import LEVELS
from lcc_validator.alignment.score import score_poses
from lcc_validator.alignment.search import MIN_EDGES
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.frames.motion import STANDING
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.pose import T_BODY_OPTICAL, disturbed

REACH_DEG = 6.0
"""How far off a start may be."""

_SURVEY_FRAMES = 8
_STEP_PX, _STEP_DEG = 1.7, (1.0, 2.0)
_GRID_EDGES, _CLIMB_EDGES, _TEST_EDGES = 2_500, 4_000, 12_000
_CLIMBED = 4


@dataclass(frozen=True)
class Replay:
    """The way back to the frames. Features are cut to one view, so an extrinsic far from it needs its own."""

    gather: Callable[[Calibration, Extraction, int], Sequence[Features]]
    """The features of at most so many frames, as `io.gathering.gather` finds them in a recording."""
    how: Extraction = field(default_factory=Extraction)
    max_frames: int = 50

    def features(self, calibration: Calibration) -> Sequence[Features]:
        return self.gather(calibration, self.how, self.max_frames)

    def all_around(self, camera: Camera) -> list[Features]:
        """A few frames with the cloud's edges in every direction."""
        how, count = replace(self.how, view_margin_rad=math.pi), min(_SURVEY_FRAMES, self.max_frames)
        return [_unswept(frame) for frame in self.gather(Calibration(camera, T_BODY_OPTICAL.T), how, count)]


def _unswept(frame: Features) -> Features:
    """Guessed times hold only around the heading that they were guessed for, and so do more harm than good here."""
    timed = frame.twist is not None and frame.sweep.stamped_exposure_s is not None
    return frame if timed else replace(frame, twist=STANDING)


@dataclass(frozen=True, eq=False)
class Foothold:
    """The best peak near a start."""

    T_camera_lidar: np.ndarray
    significance: float
    """As `Blocks.significance`. It ranks starts and proves nothing: chance alone reaches 5 or so."""


def in_view(features: Sequence[Features], start: np.ndarray, atlas: Atlas | None = None) -> Evidence:
    """The pooled edges that a small turn from a start could bring into the image."""
    evidence = pool(features, start, atlas)
    return evidence.select(evidence.pixels(start, math.radians(REACH_DEG) * evidence.camera.fx)[2])


def foothold(evidence: Evidence, start: np.ndarray, reach_deg: float = REACH_DEG) -> Foothold:
    """Climb from the best few turns of a start, and say how well the edges agree at the top."""
    if len(evidence) < MIN_EDGES:
        return Foothold(start, 0.0)
    step_deg = float(np.clip(math.degrees(_STEP_PX * 2 ** (LEVELS - 1) / evidence.camera.fx), *_STEP_DEG))
    poses = _turns(step_deg, reach_deg) @ start
    scores = score_poses(NumpyBackend(), evidence.sample(_GRID_EDGES), LEVELS - 1, poses)
    few = evidence.sample(_CLIMB_EDGES)
    guesses = climb(few, LEVELS - 1, Guesses.at(poses[np.argsort(-scores)[:_CLIMBED]], evidence), 3, 0.2, start)
    guesses = climb(few, 2, guesses.best_first()[:2], 4, 0.2, start).best_first()
    best, many = climb(few, 1, guesses[:1], 4, 0.2, start), evidence.sample(_TEST_EDGES)
    return Foothold(best.poses[0], divide(many, best.poses[0]).significance(edge_scores(many, best)))


@lru_cache(maxsize=8)
def _turns(step_deg: float, reach_deg: float) -> np.ndarray:
    """(K, 4, 4): an even grid of small rotations in the optical frame."""
    ticks = step_deg * np.arange(-(reach_deg // step_deg), reach_deg // step_deg + 1)
    turns = np.stack(np.meshgrid(1.5 * ticks, ticks, ticks), -1).reshape(-1, 3)
    within = turns[np.linalg.norm(turns, axis=1) <= reach_deg]
    return np.array([disturbed(np.eye(4), (*turn, 0, 0, 0)) for turn in within])
