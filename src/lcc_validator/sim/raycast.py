"""Finds what each ray hits first.

Rays travel in packets of neighbours. A packet meets only the shapes whose bounds it can reach, nearest first, and
stops once all its rays have hit something nearer than the next. Arrays of rays are (packets, 3, rays) float32.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Iterator

import numpy as np

from lcc_validator.sim import textures
from lcc_validator.sim.shapes import FOLIAGE, PANEL, POST, half_edges, to_unit

MISS_M = 1e5

_FAN = 8
_BATCH_RAYS = 32768  # keeps temporaries in the processor's cache
_LEAF_TEXELS_PER_M = 45


def packets(across: np.ndarray, down: np.ndarray, size: int) -> np.ndarray:
    """(packets, size) indices that group rays by two coordinates of like scale. The last index repeats as filling."""
    count = -(-len(across) // size)
    aspect = (np.ptp(down) + 1e-6) / (np.ptp(across) + 1e-6)
    strip = size * _FAN * max(round(float(np.sqrt(count * min(aspect, count))) / _FAN), 1)
    order = np.argsort(_ranks(across), kind="stable")
    heights = _ranks(down)
    strips = np.split(order, range(strip, len(order), strip))
    order = np.concatenate([part[np.argsort(heights[part], kind="stable")] for part in strips])
    return np.pad(order, (0, count * size - len(order)), "edge").reshape(count, size)


def batches(count: int, rays_each: int) -> Iterator[slice]:
    """Slices of packets that are worked on together."""
    step = max(_BATCH_RAYS // rays_each, 1)
    return (slice(start, start + step) for start in range(0, count, step))


def cast(
    shapes: np.ndarray, origins: np.ndarray, directions: np.ndarray, late_s: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each ray's range and the index of the shape it hits; `MISS_M` and -1 for none.

    Directions have unit length. `origins` is (packets, 3, 1) where a packet's rays start together. With `late_s`
    (packets, rays), each ray meets the shapes where their velocities have taken them by then.
    """
    count, _, size = directions.shape
    range_m, hit = np.full((count, size), MISS_M, np.float32), np.full((count, size), -1, np.int32)
    farthest_m = np.full(count, MISS_M, np.float32)
    unit, centre = to_unit(shapes), shapes["centre"].astype(np.float32)[:, :, None]
    kind, taper = shapes["kind"], shapes["taper"]
    velocity = shapes["velocity"][:, :, None]
    longest_s = 0.0 if late_s is None else float(np.abs(late_s).max())
    for packet, shape, nearest_m in _rounds(*_candidates(shapes, origins, directions, longest_s)):
        reachable, flat = nearest_m < farthest_m[packet], kind[shape] == PANEL
        for meet, detail, chosen in ((_meet_panel, taper, reachable & flat), (_meet_round, kind, reachable & ~flat)):
            pairs = np.flatnonzero(chosen)
            for batch in batches(len(pairs), size):
                p, s = packet[pairs[batch]], shape[pairs[batch]]
                start = origins[p] - centre[s]
                if late_s is not None:
                    start = start - velocity[s] * late_s[p, None]
                with np.errstate(all="ignore"):
                    t, inside = meet(unit[s] @ start, unit[s] @ directions[p], detail[s, None])
                    best, owner = range_m[p], hit[p]
                    inside &= (t > 0) & (t < best)
                np.copyto(best, t, where=inside)
                np.copyto(owner, s[:, None].astype(np.int32), where=inside)
                range_m[p], hit[p], farthest_m[p] = best, owner, best.max(axis=1)
    return range_m, hit


def _ranks(values: np.ndarray) -> np.ndarray:
    """16-bit keys, which NumPy sorts in linear time."""
    return ((values - values.min()) * (65000 / (np.ptp(values) + 1e-6))).astype(np.uint16)


def _candidates(
    shapes: np.ndarray, origins: np.ndarray, directions: np.ndarray, longest_s: float
) -> tuple[np.ndarray, ...]:
    """Pairs of packet and shape that may meet within so long either way, and the least range at which they can."""
    travel_m = np.abs(shapes["velocity"]) * longest_s
    reach = np.abs(half_edges(shapes)).sum(axis=1) + 1e-3 + travel_m
    bounds = np.hstack([shapes["centre"] + reach, reach - shapes["centre"]]).T.astype(np.float32)
    # Rows 0 to 5 are the least of (d, -d) in a packet, rows 6 to 11 the same of the origins.
    levels = [np.vstack([end.T for rays in (directions, origins) for end in (rays.min(axis=2), -rays.max(axis=2))])]
    while levels[-1].shape[1] > 1:
        levels.append(np.minimum.reduceat(levels[-1], np.arange(0, levels[-1].shape[1], _FAN), axis=1))
    shape = np.flatnonzero(_facing(shapes, levels[-1][6:, 0], travel_m))
    group = np.zeros_like(shape)
    for level in reversed(levels):
        group, shape = (group[:, None] * _FAN + np.arange(_FAN)).ravel(), np.repeat(shape, _FAN)
        exists = group < level.shape[1]
        group, shape = group[exists], shape[exists]
        nearest_m, farthest_m = _span(level, group, bounds, shape)
        meets = nearest_m <= farthest_m
        group, shape, nearest_m = group[meets], shape[meets], nearest_m[meets]
    return group, shape, nearest_m


