"""Convention errors: what each does to a transform, and which of them explains an estimate."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Callable, Iterator

import numpy as np

from lcc_validator.alignment.estimate import Estimate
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
from lcc_validator.limits import SEARCH_RANGE
from lcc_validator.verdict.result import Candidate, Finding, Result
from lcc_validator.verdict.rule import unjudged
from lcc_validator.verdict.statistics import Statistics

# Translations.
_LONGEST_M = 6.0  # Sensors on one vehicle are no further apart than this.
_ABSURDLY_LONG_M, _ABSURDLY_SHORT_M = 2.0, 0.02  # Between these it may simply be wrong, and is in no wrong unit.

# What undoing an error may leave. It is never more than the search range.
_USUAL_DEG, _USUAL_M = 0.3, 0.04  # What a calibration that is otherwise good leaves.
_SHARE_LEFT, _SHARE_LEFT_OF_LITTLE = 0.3, 0.15  # Of the error. A small one must shrink more, as chance could too.
_FAR_OFF_DEG = 30.0  # Past this turn, the six components of an error no longer describe six separate faults.

# In log odds: the cost of a common error and of a rare one, and the margin within which a rival is mentioned.
_COMMON, _RARE, _CLOSE = 2.0, 3.0, 2.0


@dataclass(frozen=True)
class ConventionError:
    """One convention error, and how it is undone."""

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


def _of_units(how: str, factor: float, cost: float) -> ConventionError:
    def undo(T: np.ndarray) -> np.ndarray:
        return rigid(T[:3, :3], factor * T[:3, 3])

    return ConventionError("translation_units", f"the translation is {how}", undo, cost)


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
_FOR_LIDAR = "the transform is for a LiDAR frame that is "
_BODY_FRAME = "the transform ends in the camera's body frame (x forward) instead of its optical frame (z forward)"
_TURNED_TWICE = "the turn from the camera's body frame to its optical frame is applied twice"
_OF_FRAMES = (
    ConventionError("inverted_transform", "the transform maps camera to LiDAR instead of LiDAR to camera", inverted),
    ConventionError("inverted_transform", "the rotation is transposed", lambda T: rigid(T[:3, :3].T, T[:3, 3]), _RARE),
    ConventionError("body_frame", _BODY_FRAME, lambda T: T_BODY_OPTICAL.T @ T),
    ConventionError("body_frame", _TURNED_TWICE, lambda T: T_BODY_OPTICAL @ T, _RARE),
    *(
        ConventionError("quaternion_order", fault, partial(undo, shift))
        for undo in (_reordered, _reordered_inverse)
        for shift, fault in _ORDERS.items()
    ),
    *(ConventionError("lidar_frame", _FOR_LIDAR + how, partial(_lidar_turned, by), cost) for by, how, cost in _TURNS),
)
_TOO_LONG = (
    _of_units("in millimetres instead of metres", 1e-3, _COMMON),
    _of_units("in centimetres instead of metres", 1e-2, _COMMON),
    _of_units("in inches instead of metres", 0.0254, _RARE),
)
_TOO_SHORT = tuple(_of_units(f"in metres that were divided by {by}", by, _RARE) for by in (100, 1000))


@dataclass(frozen=True, eq=False)
class Explanation:
    """Errors that may have been made, and the extrinsic with all of them undone."""

    errors: tuple[ConventionError, ...]
    T_camera_lidar: np.ndarray

    @property
    def codes(self) -> frozenset[str]:
        return frozenset(mistake.code for mistake in self.errors)

    def then(self, mistake: ConventionError) -> Explanation:
        return Explanation((*self.errors, mistake), mistake.undo(self.T_camera_lidar))


def explanations(T_camera_lidar: np.ndarray) -> Iterator[Explanation]:
    """Up to two errors of frame or direction, each with or without one of units, that leave a plausible extrinsic."""
    given, length_m = Explanation((), T_camera_lidar), np.linalg.norm(T_camera_lidar[:3, 3])
    units = _TOO_LONG if length_m > _ABSURDLY_LONG_M else _TOO_SHORT if 0 < length_m < _ABSURDLY_SHORT_M else ()
    for start in (given, *map(given.then, units)):
        if np.linalg.norm(start.T_camera_lidar[:3, 3]) < _LONGEST_M:
            yield from [start] if start.errors else []
            yield from map(start.then, _OF_FRAMES)
            pairs = itertools.permutations(_OF_FRAMES, 2)
            yield from (start.then(a).then(b) for a, b in pairs if a.code != b.code and a.cost == b.cost == _COMMON)


def extrinsics_meant(candidate: Candidate) -> list[np.ndarray]:
    """What the candidate would be, for the images as they are, under each explanation."""
    meant = (candidate.with_extrinsic(each.T_camera_lidar) for each in explanations(candidate.stored.T_camera_lidar))
    return [other.calibration.T_camera_lidar for other in meant]


def explained_by_convention(found: Estimate, candidate: Candidate) -> bool:
    covariance = Statistics(found.objective, found.best).covariance(found.rivals)
    return bool(undone(candidate, found.best.pose, np.sqrt(np.diag(covariance)))[1])


def with_convention_errors(result: Result, candidate: Candidate) -> tuple[Result, Candidate]:
    """A result that has an estimate, with a finding for each such error; and the candidate without them."""
    assert result.T_camera_lidar is not None and result.covariance is not None
    corrected, findings = undone(candidate, result.T_camera_lidar, np.sqrt(np.diag(result.covariance)))
    axes, reason = dict(result.axes), "the transform is so far off that one axis alone means nothing"
    for name, axis in result.axes.items():
        if findings and result.turn_deg >= _FAR_OFF_DEG and axis.status in ("pass", "warn"):
            axes[name] = replace(unjudged(name, axis, reason), advice="Check the corrected one.")
    return replace(result, axes=axes).with_findings(*findings), corrected


def undone(candidate: Candidate, T_camera_lidar: np.ndarray, std: np.ndarray) -> tuple[Candidate, list[Finding]]:
    """The candidate without the errors, if any, that part it from an estimate with this spread, and their findings."""
    given, estimate = candidate.stored.T_camera_lidar, candidate.as_stored(T_camera_lidar)
    usual = np.array([_USUAL_DEG, _USUAL_M]) + angle_and_distance(std)
    error = angle_and_distance(pose_error(given, estimate))
    if (_SHARE_LEFT * error < usual / 2).all():
        return candidate, []
    fitting = [each for each in explanations(given) if _explains(each, estimate, error, usual)]
    costs = {
        each: _cost(each, estimate, usual)
        for each in fitting
        if not any(_embellishes(each, other, estimate) for other in fitting)
    }
    if not costs:
        return candidate, []
    best, *others = sorted(costs, key=costs.__getitem__)
    rivals = [other for other in others if costs[other] < costs[best] + _CLOSE and other.codes != best.codes]
    corrected, left = candidate.with_extrinsic(best.T_camera_lidar), _left(best, estimate)
    alike = sorted({"+".join(sorted(rival.codes)) for rival in rivals})
    details = {"left_deg": float(left[0]), "left_m": float(left[1]), "alike": alike}
    sentences = {each.code: _sentence(each, best, left, rivals) for each in best.errors}
    return corrected, [Finding(code, text, "fail", corrected.calibration, details) for code, text in sentences.items()]


def _left(explanation: Explanation, estimate: np.ndarray) -> np.ndarray:
    return angle_and_distance(pose_error(explanation.T_camera_lidar, estimate))


def _explains(explanation: Explanation, estimate: np.ndarray, error: np.ndarray, usual: np.ndarray) -> bool:
    left = _left(explanation, estimate)
    if not SEARCH_RANGE.covers(*(left - usual)):
        return False
    if explanation.codes == {"translation_units"}:
        # Any long translation shrinks to about zero, which says nothing unless it points the right way.
        return bool(left[1] < _SHARE_LEFT * error[1] and left[1] < np.linalg.norm(estimate[:3, 3]) / 2 + usual[1])
    if error[0] > SEARCH_RANGE.deg / _SHARE_LEFT:
        return True
    # Some errors hardly turn the rotation: inverting a half turn, or reordering a quaternion whose terms are all alike,
    # as a forward camera's are. One such error must mend what is wrong, and leave no more than a good calibration does.
    mended = (left < _SHARE_LEFT_OF_LITTLE * error) & (usual < _SHARE_LEFT * error)
    return len(explanation.codes - {"translation_units"}) == 1 and bool(mended.any() and (left < 2 * usual).all())


def _embellishes(explanation: Explanation, simpler: Explanation, estimate: np.ndarray) -> bool:
    """Whether an explanation adds an error to another without mending most of what that leaves."""
    if not simpler.codes < explanation.codes:
        return False
    return not (_left(explanation, estimate) < _SHARE_LEFT * _left(simpler, estimate)).any()


def _cost(explanation: Explanation, estimate: np.ndarray, usual: np.ndarray) -> float:
    """Negative log odds, where an error in three dimensions is as likely of one order of magnitude as the next."""
    left = _left(explanation, estimate) + usual
    return sum(error.cost for error in explanation.errors) + 3 * math.log(np.prod(left))


def _sentence(mistake: ConventionError, explanation: Explanation, left: np.ndarray, rivals: list[Explanation]) -> str:
    together = " and ".join(["this", *sorted(explanation.codes - {mistake.code})])
    distance = f"{left[0]:.1f} deg and {100 * left[1]:.0f} cm"
    text = f"{mistake.fault}: with {together} put right, the calibration is {distance} from what the data show"
    if rivals:
        text += f" (much the same matrix results if {' and '.join(other.fault for other in rivals[0].errors)})"
    return f"{text[0].upper()}{text[1:]}."
