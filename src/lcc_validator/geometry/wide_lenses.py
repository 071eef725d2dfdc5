"""Lens models that see beyond a half sphere. Like those of `lens`, each is one formula for NumPy and for CuPy."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from lcc_validator.compute.backend import Array
from lcc_validator.errors import InputError
from lcc_validator.geometry.lens import TABLE_STEPS, WIDEST_RAD, Lens, PinholeLens, range_of

_RADTAN = ("k1", "k2", "p1", "p2")


@dataclass(frozen=True)
class SphereLens(Lens):
    """A pinhole that looks at the scene by way of a sphere or an ellipsoid.

    The coefficients are those of its `SHAPE`, and then k1 k2 p1 p2 if there is distortion besides.
    """

    NAME: ClassVar[str]
    SHAPE: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        if len(self.coefficients) - len(self.SHAPE) not in (0, len(_RADTAN)):
            names = f"{' '.join(self.SHAPE)} and, if it is distorted, {' '.join(_RADTAN)}"
            raise InputError(f"the {self.NAME} model has {names}, not {len(self.coefficients)} coefficients")
        if fault := self._fault(*self.coefficients[: len(self.SHAPE)]):
            raise InputError(f"in the {self.NAME} model {fault}")

    @property
    def model(self) -> str:
        return self.NAME

    @property
    def term_names(self) -> tuple[str, ...]:
        return self.SHAPE + _RADTAN

    @cached_property
    def focal_scale(self) -> float:
        return float(self._divisor(np, 0.0, 1.0))

    def distort(self, xp: Any, x: Array, y: Array, z: Array) -> tuple[Array, Array, Array]:
        off_axis2 = x * x + y * y
        xd, yd, seen = self._pinhole.distort(xp, x, y, self._divisor(xp, off_axis2, z))
        unfolded = z >= xp.sqrt(off_axis2 + z * z) * math.cos(self.max_angle_rad)
        return xd * self.focal_scale, yd * self.focal_scale, seen & unfolded

    def depth(self, xp: Any, x: Array, y: Array, z: Array) -> Array:
        return range_of(xp, x, y, z)

    def rays(self, xd: np.ndarray, yd: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(self._pinhole.rays(xd / self.focal_scale, yd / self.focal_scale), -1, 0)
        return self._rays_at(x / z, y / z)

    def bent(self, first: float, second: float, rim: float) -> Lens:
        distortion = self._pinhole.bent(first, second, rim / self.focal_scale).coefficients
        return replace(self, coefficients=self.coefficients[: len(self.SHAPE)] + distortion)

    @cached_property
    def _pinhole(self) -> PinholeLens:
        return PinholeLens(self.coefficients[len(self.SHAPE) :] or (0.0,) * len(_RADTAN))

    def _profile(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Before the distortion."""
        angle = np.linspace(0, WIDEST_RAD, TABLE_STEPS)
        divisor = self._divisor(np, np.sin(angle) ** 2, np.cos(angle))
        radius = np.sin(angle) / divisor
        return angle, radius, (divisor > 0) & (radius <= math.tan(self._pinhole.max_angle_rad))

    @abstractmethod
    def _divisor(self, xp: Any, off_axis2: Array, z: Array) -> Array:
        """What x and y are divided by, where a plain pinhole has z. `off_axis2` is the sum of their squares."""

    @abstractmethod
    def _fault(self, *shape: float) -> str:
        """Why no lens has this shape; empty if one can."""


@dataclass(frozen=True)
class UnifiedLens(SphereLens):
    """Mei and Rives (2007), also called omni: a sphere, seen from xi behind its centre."""

    NAME, SHAPE = "unified", ("xi",)

    def _divisor(self, xp: Any, off_axis2: Array, z: Array) -> Array:
        return z + xp.sqrt(off_axis2 + z * z) * self.coefficients[0]

    def _fault(self, *shape: float) -> str:
        return "xi must be above -1" * (shape[0] <= -1)


@dataclass(frozen=True)
class DoubleSphereLens(SphereLens):
    """Usenko, Demmel and Cremers (2018): two spheres, xi apart."""

    NAME, SHAPE = "double_sphere", ("xi", "alpha")

    def _divisor(self, xp: Any, off_axis2: Array, z: Array) -> Array:
        xi, alpha = self.coefficients[:2]
        shifted = z + xp.sqrt(off_axis2 + z * z) * xi
        return xp.sqrt(off_axis2 + shifted * shifted) * alpha + shifted * (1 - alpha)

    def _fault(self, *shape: float) -> str:
        return "xi must be above -1, and alpha from 0 to 1" * (shape[0] <= -1 or not 0 <= shape[1] <= 1)


@dataclass(frozen=True)
class ExtendedUnifiedLens(SphereLens):
    """Khomutenko, Garcia and Martinet (2016): an ellipsoid in the place of the sphere."""

    NAME, SHAPE = "extended_unified", ("alpha", "beta")

    def _divisor(self, xp: Any, off_axis2: Array, z: Array) -> Array:
        alpha, beta = self.coefficients[:2]
        return xp.sqrt(off_axis2 * beta + z * z) * alpha + z * (1 - alpha)

    def _fault(self, *shape: float) -> str:
        return "alpha must be from 0 to 1, and beta above 0" * (not 0 <= shape[0] <= 1 or shape[1] <= 0)


@dataclass(frozen=True)
class EquirectangularLens(Lens):
    """A panorama: longitude to the right and latitude downwards, in radians."""

    NAME = "equirectangular"

    def __post_init__(self) -> None:
        if any(self.coefficients):
            raise InputError("the equirectangular model has no distortion coefficients")

    @property
    def model(self) -> str:
        return self.NAME

    @property
    def term_names(self) -> tuple[str, ...]:
        return ()

    def distort(self, xp: Any, x: Array, y: Array, z: Array) -> tuple[Array, Array, Array]:
        level = xp.sqrt(x * x + z * z)
        return xp.arctan2(x, z), xp.arctan2(y, level), level > 0.0

    def depth(self, xp: Any, x: Array, y: Array, z: Array) -> Array:
        return range_of(xp, x, y, z)

    def rays(self, xd: np.ndarray, yd: np.ndarray) -> np.ndarray:
        rays = np.stack(np.broadcast_arrays(np.cos(yd) * np.sin(xd), np.sin(yd), np.cos(yd) * np.cos(xd)), axis=-1)
        return np.where(((np.abs(xd) <= math.pi) & (np.abs(yd) <= math.pi / 2))[..., None], rays, np.nan)

    def bent(self, first: float, second: float, rim: float) -> Lens:
        """It is made by resampling, and has no glass to bend."""
        return self

    @property
    def max_angle_rad(self) -> float:
        return math.pi

    def _profile(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Along the horizon."""
        angle = np.linspace(0, math.pi, TABLE_STEPS)
        return angle, angle, np.ones(TABLE_STEPS, bool)
