"""Undoing what a driver has done to all its data: a flipped image, a left-handed cloud, another unit than metres."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Tuple

import numpy as np

from lcc_validator.frames.records import Cloud, Frame

Matrix = Tuple[Tuple[float, float, float], ...]


@dataclass(frozen=True)
class Correction:
    """What is to be done to each image and each cloud."""

    flip_columns: bool = False
    flip_rows: bool = False
    reflection: Matrix | None = None
    """Of the points."""
    scale: float = 1.0
    """The factor by which the ranges are too long: 1000 for millimetres."""

    @property
    def flips(self) -> bool:
        return self.flip_columns or self.flip_rows

    @property
    def moves_points(self) -> bool:
        return self.reflection is not None or self.scale != 1

    def of_image(self, image: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(image[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1])

    def of_cloud(self, cloud: Cloud) -> Cloud:
        if not self.moves_points:
            return cloud
        matrix = np.array(self.reflection or np.eye(3)) / self.scale
        with np.errstate(all="ignore"):  # Missing returns may be NaN or infinite.
            return replace(cloud, xyz=cloud.xyz @ matrix.T.astype(np.float32))

    def of_frame(self, frame: Frame) -> Frame:
        """Without what was derived from the faulty data."""
        twist = frame.twist if not self.moves_points or (frame.twist and frame.twist.standing) else None
        local_map = None if frame.local_map is None else self.of_cloud(frame.local_map)
        return Frame(
            self.of_image(frame.image),
            self.of_cloud(frame.cloud),
            frame.stamp,
            frame.name,
            twist=twist,
            local_map=local_map,
        )
