"""Refining all the cameras of a recording, and mending the links of the sensors that have moved."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Mapping, Sequence

import numpy as np

from lcc_validator import pipeline
from lcc_validator.api import options_for
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES, inverted, pose_error
from lcc_validator.io.calibrations.mounts import Ends, Mounts, route_of
from lcc_validator.io.calibrations.records import Chain
from lcc_validator.io.recorded_rig import RecordedRig
from lcc_validator.io.recording import Recording
from lcc_validator.rig_work import for_each_pair
from lcc_validator.settings import Settings
from lcc_validator.verdict.moved import CAMERA, LIDAR, Reading, common_error, moved_sensors
from lcc_validator.verdict.refinement import Refinement
from lcc_validator.verdict.result import Axis
from lcc_validator.verdict.rule import floors, rule

_STILL_OFF = "the joint that was changed moves other sensors too, and leaves {} off on {}"


@dataclass(frozen=True, eq=False)
class RefinedPair:
    """One camera's refinement against one LiDAR, without the maps of its frames."""

    recording: Recording
    refinement: Refinement
    best_frame: tuple[str, Twist | None] | None
    """The name and the motion of the one that had most edges in view."""

    @property
    def given(self) -> np.ndarray:
        """`T_camera_lidar`, for the images as they are."""
        return self.refinement.before.calibration.T_camera_lidar

    @property
    def new(self) -> np.ndarray | None:
        """The refined one, if it is another."""
        new = self.refinement.for_images
        return None if new is None or np.allclose(new.T_camera_lidar, self.given, atol=1e-9) else new.T_camera_lidar

    @property
    def record(self) -> dict[str, Any]:
        """Its check's result, in which the refined pose is the estimate and the axes that were kept have no say."""
        record = self.refinement.before.to_json()
        record.update({CAMERA: self.recording.image_topic, LIDAR: self.recording.cloud_topic})
        if self.refinement.calibration is None or not self.refinement.guessed:
            record["estimate"] = None
        elif self.new is not None:
            record["estimate"] = self.new
        for name in self.refinement.kept:
            record["axes"][name]["status"] = "unjudged"
        return record

    def frame(self) -> Frame:
        assert self.best_frame is not None
        name, twist = self.best_frame
        return replace(next(pair for pair in self.recording.pairs if pair.name == name).frame(), twist=twist)


def refine_each(
    rig: RecordedRig, calibrations: Mapping[str, Calibration], settings: Settings, max_frames: int
) -> dict[str, RefinedPair]:
    """Each pair by itself."""
    work = partial(_refined, calibrations, rig.unguessed, settings, max_frames)
    done = for_each_pair(rig, work, max_frames)
    return {name: RefinedPair(rig.recordings[name], *values) for name, values in done.items()}


def mend(
    pairs: Mapping[str, RefinedPair], chains: Mapping[str, Chain], mounts: Mounts, settings: Settings
) -> tuple[dict[str, RefinedPair], list[dict[str, Any]]]:
    """Move the mounts. Gives the pairs as the new links have them, and the `moved_sensors`."""
    moved = moved_sensors(pair.record for pair in pairs.values()) if len(pairs) > 1 else []
    lidars = {each["sensor"] for each in moved if each["kind"] == LIDAR}
    chains = {name: chain for name, chain in chains.items() if name in pairs}
    first_on_link: dict[Ends, str] = {}
    for name, chain in chains.items():
        if pairs[name].new is not None:
            link = mounts.of_lidar(chain) if pairs[name].recording.cloud_topic in lidars else None
            first_on_link.setdefault(link or mounts.of_camera(chain), name)
    for link, first in first_on_link.items():
        others = [pairs[name] for name, chain in chains.items() if name != first and link in route_of(chain)]
        mounts.move(chains[first], link, inverted(pairs[first].given) @ _agreed(pairs[first], others))
    poses = {name: pairs[name].given @ mounts.change_of(chain) for name, chain in chains.items()}
    return {name: _at(pair, poses[name], settings) if name in poses else pair for name, pair in pairs.items()}, moved


def _refined(
    calibrations: Mapping[str, Calibration],
    unguessed: Sequence[str],
    settings: Settings,
    max_frames: int,
    name: str,
    recording: Recording,
) -> tuple[Refinement, tuple[str, Twist | None] | None]:
    options = replace(options_for(recording, settings), max_frames=max_frames)
    refinement = pipeline.refine(recording, calibrations[name], options, guessed=name not in unguessed)
    best_frame = None
    if refinement.calibration is not None and (found := refinement.before.estimate):
        features = found.objective.frames[int(np.bincount(found.objective.frame).argmax())]
        best_frame = features.name, features.twist
    return replace(refinement, before=replace(refinement.before, estimate=None)), best_frame


def _agreed(pair: RefinedPair, others: Sequence[RefinedPair]) -> np.ndarray:
    """A pair's new extrinsic, with a say for the other pairs that the same link moves."""
    own, *readings = (Reading.of(each.record) for each in (pair, *others))
    for kind in (LIDAR, CAMERA):
        sharing = [each for each in readings if own and each and each.sensors[kind] == own.sensors[kind]]
        if own and sharing:
            return own.mended(kind, common_error([own, *sharing], kind))
    assert pair.new is not None
    return pair.new


def _at(pair: RefinedPair, T_camera_lidar: np.ndarray, settings: Settings) -> RefinedPair:
    """Where a link serves several pairs, none gets quite the extrinsic that it would have chosen."""
    old = pair.refinement
    if old.for_images is None or np.allclose(T_camera_lidar, old.for_images.T_camera_lidar, atol=1e-7):
        return pair
    assert old.before.T_camera_lidar is not None
    errors = pose_error(T_camera_lidar, old.before.T_camera_lidar)
    after = {name: _read_anew(name, old.after[name], *values) for name, *values in zip(AXES, errors, floors(settings))}
    off = [name for name in AXES if after[name].status in ("warn", "fail") and old.after[name].status == "pass"]
    # Two faults rarely cancel: if the other cameras' correction puts this one right, it was the mount.
    settled = all(axis.status in ("pass", "unjudged") for axis in after.values())
    doubts = (
        () if settled else old.doubts + (_STILL_OFF.format(pair.recording.image_topic, ", ".join(off)),) * bool(off)
    )
    new = replace(old.for_images, T_camera_lidar=T_camera_lidar)
    reason = old.reason if old.changed else "it moves with a joint that it shares"
    return replace(
        pair, refinement=replace(old, for_images=new, after=after, changed=True, reason=reason, doubts=doubts, kept=())
    )


def _read_anew(name: str, axis: Axis, error: float, floor: float) -> Axis:
    if axis.status == "unjudged" or axis.std is None:
        return replace(axis, error=float(error))
    new = rule(name, error, axis.std, floor)
    return new.at_worst_warning() if axis.status == "warn" else new
