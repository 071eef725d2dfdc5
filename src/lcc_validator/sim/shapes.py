"""The parts that scenes are built from: rows of one table, each a unit shape placed in the world."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Sequence

import numpy as np

from lcc_validator.sim import textures

PANEL, BALL, POST, FOLIAGE = range(4)

# In its own coordinates a panel is the square |x|, |y| < 1 facing +z, narrowing towards +y by `taper`; a ball or
# foliage is the unit sphere; a post is the unit cylinder around y. The rows of `axes` are those three in the world.
# `velocity` is in metres a second along the world's axes.
SHAPE = np.dtype(
    [
        ("kind", "i4"),
        ("centre", "f8", 3),
        ("axes", "f8", (3, 3)),
        ("half_size", "f8", 3),
        ("taper", "f4"),
        ("pattern", "f4"),
        ("tiles", "f4", 2),
        ("tint", "f4", 4),
        ("velocity", "f4", 3),
    ]
)

Vector = Any  # three numbers, as a tuple or an array
_UPRIGHT = ((0, 1, 0), (0, 0, 1), (1, 0, 0))


class Finish(NamedTuple):
    """A pattern, its gain in blue, green and red and in reflectivity, and its tile's size (0 fits it to the shape)."""

    pattern: str
    colour: Vector
    reflectivity: float
    tile_m: float = 0.0


class Builder:
    """Collects shapes. Positions are metres, with z up."""

    def __init__(self) -> None:
        self._rows: list[tuple] = []

    def shapes(self) -> np.ndarray:
        return np.array(self._rows, SHAPE)

    def panel(self, centre: Vector, right: Vector, up: Vector, finish: Finish, taper: float = 0.0) -> None:
        """A flat face, seen from one side only, that reaches `right` and `up` from its centre."""
        width, height = math.hypot(*right), math.hypot(*up)
        (a, b, c), (d, e, f) = (value / width for value in right), (value / height for value in up)
        axes = (a, b, c), (d, e, f), (b * f - c * e, c * d - a * f, a * e - b * d)
        self._add(PANEL, centre, axes, (width, height, 1), finish, taper)

    def patch(self, x: float, y: float, z: float, length: float, width: float, finish: Finish) -> None:
        """A level rectangle that faces up, by its centre."""
        self.panel((x, y, z), (length / 2, 0, 0), (0, width / 2, 0), finish)

    def box(
        self, base: Vector, size: Vector, finish: Finish, inset: Vector = (0, 0), top: Finish | None = None
    ) -> None:
        """A box by the middle of its base. Its top is smaller by `inset` at each end in x and y."""
        (x, y, z), half_z = base, size[2] / 2
        half_x, half_y = (size[0] - inset[0]) / 2, (size[1] - inset[1]) / 2
        lean_x, lean_y = inset[0] / 2, inset[1] / 2
        for side in (1, -1):
            end, flank = (x + side * half_x, y, z + half_z), (x, y + side * half_y, z + half_z)
            self.panel(end, (0, side * half_y, 0), (-side * lean_x, 0, half_z), finish, lean_y / half_y)
            self.panel(flank, (-side * half_x, 0, 0), (0, -side * lean_y, half_z), finish, lean_x / half_x)
        self.patch(x, y, z + size[2], size[0] - 2 * inset[0], size[1] - 2 * inset[1], top or finish)
        if z > 1:
            self.panel(base, (size[0] / 2, 0, 0), (0, -size[1] / 2, 0), top or finish)

    def post(self, base: Vector, radius_m: float, height_m: float, finish: Finish) -> None:
        """An upright cylinder, open at the ends."""
        centre = base[0], base[1], base[2] + height_m / 2
        self._add(POST, centre, _UPRIGHT, (radius_m, height_m / 2, radius_m), finish)

    def ball(self, centre: Vector, radii_m: Vector, finish: Finish, kind: int = BALL) -> None:
        """An ellipsoid; as `FOLIAGE` it is full of gaps."""
        self._add(kind, centre, _UPRIGHT, (radii_m[1], radii_m[2], radii_m[0]), finish)

    def _add(
        self, kind: int, centre: Vector, axes: Sequence[Vector], half: Vector, finish: Finish, taper: float = 0.0
    ) -> None:
        tiles = tuple(max(round(2 * length / finish.tile_m), 1) if finish.tile_m else 1 for length in half[:2])
        pattern, tint = textures.NAMES.index(finish.pattern), (*finish.colour, finish.reflectivity)
        self._rows.append((kind, centre, axes, half, taper, pattern, tiles, tint, (0, 0, 0)))


def moved(shapes: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """A copy of standing shapes under a rigid transform."""
    result = shapes.copy()
    result["centre"] = shapes["centre"] @ transform[:3, :3].T + transform[:3, 3]
    result["axes"] = shapes["axes"] @ transform[:3, :3].T
    return result


def half_edges(shapes: np.ndarray) -> np.ndarray:
    """(N, 3, 3): the three vectors from each centre that span a box around the shape."""
    half = shapes["half_size"].copy()
    half[:, 0] *= 1 + shapes["taper"]
    half[shapes["kind"] == PANEL, 2] = 0
    return shapes["axes"] * half[:, :, None]


def to_unit(shapes: np.ndarray) -> np.ndarray:
    """(N, 3, 3) float32: from world offsets to each shape's own coordinates."""
    return (shapes["axes"] / shapes["half_size"][:, :, None]).astype(np.float32)
