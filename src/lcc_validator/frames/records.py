"""What the sensors deliver."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Tuple

import numpy as np

from lcc_validator.frames.motion import Twist
from lcc_validator.geometry.camera import Camera

StereoRig = Tuple[Camera, np.ndarray]
"""The right camera, and `T_right_left`."""


@dataclass(frozen=True, eq=False)
class Cloud:
    """One LiDAR scan.

    The arrays may be read-only, strided views of a message's bytes, and may hold the NaN or zero points by
    which drivers mark a missing return: `returns` gives a compact copy without them.
    """

    xyz: np.ndarray
    """(N, 3) float32, metres."""
    intensity: np.ndarray | None = None
    """(N,) in the driver's own type and scale."""
    ring: np.ndarray | None = None
    time_s: np.ndarray | None = None
    """(N,) float32: when each point was measured, in seconds after `stamp`."""
    stamp: float = 0.0
    frame_id: str = ""

    def __len__(self) -> int:
        return len(self.xyz)

    @property
    def middle_stamp(self) -> float:
        """When half of the points had been measured."""
        if self.time_s is None or not len(self):
            return self.stamp
        return self.stamp + float(np.median(np.nan_to_num(self.time_s[::50])))  # A sample serves as well.

    def select(self, which: np.ndarray | slice) -> Cloud:
        """The points picked by a mask, indices or a slice."""
        intensity, ring, time_s = (
            None if values is None else values[which] for values in (self.intensity, self.ring, self.time_s)
        )
        # NumPy picks from each coordinate five times as fast as it picks whole points.
        xyz = self.xyz[which] if isinstance(which, slice) else np.stack([axis[which] for axis in self.xyz.T]).T
        return replace(self, xyz=xyz, intensity=intensity, ring=ring, time_s=time_s)

    def returns(self, beyond_m: float = 0.0) -> Cloud:
        """The points that are real measurements, of more than this range."""
        x, y, z = self.xyz.T
        with np.errstate(all="ignore"):
            squared = x * x + y * y + z * z
            return self.select(np.flatnonzero((squared > beyond_m**2) & (squared < np.inf)))


class Timing(NamedTuple):
    """What a verdict has found of how a rig's clouds are timed, for drawing them. The default is for no verdict."""

    sweep_share: float | None = None
    """Of the sweep's motion, what is left in the cloud: 0 where the driver has deskewed it."""
    on_time_s: float = 0.0
    """See `Sensors.on_time_s`."""
    by_stamps: bool = False
    """Whether the stamps say when an image was exposed, even without point times."""


class Following(NamedTuple):
    """The image and the cloud that came next after a frame's."""

    image: np.ndarray
    cloud: Cloud
    interval_s: float
    """Between the exposures."""


@dataclass(frozen=True, eq=False)
class Frame:
    """An image and the cloud that belongs to it."""

    image: np.ndarray
    """(H, W, 3) uint8 in BGR order; may be read-only."""
    cloud: Cloud
    stamp: float | None = None
    """The exposure on the cloud's clock, `time_offset` included; None where the two clocks cannot be compared."""
    name: str = ""
    right_image: np.ndarray | None = None
    stereo: StereoRig | None = None
    """Without it, `right_image` is not used."""
    twist: Twist | None = None
    """How the LiDAR was moving, if that is known."""
    paired_later_s: float = 0.0
    """How much later this cloud is than the one that the stamps pair with the image."""
    local_map: Cloud | None = None
    """A sparse cloud together with the scans around it; see `maps.local_map`."""
    following: Following | None = None
    timing: Timing = field(default_factory=Timing)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.image.shape[1], self.image.shape[0]
