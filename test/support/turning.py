"""A rig in a turn of 70 degrees a second, and how far from their true places its points are drawn."""

from dataclasses import replace

import numpy as np

from lcc_validator.geometry.pose import inverted
from lcc_validator.sim.rig import EPOCH_S, Rig

TURNING = Rig(lidar="spin32", motion="turns")


def turning_frame(rig, time_s=1.6):
    """With its true twist, and its lag given."""
    frame = rig.frame(time_s)
    twist = rig.trajectory(time_s + 1).twist_at(frame.cloud.middle_stamp)
    assert np.degrees(abs(twist.angular_rad_s[2])) > 65
    return replace(frame, stamp=frame.stamp + rig.time_offset_s, twist=twist)


def misplacement_px(rig, frame, xyz, pixel):
    """For some of a frame's points and the flat index of the pixel that each was drawn on, rounding included."""
    cloud, image_s = frame.cloud, round(frame.stamp - EPOCH_S, 1)
    row_of = {point.tobytes(): row for row, point in enumerate(np.ascontiguousarray(cloud.xyz))}
    xyz, pixel = np.ascontiguousarray(xyz[::20]), pixel[::20]
    measured_s = cloud.stamp - EPOCH_S + cloud.time_s[[row_of[point.tobytes()] for point in xyz]] * (not rig.deskewed)
    T_camera_world = rig.calibration.T_camera_lidar @ inverted(rig.pose(image_s + rig.time_offset_s))
    points = np.array([(T_camera_world @ rig.pose(at) @ [*point, 1])[:3] for point, at in zip(xyz, measured_s)])
    u, v, _ = rig.calibration.camera.project(np, *points.T)
    return np.hypot(pixel % rig.size[0] - u, pixel // rig.size[0] - v)
