"""The calibration files that the node saves: always new ones, which say what they are."""

from __future__ import annotations

import re
import threading
from datetime import datetime
from pathlib import Path
from typing import Sequence

from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.calibration_file import calibration_text
from lcc_validator.io.calibrations.assembly import PublishedRig, Sensor
from lcc_validator.io.calibrations.records import Loaded
from lcc_validator.io.document import full_path
from lcc_validator.io.outputs import UNMARKED, write_file
from lcc_validator.live.host import Host

# What each word in a file's name means.
_HOW = {
    "refined": "refined on the live window",
    "nudged": "moved with the sliders",
    "unchanged": "as it was loaded",
}
# So that a name does not grow each time that a saved file is loaded and saved again.
_OUR_ENDING = re.compile(rf"_[A-Za-z0-9-]*_\d{{8}}-\d{{6}}-\d{{6}}_(?:{'|'.join(_HOW)})$")
# With the rest of the name, these stay within the 255 bytes that file systems allow.
_MAX_STEM_LETTERS, _MAX_CAMERA_LETTERS = 48, 60


class Saver:
    def __init__(self, sensors: PublishedRig, host: Host) -> None:
        self._sensors, self._host = sensors, host
        self._writing = threading.Lock()

    def save(
        self, calibration: Calibration, loaded: Loaded, how: str, detail: str = "", doubts: Sequence[str] = ()
    ) -> Path:
        """Write a calibration that was made from the loaded one, in a way that `how` names."""
        camera, lidar, now = self._sensors.camera, self._sensors.lidar, datetime.now().astimezone()
        source = full_path(next(iter(loaded.files), "calibration"))
        folder = full_path(self._host.parameter("save_directory") or source.parent)
        stem = _OUR_ENDING.sub("", source.stem)[:_MAX_STEM_LETTERS]
        camera_name = "-".join(re.findall("[A-Za-z0-9]+", camera.topic))[:_MAX_CAMERA_LETTERS]
        target = folder / f"{stem}_{camera_name}_{now:%Y%m%d-%H%M%S-%f}_{how}.yaml"
        made = f"{_HOW[how]}: {detail}" if detail else _HOW[how]
        comments = [
            f"For the camera {_described(camera)} and the LiDAR {_described(lidar)}.",
            f"Saved by {self._host.name} at {now.isoformat(timespec='seconds')}, {made}.",
            f"Made from {loaded.origin}.",
        ]
        with self._writing:
            write_file(target, calibration_text(calibration, comments, doubts).encode(), UNMARKED)
        return target

    def close(self) -> None:
        """Wait for a file that is being written, and start no other: a service's thread ends with the process."""
        self._writing.acquire()


def _described(sensor: Sensor) -> str:
    return sensor.topic + (f" (frame {sensor.frame_id})" if sensor.frame_id else "")
