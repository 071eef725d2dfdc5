"""A knock to the LiDAR's mount, made by transforming its clouds."""

from dataclasses import replace

import numpy as np

from lcc_validator.geometry.pose import inverted, perturbed


def bumped(frame, calibration, error):
    """The frame for which the calibration is off by this error."""
    truth = calibration.T_camera_lidar
    move = (inverted(truth) @ perturbed(truth, error)).astype(np.float32)
    return replace(frame, cloud=replace(frame.cloud, xyz=frame.cloud.xyz @ move[:3, :3].T + move[:3, 3]))
