"""Our records as the ROS 1 messages of the rosbags library."""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.pose import to_quaternion

_FIELD_TYPES = {"<u2": 4, "<f4": 7}
_TF_MESSAGE = "tf2_msgs/msg/TFMessage"


class Messages:
    """Builds messages. Stamps are whole nanoseconds."""

    def __init__(self) -> None:
        from rosbags.typesys import Stores, get_types_from_msg, get_typestore

        self.typestore = get_typestore(Stores.ROS1_NOETIC)
        self.typestore.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", _TF_MESSAGE))

    def image(self, stamp_ns: int, frame_id: str, bgr: np.ndarray) -> Any:
        height, width = bgr.shape[:2]
        header = self._header(stamp_ns, frame_id)
        return self._new("sensor_msgs/Image", header, height, width, "bgr8", 0, 3 * width, bgr.ravel())

    def cloud(self, stamp_ns: int, frame_id: str, cloud: Cloud) -> Any:
        """With the Velodyne driver's fields, less those that the cloud lacks."""
        columns = dict(
            zip(("x", "y", "z", "intensity", "ring", "time"), (*cloud.xyz.T, cloud.intensity, cloud.ring, cloud.time_s))
        )
        types = {name: "<u2" if name == "ring" else "<f4" for name, column in columns.items() if column is not None}
        points = np.empty(len(cloud), list(types.items()))
        fields, offset = [], 0
        for name, kind in types.items():
            points[name] = columns[name]
            fields.append(self._new("sensor_msgs/PointField", name, offset, _FIELD_TYPES[kind], 1))
            offset += points[name].itemsize
        header, dense = self._header(stamp_ns, frame_id), bool(np.isfinite(cloud.xyz).all())
        layout = 1, len(points), fields, False, points.itemsize, points.nbytes
        return self._new("sensor_msgs/PointCloud2", header, *layout, points.view(np.uint8), dense)

    def camera_info(self, stamp_ns: int, frame_id: str, camera: Camera, size: tuple[int, int]) -> Any:
        header, roi = self._header(stamp_ns, frame_id), self._new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        matrices = map(np.ravel, (np.array(camera.lens.coefficients), camera.K, np.eye(3), camera.K @ np.eye(3, 4)))
        return self._new("sensor_msgs/CameraInfo", header, size[1], size[0], camera.lens.model, *matrices, 0, 0, roi)

    def tf(self, stamp_ns: int, links: Mapping[tuple[str, str], np.ndarray]) -> Any:
        """`links` has `T_parent_child` by parent and child."""
        transforms = [
            self._new(
                "geometry_msgs/TransformStamped",
                self._header(stamp_ns, parent),
                child,
                self._rigid("Transform", "Vector3", pose),
            )
            for (parent, child), pose in links.items()
        ]
        return self._new("tf2_msgs/TFMessage", transforms)

    def odometry(self, stamp_ns: int, parent: str, child: str, T_parent_child: np.ndarray, rates: np.ndarray) -> Any:
        """`rates` are those of `pose.to_vector`, per second, in the child's frame."""
        linear, angular = (self._new("geometry_msgs/Vector3", *part) for part in (rates[3:], np.radians(rates[:3])))
        pose, twist = self._rigid("Pose", "Point", T_parent_child), self._new("geometry_msgs/Twist", linear, angular)
        return self._new(
            "nav_msgs/Odometry",
            self._header(stamp_ns, parent),
            child,
            self._new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
            self._new("geometry_msgs/TwistWithCovariance", twist, np.zeros(36)),
        )

    def _rigid(self, kind: str, position_kind: str, transform: np.ndarray) -> Any:
        position = self._new(f"geometry_msgs/{position_kind}", *transform[:3, 3])
        turn = self._new("geometry_msgs/Quaternion", *to_quaternion(transform))
        return self._new(f"geometry_msgs/{kind}", position, turn)

    def _header(self, stamp_ns: int, frame_id: str) -> Any:
        return self._new("std_msgs/Header", 0, self._new("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), frame_id)

    def _new(self, kind: str, *fields: Any) -> Any:
        return self.typestore.types[kind.replace("/", "/msg/")](*fields)
