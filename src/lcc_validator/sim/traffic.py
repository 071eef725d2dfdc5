"""Other vehicles on the rig's route through the street: by turns one ahead in its lane, and one oncoming."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lcc_validator.geometry.pose import from_vector
from lcc_validator.sim import routes, street
from lcc_validator.sim.scenes import SCENES
from lcc_validator.sim.shapes import Builder, moved

MAX_VEHICLES = 16
"""As many as fit on the stretch that the sensors see."""

_STREET = SCENES["street"]
_FIRST_AHEAD_M = (10.0, 14.0)  # near enough to fill a good part of the view
_FIRST_ONCOMING_M = (15.0, 35.0)  # so that even a short recording meets it
_SPACING_AHEAD_M = 12.0  # a car's length, and room for two neighbours' swings at top speed
_SPACING_ONCOMING_M = 20.0
_ONCOMING_M_S = 9.0  # town traffic
_SWING_S = 0.3  # each is by turns so far ahead of and behind its column's schedule, which gives it its own speed
_SWING_RAD_S = (0.6, 1.2)  # that speed then differs from the column's by a fifth to a third
_BEHIND_M, _LOOP_M = 60.0, 180.0  # an oncoming one that is so far behind starts again 120 m ahead, a few pixels wide
_STEP_S = 0.05  # velocities are the mean over this long to each side: half a sweep


class _Vehicle(NamedTuple):
    shapes: np.ndarray
    oncoming: bool
    start_m: float
    swing_rad_s: float
    phase_rad: float


def vehicles(seed: int, count: int, motion: str, time_s: float) -> np.ndarray:
    """The shapes of all of them in the world at a time, with their velocities."""
    return np.concatenate([_placed(_vehicle(seed, index), motion, time_s) for index in range(count)])


@lru_cache(maxsize=MAX_VEHICLES)
def _vehicle(seed: int, index: int) -> _Vehicle:
    place, oncoming = divmod(index, 2)
    first_m, spacing_m = (_FIRST_ONCOMING_M, _SPACING_ONCOMING_M) if oncoming else (_FIRST_AHEAD_M, _SPACING_AHEAD_M)
    start_m = np.random.default_rng([seed, oncoming]).uniform(*first_m) + place * spacing_m
    build, rng = Builder(), np.random.default_rng([seed, oncoming, place + 1])
    street.build_vehicle(build, rng)
    # It is built facing -x, and a route's poses face along the rig's way.
    shapes = moved(build.shapes(), from_vector([0, 0, 0 if oncoming else 180, 0, 0, -_STREET.lidar_height_m]))
    return _Vehicle(shapes, bool(oncoming), start_m, rng.uniform(*_SWING_RAD_S), rng.uniform(0, 2 * np.pi))


def _placed(vehicle: _Vehicle, motion: str, time_s: float) -> np.ndarray:
    times_s = time_s + np.array([-_STEP_S, 0, _STEP_S])
    along_m = _along_m(vehicle, motion, times_s)
    before, now, after = routes.poses_along(_STREET, motion, along_m, other_lane=vehicle.oncoming)
    shapes = moved(vehicle.shapes, now)
    shapes["velocity"] = (after - before)[:3, 3] / (2 * _STEP_S)
    return shapes


def _along_m(vehicle: _Vehicle, motion: str, times_s: np.ndarray) -> np.ndarray:
    """How far along the route it is at some times close together."""
    scheduled_s = times_s + _SWING_S * np.sin(vehicle.swing_rad_s * times_s + vehicle.phase_rad)
    if not vehicle.oncoming:
        return vehicle.start_m + routes.travelled_m(motion, scheduled_s)
    along_m = vehicle.start_m - _ONCOMING_M_S * scheduled_s
    ahead_m = np.mean(along_m - routes.travelled_m(motion, times_s))
    return along_m - _LOOP_M * np.floor((ahead_m + _BEHIND_M) / _LOOP_M)
