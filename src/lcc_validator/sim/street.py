"""One side of one block of a town. x runs along the road from junction to junction, y from its middle to the houses."""

from __future__ import annotations

import numpy as np

from lcc_validator.sim import textures
from lcc_validator.sim.shapes import FOLIAGE, Builder, Finish

PITCH_M = 56.0
ROAD = Finish("asphalt", (0.42, 0.41, 0.41), 0.2, 4.0)
SKY = Finish("clouds", (1.7, 1.75, 1.8), 0.0, 2000.0)

_KERB_M = 6.0
_FRONTS_M = 9.5
_STOREY_M = 3.2
_VAN_SHARE = 0.4  # of the traffic; more than is real, since a van ahead hides most and has the most edges
_PAINT = Finish("asphalt", (1.0, 1.0, 1.0), 0.9, 2.0)
_METAL = Finish("plaster", (0.36, 0.35, 0.33), 0.4)
_RUBBER = Finish("blank", (0.09, 0.09, 0.09), 0.08)
_GLASS = Finish("blank", (0.3, 0.22, 0.17), 0.06)
_WALLS = [(0.7, 0.9, 1.05), (0.45, 0.55, 0.85), (1, 1.03, 1.05), (0.55, 0.8, 1), (0.9, 0.85, 0.78), (0.6, 0.68, 0.75)]
_CARS = [(0.15, 0.15, 0.8), (0.7, 0.35, 0.12), (1.1, 1.1, 1.1), (0.7, 0.68, 0.66), (0.17, 0.16, 0.15), (0.3, 0.42, 0.2)]


def build_side(build: Builder, rng: np.random.Generator) -> None:
    """Paint, pavement, houses, parked cars and what stands along the kerb."""
    _paint(build, rng)
    paving = Finish("paving", (0.72, 0.75, 0.78), 0.55, 2.0)
    length_m = PITCH_M - _KERB_M - _FRONTS_M - 3  # the next side's pavement fills the corner
    build.box((_KERB_M + length_m / 2, _KERB_M + 3.25, 0), (length_m, 6.5, 0.13), paving)
    _houses(build, rng)
    x = rng.uniform(13, 17)
    while x < PITCH_M - 13:
        if rng.random() < 0.65:
            _car(build, rng, x, rng.uniform(4.7, 5.0))
        x += rng.uniform(5.6, 8)
    for x in np.arange(9, PITCH_M - 8, 6.2):
        furnish = (_tree, _tree, _lamp, _sign, _sign, _bin)[rng.integers(6)]
        furnish(build, rng, x + rng.uniform(-1.5, 1.5), rng.uniform(6.5, 7.1))


def build_vehicle(build: Builder, rng: np.random.Generator) -> None:
    """A car or a van at the origin, facing -x."""
    _car(build, rng, 0, 0)
    if rng.random() < _VAN_SHARE:
        build.box((0.5, 0, 0.9), (3, 1.9, 1.6), Finish("poster", (1.1, 1.1, 1.1), rng.uniform(0.4, 1)))


def _paint(build: Builder, rng: np.random.Generator) -> None:
    build.patch(PITCH_M / 2, 3.6, 0.002, PITCH_M - 24, 0.14, _PAINT)
    for x in np.arange(13.5, PITCH_M / 2, 6):  # the side opposite paints the other half
        build.patch(x, 0, 0.002, 3, 0.14, _PAINT)
    build.patch(11.2, 1.8, 0.002, 0.4, 3.4, _PAINT)
    if rng.random() < 0.6:
        for y in np.arange(-5, 5.1, 1.1):
            build.patch(8.3, y, 0.002, 3, 0.5, _PAINT)
    repair = ROAD._replace(colour=np.multiply(ROAD.colour, rng.uniform(0.75, 1.2)), reflectivity=rng.uniform(0.15, 0.3))
    build.patch(rng.uniform(15, 40), rng.uniform(1.2, 2.4), 0.002, rng.uniform(1, 5), rng.uniform(0.7, 1.6), repair)


