"""Telling whether two frames show the same view."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import cv2
import numpy as np

_THUMBNAIL = (96, 64)
_MIN_CONTRAST_GREY = 2.0
# People and cars may cross a standing rig's view.
_MIN_SHARE_ALIKE = 0.7


@dataclass(frozen=True, eq=False)
class Glance:
    """An image in a few kilobytes."""

    texture: np.ndarray
    """A grey thumbnail less its local mean, so that exposure matters little."""

    @property
    def detail(self) -> float:
        """The share of the image that has contrast."""
        return float(np.mean(np.abs(self.texture) > _MIN_CONTRAST_GREY))

    def same_view(self, other: Glance) -> bool:
        """Whether most of what has contrast in either image is unchanged. Blank images all count as one view."""
        contrast = np.maximum(np.abs(self.texture), np.abs(other.texture))
        telling = contrast > _MIN_CONTRAST_GREY
        alike = np.abs(self.texture - other.texture)[telling] < 0.5 * contrast[telling]
        return not telling.any() or bool(alike.mean() > _MIN_SHARE_ALIKE)


def glance(image: np.ndarray) -> Glance:
    """Reduce a BGR image."""
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(
        np.float32
    )
    return Glance(grey - cv2.blur(grey, (5, 5)))


def view_numbers(glances: Sequence[Glance]) -> np.ndarray:
    """A number for each frame, counting from zero, that frames of one view share."""
    firsts: list[Glance] = []
    numbers = []
    for seen in glances:
        numbers.append(next((n for n, first in enumerate(firsts) if seen.same_view(first)), len(firsts)))
        if numbers[-1] == len(firsts):
            firsts.append(seen)
    return np.array(numbers, np.intp)


def informative(glances: Sequence[Glance], count: int, per_view: int) -> list[int]:
    """The rising indices of at most `count` frames: few of any one view, spread out, and rich in detail."""
    views = view_numbers(glances)
    kept: list[int] = []
    for view in np.unique(views):
        members = np.flatnonzero(views == view)
        kept += [int(part[len(part) // 2]) for part in np.array_split(members, min(per_view, len(members)))]
    stretches = np.array_split(sorted(kept), min(count, len(kept))) if kept else []
    return [int(max(stretch, key=lambda index: glances[index].detail)) for stretch in stretches]
