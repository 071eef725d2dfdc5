"""A folder with `images/` and `clouds/`, paired by name."""

from __future__ import annotations

import re
from pathlib import Path
from typing import AbstractSet

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.io.calibration_file import read_stereo
from lcc_validator.io.calibrations.loader import MissingExtrinsic, load_calibration
from lcc_validator.io.calibrations.records import Loaded
from lcc_validator.io.cloud_files import CLOUD_SUFFIXES
from lcc_validator.io.lookups import present
from lcc_validator.io.pictures import IMAGE_SUFFIXES
from lcc_validator.io.recordings.base import Selection
from lcc_validator.io.recordings.file_series import Entry, FileSeries, files_by_name, natural_order
from lcc_validator.settings import Settings

OWN_CALIBRATION = "calibration.yaml"

_TITLE = r"\W*(image|cam|cloud|lidar)\w*\W+(image|cam|cloud|lidar)\w*\W*"
# A stamp past the year 2286 is in milliseconds or finer.
_LAST_STAMP_S = 1e10


class Folder(FileSeries):
    """Optional beside the two: `calibration.yaml`, `times.txt`, and `right_images/` with `stereo.yaml`."""

    def __init__(self, path: Path, settings: Settings, selection: Selection) -> None:
        super().__init__(path, selection)
        self.image_topic, self.cloud_topic = "images", "clouds"
        self.rectified = settings.images_rectified(self.image_topic)
        self.timed = bool(present(path, "times.txt"))
        self.exact_clock = not self.timed
        self._index(self._entries(), settings)

    def stereo(self) -> tuple[Camera, np.ndarray] | None:
        if not any(pair.right_image for pair in self.pairs):
            return None
        self._used(self.path / "stereo.yaml")
        right = Calibration(*read_stereo(self.path / "stereo.yaml")).for_images(rectified=self.rectified)
        return right.camera, right.T_camera_lidar

    def _load_calibration(self) -> Loaded:
        selection = self.selection
        if not selection.calibration_file and not present(self.path, OWN_CALIBRATION):
            raise MissingExtrinsic(f"{self.path}: there is no calibration.yaml; name a file with --calibration")
        file = selection.calibration_file or self.path / OWN_CALIBRATION
        return load_calibration(
            file, intrinsics=selection.intrinsics_file, camera=selection.camera, direction=selection.direction
        )

    def _entries(self) -> list[Entry]:
        images = files_by_name(self.path / "images", IMAGE_SUFFIXES)
        clouds = files_by_name(self.path / "clouds", CLOUD_SUFFIXES)
        has_stereo = (
            len(present(self.path, "right_images", "stereo.yaml")) == 2 and (self.path / "right_images").is_dir()
        )
        right_images = files_by_name(self.path / "right_images", IMAGE_SUFFIXES) if has_stereo else {}
        if not images.keys() & clouds.keys():
            firsts = " and ".join(next((path.name for path in kind.values()), "nothing") for kind in (images, clouds))
            raise InputError(f"{self.path}: no image shares its name with a cloud (the folders start with {firsts})")
        if alone := len(images.keys() ^ clouds.keys()):
            self.notes.append(f"files in images/ and clouds/ that have no partner of the same name: {alone}")
        times = self._times(images.keys(), clouds.keys()) if self.timed else dict.fromkeys(clouds, (0.0, 0.0))
        return [
            Entry(name, clouds[name], images.get(name), right_images.get(name), cloud_stamp, image_stamp)
            for name, (image_stamp, cloud_stamp) in times.items()
            if name in clouds
        ]

    def _times(self, images: AbstractSet[str], clouds: AbstractSet[str]) -> dict[str, tuple[float, float]]:
        """There is a line for each pair; or for each name, if a file has been lost since."""
        path = self.path / "times.txt"
        self._used(path)
        with blaming(path):
            times = parse_times(path.read_text("utf-8-sig", "replace"))
            for names in (images & clouds, images | clouds):
                if len(names) == len(times):
                    return dict(zip(sorted(names, key=natural_order), times))
            raise InputError(f"it has {len(times)} lines of times for {len(images & clouds)} pairs")


def parse_times(text: str) -> list[tuple[float, float]]:
    """The image's and the cloud's stamp from each line. A lone number stands for both; a title may swap the two."""
    rows: list[list[float]] = []
    cloud_first = False
    for number, line in enumerate(text.splitlines(), 1):
        if not rows and re.fullmatch(_TITLE, line, re.IGNORECASE):
            cloud_first = re.match(r"\W*(cloud|lidar)", line, re.IGNORECASE) is not None
        elif content := line.partition("#")[0].strip(" \t,;"):
            rows.append(_seconds(content))
            if not 0 < len(rows[-1]) == len(rows[0]) <= 2:
                raise InputError(f"line {number} is not an image's and a cloud's time in seconds: {content[:60]!r}")
    return [(row[-1], row[0]) if cloud_first else (row[0], row[-1]) for row in rows]


def _seconds(content: str) -> list[float]:
    """Nothing, unless the line is plainly seconds. A comma divides columns only where decimals have a point."""
    try:
        values = [float(word) for word in re.split(r"[\s,;]+" if "." in content else r"[\s;]+", content)]
    except ValueError:
        return []
    return values if all(abs(value) < _LAST_STAMP_S for value in values) else []
