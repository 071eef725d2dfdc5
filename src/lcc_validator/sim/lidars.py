"""LiDAR scan patterns, and the measurement of one sweep."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Callable, NamedTuple

import numpy as np

from lcc_validator.frames.records import Cloud
from lcc_validator.sim import raycast
from lcc_validator.sim.stage import Rays, Stage

SWEEP_S = 0.1
INSTANTS_S = {"start": -SWEEP_S / 2, "middle": 0.0, "end": SWEEP_S / 2}
"""Those to which a driver may deskew a sweep, relative to its middle."""

_PACKET = 64
_RESOLVED_M = 0.3  # two echoes closer than this merge into one


class Pattern(NamedTuple):
    """One sweep's beams in firing order."""

    azimuth_rad: np.ndarray
    elevation_rad: np.ndarray
    firing: np.ndarray
    """Each beam's index into `Lidar.firing_times_s`."""
    ring: np.ndarray | None


@dataclass(frozen=True)
class Lidar:
    """A sensor. `pattern` takes the number of firings and the time of the sweep."""

    pattern: Callable[[int, float], Pattern]
    firings: int
    max_range_m: float

    @property
    def firing_times_s(self) -> np.ndarray:
        """Relative to the middle of the sweep, when a spinning LiDAR faces forward."""
        return ((np.arange(self.firings) + 0.5) / self.firings - 0.5) * SWEEP_S


def _spinning(beams: int, lowest_deg: float, highest_deg: float, firings: int, time_s: float) -> Pattern:
    """Clockwise from the rear. As in a real one, the columns fall a little differently on every turn."""
    firing, ring = np.divmod(np.arange(firings * beams), beams)
    phase = (time_s / SWEEP_S * 0.618034) % 1
    elevation = np.radians(np.linspace(lowest_deg, highest_deg, beams))[ring]
    return Pattern(np.pi - 2 * np.pi * (firing + phase) / firings, elevation, firing, ring.astype(np.uint16))


def _rosette(firings: int, time_s: float) -> Pattern:
    """Two prisms turning against each other sweep six beams over 70 by 77 degrees, like a Livox Avia's."""
    firing, line = np.divmod(np.arange(firings * 6), 6)
    turns = 2 * np.pi * (time_s + firing * SWEEP_S / firings)
    petal = (np.exp(1j * 121.57 * turns) + np.exp(-1j * 77.73 * turns)) / 2
    return Pattern(np.radians(35.2 * petal.real), np.radians(37.5 * petal.imag + 0.45 * (line - 2.5)), firing, None)


def _mid360(firings: int, time_s: float) -> Pattern:
    """Four beams that circle quickly while they nod between -7 and 52 degrees, never on the same track."""
    firing, line = np.divmod(np.arange(firings * 4), 4)
    seconds = time_s + firing * SWEEP_S / firings
    nod = np.abs((seconds * 9.8717 + line / 4) % 1 * 2 - 1)
    azimuth = 2 * np.pi * ((seconds * 181.3137 + line * 0.013) % 1 - 0.5)
    return Pattern(azimuth, np.radians(59 * nod - 7), firing, None)


LIDARS = {
    "spin16": Lidar(partial(_spinning, 16, -15, 15), 1800, 100),
    "spin32": Lidar(partial(_spinning, 32, -30.67, 10.67), 1440, 100),
    "spin64": Lidar(partial(_spinning, 64, -22.5, 12), 1024, 120),
    "spin128": Lidar(partial(_spinning, 128, -22.5, 22.5), 1024, 120),
    "rosette": Lidar(_rosette, 4000, 190),
    "mid360": Lidar(_mid360, 5000, 70),
}


def sweep(
    lidar: Lidar,
    stage: Stage,
    T_world_lidar: np.ndarray,
    time_s: float,
    divergence_rad: float,
    noise_m: float,
    rng: np.random.Generator,
) -> Cloud:
    """The returns of one sweep, each in the LiDAR's frame at its own instant; `T_world_lidar` has a pose a firing."""
    azimuth, elevation, firing, ring = lidar.pattern(lidar.firings, time_s)
    order = raycast.packets(azimuth, elevation, _PACKET)
    beam, sideways = _beams(azimuth.astype(np.float32), elevation.astype(np.float32))
    poses = stage.local(T_world_lidar).transpose(1, 2, 0)[:, :, firing[order]]
    # A beam is sampled at two opposite points, half way out from its axis.
    offsets = (divergence_rad / 4, -divergence_rad / 4) if divergence_rad else (0.0,)
    rays = [np.einsum("ijpn,jpn->pin", poses[:, :3], (beam + offset * sideways)[:, order]) for offset in offsets]
    origins = np.tile(poses[:, 3].swapaxes(0, 1), len(offsets))
    fired_s = lidar.firing_times_s.astype(np.float32)[firing]
    late_s = np.tile(fired_s[order], len(offsets))
    echoes = stage.echoes(Rays(origins, np.concatenate(rays, axis=2), late_s), divergence_rad / 2)
    range_m, strength = np.empty((2, len(firing)), np.float32)
    range_m[order], strength[order] = _merged(*(np.split(values, len(offsets), axis=1) for values in echoes))
    returned = np.flatnonzero(range_m < lidar.max_range_m)
    jitter = rng.standard_normal((2, len(range_m)), np.float32)
    xyz = (beam * (range_m + noise_m * jitter[0])).T
    intensity = np.clip(np.rint(strength * (1 + 0.05 * jitter[1]) + jitter[1]), 0, 255)
    return Cloud(xyz, intensity, ring, fired_s).select(returned)


def _beams(azimuth: np.ndarray, elevation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit directions (3, N), and for each a unit vector across it that turns from beam to beam."""
    cos_a, sin_a, cos_e, sin_e = np.cos(azimuth), np.sin(azimuth), np.cos(elevation), np.sin(elevation)
    left, up = _spokes(len(azimuth))
    across = [-left * sin_a - up * sin_e * cos_a, left * cos_a - up * sin_e * sin_a, up * cos_e]
    return np.stack([cos_e * cos_a, cos_e * sin_a, sin_e]), np.stack(across)


@lru_cache(maxsize=8)
def _spokes(count: int) -> np.ndarray:
    angle = np.random.default_rng(0).uniform(0, np.pi, count)
    return np.array([np.cos(angle), np.sin(angle)], np.float32)


def _merged(ranges: list[np.ndarray], strengths: list[np.ndarray], hits: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """One surface gives the mean. A beam split by an edge gives the stronger echo, so near things grow a little."""
    (range_a, range_b), (strength_a, strength_b) = (ranges[0], ranges[-1]), (strengths[0], strengths[-1])
    together = (hits[0] == hits[-1]) | (np.abs(range_a - range_b) < _RESOLVED_M)
    first = strength_a * range_b**2 > strength_b * range_a**2
    range_m = np.where(together, (range_a + range_b) / 2, np.where(first, range_a, range_b))
    return range_m, np.where(together, strength_a + strength_b, np.where(first, strength_a, strength_b)) / 2
