"""The calibration that is being judged."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lcc_validator.geometry.camera import Calibration


@dataclass(frozen=True, eq=False)
class Candidate:
    """A calibration as it is stored, and whether the images that it is judged on are taken to be rectified."""

    stored: Calibration
    rectified: bool = False

    @property
    def calibration(self) -> Calibration:
        """For those images."""
        return self.stored.for_images(rectified=self.rectified)

    def with_extrinsic(self, stored_T_camera_lidar: np.ndarray) -> Candidate:
        return replace(self, stored=replace(self.stored, T_camera_lidar=stored_T_camera_lidar))

    def as_stored(self, T_camera_lidar: np.ndarray) -> np.ndarray:
        """An extrinsic without the turn that rectification adds."""
        return self.stored.with_extrinsic(T_camera_lidar, rectified=self.rectified).T_camera_lidar
