"""Several cameras around one LiDAR, and the frames that they hang on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Iterator

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.pose import T_BODY_OPTICAL, from_vector, inverted, pose_error, rigid
from lcc_validator.sim.rig import EPOCH_S, Rig

HEADINGS_DEG = {"front": 0, "left": 55, "right": -55, "rear": 180, "rear_left": 125, "rear_right": -125}
"""The cameras, in the order in which they are added."""
BASE, LIDAR = "base_link", "lidar"

T_BASE_LIDAR = rigid(np.eye(3), (0.4, 0.0, 1.5))


@dataclass(frozen=True, eq=False)
class Robot:
    """The first camera is the rig's own. Each other one is that camera, carried round the LiDAR's axis."""

    rig: Rig
    count: int
    knocked: str = "front"
    """Which sensor the rig's knock befalls. For the LiDAR it is in the LiDAR's axes."""

    def __post_init__(self) -> None:
        if not 1 <= self.count <= len(HEADINGS_DEG):
            raise InputError(f"a robot has from 1 to {len(HEADINGS_DEG)} cameras, not {self.count}")
        if self.knocked not in (sensors := [*list(HEADINGS_DEG)[: self.count], LIDAR]):
            raise InputError(f"there is no sensor {self.knocked!r} to knock; there are {', '.join(sensors)}")
        if self.rig.baseline_m:
            raise InputError("a robot of several cameras has no stereo pair")

    @cached_property
    def cameras(self) -> dict[str, Rig]:
        return {name: self._camera(name) for name in list(HEADINGS_DEG)[: self.count]}

    @property
    def links(self) -> dict[tuple[str, str], np.ndarray]:
        """`T_parent_child` by parent and child: the truth until a knock."""
        links = {(BASE, LIDAR): T_BASE_LIDAR}
        for name, rig in self.cameras.items():
            T_base_optical = T_BASE_LIDAR @ inverted(rig.calibration.T_camera_lidar)
            links[BASE, f"{name}_link"] = T_base_optical @ inverted(T_BODY_OPTICAL)
            links[f"{name}_link", optical_frame(name)] = T_BODY_OPTICAL
        return links

    def frames(self, count: int, period_s: float) -> Iterator[dict[str, Frame]]:
        """At even steps, each camera's image with the scan that they share."""
        for time_s in (index * period_s for index in range(count)):
            cloud = self.rig.scan(time_s)
            yield {name: Frame(rig.image(time_s), cloud, EPOCH_S + time_s) for name, rig in self.cameras.items()}

    def _camera(self, name: str) -> Rig:
        extrinsic = self.rig.calibration.T_camera_lidar @ from_vector([0, 0, -HEADINGS_DEG[name], 0, 0, 0])
        knock = self.rig.knock if name == self.knocked else (0.0,) * 6
        if self.knocked == LIDAR:
            knock = tuple(pose_error(extrinsic, extrinsic @ inverted(from_vector(self.rig.knock))))
        return replace(self.rig, T_camera_lidar=extrinsic, knock=knock)


def optical_frame(camera: str) -> str:
    return f"{camera}_optical"
