"""Slips of convention: what each does to a transform, and which of them explains an estimate."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import partial
from typing import Callable, Iterator

import numpy as np

from lcc_validator.geometry.pose import (
    T_BODY_OPTICAL,
    angle_and_distance,
    from_quaternion,
    from_vector,
    inverted,
    pose_error,
    rigid,
    to_quaternion,
)
from lcc_validator.verdict.findings.case import Case
from lcc_validator.verdict.result import Finding

# Sensors on one vehicle are no further apart than this.
_LONGEST_M = 6.0
# A translation that is in the wrong unit is absurd as it stands. One that is not may simply be wrong.
_ABSURDLY_LONG_M, _ABSURDLY_SHORT_M = 2.0, 0.02
# What may be left once a slip is undone, and what a calibration that is otherwise good leaves.
_LEFT_DEG, _LEFT_M = 10.0, 0.35
_USUAL_DEG, _USUAL_M = 0.3, 0.04
# A slip has to remove all but this share of the error. Of a small error it has to remove more, as chance could too.
_SHARE_LEFT, _SHARE_LEFT_OF_LITTLE = 0.3, 0.15
# In log odds: the cost of each slip, that of a rare one, and the margin within which a second account is mentioned.
_COMMON, _RARE, _CLOSE = 2.0, 3.0, 2.0


@dataclass(frozen=True)
class Slip:
    """One mistake, and how it is undone."""

    code: str
    fault: str
    undo: Callable[[np.ndarray], np.ndarray]
    cost: float = _COMMON


def _reordered(shift: int, T: np.ndarray) -> np.ndarray:
    return from_quaternion(np.roll(to_quaternion(T), shift), T[:3, 3])


def _reordered_inverse(shift: int, T: np.ndarray) -> np.ndarray:
    """Where the file held the camera's pose in the LiDAR's frame, as tf does."""
    return inverted(_reordered(shift, inverted(T)))


def _lidar_turned(turn_deg: tuple[float, float, float], T: np.ndarray) -> np.ndarray:
    return T @ from_vector([*turn_deg, 0, 0, 0])


def _scaled(factor: float, T: np.ndarray) -> np.ndarray:
    return rigid(T[:3, :3], factor * T[:3, 3])


_ORDERS = {
    -1: "the quaternion was written w x y z but read x y z w",
    1: "the quaternion was written x y z w but read w x y z",
}
_TURNS = (
    ((0, 0, 180), "turned 180 deg about its z axis (as os_sensor is from os_lidar)", _COMMON),
    ((0, 0, 90), "turned 90 deg about its z axis", _RARE),
    ((0, 0, -90), "turned 90 deg about its z axis", _RARE),
    ((180, 0, 0), "upside down, turned 180 deg about its x axis", _RARE),
    ((0, 180, 0), "upside down, turned 180 deg about its y axis", _RARE),
)
_FRAME_SLIPS = (
    Slip("inverted_transform", "the transform maps camera to LiDAR instead of LiDAR to camera", inverted),
    Slip("inverted_transform", "the rotation is transposed", lambda T: rigid(T[:3, :3].T, T[:3, 3]), _RARE),
    Slip(
        "body_frame",
        "the transform ends in the camera's body frame (x forward) instead of its optical frame (z forward)",
        lambda T: T_BODY_OPTICAL.T @ T,
    ),
    Slip(
        "body_frame",
        "the turn from the camera's body frame to its optical frame is applied twice",
        lambda T: T_BODY_OPTICAL @ T,
        _RARE,
    ),
    *(
        Slip("quaternion_order", fault, partial(undo, shift))
        for undo in (_reordered, _reordered_inverse)
        for shift, fault in _ORDERS.items()
    ),
    *(
        Slip("lidar_frame", f"the transform is for a LiDAR frame that is {how}", partial(_lidar_turned, turn), cost)
        for turn, how, cost in _TURNS
    ),
)
_TOO_LONG = tuple(
    Slip("translation_units", f"the translation is in {unit} instead of metres", partial(_scaled, factor), cost)
    for unit, factor, cost in (
        ("millimetres", 1e-3, _COMMON),
        ("centimetres", 1e-2, _COMMON),
        ("inches", 0.0254, _RARE),
    )
)
_TOO_SHORT = tuple(
    Slip(
        "translation_units",
        f"the translation was in metres already when it was divided by {factor}",
        partial(_scaled, factor),
        _RARE,
    )
    for factor in (100, 1000)
)


@dataclass(frozen=True, eq=False)
class Account:
    """Slips that may have been made, and the extrinsic with all of them undone."""

    slips: tuple[Slip, ...]
    T_camera_lidar: np.ndarray

    @property
    def codes(self) -> frozenset[str]:
        return frozenset(slip.code for slip in self.slips)

    def then(self, slip: Slip) -> Account:
        return Account((*self.slips, slip), slip.undo(self.T_camera_lidar))


def accounts(T_camera_lidar: np.ndarray) -> Iterator[Account]:
    """Up to two slips of frame or direction, each with or without one of units, that leave a plausible extrinsic."""
    given, length_m = Account((), T_camera_lidar), np.linalg.norm(T_camera_lidar[:3, 3])
    units = _TOO_LONG if length_m > _ABSURDLY_LONG_M else _TOO_SHORT if 0 < length_m < _ABSURDLY_SHORT_M else ()
    for start in (given, *map(given.then, units)):
        if np.linalg.norm(start.T_camera_lidar[:3, 3]) < _LONGEST_M:
            yield from [start] if start.slips else []
            yield from map(start.then, _FRAME_SLIPS)
            pairs = itertools.permutations(_FRAME_SLIPS, 2)
            yield from (start.then(a).then(b) for a, b in pairs if a.code != b.code and a.cost == b.cost == _COMMON)


def slips_undone(case: Case, T_camera_lidar: np.ndarray, std: np.ndarray) -> tuple[Case, tuple[Finding, ...]]:
    """The slips, if any, that part a calibration from an estimate with this spread, and the case without them."""
    calibration, estimate = case.stored, case.as_stored(T_camera_lidar)
    usual = np.array([_USUAL_DEG, _USUAL_M]) + angle_and_distance(std)
    error = angle_and_distance(pose_error(calibration.T_camera_lidar, estimate))
    if (_SHARE_LEFT * error < usual / 2).all():
        return case, ()
    fitting = [
        account for account in accounts(calibration.T_camera_lidar) if _explains(account, estimate, error, usual)
    ]
    fitting = [account for account in fitting if not any(_embellishes(account, other, estimate) for other in fitting)]
    ranked = sorted(((_cost(account, estimate, usual), account) for account in fitting), key=lambda pair: pair[0])
    if not ranked:
        return case, ()
    least, best = ranked[0]
    rivals = [account for cost, account in ranked if cost < least + _CLOSE and account.codes != best.codes]
    case = case.with_extrinsic(best.T_camera_lidar)
    left = _left(best, estimate)
    details = {
        "left_deg": float(left[0]),
        "left_m": float(left[1]),
        "alike": sorted({"+".join(sorted(r.codes)) for r in rivals}),
    }
    return case, tuple(
        Finding(slip.code, _sentence(slip, best, left, rivals), "fail", case.calibration, details)
        for slip in best.slips
    )


def _left(account: Account, estimate: np.ndarray) -> np.ndarray:
    return angle_and_distance(pose_error(account.T_camera_lidar, estimate))


def _explains(account: Account, estimate: np.ndarray, error: np.ndarray, usual: np.ndarray) -> bool:
    left = _left(account, estimate)
    if (left > np.array([_LEFT_DEG, _LEFT_M]) + usual).any():
        return False
    if account.codes == {"translation_units"}:
        # Any long translation shrinks to about zero, which says nothing unless it points the right way.
        return bool(left[1] < _SHARE_LEFT * error[1] and left[1] < np.linalg.norm(estimate[:3, 3]) / 2 + usual[1])
    if error[0] > _LEFT_DEG / _SHARE_LEFT:
        return True
    # Some slips hardly turn the rotation: inverting a half turn, or reordering a quaternion whose terms are all alike,
    # as a forward camera's are. One such slip must mend what is wrong, and leave no more than a good calibration does.
    mended = (left < _SHARE_LEFT_OF_LITTLE * error) & (usual < _SHARE_LEFT * error)
    return len(account.codes - {"translation_units"}) == 1 and bool(mended.any() and (left < 2 * usual).all())


def _embellishes(account: Account, simpler: Account, estimate: np.ndarray) -> bool:
    """Whether an account adds a slip to another without mending most of what that leaves."""
    if not simpler.codes < account.codes:
        return False
    return not (_left(account, estimate) < _SHARE_LEFT * _left(simpler, estimate)).any()


def _cost(account: Account, estimate: np.ndarray, usual: np.ndarray) -> float:
    """Negative log odds, where an error in three dimensions is as likely of one order of magnitude as the next."""
    return sum(slip.cost for slip in account.slips) + 3 * math.log(np.prod(_left(account, estimate) + usual))


def _sentence(slip: Slip, account: Account, left: np.ndarray, rivals: list[Account]) -> str:
    together = "this" if len(account.slips) == 1 else f"this and {', '.join(sorted(account.codes - {slip.code}))}"
    distance = f"{left[0]:.1f} deg and {100 * left[1]:.0f} cm"
    text = f"{slip.fault}: with {together} put right, the calibration is {distance} from what the data show"
    if rivals:
        text += f" (much the same matrix results if {' and '.join(other.fault for other in rivals[0].slips)})"
    return f"{text[0].upper()}{text[1:]}."
