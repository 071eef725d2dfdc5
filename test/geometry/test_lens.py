import cv2
import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.geometry.lens_names import make_lens
from support.scenes import camera, off_axis

SCALES = np.array([0.2, 0.05, 0.003, 0.003, 0.01, 0.1, 0.02, 0.005, 0.002, 0.0005, 0.002, 0.0005, 0, 0])


def points_within(angle_deg, random):
    angle, around = np.radians(random.uniform(0, angle_deg, 2000)), random.uniform(0, 2 * np.pi, 2000)
    rays = np.column_stack([np.sin(angle) * np.cos(around), np.sin(angle) * np.sin(around), np.cos(angle)])
    return (rays * random.uniform(0.5, 100, (2000, 1))).astype(np.float32)


def projected(lens, points):
    u, v, seen = lens.project(np, *points.T)
    return np.column_stack([u, v]), seen


@pytest.mark.parametrize("count", [4, 5, 8, 12, 14])
@pytest.mark.parametrize("seed", range(5))
def test_pinhole_agrees_with_opencv_in_float32(count, seed):
    random = np.random.default_rng(seed)
    terms = (random.uniform(-1, 1, 14) * SCALES)[:count]
    lens, points = camera("plumb_bob", terms, 1400.0, (3072, 2048)), points_within(50, random)
    pixels, seen = projected(lens, points)
    expected = cv2.projectPoints(points.astype(float), np.zeros(3), np.zeros(3), lens.K, terms)[0][:, 0]
    assert seen.mean() > 0.7
    assert np.abs(pixels - expected)[seen].max() < 0.01


@pytest.mark.parametrize("name", ["equidistant", "fisheye", "kannala_brandt"])
@pytest.mark.parametrize("seed", range(3))
def test_fisheye_with_skew_agrees_with_opencv(name, seed):
    random = np.random.default_rng(seed)
    terms = random.uniform(-1, 1, 4) * [0.05, 0.01, 0.003, 0.0005]
    lens, points = camera(name, terms, 950.0, (3072, 2048), skew=3.0), points_within(89, random)
    pixels, seen = projected(lens, points)
    zero = np.zeros((1, 3))
    expected = cv2.fisheye.projectPoints(points[None].astype(float), zero, zero, lens.K, terms, alpha=3.0 / 950)[0][0]
    assert seen.all()
    assert np.abs(pixels - expected).max() < 0.01


def test_pinhole_skew_shifts_columns_with_the_row():
    pixels, _ = projected(camera(skew=5.0), np.array([[0, 1, 2.0]]))
    assert pixels.tolist() == [[642.5, 780.0]]


def test_fisheye_goes_on_outwards_past_90_degrees_and_stops_behind():
    pixels, seen = projected(camera("equidistant", [0] * 4, 300.0), off_axis(89, 91, 100, 160))
    assert pixels[:3, 0] == pytest.approx(640 + 300 * np.radians([89, 91, 100]))
    assert seen.tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    ("model", "terms", "last_seen", "first_folded"),
    [
        ("plumb_bob", [-0.3, 0, 0, 0], 46, 47),
        ("rational_polynomial", [0, 0, 0, 0, 0, -1, 0, 0], 44, 46),
        ("plumb_bob", [0, 0, 0, -0.05], 73, 74),
        ("equidistant", [-1 / 3, 0, 0, 0], 57, 58),
    ],
)
def test_nothing_is_seen_beyond_the_fold_or_behind(model, terms, last_seen, first_folded):
    _, seen = projected(camera(model, terms), off_axis(20, last_seen, first_folded, 85, 160))
    assert seen.tolist() == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("model", "terms", "angle_deg"),
    [("plumb_bob", [-0.1, 0.02, 0.004, -0.003, 0.01], 50), ("equidistant", [0.02, -0.005, 0.001, 0], 110)],
)
def test_rays_undo_the_projection(model, terms, angle_deg):
    lens, points = camera(model, terms, skew=2.0), points_within(angle_deg, np.random.default_rng(0)).astype(float)
    rays = lens.rays(*projected(lens, points)[0].T)
    assert np.abs(rays - points / np.linalg.norm(points, axis=1, keepdims=True)).max() < 1e-6


@pytest.mark.parametrize(
    ("model", "terms", "cause"),
    [
        ("scaramuzza", [0] * 4, "unknown lens model"),
        ("plumb_bob", [0.1] * 6, "not 6"),
        ("equidistant", [0.1] * 5, "not 5"),
        ("rational_polynomial", [0.01] * 14, "tilted"),
        ("plumb_bob", [np.nan] * 5, "finite"),
    ],
)
def test_a_lens_that_does_not_fit_is_refused(model, terms, cause):
    with pytest.raises(InputError, match=cause):
        make_lens(model, terms)
