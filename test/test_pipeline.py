"""One check and one refinement, whatever the frames come from."""

from dataclasses import replace

import numpy as np
import pytest

import lcc_validator as lcc
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.recording import open_recording
from lcc_validator.live.solver import Solver
from lcc_validator.sim.rig import Rig
from support.conventions import mounting
from support.verdicts import off_by

RIG = Rig("room", "spin32", motion="turns", size=(640, 360))
WRONG = off_by([0.5, -1, 2, 0, 0.15, 0], RIG.calibration)


def recorded(folder, rig, **more):
    """A bag without odometry, and the frames as they come back from it."""
    write_bag(folder / "a.bag", rig.frames(8, period_s=0.3), rig.calibration, **more)
    with open_recording(folder / "a.bag") as recording:
        return folder / "a.bag", [replace(frame, stereo=recording.stereo()) for frame in recording.frames(stereo=True)]


@pytest.fixture(scope="module")
def bag_and_frames(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("pipeline"), RIG)


def live(frames, calibration):
    """The node's solver, once it has been sent each image with the clouds around it."""
    solver, clouds = Solver(), [frame.cloud for frame in frames]
    solver.reset(calibration, lcc.Settings(monitor_mode="on_request"), None)
    for index, frame in enumerate(frames):
        solver.add(frame.image, frame.stamp, clouds, index, float(index))
    return solver


@pytest.mark.slow
def test_a_bag_a_list_and_the_live_window_give_one_result(bag_and_frames):
    bag, frames = bag_and_frames

    of_bag, of_list = lcc.check(bag, WRONG).to_json(), lcc.check_frames(frames, WRONG).to_json()

    assert of_bag["verdict"] == "fail" and of_list == of_bag
    assert of_bag.items() <= live(frames, WRONG).check().items()


@pytest.mark.slow
@pytest.mark.parametrize("given", [WRONG, replace(WRONG, T_camera_lidar=mounting(0, 0, 130))], ids=["near", "far"])
def test_they_give_one_refinement_with_the_fine_fit_and_the_search_for_a_mounting(bag_and_frames, given):
    bag, frames = bag_and_frames

    of_bag = lcc.refine(bag, given)

    np.testing.assert_allclose(of_bag.calibration.T_camera_lidar, RIG.calibration.T_camera_lidar, atol=0.02)
    assert lcc.refine_frames(frames, given).to_json() == of_bag.to_json() == live(frames, given).refine().to_json()


@pytest.mark.slow
def test_a_list_has_stereo_as_a_bag_has(tmp_path):
    rig = replace(RIG, baseline_m=0.3)
    bag, frames = recorded(tmp_path, rig, stereo=(rig.right_camera, rig.T_right_left))

    of_list = lcc.check_frames(frames, rig.calibration).to_json()

    assert of_list == lcc.check(bag, rig.calibration).to_json() and not of_list["evidence"]["stereo"]["doubt"]
