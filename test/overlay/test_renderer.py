from dataclasses import replace

import cv2
import numpy as np
import pytest

from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.errors import InputError
from lcc_validator.io.recording import open_recording
from lcc_validator.overlay.backend_choice import disagreement
from lcc_validator.overlay.dots import DEPTH_PALETTE, INTENSITY_PALETTE, dot_px
from lcc_validator.overlay.renderer import Renderer, View
from lcc_validator.settings import Settings
from lcc_validator.sim.rig import Rig
from support.scenes import camera, frame, off_axis, view


def render(*args, **kwargs):
    return Renderer(NumpyBackend()).render(*args, **kwargs)


@pytest.fixture(scope="module")
def street():
    rig = Rig(size=(480, 270), lidar="spin32")
    return rig.frame(), rig.calibration


def test_points_behind_or_folded_back_are_neither_drawn_nor_scored():
    result = render(frame(off_axis(20, 60, 160)), view(camera("plumb_bob", [-0.3, 0, 0, 0]), point_size=1))
    assert np.argwhere(result.picture.any(axis=2)).tolist() == [[480, 850]]
    assert (result.cues.valid_projections, result.cues.total_points) == (1, 3)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_near_points_cover_far_ones_in_either_colouring(order):
    points = frame([[0, 0, 0.4], [0, 0, 30], [0.05, 0, 30]][order], [0, 100, 100][order])
    assert np.array_equal(render(points, view()).picture[480, 640:642], [DEPTH_PALETTE[255]] * 2)
    assert np.array_equal(render(points, view(color_by="intensity")).picture[480, 640:642], [INTENSITY_PALETTE[1]] * 2)


@pytest.mark.parametrize("size", range(1, 9))
def test_a_dot_is_as_wide_as_point_size(size):
    drawn = render(frame([[0, 0, 5]]), view(point_size=size)).picture.any(axis=2)
    assert drawn.any(axis=0).sum() == drawn.any(axis=1).sum() == size


@pytest.mark.parametrize("distance_px", [1.0, 2.5, 5.0, 20.0])
def test_cues_follow_their_definitions(street, distance_px):
    scene, calibration = street
    cues = render(scene, View(calibration, replace(Settings(), edge_distance_threshold=distance_px))).cues

    xyz = scene.cloud.returns().xyz.astype(float)
    xyz = xyz[np.linalg.norm(xyz, axis=1) <= 100]
    optical = xyz @ calibration.T_camera_lidar[:3, :3].T + calibration.T_camera_lidar[:3, 3]
    u, v, seen = calibration.camera.project(np, *optical.T)
    seen &= (np.abs(u - 239.5) < 240) & (np.abs(v - 134.5) < 135)
    at, depth = (np.rint(v[seen]).astype(int), np.rint(u[seen]).astype(int)), optical[seen, 2]
    grey = cv2.cvtColor(scene.image, cv2.COLOR_BGR2GRAY)
    to_edge = cv2.distanceTransform(~cv2.Canny(grey, 50, 100), cv2.DIST_L2, 3)
    assert cues.projection_ratio == pytest.approx(seen.mean(), abs=1e-4)
    assert cues.edge_overlap_score == pytest.approx((to_edge[at] < distance_px).mean(), abs=1e-3)
    assert cues.normalized_mutual_info == pytest.approx(abs(np.corrcoef(grey[at], depth)[0, 1]), abs=1e-3)
    assert (cues.min_depth, cues.mean_depth, cues.max_depth) == pytest.approx(
        (depth.min(), depth.mean(), depth.max()), rel=1e-3
    )


def test_a_lone_point_far_from_the_rest_is_still_scored():
    image = np.zeros((960, 1280, 3), np.uint8)
    image[:120] = 255
    points = np.tile([0.0, 2, 5], (5000, 1))
    points[1] = [0, -3, 5]  # on the edge at row 120, and in no regular sample of the cloud
    assert render(frame(points, image=image), view()).cues.edge_overlap_score == 1 / 5000


def test_cues_on_kitti_match_the_original_validators(shared_data):
    with open_recording(shared_data / "kitti_scenes") as recording:
        seen = View(recording.calibration(), Settings())
        cues = [render(pair.frame(), seen).cues for pair in recording.pairs[:4]]
    assert np.median([cue.valid_projections for cue in cues]) == pytest.approx(18_968, rel=0.005)
    assert np.median([cue.edge_overlap_score for cue in cues]) == pytest.approx(0.673, abs=0.02)
    assert np.median([cue.normalized_mutual_info for cue in cues]) == pytest.approx(0.268, abs=0.02)


@pytest.mark.parametrize("points", [[], [[0, 0, -5]], [[0, 0, 5]] * 200])
def test_degenerate_clouds_give_plain_zeros_on_both_back_ends(gpu, points):
    for backend in (NumpyBackend(), gpu):
        seen = view(color_by="intensity", remove_hidden_points=True)
        cues = Renderer(backend).render(frame(points, np.zeros(len(points))), seen).cues
        assert (cues.total_points, cues.edge_overlap_score, cues.normalized_mutual_info) == (len(points), 0, 0)


def test_masked_points_are_left_out_and_wrong_sizes_are_named():
    mask = np.ones((960, 1280), bool)
    mask[:, :640] = False
    assert render(frame(off_axis(-10, 10, 20)), view(mask=mask)).cues.valid_projections == 2
    with pytest.raises(InputError, match="mask is 1280x480 but the image is 1280x960"):
        render(frame([]), view(mask=mask[:480]))
    with pytest.raises(InputError, match="640x480 but the calibration is for 1280x960"):
        render(frame([], image=np.zeros((480, 640, 3), np.uint8)), view())


def test_a_projection_is_reused_only_for_the_same_cloud_and_pose():
    renderer, scene, seen = Renderer(NumpyBackend()), frame([[0, 0, 5]]), view(projection_cache_ttl_sec=10.0)
    steps = [(scene, seen), (replace(scene, image=scene.image + 1), seen), (frame([[0, 0, 5]]), seen)]
    assert [renderer.render(*step).projection_reused for step in steps] == [False, True, False]
    assert not renderer.render(steps[2][0], view(projection_cache_ttl_sec=10.0, nudge_yaw=1.0)).projection_reused


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"color_by": "intensity", "show_edge_overlay": True, "point_size": 4},
        {"color_by": "intensity", "max_intensity": 80.0, "filter_by_distance": False},
        {"remove_hidden_points": True, "nudge_y": 0.8, "enable_downsampling": True, "max_points": 9000},
    ],
)
@pytest.mark.parametrize(
    "lens", ["pinhole", "fisheye190", "unified", "double_sphere", "extended_unified", "equirectangular"]
)
def test_the_gpu_renders_what_numpy_does(gpu, lens, changes):
    rig = Rig(size=(320, 240), lidar="spin16", lens=lens)
    scene, seen = rig.frame(), View(rig.calibration, replace(Settings(), **changes), np.tri(240, 320, 200, bool))
    assert disagreement(Renderer(gpu).render(scene, seen), render(scene, seen)) is None


@pytest.mark.parametrize(
    ("shape", "scaled", "size"), [((375, 1242), True, 3), ((2048, 3072), True, 6), ((2048, 3072), False, 3)]
)
def test_dots_grow_with_the_image(shape, scaled, size):
    assert dot_px(Settings(scale_points=scaled), shape) == size
