"""Which sensor of a rig has moved, from the results of all its pairs of a camera and a LiDAR."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Iterable, Iterator, Mapping, Sequence

import numpy as np

from lcc_validator.geometry.pose import AXES, T_BODY_OPTICAL, angle_and_distance, from_vector, inverted, pose_error
from lcc_validator.verdict.result import with_two_causes
from lcc_validator.verdict.rule import TOLERANCE_STDS

CAMERA, LIDAR, EITHER = "camera", "lidar", "either"

_PRIOR_STD = np.repeat([30.0, 3.0], 3)  # Degrees and metres. So wide that it only holds what no pair can judge.
_STEP = 0.01  # For derivatives, in degrees and metres. OpenCV takes a much smaller turn for none.
_ITERATIONS = 4  # The fit is all but linear.


@dataclass(frozen=True, eq=False)
class Reading:
    """What one camera and one LiDAR say of the extrinsic between them."""

    sensors: Mapping[str, str]
    """Their topics, by `CAMERA` and `LIDAR`."""
    candidate: np.ndarray
    estimate: np.ndarray
    used: np.ndarray
    """(6,): the axes that were judged, and whose error has no second cause."""
    covariance: np.ndarray
    tolerance: np.ndarray
    """Both of the used axes alone."""

    @staticmethod
    def of(record: Mapping[str, Any]) -> Reading | None:
        """From a result's JSON; None if it has no axis to go by."""
        if record.get("estimate") is None:
            return None
        axes, doubted = record["axes"], with_two_causes(record["findings"])
        names = {name for name in AXES if axes[name]["status"] != "unjudged"} - doubted
        used = np.array([name in names for name in AXES])
        tolerance = np.array([axes[name]["tolerance"] for name in AXES if name in names])
        covariance = np.array(record["covariance"], float)[np.ix_(used, used)]
        # A tolerance at its floor allows for a bias that the covariance does not know of.
        covariance += np.diag(np.maximum((tolerance / TOLERANCE_STDS) ** 2 - covariance.diagonal(), 0))
        poses = np.array(record["candidate"]), np.array(record["estimate"])
        sensors = {kind: record[kind] for kind in (CAMERA, LIDAR)}
        return Reading(sensors, *poses, used, covariance, tolerance) if names else None

    def mended(self, kind: str, error: np.ndarray) -> np.ndarray:
        """The candidate without an error of one sensor: in the LiDAR's own axes, or in the camera's body axes."""
        undone = inverted(from_vector(error))
        return self.candidate @ undone if kind == LIDAR else T_BODY_OPTICAL.T @ undone @ T_BODY_OPTICAL @ self.candidate

    def residual(self, T_camera_lidar: np.ndarray) -> np.ndarray:
        return pose_error(T_camera_lidar, self.estimate)[self.used]

    def accepts(self, T_camera_lidar: np.ndarray) -> bool:
        return bool((np.abs(self.residual(T_camera_lidar)) <= self.tolerance).all())

    @property
    def is_off(self) -> bool:
        return not self.accepts(self.candidate)


def moved_sensors(records: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The sensors that account for the pairs that are off, each with its `sensor`, its `kind` and a `message`."""
    readings = [reading for reading in map(Reading.of, records) if reading]
    moved, unexplained = [], [reading for reading in readings if reading.is_off]
    for kind, sensor, pairs in _sensors(readings):
        if any(reading in unexplained for reading in pairs) and _share_an_error(pairs, kind):
            others = "cameras" if kind == LIDAR else "LiDARs"
            size = _size(common_error(pairs, kind))
            moved.append(
                _moved(kind, sensor, f"the {len(pairs)} {others} that can tell all show it off by the same {size}")
            )
            unexplained = [reading for reading in unexplained if reading not in pairs]
    return moved + [_one_of_the_pair(reading, readings) for reading in unexplained]


def common_error(readings: Sequence[Reading], kind: str) -> np.ndarray:
    """The error (6,) of the one sensor that these readings share which explains them best."""
    whiteners = [np.linalg.inv(np.linalg.cholesky(reading.covariance)) for reading in readings]

    def residuals(error: np.ndarray) -> np.ndarray:
        parts = (whiten @ each.residual(each.mended(kind, error)) for whiten, each in zip(whiteners, readings))
        return np.concatenate([*parts, error / _PRIOR_STD])

    error = np.zeros(6)
    for _ in range(_ITERATIONS):
        here = residuals(error)
        jacobian = np.stack([residuals(error + step) - here for step in _STEP * np.eye(6)], axis=1) / _STEP
        error = error - np.linalg.lstsq(jacobian, here, rcond=None)[0]
    return error


def _sensors(readings: Sequence[Reading]) -> Iterator[tuple[str, str, list[Reading]]]:
    """Each sensor with the pairs that it is part of."""
    for kind in (LIDAR, CAMERA):
        for sensor in dict.fromkeys(reading.sensors[kind] for reading in readings):
            yield kind, sensor, [reading for reading in readings if reading.sensors[kind] == sensor]


def _explains(evidence: Sequence[Reading], kind: str, readings: Iterable[Reading]) -> bool:
    error = common_error(evidence, kind)
    return all(reading.accepts(reading.mended(kind, error)) for reading in readings)


def _share_an_error(pairs: Sequence[Reading], kind: str) -> bool:
    """One error fits any pairs that judge different directions, so the others must also foretell one that is off."""
    off = [reading for reading in pairs if reading.is_off]
    foretold = (_explains([other for other in pairs if other is not one], kind, [one]) for one in off)
    return len(off) > 1 and _explains(pairs, kind, pairs) and any(foretold)


def _one_of_the_pair(reading: Reading, readings: Sequence[Reading]) -> dict[str, Any]:
    """A sensor is cleared if no error of its own would fit its other pairs as well as this one."""
    pairs_of = {kind: pairs for kind, _, pairs in _sensors(readings) if reading in pairs}
    cleared = [kind for kind, pairs in pairs_of.items() if not _explains(pairs, kind, pairs)]
    camera, lidar = reading.sensors[CAMERA], reading.sensors[LIDAR]
    size = _size(pose_error(reading.candidate, reading.estimate) * reading.used)
    if len(cleared) != 1:
        message = f"{camera} and {lidar} are {size} apart, and the other sensors cannot tell which of them has moved"
        return {"sensor": camera, "kind": EITHER, "message": message}
    other = cleared[0]
    kind, witnesses = (CAMERA, "cameras") if other == LIDAR else (LIDAR, "LiDARs")
    why = f"it is off from {reading.sensors[other]} by {size}, and the other {witnesses} do not show that error"
    if all(pair.is_off for pair in pairs_of[other]):
        why += f"; as none of them is right, {reading.sensors[other]} may have moved too"
    return _moved(kind, reading.sensors[kind], why)


def _moved(kind: str, sensor: str, why: str) -> dict[str, Any]:
    noun = "LiDAR" if kind == LIDAR else "camera"
    return {
        "sensor": sensor,
        "kind": kind,
        "message": f"the {noun} {sensor} is not where the calibration has it: {why}",
    }


def _size(error: np.ndarray) -> str:
    angle_deg, distance_m = angle_and_distance(error)
    return f"{angle_deg:.2f} deg and {100 * distance_m:.0f} cm"
