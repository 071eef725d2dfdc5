"""Correcting a calibration without doing harm."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from lcc_validator.alignment.fine_fit import fine_fit
from lcc_validator.alignment.terms.edges import EdgeTerm
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES, from_vector, perturbed, pose_error
from lcc_validator.settings import Settings
from lcc_validator.verdict.findings.mirrored import MIRRORED
from lcc_validator.verdict.findings.scale import CLOUD_SCALE
from lcc_validator.verdict.judge import axes_of
from lcc_validator.verdict.result import FORMAT_VERSION, Axis, Result
from lcc_validator.verdict.rule import CAP_FLOORS, floors
from lcc_validator.verdict.statistics import MIN_CONTROL, Statistics

# A loosely pinned axis is corrected if its own error, or the typical one of its kind, is so many standard deviations.
_OWN_ERROR, _TYPICAL_ERROR = 2.0, 1.5
_UNCHANGED = "no axis that the data can judge is outside its tolerance"
_IN_DOUBT = "what is outside its tolerance may not be the fault of the mount"
_CORRECTED = "the fault that was found is put right, and no more was needed"
_REFINED = "the new pose wins by {:.1f} standard deviations on evidence that it was not fitted to"
_NO_GAIN = "no other pose wins clearly on evidence that it was not fitted to"
_MIRRORED = "the data must be put right first"
_NOTHING_JUDGED = "these data can judge no axis"


@dataclass(frozen=True, eq=False)
class Refinement:
    """A corrected calibration, or why there is none."""

    before: Result
    """The verdict on the calibration as given."""
    reason: str
    for_images: Calibration | None = None
    """The new calibration for the images as they are; None where nothing can be trusted."""
    after: dict[str, Axis] = field(default_factory=dict)
    """What a check on the same data reads of the new calibration."""
    kept: tuple[str, ...] = ()
    """The axes that keep the given value because the data cannot pin them."""
    changed: bool = False
    stored: Calibration | None = None
    """The given calibration, if it describes raw images while these are rectified."""
    guessed: bool = True
    """False where no extrinsic was given, so that `before` is about a stand-in."""
    doubts: tuple[str, ...] = ()
    """A sentence for each thing that the data leave open. They are written into the calibration's file."""

    @property
    def calibration(self) -> Calibration | None:
        """What to store."""
        new, stored = self.for_images, self.stored
        if new is None or stored is None or new.camera != self.before.calibration.camera:
            return new
        if not self.changed:
            return stored
        return replace(stored.with_extrinsic(new.T_camera_lidar, rectified=True), time_offset_s=new.time_offset_s)

    @property
    def needs_more(self) -> bool:
        """Whether a fault of the lens, the clock or the data may be there, which a new extrinsic does not mend."""
        codes = "lens_mismatch", "time_offset", CLOUD_SCALE, MIRRORED
        return any(finding.code in codes for finding in self.before.findings)

    def to_json(self) -> dict[str, Any]:
        """Plain values, ready for `json.dumps`."""
        return {
            "format_version": FORMAT_VERSION,
            "changed": self.changed,
            "reason": self.reason,
            "kept": list(self.kept),
            "doubts": list(self.doubts),
            "T_camera_lidar": None if self.calibration is None else self.calibration.T_camera_lidar.tolist(),
            "before": self.before.to_json() if self.guessed else None,
            "after": {name: asdict(axis) for name, axis in self.after.items()},
        }


def refined(result: Result, settings: Settings) -> Refinement:
    """Correct the calibration that a result is about."""
    if result.T_camera_lidar is None:
        return Refinement(result, _NOTHING_JUDGED)
    if mirrors := tuple(finding.message for finding in result.findings if finding.code == MIRRORED):
        # Which sensor is at fault is never certain, and a pose that is fitted for the wrong one would absorb that.
        return Refinement(result, _MIRRORED, result.calibration, result.axes, AXES, doubts=mirrors)
    meant = result.corrected
    axes = result.axes if meant is result.calibration else axes_of(result, meant.T_camera_lidar, settings)
    unjudged = np.array([axis.status == "unjudged" for axis in axes.values()])
    if unjudged.all():
        return Refinement(result, _NOTHING_JUDGED)
    given, doubts = _with_fitted_offset(meant, result), _Doubts.of(result)
    if not any(axis.status in ("warn", "fail") for axis, doubted in zip(axes.values(), doubts.axes) if not doubted):
        changed = given is not result.calibration
        reason = _CORRECTED if changed else _IN_DOUBT if doubts.messages else _UNCHANGED
        after, kept = doubts.applied_to(axes), _names(unjudged | doubts.axes)
        return Refinement(result, reason, given, after, kept, changed, doubts=doubts.messages)

    # What a second cause explains is taken off the given pose, and put back onto the new one.
    start = _at_offset(result.T_camera_lidar, _offset(given.T_camera_lidar, result.T_camera_lidar) - doubts.explained)
    error = _offset(start, result.T_camera_lidar)
    kept = _left_alone(result, axes, error, settings) | doubts.axes
    assert result.estimate is not None
    statistics = Statistics(result.estimate.objective, result.estimate.best)
    pose = _best_pose(result, statistics, error, kept)
    gain = statistics.gain(pose, start)
    if gain < MIN_CONTROL:
        return Refinement(result, _NO_GAIN)
    pose = _at_offset(result.T_camera_lidar, _offset(pose, result.T_camera_lidar) + doubts.explained)
    after, calibration = doubts.applied_to(axes_of(result, pose, settings)), replace(given, T_camera_lidar=pose)
    return Refinement(result, _REFINED.format(gain), calibration, after, _names(kept), True, doubts=doubts.messages)