def _houses(build: Builder, rng: np.random.Generator) -> None:
    count = rng.integers(3, 5)
    edges = np.linspace(_FRONTS_M + 2.6, PITCH_M - _FRONTS_M - 2.6, count + 1)
    edges[1:-1] += rng.uniform(-2, 2, count - 1)
    for start, end in zip(edges, edges[1:]):
        x, width = (start + end) / 2, end - start - (rng.random() < 0.25) * 2.5
        front, height = _FRONTS_M + rng.uniform(0, 2.5), _STOREY_M * rng.integers(1, 5)
        colour = np.multiply(_WALLS[rng.integers(len(_WALLS))], rng.uniform(0.85, 1.1))
        wall = Finish(textures.FACADES[rng.integers(len(textures.FACADES))], colour, rng.uniform(0.4, 1), _STOREY_M)
        ground_floor = wall._replace(pattern="shop", colour=colour * 0.85) if rng.random() < 0.6 else wall
        trim = Finish("plaster", colour * rng.uniform(0.5, 1.1), rng.uniform(0.4, 1), 3.0)
        build.box((x, front + 5, 0), (width, 10, _STOREY_M), ground_floor)
        build.box((x, front + 5, _STOREY_M), (width, 10, height), wall)
        build.box((x, front + 5, _STOREY_M + height), (width + 0.5, 10.6, 0.4), trim)
        if rng.random() < 0.5:
            awning = Finish("planks", _CARS[rng.integers(len(_CARS))], rng.uniform(0.3, 1), 1.5)
            build.box((x, front - 0.6, 3), (width * rng.uniform(0.3, 0.7), 1.2, 0.3), awning)


def _car(build: Builder, rng: np.random.Generator, x: float, y: float) -> None:
    paint = Finish("blank", _CARS[rng.integers(len(_CARS))], rng.uniform(0.15, 0.8))
    length, waist = rng.uniform(3.9, 4.8), rng.uniform(0.85, 1.1)
    build.box((x, y, 0.25), (length, 1.8, waist - 0.4), paint)
    build.box((x, y, waist - 0.15), (length, 1.8, 0.15), paint, inset=(0.2, 0.07))
    build.box((x + 0.25, y, waist), (length * 0.66, 1.64, rng.uniform(0.45, 0.65)), _GLASS, (0.55, 0.17), top=paint)
    build.patch(x, y, 0.004, length, 1.8, _RUBBER._replace(reflectivity=ROAD.reflectivity))  # the gloom beneath
    for end, lamp in ((1, (0.1, 0.1, 0.9)), (-1, (1.2, 1.3, 1.3))):
        face = x + end * (length / 2 + 0.005)
        build.panel((face, y, 0.45), (0, end * 0.26, 0), (0, 0, 0.06), Finish("blank", (1.2, 1.2, 1.2), 2.0))
        for side in (1, -1):
            build.ball((x + end * length * 0.31, y + side * 0.82, 0.33), (0.34, 0.14, 0.34), _RUBBER)
            centre = face, y + side * 0.66, waist - 0.25
            build.panel(centre, (0, end * 0.19, 0), (0, 0, 0.07), Finish("blank", lamp, 1.4))


def _tree(build: Builder, rng: np.random.Generator, x: float, y: float) -> None:
    height = rng.uniform(3.8, 5.2)
    build.post((x, y, 0), rng.uniform(0.11, 0.2), height, Finish("leaves", (0.3, 0.4, 0.5), 0.8, 1.0))
    for offset in rng.uniform(-1, 1, (5, 3)):
        green = np.multiply((0.25, 0.72, rng.uniform(0.38, 0.62)), rng.uniform(0.7, 1.15))
        leaves = Finish("leaves", green, 1.1, 3.0)  # dark to the eye, bright in the infrared
        build.ball(offset * (1.1, 0.8, 1) + (x, y, height + 0.3), rng.uniform(0.9, 1.4, 3), leaves, FOLIAGE)


def _lamp(build: Builder, rng: np.random.Generator, x: float, y: float) -> None:
    height = rng.uniform(5.5, 7)
    build.post((x, y, 0), 0.08, height, _METAL)
    build.box((x, y - 0.7, height), (0.16, 1.6, 0.1), _METAL)


def _sign(build: Builder, rng: np.random.Generator, x: float, y: float) -> None:
    height, half = rng.uniform(2.2, 3), rng.uniform(0.3, 0.42)
    design = rng.integers(len(textures.SIGNS))
    tilt = half * 0.7 * (design == 2)  # the plain yellow one stands on its corner
    build.post((x, y, 0), 0.04, height, _METAL)
    for side in (1, -1):
        right, up = (0, side * (tilt or half), tilt), (0, -side * tilt, tilt or half)
        build.panel((x + side * 0.045, y, height), right, up, Finish(textures.SIGNS[design], (1.2, 1.2, 1.2), 1.0))


def _bin(build: Builder, rng: np.random.Generator, x: float, y: float) -> None:
    finish = Finish("planks", rng.uniform(0.2, 0.6, 3), rng.uniform(0.2, 0.9), 1.0)
    build.box((x, y + 0.4, 0.13), rng.uniform((0.5, 0.5, 0.8), (1.4, 0.8, 1.5)), finish)
