"""Frames as a ROS 1 bag, written one at a time and without ROS."""

from __future__ import annotations

import posixpath
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.motion import Trajectory
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.pose import inverted, to_vector
from lcc_validator.io.bag_messages import Messages

IMAGE_TOPIC = "/camera/image_raw"
CLOUD_TOPIC = "/cloudpoints"
RIGHT_IMAGE_TOPIC = "/right_camera/image_raw"

_CAMERA, _RIGHT_CAMERA, _LIDAR, _WORLD = "camera_optical", "right_camera_optical", "lidar", "odom"
_FIRST_STAMP_S = 1_700_000_000.0
_LAST_STAMP_S = 2.0**31
_PERIOD_S = 0.1
_POSE_MARGIN_S = 0.25  # poses reach this far beyond the frames, to cover their sweeps


def write_bag(
    path: Path,
    frames: Iterable[Frame],
    calibration: Calibration | None = None,
    trajectory: Trajectory | None = None,
    *,
    stereo: tuple[Camera, np.ndarray] | None = None,
    image_topic: str = IMAGE_TOPIC,
    cloud_topic: str = CLOUD_TOPIC,
) -> int:
    """Write a new bag, at a path from `Outputs.scratch_for`, and return the number of frames in it.

    A calibration adds CameraInfo and /tf_static, a trajectory /odom and /tf, and `stereo` (the right camera and
    `T_right_left`) the right images. Frames whose stamps are missing or do not rise follow on at 10 Hz.
    """
    count = 0
    with _writer(path) as writer:
        bag = _Bag(writer, trajectory)
        for frame, image_s, cloud_s in _stamped(frames):
            if count == 0 and calibration:
                bag.mounting(min(image_s, cloud_s), calibration, stereo)
            if cloud_s == frame.cloud.stamp:  # poses do not fit a frame that has been given another stamp
                bag.poses_around(cloud_s)
            bag.image(image_topic, image_s, _CAMERA, frame.image, calibration.camera if calibration else None)
            if stereo and frame.right_image is not None:
                bag.image(RIGHT_IMAGE_TOPIC, image_s, _RIGHT_CAMERA, frame.right_image, stereo[0])
            bag.write(cloud_topic, cloud_s, bag.messages.cloud(_ns(cloud_s), _LIDAR, frame.cloud))
            count += 1
        if not count:
            raise InputError("there are no frames to write")
    return count


def write_rig_bag(
    path: Path,
    frames: Iterable[Mapping[str, Frame]],
    cameras: Mapping[str, tuple[str, Camera]],
    links: Mapping[tuple[str, str], np.ndarray],
    trajectory: Trajectory | None = None,
) -> None:
    """As `write_bag`, for several cameras that share each cloud.

    `cameras` has each one's frame and lens by its name, and `links` has `T_parent_child` by parent and child. The first
    link places the LiDAR on the robot's base.
    """
    (base, lidar), T_base_lidar = next(iter(links.items()))
    of_base = trajectory and Trajectory(trajectory.stamps, trajectory.T_world_lidar @ inverted(T_base_lidar))
    with _writer(path) as writer:
        bag = _Bag(writer, of_base, base)
        for index, by_camera in enumerate(frames):
            cloud = next(iter(by_camera.values())).cloud
            if index == 0:
                bag.write("/tf_static", cloud.stamp, bag.messages.tf(_ns(cloud.stamp), links))
            bag.poses_around(cloud.stamp)
            for name, frame in by_camera.items():
                frame_id, camera = cameras[name]
                bag.image(image_topic_of(name), frame.stamp or cloud.stamp, frame_id, frame.image, camera)
            bag.write(CLOUD_TOPIC, cloud.stamp, bag.messages.cloud(_ns(cloud.stamp), lidar, cloud))


def image_topic_of(camera: str) -> str:
    return f"/{camera}/image_raw"


