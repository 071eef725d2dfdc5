"""Frames as a folder with `images/` and `clouds/`."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable

import cv2
import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.io.atomic import atomic_path
from lcc_validator.io.calibration_file import write_calibration
from lcc_validator.io.cloud_files import write_cloud
from lcc_validator.io.pictures import write_image


def write_folder(
    path: Path,
    frames: Iterable[Frame],
    calibration: Calibration | None = None,
    *,
    stereo: tuple[Camera, np.ndarray] | None = None,
) -> int:
    """Fill a new or empty folder, whole or not at all, and return the number of frames in it.

    `stereo` (the right camera and `T_right_left`) adds the right images. Times are kept if all frames have them.
    """
    with blaming(path):
        target = path.resolve()
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError("exists already and is not an empty folder")
    with atomic_path(target) as scratch, blaming(path):
        count = _fill(scratch, frames, stereo is not None)
        if calibration:
            write_calibration(scratch / "calibration.yaml", calibration)
        if stereo:
            (scratch / "stereo.yaml").write_text(_stereo_text(*stereo))
    return count


def _fill(folder: Path, frames: Iterable[Frame], stereo: bool) -> int:
    (folder / "clouds").mkdir(parents=True)
    times = []
    for index, frame in enumerate(frames):
        write_cloud(folder / "clouds" / f"{index:06d}.pcd", frame.cloud)
        _write_png(folder / "images" / f"{index:06d}.png", frame.image)
        if stereo and frame.right_image is not None:
            _write_png(folder / "right_images" / f"{index:06d}.png", frame.right_image)
        times.append(f"{frame.stamp:.6f} {frame.cloud.stamp:.6f}\n" if frame.stamp else "")
    if not times:
        raise InputError("there are no frames to write")
    if all(times):
        (folder / "times.txt").write_text("# image cloud\n" + "".join(times))
    return len(times)


def _write_png(path: Path, bgr: np.ndarray) -> None:
    path.parent.mkdir(exist_ok=True)
    write_image(path, bgr)


def _stereo_text(camera: Camera, T_right_left: np.ndarray) -> str:
    storage = cv2.FileStorage(".yaml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.write("distortion_model", camera.lens.model)
    storage.write("K_1", camera.K)
    storage.write("C_1", np.reshape(camera.lens.coefficients, (-1, 1)))
    storage.write("T_right_left", T_right_left)
    return storage.releaseAndGetString()
