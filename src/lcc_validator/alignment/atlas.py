"""All maps of all frames in one flat array, so that one look-up serves every edge."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable, Sequence

import numpy as np

from lcc_validator.alignment.features import Features
from lcc_validator.errors import InputError
from lcc_validator.frames.stillness import view_numbers


def shelved(features: Iterable[Features], most: int) -> list[Features]:
    """The features with their maps moved into one array as they come, so that an `Atlas` need not copy them all."""
    frames: list[Features] = []
    for frame in features:
        ends = np.cumsum([stack.size for stack in frame.maps])
        if not frames:
            shelf = np.empty((most, ends[-1]), np.int8)
        elif frame.camera != frames[0].camera:
            raise InputError("the images differ in size, so one calibration cannot hold for them all")
        row = np.concatenate([stack.reshape(-1) for stack in frame.maps], out=shelf[len(frames)])
        maps = (part.reshape(stack.shape) for part, stack in zip(np.split(row, ends), frame.maps))
        frames.append(replace(frame, maps=tuple(maps)))
    return frames


class Atlas:
    """The frames, and where each of their maps lies in `values`."""

    def __init__(self, features: Sequence[Features]) -> None:
        self.frames, self.camera = features, features[0].camera
        self.views = view_numbers([frame.glance for frame in features])
        shelf = features[0].maps[0].base
        if shelf is None or any(stack.base is not shelf for frame in features for stack in frame.maps):
            features = shelved(features, len(features))
        self.values = np.ravel(features[0].maps[0].base)  # type: ignore[arg-type]
        addresses = np.array([[stack.ctypes.data for stack in frame.maps] for frame in features])
        self._starts = addresses - self.values.ctypes.data
        self._heights, self._widths = np.array([stack.shape[1:] for stack in features[0].maps]).T

    def pages(self, frame: np.ndarray, plane: np.ndarray, level: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each edge's map: where it starts, its width, its scale, and the greatest u and v that may be read."""
        width, height = self._widths[level], self._heights[level]
        start = self._starts[frame, level] + plane * width * height
        return start, width, *(values.astype(np.float32) for values in (0.5**level, width - 2, height - 2))
