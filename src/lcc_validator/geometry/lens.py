"""Lens models: from a ray in the optical frame to distorted, normalised image coordinates, and back.

The forward formulas use only arithmetic and the array module handed in, so NumPy runs them as they are and
CuPy fuses each into one kernel.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Sequence

import numpy as np

from lcc_validator.compute.backend import Array

TABLE_STEPS = 8192
WIDEST_RAD = math.radians(140)  # Wider than 280 degrees is behind any real lens.


def range_of(xp: Any, x: Array, y: Array, z: Array) -> Array:
    """The depth of a wide lens, at whose rim z falls to zero."""
    return xp.sqrt(x * x + y * y + z * z)


def _series(terms: Sequence[float], square: Array) -> Array:
    """1 + a s + b s^2 + ..., spending nothing on trailing zero terms."""
    total: Array = None
    for term in reversed(terms):
        if total is not None:
            total = (total + term) * square
        elif term:
            total = term * square
    return 1.0 if total is None else total + 1.0


@dataclass(frozen=True)
class Lens(ABC):
    """Distortion coefficients in OpenCV's order, with the model that gives them meaning."""

    coefficients: tuple[float, ...]

    @property
    @abstractmethod
    def model(self) -> str:
        """The model's name in sensor_msgs/CameraInfo."""

    @property
    @abstractmethod
    def term_names(self) -> tuple[str, ...]:
        """Of as many coefficients as the model can have."""

    @property
    def focal_scale(self) -> float:
        """The model's published focal length, over the pixels that a radian takes in the middle of the image."""
        return 1.0

    def bent(self, first: float, second: float, rim: float) -> Lens:
        """With k1 and k2 changed so that each moves a point at the normalised radius `rim` outwards by this share."""
        k1, k2, *rest = self.coefficients
        return replace(self, coefficients=(k1 + first / rim**2, k2 + second / rim**4, *rest))

    @abstractmethod
    def distort(self, xp: Any, x: Array, y: Array, z: Array) -> tuple[Array, Array, Array]:
        """Normalised image coordinates of optical-frame points, and whether the lens sees each."""

    @abstractmethod
    def depth(self, xp: Any, x: Array, y: Array, z: Array) -> Array:
        """The distance by which points are coloured and scored."""

    @abstractmethod
    def rays(self, xd: np.ndarray, yd: np.ndarray) -> np.ndarray:
        """Unit rays (..., 3) that `distort` maps to these coordinates; NaN where none does."""

    @abstractmethod
    def _profile(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Off-axis angles, the image radius at each, and where the model still holds."""

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        """Angle against image radius, up to where the polynomial folds back."""
        with np.errstate(all="ignore"):
            angle, radius, holds = self._profile()
            holds[1:] &= np.diff(radius) > 0
        end = len(holds) if holds.all() else max(int(np.argmin(holds)) - 1, 1)
        return angle[:end], radius[:end]

    @property
    def max_angle_rad(self) -> float:
        """The widest off-axis angle that is projected."""
        return float(self._table[0][-1])

    def _rays_at(self, xd: np.ndarray, yd: np.ndarray) -> np.ndarray:
        """Undo the radial part of the distortion."""
        angles, radii = self._table
        radius = np.maximum(np.hypot(xd, yd), 1e-12)
        angle = np.interp(radius, radii, angles, right=np.nan)
        scale = np.sin(angle) / radius
        return np.stack([xd * scale, yd * scale, np.cos(angle)], axis=-1)


@dataclass(frozen=True)
class PinholeLens(Lens):
    """Brown-Conrady: k1 k2 p1 p2 [k3 [k4 k5 k6 [s1 s2 s3 s4]]]."""

    @property
    def model(self) -> str:
        return "plumb_bob" if len(self.coefficients) <= 5 else "rational_polynomial"

    @property
    def term_names(self) -> tuple[str, ...]:
        return "k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4"

    @property
    def _terms(self) -> tuple[float, ...]:
        return (self.coefficients + (0.0,) * 12)[:12]

    def distort(self, xp: Any, x: Array, y: Array, z: Array) -> tuple[Array, Array, Array]:
        x, y = x / z, y / z
        if not any(self.coefficients):
            return x, y, z > 0.0
        r2 = x * x + y * y
        seen = (z > 0.0) & (r2 <= math.tan(self.max_angle_rad) ** 2)
        radial = self._radial(r2)
        dx, dy = self._decentring(x, y, r2)
        return x * radial + dx, y * radial + dy, seen

    def depth(self, xp: Any, x: Array, y: Array, z: Array) -> Array:
        return z

    def rays(self, xd: np.ndarray, yd: np.ndarray) -> np.ndarray:
        rays = self._rays_at(xd, yd)
        for _ in range(6 if any(self._terms[2:4] + self._terms[8:]) else 0):
            x, y = rays[..., 0] / rays[..., 2], rays[..., 1] / rays[..., 2]
            dx, dy = self._decentring(x, y, x * x + y * y)
            rays = self._rays_at(xd - dx, yd - dy)
        return rays

    def _radial(self, r2: Array) -> Array:
        k1, k2, _, _, k3, *below = self._terms[:8]
        above = _series((k1, k2, k3), r2)
        return above / _series(below, r2) if any(below) else above

    def _decentring(self, x: Array, y: Array, r2: Array) -> tuple[Array, Array]:
        _, _, p1, p2, _, _, _, _, s1, s2, s3, s4 = self._terms
        shared = 2 * p2 * x + 2 * p1 * y
        dx, dy = shared * x + (p2 + s1) * r2, shared * y + (p1 + s3) * r2
        return (dx + s2 * r2 * r2, dy + s4 * r2 * r2) if s2 or s4 else (dx, dy)

    def _profile(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        _, _, p1, p2, _, k4, k5, k6, s1, s2, s3, s4 = self._terms
        angle = np.linspace(0, math.radians(89), TABLE_STEPS)
        r = np.tan(angle)
        radius = r * self._radial(r * r)
        # Decentring terms also fold the image, first in the direction where they all pull inwards.
        pull = (3 * math.hypot(p1, p2) + math.hypot(s1, s3)) * r**2 + math.hypot(s2, s4) * r**4
        rising = np.append(True, np.diff(radius - pull) > 0)
        return angle, radius, rising & (_series((k4, k5, k6), r * r) > 0)


@dataclass(frozen=True)
class FisheyeLens(Lens):
    """Kannala-Brandt: four terms in the off-axis angle, which may pass 90 degrees."""

    @property
    def model(self) -> str:
        return "equidistant"

    @property
    def term_names(self) -> tuple[str, ...]:
        return "k1", "k2", "k3", "k4"

    def distort(self, xp: Any, x: Array, y: Array, z: Array) -> tuple[Array, Array, Array]:
        off_axis = xp.maximum(xp.sqrt(x * x + y * y), 1e-12)
        angle = xp.arctan2(off_axis, z)
        scale = angle * _series(self.coefficients, angle * angle) / off_axis
        return x * scale, y * scale, angle <= self.max_angle_rad

    def depth(self, xp: Any, x: Array, y: Array, z: Array) -> Array:
        return range_of(xp, x, y, z)

    def rays(self, xd: np.ndarray, yd: np.ndarray) -> np.ndarray:
        return self._rays_at(xd, yd)

    def _profile(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        angle = np.linspace(0, WIDEST_RAD, TABLE_STEPS)
        return angle, angle * _series(self.coefficients, angle * angle), np.ones(TABLE_STEPS, bool)
