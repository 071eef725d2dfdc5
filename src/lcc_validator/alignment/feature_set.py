"""The features of all the frames that are judged together, and reading them from a source."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Iterable, List

import numpy as np

from lcc_validator.alignment.features import Extraction, Features, extract
from lcc_validator.alignment.grid_scorer import GridScorer
from lcc_validator.alignment.image_edges import is_blank
from lcc_validator.alignment.model import CLOCK, Hypotheses
from lcc_validator.alignment.pyramids import Pyramids
from lcc_validator.errors import InputError
from lcc_validator.frames.corrections import Correction
from lcc_validator.frames.motion import STANDING
from lcc_validator.frames.records import Frame
from lcc_validator.frames.source import FrameSource
from lcc_validator.frames.sweep import heading_rad
from lcc_validator.frames.views import view_numbers
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.pose import T_BODY_OPTICAL

if TYPE_CHECKING:
    from lcc_validator.alignment.terms.base import Term

_ALL_AROUND_FRAMES = 8  # Enough to rank starts. Each has several times the edges of an ordinary frame.
_SAME_STAMP_S = 1e-6  # A stamp in seconds since 1970 is rounded to a quarter of this.
_LOCKED_S = (
    0.005  # A camera whose stamps scatter less about the LiDAR's is triggered by it. A free one's scatter by 25 ms.
)
_MANOEUVRE_S = 0.7  # How long a vehicle takes to change its motion. Frames that are further apart do not show how.
_BRISK_ACCELERATION = np.repeat([2.0, 0.5], 3)  # And how quickly it does at most, in m/s^2 and rad/s^2.


class FeatureSet(List[Features]):
    """The frames of one camera."""

    scorer = GridScorer()
    """Where grids of poses are scored on them."""
    mask: np.ndarray | None = None
    """See `Extraction.mask`."""
    offset_given = False
    """Whether the user has set a time offset, and so means the stamps to count."""

    def __init__(self, features: Iterable[Features], most: int, kinds: tuple[type[Term], ...] = ()) -> None:
        """Their maps are packed as they come, so that none is held twice."""
        self.kinds = kinds
        for frame in features:
            if not self:
                self.pyramids = Pyramids(frame.maps, most)
            elif frame.camera != self.camera:
                raise InputError("the images differ in size, so one calibration cannot hold for them all")
            self.append(replace(frame, maps=self.pyramids.put(len(self), frame.maps)))
        self.rows = np.arange(len(self))
        """Where each frame's maps lie in the pyramids."""
        self._count_views()

    def _count_views(self) -> None:
        self.views = view_numbers([frame.thumbnail for frame in self])
        """For each frame a number, which the frames of a standing rig share."""
        self.repeats = np.bincount(self.views, minlength=1)[self.views]
        """For each frame, how many show its view."""
        self.twists = [
            STANDING if frame.sweep.accumulated or (frame.twist is None and repeats > 1) else frame.twist
            for frame, repeats in zip(self, self.repeats)
        ]
        """Each frame's; None where it may have been moving, and that was not measured."""
        self.unmeasured = self.twists.count(None)

    @property
    def camera(self) -> Camera:
        return self[0].camera

    @cached_property
    def blank(self) -> bool:
        """Whether no image shows anything, so that no search can succeed."""
        return all(is_blank(frame.maps) for frame in self)

    def part(self, which: slice) -> FeatureSet:
        part = FeatureSet((), 0, self.kinds)
        part.extend(self[which])
        part.pyramids, part.rows = self.pyramids, self.rows[which]
        part._count_views()
        part.scorer, part.offset_given, part.by_stamps = self.scorer, self.offset_given, self.by_stamps[which]
        part.mask = self.mask
        return part

    @cached_property
    def by_stamps(self) -> list[bool]:
        """For each frame, whether its stamps say when it was exposed. If not, that was as the sweep passed its axis.

        Without point times nothing says which part of the sweep a cloud's stamp is for. A camera that keeps step with
        the LiDAR is then taken to be triggered by it, unless the user has set an offset.
        """
        gaps_s = np.array([frame.exposure_s + frame.paired_later_s for frame in self if frame.exposure_s is not None])
        free_running = len(gaps_s) and np.median(np.abs(gaps_s - np.median(gaps_s))) > _LOCKED_S

        def believed(frame: Features) -> bool:
            if frame.exposure_s is None:
                return False
            if frame.twist is None:  # Converters copy one stamp to both messages, and no motion shows whether rightly.
                return frame.sweep.has_times and abs(frame.exposure_s) > _SAME_STAMP_S
            return bool(frame.sweep.has_times or free_running or self.offset_given)

        return list(map(believed, self))

    def lags_s(self, heading: float) -> list[float]:
        """For each frame, how long after the exposure the sweep passed a heading."""
        return [
            frame.sweep.passing(heading) - (frame.exposure_s or 0.0) if by_stamps else frame.paired_later_s
            for frame, by_stamps in zip(self, self.by_stamps)
        ]

    def offset_to_stamps_s(self, heading: float) -> float:
        """The clock offset with which a whole cloud was measured at its stamp, and the image exposed at its own."""
        offsets_s = [
            lag_s + frame.exposure_s
            for frame, lag_s, moving in zip(self, self.lags_s(heading), self.moving)
            if moving and frame.exposure_s is not None
        ]
        return float(np.median(offsets_s)) if offsets_s else 0.0

    @property
    def exposure_assumed(self) -> bool:
        """Whether a frame that may have been moving is taken to be exposed when the sweep passed the camera's axis."""
        return any(
            not (by_stamps or (twist and twist.standing)) for by_stamps, twist in zip(self.by_stamps, self.twists)
        )

    @cached_property
    def measured_twists(self) -> np.ndarray:
        """(6, frames): linear and angular velocity; zero where the rig stood or they are not known."""
        known = (STANDING if twist is None or twist.standing else twist for twist in self.twists)
        return np.array([(*twist.linear_m_s, *twist.angular_rad_s) for twist in known], np.float32).T

    @property
    def moving(self) -> np.ndarray:
        """For each frame, whether it is known to have been moving."""
        return np.asarray(self.measured_twists.any(0))

    def missed_motion(self, fit: Hypotheses) -> np.ndarray:
        """The metres and radians (6,) that are missed by taking the motion as steady from sweep to exposure."""
        known = np.array([twist is not None for twist in self.twists])
        if not known.any():
            return np.zeros(6)
        twists, steps_s = self.measured_twists[:, known], np.diff([frame.stamp for frame in compress(self, known)])
        close = (steps_s > 0) & (steps_s < _MANOEUVRE_S)
        acceleration = np.minimum(twists.std(1) / _MANOEUVRE_S, _BRISK_ACCELERATION)
        if close.any():
            acceleration = np.sqrt(np.mean((np.diff(twists)[:, close] / steps_s[close]) ** 2, axis=1))
        lags_s = np.array(self.lags_s(heading_rad(fit.pose)))[known] - fit.value(CLOCK)
        return acceleration * np.mean(lags_s**2) / 2

    @property
    def twist_noise(self) -> np.ndarray:
        """(6,): the jitter of the measured twists from frame to frame, where frames lie close enough to show it."""
        steps_s = np.diff([frame.stamp for frame in self])
        close = (steps_s > 0) & (steps_s < _MANOEUVRE_S) & self.moving[1:] & self.moving[:-1]
        bends = np.diff(self.measured_twists, 2)[:, close[1:] & close[:-1]]
        # A second difference of noise has six times its variance.
        return np.sqrt(np.mean(bends**2, axis=1) / 6) if bends.size else np.zeros(6)


