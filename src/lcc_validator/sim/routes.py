"""How the rig moves through a scene's grid, for any length of time."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from lcc_validator.sim.scenes import Scene
from lcc_validator.sim.street import PITCH_M

MOTIONS = ("standing", "straight", "turns", "stop_and_go", "varying", "hand_held")

# Lengths are the street's; a smaller scene shrinks them, and so the speed.
_SPEED_M_S = 8.0
_LANE_M = 1.6
_CORNER_M = 22.0
_WEAVE_RAD = 0.1
_STEP_M = 0.02
_STOP_AND_GO = ((0, 2, 4, 7, 9, 12), (1, 1, 0, 0, 1, 1))  # seconds, and the share of full speed
_TOP_SPEED_M_S = 10.0  # of `varying`: town traffic
_SURGE_S = 7.0  # from standing to top speed and back, which takes 4.5 m/s² at most: brisk, but a car can do it

# Someone who carries the rig walks at this speed in any scene, and it sways about each axis at its own pace.
_WALK_M_S = 1.0
_SWAY = np.array([3.0, 4.0, 12.0, 0.02, 0.04, 0.03])  # Roll, pitch and yaw in degrees, then x, y and z in metres.
_SWAY_HZ = np.array(
    [0.7, 0.45, 0.23, 0.9, 0.85, 1.7]
)  # It looks about slowly, rocks with each stride and bobs with each step.


def poses(scene: Scene, motion: str, times_s: np.ndarray) -> np.ndarray:
    """T_world_lidar (N, 4, 4) at these times."""
    times_s = np.asarray(times_s, float)
    if motion != "hand_held":
        return poses_along(scene, motion, travelled_m(motion, times_s))
    walked_m = travelled_m(motion, times_s) * PITCH_M / (scene.pitch_m or PITCH_M)
    sway = _SWAY * np.sin(2 * np.pi * _SWAY_HZ * times_s[:, None])
    return poses_along(scene, motion, walked_m) @ _small_moves(sway)


def poses_along(scene: Scene, motion: str, along_m: np.ndarray, *, other_lane: bool = False) -> np.ndarray:
    """T_world_lidar (N, 4, 4) at these distances along the route, in the right-hand lane or the other."""
    lane_m = -_LANE_M if other_lane else _LANE_M
    if motion in ("standing", "straight", "varying", "hand_held"):
        x, y, yaw = along_m + 6, np.zeros_like(along_m), np.zeros_like(along_m)
    else:
        x, y, yaw = _staircase(along_m)
    scale, (cos, sin) = scene.pitch_m / PITCH_M, (np.cos(yaw), np.sin(yaw))
    result = np.tile(np.eye(4), (len(yaw), 1, 1))
    result[:, 0, 0], result[:, 0, 1], result[:, 1, 0], result[:, 1, 1] = cos, -sin, sin, cos
    result[:, 0, 3], result[:, 1, 3] = (x + lane_m) * scale, (y - lane_m) * scale
    result[:, 2, 3] = scene.lidar_height_m
    return result


def travelled_m(motion: str, times_s: np.ndarray) -> np.ndarray:
    """How far along its route the rig is at these times."""
    if motion == "varying":
        rate_rad_s = 2 * np.pi / _SURGE_S
        return _TOP_SPEED_M_S / 2 * (times_s - np.sin(rate_rad_s * times_s) / rate_rad_s)
    if motion != "stop_and_go":
        return times_s * {"standing": 0.0, "hand_held": _WALK_M_S}.get(motion, _SPEED_M_S)
    period_s = _STOP_AND_GO[0][-1]
    knots_s = np.linspace(0, period_s, 2401)
    covered_m = _integral(np.interp(knots_s, *_STOP_AND_GO) * _SPEED_M_S, knots_s)
    laps, within_s = np.divmod(times_s, period_s)
    return laps * covered_m[-1] + np.interp(within_s, knots_s, covered_m)


def _small_moves(moves: np.ndarray) -> np.ndarray:
    """(N, 4, 4) of turns in degrees and shifts, (N, 6)."""
    from scipy.spatial.transform import Rotation

    result = np.tile(np.eye(4), (len(moves), 1, 1))
    turns = Rotation.from_rotvec(np.radians(moves[:, :3]))
    result[:, :3, :3], result[:, :3, 3] = np.stack([turns.apply(axis) for axis in np.eye(3)], -1), moves[:, 3:]
    return result


def _staircase(distance_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Left at one junction and right at the next, for ever, weaving in between. The first turn begins at once."""
    along_m, *path = _left_turn()
    legs, within_m = np.divmod(distance_m + (along_m[-1] - _CORNER_M) / 2 - 2, along_m[-1])
    x, y, yaw = (np.interp(within_m, along_m, values) for values in path)
    right = legs % 2 == 1  # a right turn is a left one mirrored in the diagonal
    start_m = legs * PITCH_M / 2
    x, y = start_m + np.where(right, y, x) - PITCH_M / 2, start_m + np.where(right, x, y)
    return x, y, np.where(right, np.pi / 2 - yaw, yaw)


@lru_cache(maxsize=1)
def _left_turn() -> tuple[np.ndarray, ...]:
    """Distance, x, y and yaw from the middle of one block, at the origin, to the middle of the next."""
    share = np.linspace(0, 1, round(PITCH_M / _STEP_M))
    corner = np.clip((share - 0.5) * PITCH_M / _CORNER_M + 0.5, 0, 1)
    weave = _WEAVE_RAD * np.sin(4 * np.pi * share) ** 3
    yaw = np.pi / 2 * (corner - np.sin(2 * np.pi * corner) / (2 * np.pi)) + weave
    x, y = _integral(np.cos(yaw), share), _integral(np.sin(yaw), share)
    length_m = PITCH_M / 2 / x[-1]  # the path is symmetric, so y ends there too
    return share * length_m, x * length_m, y * length_m, yaw


def _integral(values: np.ndarray, over: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum((values[1:] + values[:-1]) / 2 * np.diff(over)))
