"""A LiDAR and a camera on a moving platform: the simulator's public face."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Iterator

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.motion import Trajectory
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.pose import T_BODY_OPTICAL, from_vector, inverted, perturbed, to_vector
from lcc_validator.sim import routes
from lcc_validator.sim.cameras import LENSES, READOUTS, Shutter, expose, make_camera
from lcc_validator.sim.lidars import INSTANTS_S, LIDARS, SWEEP_S, sweep
from lcc_validator.sim.scenes import SCENES
from lcc_validator.sim.stage import Stage
from lcc_validator.sim.traffic import MAX_VEHICLES, vehicles

EPOCH_S = 1_700_000_000.0
"""The stamp of time zero."""
MAX_PIXELS = 6_400_000
CHOICES = {
    "scene": tuple(SCENES),
    "lidar": tuple(LIDARS),
    "lens": tuple(LENSES),
    "motion": routes.MOTIONS,
    "readout_by": READOUTS,
}

_SCAN, _LEFT, _RIGHT, _MOUNT = range(4)  # each draws its own random numbers


@dataclass(frozen=True, eq=False)
class Rig:
    """A simulated recording. The same fields and time always give the same frame."""

    scene: str = "street"
    lidar: str = "spin64"
    lens: str = "pinhole"
    motion: str = "straight"
    seed: int = 0
    size: tuple[int, int] = (960, 540)
    range_noise_m: float = 0.015
    divergence_rad: float = 0.003
    """The beam's full width."""
    blur_px: float = 0.6
    image_noise: float = 2.0
    """In grey levels."""
    time_offset_s: float = 0.0
    """Images are exposed this long after their stamp, so it is the `time_offset` setting that puts them right."""
    baseline_m: float = 0.0
    """Adds a right camera, which is not quite parallel to the left one."""
    T_camera_lidar: np.ndarray | None = None
    """In place of the seed's own mounting."""
    deskewed: str = ""
    """The instant of the sweep (start, middle or end) to which the driver has moved every point, and its stamp."""
    point_times: bool = True
    """Whether clouds have a time field."""
    readout_s: float = 0.0
    """A rolling shutter's time from the top or left line to the opposite one. The stamp is the middle line's."""
    readout_by: str = "rows"
    knock_at_s: float | None = None
    """Images exposed from then on come from another mounting, which `calibration` is off from by `knock`."""
    knock: tuple[float, ...] = (0.0,) * 6
    """Roll, pitch and yaw in degrees, then x, y and z in metres."""
    traffic: int = 0
    """How many other vehicles drive in the street."""

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"unknown {name} {getattr(self, name)!r}; known: {', '.join(choices)}")
        for name in ("seed", "range_noise_m", "divergence_rad", "blur_px", "image_noise", "baseline_m"):
            if not 0 <= getattr(self, name) < np.inf:
                raise InputError(f"{name} must be zero or more, not {getattr(self, name)}")
        width, height = self.size
        if min(width, height) < 16 or width * height > MAX_PIXELS:
            raise InputError(f"the image must be from 16x16 to {MAX_PIXELS / 1e6:g} megapixels, not {width}x{height}")
        self._check_faults()

    def _check_faults(self) -> None:
        if not abs(self.time_offset_s) <= 1:
            raise InputError(f"the time offset must be within 1 s, not {self.time_offset_s}")
        if self.deskewed not in ("", *INSTANTS_S):
            raise InputError(f"unknown instant {self.deskewed!r} to deskew to; known: {', '.join(INSTANTS_S)}")
        if not abs(self.readout_s) <= SWEEP_S:
            raise InputError(f"the readout must be within {SWEEP_S} s, not {self.readout_s}")
        if len(self.knock) != 6 or not np.isfinite([*self.knock, self.knock_at_s or 0]).all():
            raise InputError("a knock is six finite numbers, at a finite time")
        if any(self.knock) and self.knock_at_s is None:
            raise InputError("a knock needs a time")
        if not 0 <= self.traffic <= MAX_VEHICLES:
            raise InputError(f"traffic must be from 0 to {MAX_VEHICLES} vehicles, not {self.traffic}")
        if self.traffic and self.scene != "street":
            raise InputError(f"only the street has traffic, not the {self.scene}")

    @cached_property
    def calibration(self) -> Calibration:
        """The truth until a knock. The camera sits ahead of and below the LiDAR, and looks roughly forward."""
        mount = self._rng(_MOUNT, 0).uniform((-2, -2, -3, 0.1, -0.15, -0.3), (2, 2, 3, 0.3, 0.15, -0.1))
        seeded = inverted(from_vector(mount) @ T_BODY_OPTICAL)
        extrinsic = seeded if self.T_camera_lidar is None else self.T_camera_lidar
        return Calibration(make_camera(self.lens, self.size), extrinsic)

    @property
    def right_camera(self) -> Camera:
        left = self.calibration.camera
        return replace(left, fx=left.fx * 1.004, fy=left.fy * 1.004, cx=left.cx - 2.5, cy=left.cy + 1.5)

    @property
    def T_right_left(self) -> np.ndarray:
        return from_vector([0.3, -0.5, 0.2, -self.baseline_m, 0.002, -0.003])

    def mounting(self, time_s: float) -> np.ndarray:
        """The true T_camera_lidar at a time."""
        extrinsic = self.calibration.T_camera_lidar
        if self.knock_at_s is None or round(time_s - self.knock_at_s, 6) < 0:  # stamps count microseconds
            return extrinsic
        return perturbed(extrinsic, to_vector(inverted(from_vector(self.knock))))

    def frames(self, count: int, period_s: float = SWEEP_S, start_s: float = 0.0) -> Iterator[Frame]:
        """Frames at even steps, made as they are asked for."""
        return (replace(self.frame(start_s + index * period_s), name=f"{index:06d}") for index in range(count))

    def frame(self, time_s: float = 0.0, sweeps: int = 1) -> Frame:
        """The image that is stamped at a time, and the scan whose middle is then."""
        right_image = self.image(time_s, right=True) if self.baseline_m else None
        cloud = self.scan(time_s, sweeps)
        return Frame(self.image(time_s), cloud, EPOCH_S + time_s, f"{round(float(time_s) / SWEEP_S):06d}", right_image)

    def image(self, time_s: float = 0.0, *, right: bool = False) -> np.ndarray:
        """The picture that is stamped at a time."""
        exposure_s, shutter = time_s + self.time_offset_s, Shutter(self.readout_s, self.readout_by)
        lines_s = exposure_s + shutter.line_times_s(self.size)
        T_world_camera = self._poses(lines_s) @ inverted(self.mounting(exposure_s))
        camera, rng = self.calibration.camera, self._rng(_RIGHT if right else _LEFT, time_s)
        if right:
            camera, T_world_camera = self.right_camera, T_world_camera @ inverted(self.T_right_left)
        stage = self._with_traffic(self._stage(time_s), exposure_s)
        return expose(camera, stage, T_world_camera, shutter, self.blur_px, self.image_noise, rng)

    def scan(self, time_s: float = 0.0, sweeps: int = 1) -> Cloud:
        """The sweep whose middle is at a time, joined with those that follow it, as the driver delivers it."""
        parts = [self._sweep(time_s + index * SWEEP_S) for index in range(sweeps)]
        xyz, intensity, ring, times_s = (
            None if getattr(parts[0], field) is None else np.concatenate([getattr(part, field) for part in parts])
            for field in ("xyz", "intensity", "ring", "time_s")
        )
        assert xyz is not None and times_s is not None
        times_s += np.repeat(np.arange(sweeps, dtype=np.float32) * SWEEP_S, [len(part) for part in parts])
        instant_s = INSTANTS_S.get(self.deskewed, 0.0)
        if self.deskewed:
            xyz = self._moved_to(time_s + instant_s, xyz, time_s + times_s.astype(float))
        after_stamp_s = times_s - np.float32(instant_s) if self.point_times else None
        return Cloud(xyz, intensity, ring, after_stamp_s, EPOCH_S + time_s + instant_s, "lidar")

    def pose(self, time_s: float) -> np.ndarray:
        """The true T_world_lidar."""
        return self._poses(np.array([time_s]))[0]

    def trajectory(self, end_s: float, start_s: float = 0.0, rate_hz: float = 50.0) -> Trajectory:
        """The true poses, with a margin that covers the sweeps and exposures at both ends."""
        margin_s = SWEEP_S + abs(self.time_offset_s)
        times_s = np.arange(start_s - margin_s, end_s + margin_s + 0.5 / rate_hz, 1 / rate_hz)
        return Trajectory(EPOCH_S + times_s, self._poses(times_s))

    def _sweep(self, time_s: float) -> Cloud:
        lidar, rng = LIDARS[self.lidar], self._rng(_SCAN, time_s)
        poses = self._poses(time_s + lidar.firing_times_s)
        stage = self._with_traffic(self._stage(time_s), time_s)
        return sweep(lidar, stage, poses, time_s, self.divergence_rad, self.range_noise_m, rng)

    def _moved_to(self, time_s: float, xyz: np.ndarray, measured_s: np.ndarray) -> np.ndarray:
        """Points in the LiDAR's frame of one instant, by its true motion."""
        firings_s, firing = np.unique(measured_s, return_inverse=True)
        moves = (inverted(self.pose(time_s)) @ self._poses(firings_s)).astype(np.float32)[firing]
        return np.einsum("nij,nj->ni", moves[:, :3, :3], xyz) + moves[:, :3, 3]

    def _poses(self, times_s: np.ndarray) -> np.ndarray:
        return routes.poses(SCENES[self.scene], self.motion, times_s)

    def _stage(self, time_s: float) -> Stage:
        return SCENES[self.scene].stage(self.seed, self.pose(time_s)[:3, 3])

    def _with_traffic(self, stage: Stage, time_s: float) -> Stage:
        return stage.with_traffic(vehicles(self.seed, self.traffic, self.motion, time_s)) if self.traffic else stage

    def _rng(self, purpose: int, time_s: float) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose, round(float(time_s) * 1e6) % 2**63])
