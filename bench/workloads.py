"""The three frame sizes that the benchmarks use, made from the simulator or from any recording."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.recording import open_recording
from lcc_validator.sim.rig import Rig

# Image size and point count.
WORKLOADS = {"small": ((1242, 375), 120_000), "medium": ((1920, 1200), 262_144), "large": ((3072, 2048), 1_000_000)}
_DISTINCT_FRAMES = 4


def source_frames(data: Path | None) -> tuple[list[Frame], Calibration]:
    if data is None:
        rig = Rig(lens="rectified", size=(1242, 375), seed=7)
        return list(rig.frames(_DISTINCT_FRAMES, period_s=1.0)), rig.calibration
    with open_recording(data) as recording:
        return list(recording.frames(recording.pairs[:_DISTINCT_FRAMES])), recording.calibration()


def workload(name: str, frames: list[Frame], calibration: Calibration) -> tuple[list[Frame], Calibration]:
    """The frames with their images rescaled and their points repeated with jitter, 16 bytes a point."""
    size, count = WORKLOADS[name]
    scaled = []
    for frame in frames:
        cloud = frame.cloud.returns()
        rows = np.resize(np.column_stack([cloud.xyz, cloud.intensity]).astype(np.float32), (count, 4))
        rows[len(cloud) :, :3] += np.random.default_rng(0).normal(0, 0.02, rows[len(cloud) :, :3].shape)
        image = cv2.resize(frame.image, size, interpolation=cv2.INTER_CUBIC)
        scaled.append(Frame(image, Cloud(rows[:, :3], rows[:, 3])))
    return scaled, replace(calibration, camera=calibration.camera.fitted_to(frames[0].size).resized(size))
