from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.api import refine_frames
from lcc_validator.geometry.pose import angle_and_distance, perturbed, pose_error
from lcc_validator.sim.rig import Rig


@pytest.mark.slow
@pytest.mark.parametrize("lens", ["unified", "double_sphere", "extended_unified", "equirectangular"])
def test_a_rig_with_a_wide_lens_is_judged_and_refined(lens):
    rig = Rig(lens=lens, size=(1400, 700) if lens == "equirectangular" else (800, 600))
    truth, frames = rig.calibration, list(rig.frames(4, 1.5))
    twists = [rig.trajectory(5).twist_at(frame.cloud.middle_stamp) for frame in frames]
    wrong = replace(truth, T_camera_lidar=perturbed(truth.T_camera_lidar, [1, -2, 3, 0, 0, 0]))
    refinement = refine_frames(frames, wrong, twists=twists)
    assert refinement.before.verdict == "fail" and refinement.before.alarms == {"roll", "pitch", "yaw"}
    left = angle_and_distance(pose_error(refinement.calibration.T_camera_lidar, truth.T_camera_lidar))
    assert np.all(left < (0.15, 0.03))
