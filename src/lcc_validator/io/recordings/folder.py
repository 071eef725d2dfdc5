"""A folder with `images/` and `clouds/`, paired by name."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Sequence

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.io.calibration_file import read_stereo
from lcc_validator.io.calibrations.loader import load_calibration
from lcc_validator.io.calibrations.records import Loaded
from lcc_validator.io.cloud_files import CLOUD_SUFFIXES
from lcc_validator.io.pictures import IMAGE_SUFFIXES
from lcc_validator.io.recordings.base import Selection
from lcc_validator.io.recordings.file_series import Entry, FileSeries, files_by_name
from lcc_validator.settings import Settings


class Folder(FileSeries):
    """Optional beside the two: `calibration.yaml`, `times.txt`, and `right_images/` with `stereo.yaml`."""

    def __init__(self, path: Path, settings: Settings, selection: Selection) -> None:
        super().__init__(path, selection)
        self.image_topic, self.cloud_topic = "images", "clouds"
        self.rectified = settings.images_rectified(self.image_topic)
        self.timed = (path / "times.txt").exists()
        entries = self._entries()
        self._index(self._with_times(entries) if self.timed else entries, settings)

    def stereo(self) -> tuple[Camera, np.ndarray] | None:
        if not any(pair.right_image for pair in self.pairs):
            return None
        self._used(self.path / "stereo.yaml")
        right = Calibration(*read_stereo(self.path / "stereo.yaml")).for_images(rectified=self.rectified)
        return right.camera, right.T_camera_lidar

    def _load_calibration(self) -> Loaded:
        selection, own = self.selection, self.path / "calibration.yaml"
        if not selection.calibration_file and not own.exists():
            raise InputError(f"{self.path}: there is no calibration.yaml; name a file with --calibration")
        file = selection.calibration_file or own
        return load_calibration(file, intrinsics=selection.intrinsics_file, camera=selection.camera)

    def _entries(self) -> list[Entry]:
        images = files_by_name(self.path / "images", IMAGE_SUFFIXES)
        clouds = files_by_name(self.path / "clouds", CLOUD_SUFFIXES)
        has_stereo = (self.path / "right_images").is_dir() and (self.path / "stereo.yaml").exists()
        right_images = files_by_name(self.path / "right_images", IMAGE_SUFFIXES) if has_stereo else {}
        if not images.keys() & clouds.keys():
            firsts = " and ".join(next((path.name for path in kind.values()), "nothing") for kind in (images, clouds))
            raise InputError(f"{self.path}: no image shares its name with a cloud (the folders start with {firsts})")
        if alone := len(images.keys() ^ clouds.keys()):
            self.notes.append(f"files in images/ and clouds/ that have no partner of the same name: {alone}")
        return [Entry(name, cloud, images.get(name), right_images.get(name)) for name, cloud in clouds.items()]

    def _with_times(self, entries: Sequence[Entry]) -> list[Entry]:
        path = self.path / "times.txt"
        self._used(path)
        with blaming(path):
            times = parse_times(path.read_text("utf-8-sig", "replace"))
            paired = [entry for entry in entries if entry.image]
            if len(times) != len(paired):
                raise InputError(f"it has {len(times)} lines of times for {len(paired)} pairs")
        return [replace(entry, image_stamp=image, cloud_stamp=cloud) for entry, (image, cloud) in zip(paired, times)]


def parse_times(text: str) -> list[tuple[float, float]]:
    """The image's and the cloud's stamp from each line; a lone number stands for both."""
    times = []
    for number, line in enumerate(text.splitlines(), 1):
        words = line.partition("#")[0].split()
        try:
            values = [float(word) for word in words]
        except ValueError:
            values = [math.nan]
        # Anything past the year 2286 is in milliseconds or finer.
        if len(values) > 2 or not all(abs(value) < 1e10 for value in values):
            raise InputError(f"line {number} is not an image's and a cloud's time in seconds: {line.strip()[:60]!r}")
        if values:
            times.append((values[0], values[-1]))
    return times
