"""What is being diagnosed, and the reading of it that is believed so far."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Iterable, Sequence

import numpy as np

from lcc_validator.alignment.features import Features
from lcc_validator.alignment.search import Estimate
from lcc_validator.alignment.sensor_fit import Sensors
from lcc_validator.compute.backend import Backend
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import pose_error
from lcc_validator.settings import Settings
from lcc_validator.verdict.settling import settled_estimate
from lcc_validator.verdict.uncertainty import Scrutiny

# The best of many searches gets further by chance than one search does: on unrelated data, to about 10.
BEYOND_CHANCE = 11.0
# But a chance peak lies anywhere in the search's reach, and hardly one in a hundred this near where it was foretold.
_FORETOLD_DEG = 2.5


@dataclass(frozen=True, eq=False)
class Case:
    """A calibration as stored, and the features found with it."""

    stored: Calibration
    rectified: bool
    features: Sequence[Features]
    settings: Settings = field(default_factory=Settings)
    backend: Backend | None = None

    @property
    def calibration(self) -> Calibration:
        """For the images as they are taken to be."""
        return self.stored.for_images(rectified=self.rectified)

    @property
    def sensors(self) -> Sensors:
        """As the calibration and the stamps have them."""
        return Sensors(self.features[0].camera)

    def with_extrinsic(self, stored_T_camera_lidar: np.ndarray) -> Case:
        return replace(self, stored=replace(self.stored, T_camera_lidar=stored_T_camera_lidar))

    def as_stored(self, T_camera_lidar: np.ndarray) -> np.ndarray:
        """An extrinsic without the turn that rectification adds."""
        return self.stored.with_extrinsic(T_camera_lidar, rectified=self.rectified).T_camera_lidar

    def search(self, sensors: Sensors, start: np.ndarray) -> Estimate | None:
        return settled_estimate(sensors.applied_to(self.features), start, self.backend)


def convincing(found: Estimate | None, foretold: Iterable[np.ndarray] = ()) -> bool:
    """Whether an estimate holds up although it was picked from many tries, some of which expected these extrinsics."""
    if found is None:
        return False
    scrutiny = Scrutiny(found)
    expected = any(np.linalg.norm(pose_error(pose, found.T_camera_lidar)[:3]) < _FORETOLD_DEG for pose in foretold)
    return (expected or scrutiny.significance >= BEYOND_CHANCE) and scrutiny.stands_out
