"""A refinement corrects what the data show, and does no harm."""

from dataclasses import replace

import numpy as np
import pytest

from lcc_validator import Extraction, Settings, refine, refine_frames
from lcc_validator.alignment.cloud_edges import creases, depth_steps
from lcc_validator.alignment.image_edges import gradients
from lcc_validator.geometry.pose import inverted, perturbed, pose_error
from lcc_validator.io.calibration_file import read_calibration
from lcc_validator.sim.rig import Rig
from support.verdicts import RIG, TRUTH, assert_reads, drive, off_by

NONE = np.zeros(6)


def refined(calibration, frames=None, **more):
    return refine_frames(frames or drive()[0], calibration, twists=drive()[1], **more)


def position(calibration):
    return inverted(calibration.T_camera_lidar)[:3, 3]


def test_it_converges_from_ten_degrees_and_thirty_centimetres():
    refinement = refined(off_by([-5, 6, 6, 0.15, -0.2, 0.15]))

    assert refinement.changed and not refinement.kept and refinement.before.verdict == "fail"
    assert {axis.status for axis in refinement.after.values()} == {"pass"}
    assert_reads(pose_error(refinement.calibration.T_camera_lidar, TRUTH), NONE, deg=0.04, m=0.008)


@pytest.mark.slow
def test_a_right_calibration_is_returned_as_it_is_unless_the_tolerance_is_tightened():
    given = off_by([0, 0, 0.2, 0, 0, 0])

    left, polished = refined(given), refined(given, settings=Settings(rotation_tolerance=0.08))

    assert left.calibration is given and not left.changed
    assert_reads(pose_error(polished.calibration.T_camera_lidar, TRUTH), NONE, deg=0.04, m=0.008)


@pytest.mark.slow
def test_images_of_other_places_give_no_calibration():
    frames = drive()[0]
    mixed = [replace(frame, image=other.image) for frame, other in zip(frames, frames[2:] + frames[:2])]

    refinement = refined(RIG.calibration, mixed)

    assert refinement.calibration is None and not refinement.changed and refinement.to_json()["T_camera_lidar"] is None


@pytest.mark.slow
@pytest.mark.parametrize("given", [RIG.calibration.camera, replace(RIG.calibration, T_camera_lidar=inverted(TRUTH))])
def test_no_guess_and_an_inverted_one_both_lead_to_the_truth(given):
    assert_reads(pose_error(refined(given).calibration.T_camera_lidar, TRUTH), NONE, deg=0.06, m=0.012)


@pytest.mark.slow
def test_another_source_of_image_edges_is_used_at_both_sizes():
    rig, sizes = replace(RIG, size=(1600, 900)), set()

    def unsigned(image):
        sizes.add(image.shape[1])
        return tuple(np.abs(strength) for strength in gradients(image))

    frames, twists = drive(rig, 4)
    how = Extraction(image_edges=unsigned, cloud_edges=(depth_steps, creases))
    refinement = refine_frames(frames, off_by([3, 3, 3, 0, 0, 0], rig.calibration), twists=twists, extraction=how)

    assert len(sizes) == 2 and max(sizes) == 1600
    assert_reads(pose_error(refinement.calibration.T_camera_lidar, TRUTH), NONE, deg=0.15, m=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_with_everything_beyond_thirty_metres_the_position_is_left_alone(seed):
    frames, twists = drive(replace(RIG, lidar="spin128", motion="straight"))
    far = [replace(f, cloud=f.cloud.select(np.linalg.norm(f.cloud.xyz, axis=1) > 30)) for f in frames]
    given = off_by(np.r_[1.5, -1, 2, np.random.default_rng(seed).uniform(-0.02, 0.02, 3)])

    refinement = refine_frames(far, given, twists=twists)

    forward = TRUTH[2, :3]
    assert "x" in refinement.kept and (position(refinement.calibration) - position(given)) @ forward == pytest.approx(
        0, abs=2e-3
    )
    assert_reads(pose_error(refinement.calibration.T_camera_lidar, TRUTH), NONE, deg=0.2, m=0.08)


@pytest.mark.slow
def test_structure_only_at_the_border_is_not_pushed_out_of_the_image():
    mask = np.ones(RIG.size[::-1], bool)
    mask[40:-40, 90:-90] = False
    frames = [replace(f, image=np.where(mask[..., None], f.image, np.uint8(128))) for f in drive()[0]]

    refinement = refined(off_by([0.5, 1, -1, 0, 0.05, 0]), frames)

    assert_reads(pose_error(refinement.calibration.T_camera_lidar, TRUTH), NONE, deg=0.15, m=0.04)


@pytest.mark.slow
def test_a_wrong_focal_length_before_one_wall_gives_no_other_pose():
    rig = Rig("wall", motion="standing", size=(640, 360))
    camera = rig.calibration.camera
    given = replace(rig.calibration, camera=replace(camera, fx=1.03 * camera.fx, fy=1.03 * camera.fy))

    assert not refine_frames(list(rig.frames(2)), given).changed


@pytest.mark.slow
def test_kitti_is_refined_alike_from_two_starts(shared_data):
    reference = read_calibration(shared_data / "kitti_scenes" / "calibration.yaml")
    starts = [
        perturbed(reference.T_camera_lidar, error) for error in ([0, 0, 5, 0.25, 0, 0], [6, -6, -5, -0.1, 0.2, 0.2])
    ]

    one, other = (
        refine(shared_data / "kitti_scenes", replace(reference, T_camera_lidar=start)).calibration.T_camera_lidar
        for start in starts
    )

    assert_reads(pose_error(one, reference.T_camera_lidar), NONE, deg=0.15, m=0.03)
    assert_reads(pose_error(one, other), NONE, deg=0.02, m=0.005)


@pytest.mark.slow
def test_an_axis_that_real_data_cannot_pin_keeps_its_value(shared_data):
    given = read_calibration(shared_data / "side_camera" / "calibration.yaml")

    refinement = refine(shared_data / "side_camera")

    moved = refinement.calibration.T_camera_lidar[:3, :3] @ (position(refinement.calibration) - position(given))
    assert "x" in refinement.kept and abs(moved[2]) < 0.005 < 0.15 < abs(moved[0])
