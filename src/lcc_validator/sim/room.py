"""One side of one bay of an indoor hall, laid out like the street's but small, so that everything is near."""

from __future__ import annotations

import numpy as np

from lcc_validator.sim.shapes import Builder, Finish

PITCH_M = 16.0
HEIGHT_M = 3.6
FLOOR = Finish("paving", (0.66, 0.68, 0.68), 0.5, 4.0)
CEILING = Finish("paving", (1.5, 1.6, 1.7), 0.9, 4.0)


def build_side(build: Builder, rng: np.random.Generator) -> None:
    """A wall with pictures and a door, a pillar under a beam, crates and tables, and a line on the floor."""
    front = rng.uniform(3.6, 4.8)
    wall = Finish("plaster", rng.uniform(0.85, 1.1) * rng.uniform(0.9, 1.1, 3), rng.uniform(0.6, 1), 3.0)
    build.box((PITCH_M / 2, front + 1, 0), (rng.uniform(6, 7), 2, HEIGHT_M), wall)
    for slot, x in enumerate(rng.permutation([6.0, 8.0, 10.0]).tolist()):
        if slot:
            half, finish = rng.uniform(0.35, 0.8, 2), Finish("poster", rng.uniform(0.7, 1.3, 3), 1.0)
            build.panel((x, front - 0.01, rng.uniform(1.5, 2.2)), (half[0], 0, 0), (0, 0, half[1]), finish)
        else:
            door = Finish("plaster", rng.uniform(0.2, 0.7, 3), rng.uniform(0.2, 0.7))
            build.panel((x, front - 0.01, 1.05), (0.5, 0, 0), (0, 0, 1.05), door)
    concrete, x = Finish("plaster", rng.uniform(0.5, 0.9) * np.ones(3), 0.7, 2.0), rng.uniform(3, 5)
    build.post((x, rng.uniform(2.4, 3), 0), rng.uniform(0.1, 0.25), HEIGHT_M, concrete)
    build.box((x, 2, HEIGHT_M - 0.4), (0.3, 4, 0.39), concrete)
    build.box((rng.uniform(6, 11), 1, HEIGHT_M - 0.5), (1.3, 0.25, 0.08), Finish("blank", (2.2, 2.2, 2.2), 0.8))
    build.patch(PITCH_M / 2, 1.6, 0.002, PITCH_M - 5, 0.1, Finish("plaster", (0.15, 0.9, 1.05), 1.2, 2.0))
    for x in np.arange(5.5, 13, 1.8):
        furnish = (_crates, _crates, _table)[rng.integers(3)]
        if rng.random() < 0.7:
            furnish(build, rng, x + rng.uniform(-0.3, 0.3), rng.uniform(2.4, front - 0.6))


def _crates(build: Builder, rng: np.random.Generator, x: float, y: float) -> None:
    z, size = 0.0, rng.uniform(0.6, 1.1, 3)
    for _ in range(rng.integers(1, 4)):
        colour = np.multiply((0.4, 0.65, 0.85), rng.uniform(0.5, 1.2)) if rng.random() < 0.7 else rng.random(3)
        build.box((x, y, z), size, Finish("planks", colour, rng.uniform(0.3, 1.1), 0.8))
        z, size = z + size[2], size * rng.uniform(0.6, 0.9, 3)


def _table(build: Builder, rng: np.random.Generator, x: float, y: float) -> None:
    steel = Finish("blank", (0.25, 0.25, 0.25), 0.4)
    build.box((x, y, 0.72), (1.4, 0.8, 0.06), Finish("planks", (0.5, 0.7, 0.9), rng.uniform(0.4, 1), 1.0))
    for dx, dy in ((0.6, 0.3), (0.6, -0.3), (-0.6, 0.3), (-0.6, -0.3)):
        build.post((x + dx, y + dy, 0), 0.03, 0.72, steel)
    build.ball((x, y, 0.98), (0.2, 0.2, 0.2), Finish("plaster", rng.random(3), rng.uniform(0.2, 1)))
