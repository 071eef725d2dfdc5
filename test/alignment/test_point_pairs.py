import numpy as np
import pytest

from lcc_validator import InputError
from lcc_validator.alignment.point_pairs import pose_from_pairs
from lcc_validator.geometry.pose import inverted, pose_error
from lcc_validator.sim.cameras import make_camera
from support.conventions import mounting
from support.verdicts import assert_reads

TRUTH, SIZE = mounting(3, -10, 100), (1280, 960)
PINHOLE = make_camera("pinhole", SIZE)


def pairs(camera, count, noise_px=0.0, flat=False):
    """Points 3 to 12 m away, or on one wall, and their pixels."""
    random = np.random.default_rng(count)
    pixels = random.uniform(0.15, 0.85, (count, 2)) * SIZE
    rays = camera.rays(*pixels.T)
    points, pose = rays * (4 / rays[:, 2:] if flat else random.uniform(3, 12, (count, 1))), inverted(TRUTH)
    return points @ pose[:3, :3].T + pose[:3, 3], pixels + random.normal(0, noise_px, pixels.shape)


@pytest.mark.parametrize("lens", ["pinhole", "fisheye190"])
@pytest.mark.parametrize(("count", "flat"), [(4, False), (8, False), (8, True)])
def test_exact_pairs_give_the_exact_pose(lens, count, flat):
    camera = make_camera(lens, SIZE)

    fit = pose_from_pairs(camera, *pairs(camera, count, flat=flat))

    np.testing.assert_allclose(fit.T_camera_lidar, TRUTH, atol=1e-4)
    assert fit.inliers.all() and fit.error_px < 0.01


def test_a_wrong_pair_among_roughly_picked_ones_is_left_out():
    points, pixels = pairs(PINHOLE, 8, noise_px=2)
    pixels[3] = 100, 100

    fit = pose_from_pairs(PINHOLE, points.tolist(), pixels.tolist())

    assert np.flatnonzero(~fit.inliers).tolist() == [3]
    assert_reads(pose_error(fit.T_camera_lidar, TRUTH), np.zeros(6), deg=0.7, m=0.1)


def bad_pairs():
    points, pixels = pairs(PINHOLE, 8)
    huddle = 600 + (pixels - 600) / 100
    return {
        "are needed, not 3": (points[:3], pixels[:3]),
        r"points \(N, 3\)": (pixels, points),
        "arrays of numbers": ([["a", "b", "c"]] * 8, pixels),
        "finite": (points * np.nan, pixels),
        "outside the camera's image": (points, 3 * pixels),
        "one line": (np.outer(np.arange(1, 9), [1, 2, 3]), pixels),
        "too few of the 8 pairs agree": (points, pixels[::-1]),
        "do not pin": (PINHOLE.rays(*huddle.T) * 30, huddle),
    }


@pytest.mark.parametrize("cause", bad_pairs())
def test_bad_pairs_are_refused_with_the_cause(cause):
    with pytest.raises(InputError, match=cause):
        pose_from_pairs(PINHOLE, *bad_pairs()[cause])
