import pickle
from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.alignment.cloud_edges import SHADE, depth_steps
from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.features import Extraction, extract
from lcc_validator.alignment.image_edges import gradients
from lcc_validator.alignment.model import BEND, CLOCK, ZOOM
from lcc_validator.alignment.objective import LinearisedScore, Objective
from lcc_validator.alignment.search import search_once
from lcc_validator.alignment.terms.edges import EdgeTerm
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.pose import T_BODY_OPTICAL, from_vector, inverted, perturbed, pose_error
from lcc_validator.sim.rig import Rig
from support.verdicts import RIG, TRUTH, assert_reads, at, drive, drive_features, features_of, moving, off_by

NO_ERROR = np.zeros(6)


def estimated(frames, calibration, twists, how=None):
    features = features_of(moving(frames, twists), calibration, how)
    return search_once(features, at(features, calibration.T_camera_lidar), wide=True).best.pose


@pytest.mark.parametrize("error", [[10, 0, 0, 0, 0.3, 0], [0, -10, 0, 0, 0, 0.3], [-5, 6, 6, -0.2, -0.2, 0.1]])
@pytest.mark.slow
def test_the_estimate_does_not_depend_on_the_start(error):
    frames, twists = drive()

    found = estimated(frames, off_by(error), twists)

    assert_reads(pose_error(found, TRUTH), NO_ERROR)
    assert_reads(pose_error(found, estimated(frames, RIG.calibration, twists)), NO_ERROR, deg=0.03, m=0.007)


def test_tracking_follows_a_bump_on_features_that_were_pickled():
    features = FeatureSet(pickle.loads(pickle.dumps(list(drive_features()))), 5, (EdgeTerm,))

    found = search_once(features, at(features, perturbed(TRUTH, [0, 0.5, 1, 0, 0.1, 0])), wide=False)

    assert_reads(pose_error(found.best.pose, TRUTH), NO_ERROR)


@pytest.mark.parametrize(
    "mounting",
    [[180, 0, 0, 0, 0, 0], [0, 0, 180, 0, 0, 0], [0, 0, 0, 1.5, 0, 1.8]],
    ids=["upside down", "turned", "base"],
)
@pytest.mark.slow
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
    features = features_of([replace(drive()[0][0], cloud=cloud)])
    edges = EdgeTerm.prepare(features, at(features)).sharpest()
    camera_to_the_right = perturbed(T_BODY_OPTICAL.T, [0, 0, 0, 0, 2, 0])

    hidden = features[0].edges.xyz[:, edges.edge[~edges.unoccluded(at(features, camera_to_the_right))]]

    assert edges.unoccluded(at(features, T_BODY_OPTICAL.T)).all()
    assert hidden.shape[1] >= 45
    np.testing.assert_allclose(hidden[:2].T, [[10, 3]] * hidden.shape[1], atol=0.05)


def test_the_gradient_is_that_of_the_score_for_every_unknown():
    features = drive_features()
    around = at(features, perturbed(TRUTH, [0.1, 0.1, -0.1, 0.02, 0.01, 0])).with_value(CLOCK, 0.002)
    objective = Objective.for_search(features, around).freeing((ZOOM, BEND, CLOCK), around)
    steps, no_step = np.diag([0.01] * 3 + [0.002] * 3 + [0.01] * 3), np.zeros((1, 9))

    def score(step):
        return LinearisedScore(objective, 1, objective.model.moved(around, step[None])).expansion(no_step)[0][0]

    differences = [(score(step) - score(-step)) / (2 * step.sum()) for step in steps]

    gradient = LinearisedScore(objective, 1, around).expansion(no_step)[1][0]
    np.testing.assert_allclose(gradient, differences, rtol=0.05, atol=10)
    assert np.abs(gradient[6:]).min() > 20


@pytest.mark.parametrize("lens", ["pinhole", "fisheye190"])
def test_the_gpu_scores_poses_as_numpy_does(gpu, lens):
    rig = Rig(lens=lens, lidar="spin32", size=(480, 270))
    features = features_of([rig.frame()], rig.calibration)
    edges = EdgeTerm.prepare(features, at(features))
    poses = np.array([perturbed(TRUTH, error) for error in np.random.default_rng(0).normal(0, 0.3, (300, 6))])

    expected = edges.score_poses(at(features), poses, 2, NumpyBackend())

    assert expected.std() > 1
    np.testing.assert_allclose(edges.score_poses(at(features), poses, 2, gpu), expected, atol=0.02 * expected.std())


def test_a_batch_of_poses_crosses_to_the_gpu_and_back_once_without_the_maps(stand_in):
    from lcc_validator.compute.gpu import CupyBackend

    backend, features = CupyBackend(), features_of(drive()[0][:1])
    edges = EdgeTerm.prepare(features, at(features))
    edges.score_poses(at(features), TRUTH[None], 3, backend)
    stand_in.traffic.clear()

    edges.score_poses(at(features), np.array([TRUTH] * 500), 3, backend)

    assert stand_in.traffic["uploaded_bytes"] < features.pyramids.values.nbytes / 2
    assert (stand_in.traffic["uploads"], stand_in.traffic["downloads"]) == (1, 1)
