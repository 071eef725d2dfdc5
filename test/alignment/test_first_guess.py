from dataclasses import replace

import numpy as np
import pytest

from lcc_validator import Cloud
from lcc_validator.alignment.first_guess import find_mounting
from lcc_validator.frames.motion import STANDING
from lcc_validator.frames.source import FrameList
from lcc_validator.geometry.pose import from_vector, pose_error
from lcc_validator.io.recording import open_recording
from lcc_validator.pipeline import Options
from lcc_validator.sim.rig import Rig
from support.conventions import mounting
from support.verdicts import RIG, TRUTH, assert_reads, drive, moving


def reader(frames, twists):
    return Options().reader(FrameList(moving(frames, twists)))


def assert_found(found, truth):
    assert_reads(pose_error(found, truth), np.zeros(6), deg=0.25, m=0.05)


def test_a_forward_camera_is_found():
    assert_found(find_mounting(reader(*drive()), RIG.calibration.camera), TRUTH)


def test_empty_clouds_give_none():
    frame = replace(drive()[0][0], cloud=Cloud(np.zeros((0, 3), np.float32)))

    assert find_mounting(reader([frame], [None]), RIG.calibration.camera) is None


@pytest.mark.slow
@pytest.mark.parametrize("attitude", [(1, 2, 92), (0, 5, 178), (91, 1, -2)], ids=["sideways", "rear", "rolled"])
def test_the_usual_mountings_are_found(attitude):
    rig = replace(RIG, T_camera_lidar=mounting(*attitude))

    found = find_mounting(reader(*drive(rig, 4)), rig.calibration.camera)

    assert_found(found, rig.T_camera_lidar)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rig", "sweeps", "turn_deg"),
    [
        (replace(RIG, motion="standing"), 1, (180, 0, 0)),
        (Rig("room", "mid360", "fisheye172", "standing", size=RIG.size), 15, (0, 30, 0)),
    ],
    ids=["upside down", "tilted mid360"],
)
def test_a_lidar_that_is_not_upright(rig, sweeps, turn_deg):
    frame, turn = rig.frame(0, sweeps), from_vector([*turn_deg, 0, 0, 0])
    frame = replace(frame, cloud=replace(frame.cloud, xyz=frame.cloud.xyz @ turn[:3, :3].astype(np.float32)))

    found = find_mounting(reader([frame], [STANDING]), rig.calibration.camera)

    assert_found(found, rig.calibration.T_camera_lidar @ turn)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "enough"), [("kitti_scenes", True), ("nuscenes_front", False)])
def test_real_data_give_the_mounting_or_none(shared_data, name, enough):
    with open_recording(shared_data / name) as recording:
        reference = recording.calibration()
        found = find_mounting(Options().reader(recording), reference.camera)

    if enough or found is not None:
        assert_found(found, reference.T_camera_lidar)