def _writer(path: Path) -> Any:
    try:
        from rosbags.rosbag1 import Writer
    except ImportError:
        raise InputError("writing a bag needs the rosbags library: pip install rosbags") from None
    return Writer(path)


def _stamped(frames: Iterable[Frame]) -> Iterator[tuple[Frame, float, float]]:
    """Each frame with its image's and its cloud's stamp. After a jump back, all later ones move along too."""
    previous_s, shift_s = 0.0, 0.0
    for frame in frames:
        lag_s = 0.0 if frame.stamp is None else frame.stamp - frame.cloud.stamp
        if frame.cloud.stamp + shift_s <= max(previous_s, -lag_s):
            shift_s = (previous_s + _PERIOD_S if previous_s else _FIRST_STAMP_S) - frame.cloud.stamp
        previous_s = frame.cloud.stamp + shift_s
        if not previous_s + max(lag_s, 0) < _LAST_STAMP_S:
            raise InputError(f"frame {frame.name}: the stamp {previous_s:.0f} s is beyond what a ROS 1 bag can hold")
        yield frame, previous_s + lag_s, previous_s


def _ns(stamp_s: float) -> int:
    """To the microsecond, which is about all that a float holds of a date."""
    return round(float(stamp_s) * 1e6) * 1000


class _Bag:
    """An open bag. Every message is recorded at its own stamp."""

    def __init__(self, writer: Any, trajectory: Trajectory | None, moving_frame: str = _LIDAR) -> None:
        self.messages = Messages()
        self._writer, self._trajectory, self._moving_frame = writer, trajectory, moving_frame
        self._connections: dict[str, Any] = {}
        self._next_pose = 0

    def write(self, topic: str, stamp_s: float, message: Any) -> None:
        kind, typestore = message.__msgtype__, self.messages.typestore
        if topic not in self._connections:
            latching = int(topic == "/tf_static")
            self._connections[topic] = self._writer.add_connection(topic, kind, typestore=typestore, latching=latching)
        self._writer.write(self._connections[topic], _ns(stamp_s), typestore.serialize_ros1(message, kind))

    def mounting(self, stamp_s: float, calibration: Calibration, stereo: tuple[Camera, np.ndarray] | None) -> None:
        links = {(_LIDAR, _CAMERA): inverted(calibration.T_camera_lidar)}
        if stereo:
            links[_LIDAR, _RIGHT_CAMERA] = links[_LIDAR, _CAMERA] @ inverted(stereo[1])
        self.write("/tf_static", stamp_s, self.messages.tf(_ns(stamp_s), links))

    def image(self, topic: str, stamp_s: float, frame_id: str, bgr: np.ndarray, camera: Camera | None) -> None:
        if camera:
            info = self.messages.camera_info(_ns(stamp_s), frame_id, camera, camera.size or bgr.shape[1::-1])
            self.write(posixpath.join(posixpath.dirname(topic), "camera_info"), stamp_s, info)
        self.write(topic, stamp_s, self.messages.image(_ns(stamp_s), frame_id, bgr))

    def poses_around(self, stamp_s: float) -> None:
        if self._trajectory is None:
            return
        stamps, poses = self._trajectory.stamps, self._trajectory.T_world_lidar
        first, end = np.searchsorted(stamps, (max(stamp_s - _POSE_MARGIN_S, 0), stamp_s + _POSE_MARGIN_S)).tolist()
        for index in range(self._next_pose or first, end):
            before, after = max(index - 1, 0), min(index + 1, len(stamps) - 1)
            ahead, behind = (to_vector(inverted(poses[index]) @ poses[other]) for other in (after, before))
            rates = (ahead - behind) / (stamps[after] - stamps[before] or 1)
            stamp_ns, link = _ns(stamps[index]), (_WORLD, self._moving_frame)
            self.write("/odom", stamps[index], self.messages.odometry(stamp_ns, *link, poses[index], rates))
            self.write("/tf", stamps[index], self.messages.tf(stamp_ns, {link: poses[index]}))
        self._next_pose = end