def _facing(shapes: np.ndarray, least: np.ndarray, travel_m: np.ndarray | float = 0.0) -> np.ndarray:
    """False for panels that turn their back on every origin, wherever they travel."""
    normal = shapes["axes"][:, 2]
    corner = np.where(normal > 0, travel_m - least[3:], least[:3] - travel_m)
    return (shapes["kind"] != PANEL) | (((corner - shapes["centre"]) * normal).sum(axis=1) > 0)


def _span(level: np.ndarray, group: np.ndarray, bounds: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges t that satisfy `origin + t * direction <= bound` on all six sides of a shape's bounds."""
    rising = level[:6] >= 0
    speed = np.abs(level[:6]).clip(1e-9)
    slowness = np.where(rising, 1 / speed, -1 / speed)
    unbounded = rising * np.float32(1e30)
    nearest_m, farthest_m = np.zeros(len(group), np.float32), np.full(len(group), MISS_M, np.float32)
    for side in range(6):
        t = (bounds[side][shape] - level[6 + side][group]) * slowness[side][group]
        slack = unbounded[side][group]
        np.maximum(nearest_m, t - slack, out=nearest_m)
        np.minimum(farthest_m, t + (np.float32(1e30) - slack), out=farthest_m)
    return nearest_m, farthest_m


def _rounds(packet: np.ndarray, shape: np.ndarray, nearest_m: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Every packet's nearest candidate, then every packet's second nearest, and so on."""
    order = np.argsort(packet * (2 * MISS_M) + nearest_m)
    counts = np.bincount(packet)
    position, left = np.cumsum(counts) - counts, counts
    while left.any():
        position, left = position[left > 0], left[left > 0]
        pairs = order[position]
        yield packet[pairs], shape[pairs], nearest_m[pairs]
        position, left = position + 1, left - 1


def _meet_panel(origin: np.ndarray, direction: np.ndarray, taper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    t = -origin[:, 2] / direction[:, 2]
    x, y = origin[:, 0] + t * direction[:, 0], origin[:, 1] + t * direction[:, 1]
    return t, np.maximum(np.abs(x) + taper * y, np.abs(y)) <= 1.00001  # the excess closes seams between faces


def _meet_round(origin: np.ndarray, direction: np.ndarray, kind: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (ox, oy, oz), (dx, dy, dz) = origin.swapaxes(0, 1), direction.swapaxes(0, 1)
    curved = (kind != POST).astype(np.float32)
    speed = dx * dx + dy * dy * curved + dz * dz
    # Going by the point of closest approach keeps float32 exact enough for a thin pole far away.
    closest = -(ox * dx + oy * dy * curved + oz * dz) / speed
    x, y, z = ox + closest * dx, oy + closest * dy, oz + closest * dz
    depth = (1 - x * x - y * y * curved - z * z) / speed
    half_chord = np.sqrt(np.abs(depth))
    t, inside = closest - half_chord, (depth > 0) & (np.abs(y - half_chord * dy) <= 1)
    leafy = np.flatnonzero(kind == FOLIAGE)
    if len(leafy):
        front = origin[leafy] + t[leafy, None] * direction[leafy]
        gap = ~_is_leaf(front)
        t[leafy] += 2 * half_chord[leafy] * gap
        inside[leafy] &= ~gap | _is_leaf(origin[leafy] + t[leafy, None] * direction[leafy])
    return t, inside


def _is_leaf(points: np.ndarray) -> np.ndarray:
    leaves = _leaves()
    slant = np.array([[1, 0.3, 0.6], [-0.3, 1, 0.5]], np.float32) * _LEAF_TEXELS_PER_M
    texel = (slant @ points + 1024).astype(np.int32) & (len(leaves) - 1)
    return leaves.ravel().take(texel[:, 0] * len(leaves) + texel[:, 1])


@lru_cache(maxsize=1)
def _leaves() -> np.ndarray:
    rng = np.random.default_rng(0)
    return textures.noise(rng, 70) + 0.7 * textures.noise(rng, 16) > 0.25