class _Doubts(NamedTuple):
    """What the findings that give two causes come to."""

    axes: np.ndarray
    explained: np.ndarray
    messages: tuple[str, ...]

    @staticmethod
    def of(result: Result) -> _Doubts:
        findings = [finding for finding in result.findings if finding.details.get("separable") is False]
        axes = np.array([any(name in finding.details["axes"] for finding in findings) for name in AXES])
        explained = sum((finding.explains for finding in findings if finding.explains is not None), np.zeros(6))
        return _Doubts(axes, explained, tuple(finding.message for finding in findings))

    def applied_to(self, axes: dict[str, Axis]) -> dict[str, Axis]:
        return {name: axis.at_worst_warning() if name in _names(self.axes) else axis for name, axis in axes.items()}


def _with_fitted_offset(calibration: Calibration, result: Result) -> Calibration:
    """The pose is right only together with the clock offset that it was fitted with."""
    for finding in result.findings:
        if finding.details.get("separable") and finding.details.get("time_offset") is not None:
            return replace(calibration, time_offset_s=round(finding.details["time_offset"], 4))
    return calibration


def _left_alone(result: Result, axes: dict[str, Axis], error: np.ndarray, settings: Settings) -> np.ndarray:
    """The axes that the data pin only loosely, unless they are still a better guide than a calibration so far off."""
    assert result.covariance is not None and result.T_camera_lidar is not None
    std, floor = np.sqrt(np.diag(result.covariance)), floors(settings)
    status, controls = np.array([axes[name].status for name in AXES]), result.evidence["controls"]
    loose = (status == "unjudged") | ((status == "pass") & (2 * std > floor))
    typical_error = np.repeat(np.sqrt(np.maximum(error**2 - std**2, 0).reshape(2, 3).mean(1)), 3)
    far_off = (np.abs(error) > _OWN_ERROR * std) | (typical_error > _TYPICAL_ERROR * std)
    seen = np.array([controls[name] >= MIN_CONTROL for name in AXES]) & (2 * std < CAP_FLOORS * floor)
    # Where the edges alone would have judged an axis, stereo depth or a doubt about the lens has spoken against them.
    by_edges = axes_of(result, _at_offset(result.T_camera_lidar, error), settings)
    contested = status != [by_edges[name].status for name in AXES]
    # One that passes is not moved by more than a floor on a reading that may be all noise.
    return loose & (contested | ~(far_off & seen)) | ((status == "pass") & (np.abs(error) > floor))


def _best_pose(result: Result, statistics: Statistics, error: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The estimate with the kept axes at the given values, and the others as they are best with those."""
    found = result.estimate
    assert found is not None and result.covariance is not None
    (edges, *_), model = found.objective.terms, found.objective.model
    # A value that the data contradict would only spoil the other axes.
    held = kept & (np.abs(error) < 3 * np.sqrt(np.diag(result.covariance)))
    start = model.moved(found.best, statistics.best_step(error, held)[None])
    pose = fine_fit(edges, model, start, held) if isinstance(edges, EdgeTerm) else None
    if pose is None or (np.abs(pose_error(pose, start.pose)) > [axis.tolerance for axis in result.axes.values()]).any():
        pose = start.pose
    return _at_offset(found.best.pose, np.where(kept, error, _offset(pose, found.best.pose)))


def _offset(pose: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """As `pose_error`, but with the shift along the origin's axes, so that a turn leaves the camera where it is."""
    error = pose_error(pose, origin)
    return np.append(error[:3], error[3:] @ from_vector(error)[:3, :3])


def _at_offset(origin: np.ndarray, offset: np.ndarray) -> np.ndarray:
    return perturbed(origin, np.append(offset[:3], from_vector(offset)[:3, :3] @ offset[3:]))


def _names(which: np.ndarray) -> tuple[str, ...]:
    return tuple(name for name, chosen in zip(AXES, which) if chosen)
