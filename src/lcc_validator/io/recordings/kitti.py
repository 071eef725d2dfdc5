"""A drive of KITTI's raw set, or a sequence of its odometry set, in their own layout."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.motion import Trajectory
from lcc_validator.frames.pairing import Message
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.pose import inverted
from lcc_validator.io.calibrations.loader import load_calibration
from lcc_validator.io.calibrations.records import Loaded
from lcc_validator.io.cloud_files import CLOUD_SUFFIXES
from lcc_validator.io.lookups import present
from lcc_validator.io.pictures import IMAGE_SUFFIXES
from lcc_validator.io.recordings import kitti_tables
from lcc_validator.io.recordings.base import Selection
from lcc_validator.io.recordings.file_series import Entry, FileSeries, files_by_name
from lcc_validator.io.recordings.stamped_pairing import StampedPairing
from lcc_validator.settings import Settings

_RIGHT_CAMERA = {"0": "1", "2": "3"}
_SWEEP_S = 0.1036


class _Kitti(FileSeries):
    """What the two layouts share. Their images are rectified, except in an `_extract` drive."""

    exact_clock = True  # The sweep triggers the cameras.

    def __init__(self, path: Path, settings: Settings, selection: Selection, calibration_folder: Path) -> None:
        super().__init__(path, selection)
        self._calibration_folder = calibration_folder
        self._suffix = ""
        self.rectified = settings.image_is_rectified != "false"
        self._camera = re.sub(r"\D", "", selection.image_topic or selection.camera or "2")[-1:] or "N"

    def stereo(self) -> tuple[Camera, np.ndarray] | None:
        if not any(pair.right_image for pair in self.pairs):
            return None
        left, right = (self._own(camera).calibration for camera in (self._camera, _RIGHT_CAMERA[self._camera]))
        return right.camera, right.T_camera_lidar @ inverted(left.T_camera_lidar)

    def _load_calibration(self) -> Loaded:
        file = self.selection.calibration_file or self._calibration_folder
        intrinsics, direction = self.selection.intrinsics_file, self.selection.direction
        return load_calibration(file, intrinsics=intrinsics, camera=self._camera + self._suffix, direction=direction)

    def _own(self, camera: str) -> Loaded:
        loaded = load_calibration(self._calibration_folder, camera=camera + self._suffix)
        self._used(*loaded.files)
        return loaded

    def _images(self, pattern: str) -> tuple[dict[str, Path], dict[str, Path]]:
        """The chosen camera's files and its right partner's, in folders named by `pattern`."""
        left, right = (self.path / pattern.format(n) for n in (self._camera, _RIGHT_CAMERA.get(self._camera)))
        if not left.is_dir():
            folders = ", ".join(sorted(folder.name for folder in self.path.glob("image_*"))) or "none"
            raise InputError(f"{self.path}: there is no {pattern.format(self._camera)}; --camera can pick: {folders}")
        has_right = present(self.path, str(right.relative_to(self.path))) and right.is_dir()
        return files_by_name(left, IMAGE_SUFFIXES), files_by_name(right, IMAGE_SUFFIXES) if has_right else {}


class RawDrive(_Kitti):
    """A `_sync` drive is paired by frame number, an `_extract` drive by stamp."""

    def __init__(self, path: Path, settings: Settings, selection: Selection) -> None:
        beside = present(path, "calib_cam_to_cam.txt")
        super().__init__(path, settings, selection, path if beside else path.resolve().parent)
        self.image_topic, self.cloud_topic = f"image_0{self._camera}", "velodyne_points"
        images, right_images = self._images("image_0{}/data")
        clouds = files_by_name(path / self.cloud_topic / "data", (*CLOUD_SUFFIXES, ".txt"))
        image_stamps, cloud_stamps = self._stamps(self.image_topic, images), self._stamps(self.cloud_topic, clouds)
        if path.resolve().name.endswith("_extract") or any(file.suffix == ".txt" for file in clouds.values()):
            self.rectified, self._suffix = settings.image_is_rectified == "true", "_raw"
            partners = self._by_stamp(image_stamps, cloud_stamps, settings)
        else:
            partners = self._by_number(image_stamps, cloud_stamps)
        entries = []
        for name, stamp in cloud_stamps.items():
            seen = partners.get(name, "")
            image, right_image = images.get(seen), right_images.get(seen)
            entries.append(Entry(name, clouds[name], image, right_image, stamp, image_stamps.get(seen, 0.0)))
        self._index(entries, settings)

    def trajectory(self) -> Trajectory | None:
        folder, mount = self.path / "oxts" / "data", self._calibration_folder / "calib_imu_to_velo.txt"
        has_poses = present(self.path, "oxts/data") and present(mount.parent, mount.name) and folder.is_dir()
        files = files_by_name(folder, [".txt"]) if has_poses else {}
        stamps = self._stamps("oxts", files) if files else {}
        rising, first = np.unique(list(stamps.values()), return_index=True)
        if len(rising) < 2:
            return None
        used = [files[name] for name in np.array(list(stamps))[first]]
        self._used(mount, *used)
        return Trajectory(rising, kitti_tables.imu_poses(used) @ inverted(kitti_tables.imu_to_lidar(mount)))

    def _stamps(self, sensor: str, files: dict[str, Path]) -> dict[str, float]:
        self._used(self.path / sensor / "timestamps.txt")
        return kitti_tables.stamps_by_name(self.path / sensor / "timestamps.txt", list(files))

    def _by_number(self, images: dict[str, float], clouds: dict[str, float]) -> dict[str, str]:
        partners = {name: name for name in clouds if name in images and abs(images[name] - clouds[name]) < _SWEEP_S / 2}
        if not partners:
            raise InputError(f"{self.path}: no image shares both its frame number and its time with a cloud")
        if alone := len({*images, *clouds}) - len(partners):
            self.notes.append(f"frames that lack an image or a cloud of their time: {alone}")
        return partners

    def _by_stamp(self, images: dict[str, float], clouds: dict[str, float], settings: Settings) -> dict[str, str]:
        pairing = StampedPairing(settings)
        events = sorted(
            (at, is_image, name) for is_image, kind in ((True, images), (False, clouds)) for name, at in kind.items()
        )
        pairs = pairing.pairs((is_image, Message(at, at, str, header=name)) for at, is_image, name in events)
        partners = {pair.clouds[0].header: pair.image.header for pair in pairs}
        if failure := pairing.failure():
            raise InputError(f"{self.path}: {failure}")
        return partners

    def _read_cloud(self, entry: Entry) -> Cloud:
        # No point times are made up: with them the stamps would be trusted, and each image is stamped 10 ms after the
        # sweep triggered it.
        if entry.cloud.suffix == ".txt":
            return kitti_tables.text_cloud(entry.cloud, entry.cloud_stamp)
        return super()._read_cloud(entry)


class OdometrySequence(_Kitti):
    """`sequences/NN`, with its poses in `poses/NN.txt` two levels up or in its own `poses.txt`."""

    def __init__(self, path: Path, settings: Settings, selection: Selection) -> None:
        super().__init__(path, settings, selection, path)
        self.image_topic, self.cloud_topic = f"image_{self._camera}", "velodyne"
        images, right_images = self._images("image_{}")
        clouds = files_by_name(path / self.cloud_topic, CLOUD_SUFFIXES)
        if not images.keys() & clouds.keys():
            raise InputError(f"{path}: no image shares its frame number with a cloud")
        self._used(path / "times.txt")
        self._times = kitti_tables.table(path / "times.txt", 1)[:, 0]
        with blaming(path / "times.txt"):
            stamps = kitti_tables.by_frame_number(self._times.tolist(), list(clouds))
        entries = [
            Entry(name, clouds[name], images.get(name), right_images.get(name), at, at) for name, at in stamps.items()
        ]
        self._index(entries, settings)

    def trajectory(self) -> Trajectory | None:
        folder = self.path.resolve()
        candidates = ((folder, "poses.txt"), (folder.parent.parent, f"poses/{folder.name}.txt"))
        path = next((parent / name for parent, name in candidates if present(parent, name)), None)
        if path is None:
            return None
        self._used(path)
        T_world_camera = kitti_tables.camera_poses(path)
        if len(T_world_camera) != len(self._times):
            raise InputError(f"{path}: it has {len(T_world_camera)} poses for {len(self._times)} times")
        return Trajectory(self._times, T_world_camera @ self._own("0").calibration.T_camera_lidar)

    def _read_cloud(self, entry: Entry) -> Cloud:
        # This set's sweeps are corrected for motion, so all their points stand as at the stamp.
        cloud = super()._read_cloud(entry)
        return replace(cloud, time_s=np.zeros(len(cloud), np.float32))
