"""A small simulated drive that the tests of the estimator share, and ways to read a result."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from lcc_validator.alignment.features import extract
from lcc_validator.geometry.pose import disturbed
from lcc_validator.sim.rig import Rig

RIG = Rig("street", "spin64", motion="turns", size=(640, 360))
TRUTH = RIG.calibration.T_camera_lidar


@lru_cache(maxsize=None)
def drive(rig=RIG, count=5):
    """Frames far enough apart to show different views, and the true twist in each."""
    frames = list(rig.frames(count, period_s=0.9))
    return frames, [rig.trajectory(count).twist_at(frame.stamp) for frame in frames]


@lru_cache(maxsize=None)
def drive_features():
    return [extract(frame, RIG.calibration, twist) for frame, twist in zip(*drive())]


def off_by(error, calibration=RIG.calibration):
    return replace(calibration, T_camera_lidar=disturbed(calibration.T_camera_lidar, error))


def statuses(result):
    return [axis.status for axis in result.axes.values()]


def errors(result):
    return np.array([axis.error for axis in result.axes.values()], float)


def assert_reads(read, expected, deg=0.1, m=0.025):
    np.testing.assert_allclose(read[:3], expected[:3], atol=deg)
    np.testing.assert_allclose(read[3:], expected[3:], atol=m)


def codes(result):
    return {finding.code for finding in result.findings}


def with_camera(calibration, **changes):
    return replace(calibration, camera=replace(calibration.camera, **changes))


def zoomed(calibration, factor):
    return with_camera(calibration, fx=factor * calibration.camera.fx, fy=factor * calibration.camera.fy)
