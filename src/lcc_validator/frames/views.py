"""Telling whether two frames show the same view, and picking frames that differ."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import cv2
import numpy as np

_THUMBNAIL_PX = (96, 64)  # Small enough that noise and vibration vanish in it.
_LOCAL_MEAN_PX = (5, 5)  # Taking this mean away makes a change of exposure matter little.
_MIN_CONTRAST_GREY = 2.0  # What is fainter is noise.
_MIN_SHARE_ALIKE = 0.7  # People and cars may cross a standing rig's view.


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """An image in a few kilobytes: grey, less its local mean."""

    texture: np.ndarray

    @staticmethod
    def of(image: np.ndarray) -> Thumbnail:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        small = cv2.resize(grey, _THUMBNAIL_PX, interpolation=cv2.INTER_AREA).astype(np.float32)
        return Thumbnail(small - cv2.blur(small, _LOCAL_MEAN_PX))

    @property
    def detail(self) -> float:
        """The share of the image that has contrast."""
        return float(np.mean(np.abs(self.texture) > _MIN_CONTRAST_GREY))

    def same_view(self, other: Thumbnail) -> bool:
        """Whether most of what has contrast in either image is unchanged. Blank images all count as one view."""
        contrast = np.maximum(np.abs(self.texture), np.abs(other.texture))
        telling = contrast > _MIN_CONTRAST_GREY
        alike = np.abs(self.texture - other.texture)[telling] < 0.5 * contrast[telling]
        return not telling.any() or bool(alike.mean() > _MIN_SHARE_ALIKE)


def view_numbers(thumbnails: Sequence[Thumbnail]) -> np.ndarray:
    """A number for each frame, counting from zero, that frames of one view share."""
    firsts: list[Thumbnail] = []
    numbers = []
    for seen in thumbnails:
        numbers.append(next((n for n, first in enumerate(firsts) if seen.same_view(first)), len(firsts)))
        if numbers[-1] == len(firsts):
            firsts.append(seen)
    return np.array(numbers, np.intp)


def informative(thumbnails: Sequence[Thumbnail], count: int, per_view: int) -> list[int]:
    """The rising indices of at most `count` frames: few of any one view, spread out, and rich in detail."""
    views = view_numbers(thumbnails)
    kept: list[int] = []
    for view in np.unique(views):
        members = np.flatnonzero(views == view)
        kept += [int(part[len(part) // 2]) for part in np.array_split(members, min(per_view, len(members)))]
    stretches = np.array_split(sorted(kept), min(count, len(kept))) if kept else []
    return [int(max(stretch, key=lambda index: thumbnails[index].detail)) for stretch in stretches]
