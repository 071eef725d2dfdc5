"""Endless seeded worlds: a square grid of roads or aisles, built only around the junction nearest to the rig."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Callable

import numpy as np

from lcc_validator.geometry.pose import from_vector
from lcc_validator.sim import room, street
from lcc_validator.sim.shapes import Builder, Finish, moved
from lcc_validator.sim.stage import Stage

_BACKDROP_M = 8000.0
_SMALLEST_RAD = 0.006  # shapes that look smaller than this from anywhere near the junction are left out


@dataclass(frozen=True, eq=False)
class Scene:
    """A kind of world. With no pitch it is one piece, and the rig can only turn on the spot."""

    pitch_m: float
    lidar_height_m: float
    build_side: Callable[[Builder, np.random.Generator], None]
    floor: Finish | None = None
    roof: Finish | None = None
    roof_height_m: float = 0.0

    def stage(self, seed: int, position: np.ndarray) -> Stage:
        """What can be seen from a place."""
        i, j = np.rint(position[:2] / self.pitch_m).astype(int).tolist() if self.pitch_m else (0, 0)
        return _stage(self, seed, i, j)


def _blank_wall(build: Builder, rng: np.random.Generator) -> None:
    build.panel((6, 0, 0), (0, -500, 0), (0, 0, 500), Finish("blank", (0.9, 0.9, 0.9), 0.8))


SCENES = {
    "street": Scene(street.PITCH_M, 1.85, street.build_side, street.ROAD, street.SKY, 250.0),
    "room": Scene(room.PITCH_M, 1.2, room.build_side, room.FLOOR, room.CEILING, room.HEIGHT_M),
    "wall": Scene(0.0, 1.2, _blank_wall),
}


@lru_cache(maxsize=4)
def _stage(scene: Scene, seed: int, i: int, j: int) -> Stage:
    origin = np.array([i, j, 0]) * scene.pitch_m
    sides = [_side(scene, seed, i + di, j + dj, turn) for di, dj, turn in _sides_in_sight(scene)]
    shapes = np.concatenate([*sides, _backdrop(scene, origin)])
    shapes["centre"] -= origin
    distance_m = np.linalg.norm(shapes["centre"], axis=1) - scene.pitch_m / 2
    shapes = shapes[shapes["half_size"][:, :2].max(axis=1) > _SMALLEST_RAD * distance_m]
    return Stage(shapes, origin, _sun(seed), 1.5 * scene.pitch_m or 10.0)


def _sides_in_sight(scene: Scene) -> list[tuple[int, int, int]]:
    """Sides along the two roads through a junction, and the mouths of the roads that cross them next.

    A side starts at a junction, heads along a number of quarter turns, and has its block on the left.
    """
    if not scene.pitch_m:
        return [(0, 0, 0)]
    sides = []
    for i, j, turn in product(range(-3, 4), range(-3, 4), range(4)):
        di, dj = ((1, 0), (0, 1), (-1, 0), (0, -1))[turn]
        near, far = sorted((abs(i + di / 2), abs(j + dj / 2)))
        if (near == 0 and far < 3) or far <= 1:
            sides.append((i, j, turn))
    return sides


@lru_cache(maxsize=160)
def _side(scene: Scene, seed: int, i: int, j: int, turn: int) -> np.ndarray:
    build = Builder()
    scene.build_side(build, np.random.default_rng([seed, i % 2**32, j % 2**32, turn]))
    return moved(build.shapes(), from_vector([0, 0, 90 * turn, i * scene.pitch_m, j * scene.pitch_m, 0]))


def _backdrop(scene: Scene, origin: np.ndarray) -> np.ndarray:
    """Floor and roof, which follow the rig in steps of whole tiles so that their patterns stay put."""
    build = Builder()
    for finish, z, facing in ((scene.floor, 0.0, 1), (scene.roof, scene.roof_height_m, -1)):
        if finish:
            x, y = np.rint(origin[:2] / finish.tile_m) * finish.tile_m
            half_m = min(_BACKDROP_M, 100 * finish.tile_m)
            build.panel((x, y, z), (half_m, 0, 0), (0, facing * half_m, 0), finish)
    return build.shapes()


def _sun(seed: int) -> np.ndarray:
    """The direction towards it: high, and somewhere behind a rig that is setting off."""
    azimuth, elevation = np.radians(np.random.default_rng(seed).uniform((110, 42), (250, 60)))
    return np.array([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)])
