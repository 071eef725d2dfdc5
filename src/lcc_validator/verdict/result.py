"""What a check is about, and what it says."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Iterable, Mapping

import numpy as np

from lcc_validator.alignment.estimate import Estimate
from lcc_validator.frames.readings import Reading
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES, angle_and_distance, pose_error

FORMAT_VERSION = 1
"""Of the JSON. It rises when a key is removed or changes its meaning."""
VERDICTS = ("pass", "inconclusive", "warn", "fail")
"""From best to worst."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A calibration as it is stored, and whether the images that it is judged on are taken to be rectified."""

    stored: Calibration
    rectified: bool = False
    exact_clock: bool = False
    """Whether someone vouches for the stamps, so that the clock is no cause."""

    @property
    def calibration(self) -> Calibration:
        """For those images."""
        return self.stored.for_images(rectified=self.rectified)

    def with_extrinsic(self, stored_T_camera_lidar: np.ndarray) -> Candidate:
        return replace(self, stored=replace(self.stored, T_camera_lidar=stored_T_camera_lidar))

    def as_stored(self, T_camera_lidar: np.ndarray) -> np.ndarray:
        """An extrinsic without the turn that rectification adds."""
        return self.stored.with_extrinsic(T_camera_lidar, rectified=self.rectified).T_camera_lidar


@dataclass(frozen=True)
class Axis:
    """The reading of one axis. Its figures are None where nothing was measured, and no more than a hint if unjudged."""

    status: str
    """`pass`, `warn`, `fail` or `unjudged`."""
    unit: str
    error: float | None = None
    std: float | None = None
    tolerance: float | None = None
    shift_px: float | None = None
    """How far this error alone moves a typical edge in the image."""
    reason: str = ""
    """Why it is unjudged."""
    advice: str = ""
    """What to record instead."""
    bound: float | None = None
    """If it is unjudged: the largest error that the data leave possible. This is as binding as a pass."""
    progress: float | None = None
    """If it is unjudged: about what share, from 0 to 1, these data are of those that it needs."""

    def at_worst_warning(self) -> Axis:
        return replace(self, status="warn") if self.status == "fail" else self

    @property
    def size(self) -> str:
        """The error, for a sentence."""
        assert self.error is not None
        return f"{self.error:+.2f} deg" if self.unit == "deg" else f"{100 * self.error:+.0f} cm"


@dataclass(frozen=True, eq=False)
class Finding:
    """A cause that the data point to."""

    code: str
    message: str
    verdict: str = "pass"
    """The result's verdict is no better than this."""
    calibration: Calibration | None = None
    """The corrected calibration, where there is one, for the images as they are."""
    details: dict[str, Any] = field(default_factory=dict)
    """The figures behind the message, as plain values."""
    explains: np.ndarray | None = None
    """Where it names a second cause: the error along the axes that this would explain in the mount's place."""

    def to_json(self) -> dict[str, Any]:
        plain = {"code": self.code, "message": self.message, "verdict": self.verdict, **self.details}
        if self.calibration is None:
            return plain
        camera, extrinsic = self.calibration.camera, self.calibration.T_camera_lidar.tolist()
        lens = {"distortion_model": camera.lens.model, "D": list(camera.lens.coefficients)}
        return {**plain, "T_camera_lidar": extrinsic, "K": camera.K.tolist(), **lens}


@dataclass(frozen=True, eq=False)
class Result:
    """The verdict on one calibration."""

    calibration: Calibration
    """The one that was judged, for the images as they are."""
    axes: dict[str, Axis]
    asked: tuple[str, ...] = AXES
    """The axes that the verdict is about."""
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    """What was assumed."""
    T_camera_lidar: np.ndarray | None = None
    """The estimate from the data; None where no extrinsic stands out."""
    covariance: np.ndarray | None = None
    """(6, 6) of the errors, in the order and units of the axes."""
    evidence: dict[str, Any] = field(default_factory=dict)
    """Counts and test statistics, as plain values."""
    estimate: Estimate | None = field(default=None, repr=False)
    """The search's own record, trusted or not. It holds every frame's maps, so drop it before pickling."""
    reading: Reading | None = None
    """How the input was read, with the calibration as it is stored under that reading."""

    @property
    def verdict(self) -> str:
        statuses = [self.axes[name].status.replace("unjudged", "inconclusive") for name in self.asked]
        return max(statuses + [finding.verdict for finding in self.findings], key=VERDICTS.index)

    @property
    def alarms(self) -> set[str]:
        """The axes that warn or fail."""
        return {name for name, axis in self.axes.items() if axis.status in ("warn", "fail")}

    @property
    def turn_deg(self) -> float:
        """How far the calibration is turned from the estimate; zero without one."""
        estimate = self.calibration.T_camera_lidar if self.T_camera_lidar is None else self.T_camera_lidar
        return float(angle_and_distance(pose_error(self.calibration.T_camera_lidar, estimate))[0])

    @property
    def corrected(self) -> Calibration:
        """The judged calibration with every convention error and lens fault put right, and not otherwise refined."""
        return [self.calibration, *(finding.calibration for finding in self.findings if finding.calibration)][-1]

    def with_two_causes(self, finding: Finding) -> Result:
        """With a finding whose `axes` have a second cause. They keep their readings, and only warn."""
        axes = {**self.axes, **{name: self.axes[name].at_worst_warning() for name in finding.details["axes"]}}
        return replace(self, axes=axes).with_findings(finding)

    def with_notes(self, *more: str) -> Result:
        return replace(self, notes=(*self.notes, *more))

    def with_findings(self, *more: Finding) -> Result:
        return replace(self, findings=(*self.findings, *more))

    def to_json(self) -> dict[str, Any]:
        """Plain values, ready for `json.dumps`."""
        return {
            "format_version": FORMAT_VERSION,
            "verdict": self.verdict,
            "axes": {name: asdict(axis) for name, axis in self.axes.items()},
            "asked": list(self.asked),
            "findings": [finding.to_json() for finding in self.findings],
            "notes": list(self.notes),
            "reading": dict(self.reading.answers) if self.reading else {},
            "candidate": self.calibration.T_camera_lidar.tolist(),
            "estimate": None if self.T_camera_lidar is None else self.T_camera_lidar.tolist(),
            "covariance": None if self.covariance is None else self.covariance.tolist(),
            "evidence": self.evidence,
        }


def with_two_causes(findings: Iterable[Mapping[str, Any]]) -> set[str]:
    """The axes whose error something other than the mount explains as well, by the findings in a result's JSON."""
    return {name for finding in findings if finding.get("separable") is False for name in finding["axes"]}
