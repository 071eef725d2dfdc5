import pickle
from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.alignment.climb import Guesses, Landscape
from lcc_validator.alignment.cloud_edges import SHADE, depth_steps
from lcc_validator.alignment.evidence import pool, visible_edges
from lcc_validator.alignment.features import Extraction, extract
from lcc_validator.alignment.image_edges import gradients
from lcc_validator.alignment.score import score_poses
from lcc_validator.alignment.search import estimate
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.pose import T_BODY_OPTICAL, disturbed, from_vector, inverted, pose_error
from lcc_validator.sim.rig import Rig
from support.verdicts import RIG, TRUTH, assert_reads, drive, drive_features, off_by

NO_ERROR = np.zeros(6)


def estimated(frames, calibration, twists, how=None):
    features = [extract(frame, calibration, twist, how) for frame, twist in zip(frames, twists)]
    return estimate(features, calibration.T_camera_lidar).T_camera_lidar


@pytest.mark.parametrize("error", [[10, 0, 0, 0, 0.3, 0], [0, -10, 0, 0, 0, 0.3], [-5, 6, 6, -0.2, -0.2, 0.1]])
def test_the_estimate_does_not_depend_on_the_start(error):
    frames, twists = drive()

    found = estimated(frames, off_by(error), twists)

    assert_reads(pose_error(found, TRUTH), NO_ERROR)
    assert_reads(pose_error(found, estimate(drive_features(), TRUTH).T_camera_lidar), NO_ERROR, deg=0.03, m=0.007)


def test_tracking_follows_a_bump_on_features_that_were_pickled():
    features = pickle.loads(pickle.dumps(drive_features()))

    found = estimate(features, disturbed(TRUTH, [0, 0.5, 1, 0, 0.1, 0]), wide=False)

    assert_reads(pose_error(found.T_camera_lidar, TRUTH), NO_ERROR)


@pytest.mark.parametrize(
    "mounting",
    [[180, 0, 0, 0, 0, 0], [0, 0, 180, 0, 0, 0], [0, 0, 0, 1.5, 0, 1.8]],
    ids=["upside down", "turned", "base"],
)
def test_the_frame_of_the_cloud_does_not_matter(mounting):
    rig = replace(RIG, motion="standing")
    frame, T_new_lidar = rig.frame(), from_vector(mounting)
    xyz = (frame.cloud.xyz @ T_new_lidar[:3, :3].T + T_new_lidar[:3, 3]).astype(np.float32)
    moved = replace(frame, cloud=Cloud(xyz, frame.cloud.intensity))
    calibration = replace(rig.calibration, T_camera_lidar=TRUTH @ inverted(T_new_lidar))

    found = estimated([moved] * 2, off_by([1, 2, -2, 0.1, 0, 0], calibration), [None] * 2)

    assert_reads(pose_error(found, calibration.T_camera_lidar), NO_ERROR, deg=0.2, m=0.04)


def test_a_fisheye_wider_than_a_half_sphere():
    rig = Rig("room", "spin64", "fisheye190", "turns", size=(640, 640))
    frames, twists = drive(rig, 3)

    found = estimated(frames, off_by([3, -4, 5, 0.1, -0.1, 0.1], rig.calibration), twists)

    assert_reads(pose_error(found, rig.calibration.T_camera_lidar), NO_ERROR, deg=0.2)


def test_edge_sources_can_be_swapped():
    frames, twists = drive()
    seen = []
    how = Extraction(image_edges=lambda image: seen.append(image.shape) or gradients(image), cloud_edges=(depth_steps,))

    assert SHADE not in extract(frames[0], RIG.calibration, how=how).edges.kind
    assert seen == [(360, 640, 3)]
    assert_reads(pose_error(estimated(frames, off_by([2, 2, 2, 0, 0, 0]), twists, how), TRUTH), NO_ERROR, 0.2, 0.05)


def test_a_mask_blanks_the_maps():
    frame = drive()[0][0]
    mask = np.ones((360, 640), bool)
    mask[200:] = False

    finest = extract(frame, RIG.calibration, how=Extraction(mask=mask)).maps[0]

    assert finest[:, :190].any() and not finest[:, 200:].any()
    with pytest.raises(InputError, match="the mask is 640x100"):
        extract(frame, RIG.calibration, how=Extraction(mask=mask[:100]))


def test_edges_that_a_nearer_surface_hides_from_the_camera_are_left_out():
    y, z = (slope.ravel() for slope in np.meshgrid(np.arange(-0.6, 0.6, 0.004), np.arange(-0.2, 0.2, 0.008)))
    board_and_wall = np.column_stack([np.ones_like(y), y, z]) * np.where(np.abs(y) < 0.2, 5, 10)[:, None]
    cloud = Cloud(board_and_wall.astype(np.float32), np.where(np.abs(y) > 0.3, 120, 30))
    features = extract(replace(drive()[0][0], cloud=cloud), RIG.calibration)
    camera_to_the_right = disturbed(T_BODY_OPTICAL.T, [0, 0, 0, 0, 2, 0])

    hidden = features.edges.xyz[:, ~visible_edges([features], camera_to_the_right)]

    assert visible_edges([features], T_BODY_OPTICAL.T).all()
    assert hidden.shape[1] >= 45
    np.testing.assert_allclose(hidden[:2].T, [[10, 3]] * hidden.shape[1], atol=0.05)


def test_the_gradient_is_that_of_the_score():
    evidence = pool(drive_features(), TRUTH)
    landscape = Landscape(evidence, 1, Guesses.at(disturbed(TRUTH, [0.1, 0.1, -0.1, 0.02, 0.01, 0])[None], evidence))
    steps = np.diag([0.01] * 3 + [0.002] * 3)

    def score(step):
        return Landscape(evidence, 1, landscape.around.moved(step[None])).expansion(np.zeros((1, 6)))[0][0]

    differences = [(score(step) - score(-step)) / (2 * step.sum()) for step in steps]

    np.testing.assert_allclose(landscape.expansion(np.zeros((1, 6)))[1][0], differences, rtol=0.05, atol=10)


@pytest.mark.parametrize("lens", ["pinhole", "fisheye190"])
def test_the_gpu_scores_poses_as_numpy_does(gpu, lens):
    rig = Rig(lens=lens, lidar="spin32", size=(480, 270))
    evidence = pool([extract(rig.frame(), rig.calibration)], TRUTH)
    poses = np.array([disturbed(TRUTH, error) for error in np.random.default_rng(0).normal(0, 0.3, (300, 6))])

    expected = score_poses(NumpyBackend(), evidence, 2, poses)

    assert expected.std() > 1
    np.testing.assert_allclose(score_poses(gpu, evidence, 2, poses), expected, atol=0.02 * expected.std())


def test_a_batch_of_poses_crosses_to_the_gpu_and_back_once(stand_in):
    from lcc_validator.compute.gpu import CupyBackend

    backend, evidence = CupyBackend(), pool(drive_features()[:1], TRUTH)
    stand_in.traffic.clear()

    score_poses(backend, evidence, 3, np.array([TRUTH] * 500))

    assert (stand_in.traffic["uploads"], stand_in.traffic["downloads"]) == (1, 1)
