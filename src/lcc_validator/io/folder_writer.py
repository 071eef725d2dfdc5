"""Frames as a folder with `images/` and `clouds/`."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, Iterator

import cv2
import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.io.calibration_file import calibration_text
from lcc_validator.io.cloud_files import cloud_bytes
from lcc_validator.io.outputs import UNMARKED, Outputs
from lcc_validator.io.pictures import picture_bytes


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
        # Not even by force: new frames among old ones would make one recording of two.
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError("exists already and is not an empty folder")
    count = 0
    with Outputs() as outputs:
        for name, content in _files(frames, calibration, stereo):
            outputs.claim(path / name, UNMARKED)
            outputs.write(path / name, content)
            count += name.startswith("clouds/")
    return count


def _files(
    frames: Iterable[Frame], calibration: Calibration | None, stereo: tuple[Camera, np.ndarray] | None
) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content, made as it is asked for."""
    times = []
    for index, frame in enumerate(frames):
        yield f"clouds/{index:06d}.pcd", cloud_bytes(".pcd", frame.cloud)
        yield f"images/{index:06d}.png", picture_bytes(".png", frame.image)
        if stereo and frame.right_image is not None:
            yield f"right_images/{index:06d}.png", picture_bytes(".png", frame.right_image)
        times.append(f"{frame.stamp:.6f} {frame.cloud.stamp:.6f}\n" if frame.stamp else "")
    if not times:
        raise InputError("there are no frames to write")
    if all(times):
        yield "times.txt", ("# image cloud\n" + "".join(times)).encode()
    if calibration:
        yield "calibration.yaml", calibration_text(calibration).encode()
    if stereo:
        yield "stereo.yaml", _stereo_text(*stereo).encode()


def _stereo_text(camera: Camera, T_right_left: np.ndarray) -> str:
    storage = cv2.FileStorage(".yaml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.write("distortion_model", camera.lens.model)
    storage.write("K_1", camera.K)
    storage.write("C_1", np.reshape(camera.lens.coefficients, (-1, 1)))
    storage.write("T_right_left", T_right_left)
    return storage.releaseAndGetString()
