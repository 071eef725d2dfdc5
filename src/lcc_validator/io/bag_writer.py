"""Frames as a ROS 1 bag, written one at a time and without ROS."""

from __future__ import annotations

import posixpath
from pathlib import Path
from typing import Any, Iterable, Iterator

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
    try:
        from rosbags.rosbag1 import Writer
    except ImportError:
        raise InputError("writing a bag needs the rosbags library: pip install rosbags") from None
    count = 0
    with Writer(path) as writer:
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

    def __init__(self, writer: Any, trajectory: Trajectory | None) -> None:
        self.messages = Messages()
        self._writer, self._trajectory = writer, trajectory
        self._connections: dict[str, Any] = {}
        self._next_pose = 0

    def write(self, topic: str, stamp_s: float, message: Any) -> None:
        kind, typestore = message.__msgtype__, self.messages.typestore
        if topic not in self._connections:
            latching = int(topic == "/tf_static")
            self._connections[topic] = self._writer.add_connection(topic, kind, typestore=typestore, latching=latching)
        self._writer.write(self._connections[topic], _ns(stamp_s), typestore.serialize_ros1(message, kind))

    def mounting(self, stamp_s: float, calibration: Calibration, stereo: tuple[Camera, np.ndarray] | None) -> None:
        children = {_CAMERA: inverted(calibration.T_camera_lidar)}
        if stereo:
            children[_RIGHT_CAMERA] = children[_CAMERA] @ inverted(stereo[1])
        self.write("/tf_static", stamp_s, self.messages.tf(_ns(stamp_s), _LIDAR, children))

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
            stamp_ns = _ns(stamps[index])
            self.write("/odom", stamps[index], self.messages.odometry(stamp_ns, _WORLD, _LIDAR, poses[index], rates))
            self.write("/tf", stamps[index], self.messages.tf(stamp_ns, _WORLD, {_LIDAR: poses[index]}))
        self._next_pose = end
