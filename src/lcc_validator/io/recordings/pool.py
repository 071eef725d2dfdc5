"""Several recordings of one rig, read as one."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Sequence

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.motion import Trajectory
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.io.calibrations.intrinsics import Intrinsics
from lcc_validator.io.calibrations.records import Loaded
from lcc_validator.io.recordings.base import Recording


class Pool(Recording):
    """The parts one after another. Whoever opened them closes them."""

    def __init__(self, parts: Sequence[Recording]) -> None:
        self._parts = first, *_ = parts
        super().__init__(first.path, first.selection)
        self.image_topic, self.cloud_topic, self.rectified = first.image_topic, first.cloud_topic, first.rectified
        self.time_offset_s = first.time_offset_s
        self.timed = any(part.timed for part in parts)
        self.exact_clock = all(part.exact_clock for part in parts)
        self.notes.append(f"pooled with {', '.join(str(part.path) for part in parts[1:])}")
        for number, part in enumerate(parts, 1):
            if part.rectified != first.rectified:
                raise InputError(f"{part.path}: raw and rectified images cannot be pooled")
            self.pairs += [
                replace(pair, name=f"{number}-{pair.name}", cloud_index=len(self.clouds) + pair.cloud_index)
                for pair in part.pairs
            ]
            self.clouds += part.clouds
            self.notes += [note for note in part.notes if note not in self.notes]
            self.skipped += part.skipped
            self._used(*part.files)

    def lists_folder(self, folder: Path) -> bool:
        return any(part.lists_folder(folder) for part in self._parts)

    def stereo(self) -> tuple[Camera, np.ndarray] | None:
        rights = [right for part in self._parts if (right := part.stereo())]
        self._used(*(path for part in self._parts for path in part.files))
        same = all(camera == rights[0][0] and np.allclose(pose, rights[0][1]) for camera, pose in rights)
        return rights[0] if rights and same else None

    def trajectories(self) -> list[Trajectory | None]:
        return [trajectory for part in self._parts for trajectory in part.trajectories()]

    def _load_calibration(self) -> Loaded:
        first, *others = loaded = [part._load_calibration() for part in self._parts]
        for part, other in zip(self._parts[1:], others):
            if not _same(first.calibration, other.calibration):
                raise InputError(
                    f"{part.path}: its calibration is not that of {self.path}; name one with --calibration"
                )
        return replace(first, files=tuple(path for each in loaded for path in each.files))

    def _take_images_as(self, *, rectified: bool, stereo: bool) -> None:
        super()._take_images_as(rectified=rectified, stereo=stereo)
        for part in self._parts:
            part._take_images_as(rectified=rectified, stereo=stereo)

    def _published_intrinsics(self) -> Intrinsics:
        return self._parts[0]._published_intrinsics()


def _same(one: Calibration, other: Calibration) -> bool:
    values = [(each.camera.K, each.camera.lens.coefficients, each.T_camera_lidar) for each in (one, other)]
    return all(np.shape(a) == np.shape(b) and np.allclose(a, b, atol=1e-5) for a, b in zip(*values))
