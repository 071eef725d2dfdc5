"""Convention errors as people make them, written without the code that undoes them."""

import numpy as np

from lcc_validator.geometry.pose import T_BODY_OPTICAL, from_quaternion, from_rpy, inverted, rigid, to_quaternion


def w_first(T):
    """Eigen's order, pasted where ROS's is read."""
    x, y, z, w = to_quaternion(T)
    return from_quaternion((w, x, y, z), T[:3, 3])


def w_last(T):
    x, y, z, w = to_quaternion(T)
    return from_quaternion((y, z, w, x), T[:3, 3])


CONVENTION_ERRORS = {
    "inverted": ({"inverted_transform"}, inverted),
    "w first": ({"quaternion_order"}, w_first),
    "w last": ({"quaternion_order"}, w_last),
    "w first in tf": ({"quaternion_order"}, lambda T: inverted(w_first(inverted(T)))),
    "inverted, w first": ({"inverted_transform", "quaternion_order"}, lambda T: w_first(inverted(T))),
    "camera_link": ({"body_frame"}, lambda T: T_BODY_OPTICAL @ T),
    "os_sensor": ({"lidar_frame"}, lambda T: T @ np.diag([-1.0, -1, 1, 1])),
    "millimetres": ({"translation_units"}, lambda T: rigid(T[:3, :3], 1000 * T[:3, 3])),
    "centimetres": ({"translation_units"}, lambda T: rigid(T[:3, :3], 100 * T[:3, 3])),
}
"""The codes that name each error, and what it does to T_camera_lidar."""


def mounting(roll_deg, pitch_deg, yaw_deg, position_m=(0.2, 0.05, -0.2)):
    """T_camera_lidar of a camera whose body is posed so in the LiDAR's frame."""
    return inverted(from_rpy(np.radians([roll_deg, pitch_deg, yaw_deg]), position_m) @ T_BODY_OPTICAL)
