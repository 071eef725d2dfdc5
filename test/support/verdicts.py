"""A small simulated drive that the tests of the estimator share, and ways to read a result."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from lcc_validator.alignment.feature_set import Extractor, FeatureSet
from lcc_validator.alignment.features import Extraction
from lcc_validator.alignment.model import Hypotheses
from lcc_validator.alignment.search import search
from lcc_validator.geometry.pose import perturbed
from lcc_validator.pipeline import TERMS
from lcc_validator.settings import Settings
from lcc_validator.sim.rig import Rig
from lcc_validator.verdict.judge import judge

RIG = Rig("street", "spin64", motion="turns", size=(640, 360))
TRUTH = RIG.calibration.T_camera_lidar


@lru_cache(maxsize=None)
def drive(rig=RIG, count=5):
    """Frames far enough apart to show different views, and the true twist in each."""
    frames = list(rig.frames(count, period_s=0.9))
    return frames, [rig.trajectory(count).twist_at(frame.stamp) for frame in frames]


def moving(frames, twists):
    return [replace(frame, twist=twist) for frame, twist in zip(frames, twists)]


def features_of(frames, calibration=RIG.calibration, how=None, terms=TERMS):
    """Of just these frames, each with the twist that it carries."""
    return FeatureSet(map(Extractor(calibration, how or Extraction(), terms), frames), len(frames), terms)


@lru_cache(maxsize=None)
def drive_features():
    return features_of(moving(*drive()))


def at(features, pose=TRUTH):
    return Hypotheses.at(features.camera, pose)


def judged(features, calibration=RIG.calibration):
    """With the lens and the clock as they are given."""
    return judge(search(features, at(features, calibration.T_camera_lidar)), calibration, Settings())


def off_by(error, calibration=RIG.calibration):
    return replace(calibration, T_camera_lidar=perturbed(calibration.T_camera_lidar, error))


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
