"""CameraInfo and tf messages of the real rosbags types, in the spelling of ROS 1 or ROS 2."""

from functools import lru_cache

import numpy as np
from rosbags.typesys import Stores, get_typestore

from lcc_validator.geometry.pose import to_quaternion

K = np.array([[800.0, 0, 640], [0, 810, 360], [0, 0, 1]])
D = (-0.2, 0.05, 0.001, -0.002, 0.01)
P = np.array([[700.0, 0, 650, 0], [0, 700, 350, 0], [0, 0, 1, 0]])


@lru_cache(maxsize=None)
def _types(ros):
    return get_typestore(Stores.ROS1_NOETIC if ros == 1 else Stores.ROS2_HUMBLE).types


def _header(frame, stamp_s, ros):
    types = _types(ros)
    stamp = types["builtin_interfaces/msg/Time"](int(stamp_s), round(stamp_s % 1 * 1e9))
    return types["std_msgs/msg/Header"](*([0] if ros == 1 else []), stamp, frame)


def camera_info(K=K, D=D, R=None, P=P, model="plumb_bob", binning=(0, 0), roi=(0, 0, 0, 0), frame="optical", ros=2):
    """`roi` is x, y, width, height."""
    types = _types(ros)
    region = types["sensor_msgs/msg/RegionOfInterest"](roi[0], roi[1], roi[3], roi[2], False)
    matrices = (np.ravel(values).astype(float) for values in (D, K, np.eye(3) if R is None else R, P))
    return types["sensor_msgs/msg/CameraInfo"](_header(frame, 0, ros), 720, 1280, model, *matrices, *binning, region)


def tf_message(*links, stamp_s=0.0):
    """Each link is a parent, a child and the child's pose in the parent."""
    types = _types(2)
    vector, quaternion, transform, stamped = (
        types[f"geometry_msgs/msg/{name}"] for name in ("Vector3", "Quaternion", "Transform", "TransformStamped")
    )
    return types["tf2_msgs/msg/TFMessage"](
        [
            stamped(_header(parent, stamp_s, 2), child, transform(vector(*T[:3, 3]), quaternion(*to_quaternion(T))))
            for parent, child, T in links
        ]
    )
