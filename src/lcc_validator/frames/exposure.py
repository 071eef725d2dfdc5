"""Where a scan's points were when the image was exposed, for drawing them. It is the verdict's model of time."""

from __future__ import annotations

import numpy as np

from lcc_validator.frames.records import Frame
from lcc_validator.frames.sweep import GUESSED_SWEEP_SHARE, heading_rad, sweep_of
from lcc_validator.geometry.projection import Skew

_SAMPLED_POINTS = 1000  # Enough to tell when the sweep passed the camera's axis.


def at_exposure(frame: Frame, T_camera_lidar: np.ndarray, *, offset_given: bool) -> tuple[np.ndarray, Skew | None]:
    """The extrinsic for the moment when the sweep passed the camera's axis, and the skew of the points around that.

    `offset_given` is that of `FeatureSet`.
    """
    twist, timing, cloud = frame.twist, frame.timing, frame.cloud
    if twist is None or twist.standing:
        return T_camera_lidar, None
    # An odd step meets every laser of an interleaved scan.
    sample = cloud.select(slice(None, None, len(cloud) // _SAMPLED_POINTS | 1)).returns()
    sweep, _ = sweep_of(sample, heading_rad(T_camera_lidar))
    lag_s = 0.0
    if frame.stamp is not None and (sweep.has_times or offset_given or timing.by_stamps):
        lag_s = sweep.passing_s - (frame.stamp - cloud.stamp)
    if frame.stamp is not None and timing.on_time_s:  # The driver has moved every point to the cloud's stamp.
        lag_s = cloud.stamp - frame.stamp
    pose = T_camera_lidar @ twist.travel(lag_s)
    usual_share = 1.0 if sweep.has_times else GUESSED_SWEEP_SHARE
    share = usual_share if timing.sweep_share is None else timing.sweep_share
    rate, origin = (share, sweep.passing_s) if sweep.has_times else (share * sweep.s_per_rad, sweep.heading_rad)
    return pose, Skew(rate * twist.linear_m_s, rate * twist.angular_rad_s, origin, by_time=sweep.has_times)
