"""The frames behind a live verdict."""

from __future__ import annotations

from typing import Any, Callable, Iterable, NamedTuple, TypeVar

from lcc_validator.alignment.feature_set import Extractor
from lcc_validator.alignment.features import Features
from lcc_validator.frames.records import Frame
from lcc_validator.frames.source import FrameSource, Progress, evenly_spaced, no_progress
from lcc_validator.settings import Settings

T = TypeVar("T")

_PER_VIEW = (
    8  # So a stop does not push the drive out of the window, and the newest four still have four to differ from.
)
_WHOLE_BYTES = 300 << 20  # Twenty frames of 1080p and 128 beams. Of older frames beyond it, only the features are kept.


class _Entry(NamedTuple):
    time_s: float
    features: Features
    whole: Frame | None


class Window(FrameSource):
    """Frames in the order of their arrival. Each is reduced to its features once, as it comes."""

    def __init__(self, extractor: Extractor, entries: Iterable[_Entry] = ()) -> None:
        self._extractor, self._entries = extractor, list(entries)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def newest_s(self) -> float:
        return self._entries[-1].time_s if self._entries else 0.0

    @property
    def span_s(self) -> float:
        return self.newest_s - self._entries[0].time_s if self._entries else 0.0

    def add(self, frame: Frame, time_s: float, settings: Settings) -> None:
        """Take a frame. A standing rig's frames replace one another, so the views from before it stopped stay."""
        new = self._extractor(frame)
        entries = [entry for entry in self._entries if time_s - entry.time_s <= settings.window_sec]
        alike = [entry for entry in entries if entry.features.thumbnail.same_view(new.thumbnail)]
        stale = {id(entry) for entry in alike[: 1 - _PER_VIEW]}
        entries = [entry for entry in entries if id(entry) not in stale and entry.features.camera == new.camera]
        entries = [*entries, _Entry(time_s, new, frame)][-settings.window_frames :]
        whole = max(_WHOLE_BYTES // (frame.image.nbytes + 2 * frame.cloud.xyz.nbytes), 1)
        self._entries = [entry._replace(whole=None) for entry in entries[:-whole]] + entries[-whole:]

    def newest(self, count: int) -> Window:
        return Window(self._extractor, self._entries[-count:])

    def reduced(self, reduce: Callable[[Frame], T], most: int, progress: Progress = no_progress) -> Iterable[T]:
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