@dataclass(frozen=True, eq=False)
class Extractor:
    """Reduces a frame to all that some kinds of term need of it."""

    calibration: Calibration
    how: Extraction
    kinds: tuple[type[Term], ...]

    def __call__(self, frame: Frame) -> Features:
        features = extract(frame, self.calibration, self.how)
        return replace(features, kept={kind: kind.keep(frame, self.calibration) for kind in self.kinds})


@dataclass(frozen=True, eq=False)
class FeatureReader:
    """Features are cut to one view, so an extrinsic that looks elsewhere needs its own from the source."""

    source: FrameSource
    how: Extraction
    kinds: tuple[type[Term], ...]
    most: int
    scorer: GridScorer = field(default_factory=GridScorer)
    offset_given: bool = False
    _all_around: dict[Camera, FeatureSet] = field(default_factory=dict, init=False)

    def corrected(self, correction: Correction) -> FeatureReader:
        mask = None if self.how.mask is None else correction.of_image(self.how.mask)
        return replace(self, source=self.source.corrected(correction), how=replace(self.how, mask=mask))

    def near(self, calibration: Calibration) -> FeatureSet:
        """For extrinsics within the search range of a calibration, which is for the images as they are."""
        features = self.source.reduced(Extractor(calibration, self.how, self.kinds), self.most)
        frames = FeatureSet(features, self.most, self.kinds)
        frames.scorer, frames.offset_given = self.scorer, self.offset_given
        frames.mask = self.how.mask
        return frames

    def first_look(self, calibration: Calibration) -> FeatureSet | None:
        """The same for about half of the frames, where there are many."""
        source = self.source.first_look(self.most)
        return None if source is None else replace(self, source=source).near(calibration)

    def after(self, first_look: FeatureSet, calibration: Calibration) -> FeatureSet:
        """As `near`, without reading those frames again."""
        return replace(self, source=self.source.knowing({frame.name: frame for frame in first_look})).near(calibration)

    def all_around(self, camera: Camera) -> FeatureSet:
        """A few frames with the cloud's edges in every direction. They are read once."""
        if camera not in self._all_around:
            self._all_around[camera] = self._read_all_around(camera)
        return self._all_around[camera]

    def _read_all_around(self, camera: Camera) -> FeatureSet:
        how, most = replace(self.how, view_margin_rad=math.pi, fine=False), min(_ALL_AROUND_FRAMES, self.most)
        kinds = tuple(kind for kind in self.kinds if kind.searchable)
        features = self.source.reduced(Extractor(Calibration(camera, T_BODY_OPTICAL.T), how, kinds), most)
        frames = FeatureSet(map(_without_guessed_times, features), most, kinds)
        frames.scorer = self.scorer
        return frames


def _without_guessed_times(frame: Features) -> Features:
    """They hold only around the heading that they were guessed for, and so do more harm than good all around."""
    timed = frame.twist is not None and frame.sweep.has_times and frame.exposure_s is not None
    return frame if timed else replace(frame, twist=STANDING)
