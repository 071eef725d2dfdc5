"""What the sensors deliver."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np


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

    def select(self, which: np.ndarray | slice) -> Cloud:
        """The points picked by a mask, indices or a slice."""
        intensity, ring, time_s = (
            None if field is None else field[which] for field in (self.intensity, self.ring, self.time_s)
        )
        return replace(self, xyz=self.xyz[which], intensity=intensity, ring=ring, time_s=time_s)

    def returns(self) -> Cloud:
        """The points that are real measurements."""
        x, y, z = self.xyz.T
        with np.errstate(all="ignore"):
            squared = x * x + y * y + z * z
            return self.select(np.flatnonzero((squared > 0) & (squared < np.inf)))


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

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.image.shape[1], self.image.shape[0]
