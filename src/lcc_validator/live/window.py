"""The frames behind a live verdict."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, Iterable, NamedTuple, TypeVar

from lcc_validator.alignment.feature_set import Extractor
from lcc_validator.alignment.features import Features
from lcc_validator.frames.records import Frame
from lcc_validator.frames.source import FrameSource, evenly_spaced
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import angle_and_distance, pose_error
from lcc_validator.settings import Settings

T = TypeVar("T")

_PER_VIEW = (
    8  # So a stop does not push the drive out of the window, and the newest four still have four to differ from.
)
_SAME_MOMENT_S = 0.15  # Half the time between the frames that the monitor takes.
_WHOLE_BYTES = 300 << 20  # Twenty frames of 1080p and 128 beams. Of older frames beyond it, only the features are kept.


_SAME_VIEW = (4.0, 0.25)  # Degrees and metres: well within the margin with which features are cut.


class _Entry(NamedTuple):
    time_s: float
    features: Features
    whole: Frame | None
    lap: int
    """How often the stamps had gone back, as those of a looping bag do."""


class Window(FrameSource):
    """Frames in the order of their arrival. Each is reduced to its features once, as it comes."""

    def __init__(
        self, extractor: Extractor, entries: Iterable[_Entry] = (), cut_for: Calibration | None = None
    ) -> None:
        """`cut_for` is the calibration around whose view the oldest features were cut, if it is not the extractor's."""
        self._extractor, self._entries, self._cut_for = extractor, list(entries), cut_for

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def newest_s(self) -> float:
        return self._entries[-1].time_s if self._entries else 0.0

    @property
    def oldest_s(self) -> float:
        return self._entries[0].time_s if self._entries else 0.0

    def add(self, frame: Frame, time_s: float, settings: Settings) -> None:
        """Take a frame. A standing rig's frames replace one another, so the views from before it stopped stay.

        A frame also replaces those that an earlier lap took at the same moment, so that none counts twice.
        """
        new, last = self._extractor(frame), self._entries[-1] if self._entries else None
        lap = last.lap + (new.stamp < last.features.stamp) if last else 0
        entries = [entry for entry in self._entries if time_s - entry.time_s <= settings.window_sec]
        entries = [each for each in entries if each.lap == lap or abs(each.features.stamp - new.stamp) > _SAME_MOMENT_S]
        alike = [entry for entry in entries if entry.features.thumbnail.same_view(new.thumbnail)]
        stale = {id(entry) for entry in alike[: 1 - _PER_VIEW]}
        entries = [entry for entry in entries if id(entry) not in stale and entry.features.camera == new.camera]
        entries = [*entries, _Entry(time_s, new, frame, lap)][-settings.window_frames :]
        whole = max(_WHOLE_BYTES // (frame.image.nbytes + 2 * frame.cloud.xyz.nbytes), 1)
        self._entries = [entry._replace(whole=None) for entry in entries[:-whole]] + entries[-whole:]

    def moved_to(self, calibration: Calibration, later_s: float) -> Window:
        """For another extrinsic of the same camera, and with the exposures so much later."""
        extractor, entries = (
            replace(self._extractor, calibration=calibration),
            [_later(e, later_s) for e in self._entries],
        )
        cut_for = self._extractor.calibration if self._cut_for is None else self._cut_for
        if (angle_and_distance(pose_error(calibration.T_camera_lidar, cut_for.T_camera_lidar)) < _SAME_VIEW).all():
            return Window(extractor, entries, cut_for)
        return Window(extractor, [each._replace(features=extractor(each.whole)) for each in entries if each.whole])

    def newest(self, count: int, without: int = 0) -> Window:
        """So many frames, once the very newest have been left out."""
        return Window(self._extractor, self._entries[: len(self) - without][-count:], self._cut_for)

    def since(self, time_s: float) -> Window:
        return Window(self._extractor, [entry for entry in self._entries if entry.time_s >= time_s], self._cut_for)

    def reduced(self, reduce: Callable[[Frame], T], most: int) -> Iterable[T]:
        whole = [entry.whole for entry in self._entries if entry.whole]
        if self._has_features_for(reduce, all_whole=len(whole) == len(self)):
            features: list[Any] = [entry.features for entry in self._entries]
            return evenly_spaced(features, most)
        return map(reduce, evenly_spaced(whole, most))

    def _has_features_for(self, reduce: object, *, all_whole: bool) -> bool:
        """A refinement gains more from all the frames than from full-size edges in some of them."""
        own = self._extractor
        if not isinstance(reduce, Extractor) or reduce.calibration is not own.calibration:
            return False
        return reduce.how is own.how or (not all_whole and reduce.how.view_margin_rad == own.how.view_margin_rad)


def _later(entry: _Entry, later_s: float) -> _Entry:
    features, whole = entry.features, entry.whole
    if features.exposure_s is None or not later_s:
        return entry
    whole = replace(whole, stamp=whole.stamp + later_s) if whole and whole.stamp is not None else None
    return entry._replace(features=replace(features, exposure_s=features.exposure_s + later_s), whole=whole)
