import numpy as np
import pytest

from lcc_validator.alignment.cloud_edges import CLOUD_EDGE_SOURCES, SHADE, creases, depth_steps, reflectivity_steps
from lcc_validator.alignment.neighbours import make_scan
from lcc_validator.frames.records import Cloud


def rings(step_deg=0.5):
    azimuth, elevation = np.meshgrid(np.arange(-30, 30, 0.2) + 0.03, np.arange(-10, 10, step_deg) + 0.07)
    return np.radians(azimuth.ravel()), np.radians(elevation.ravel())


def rosette():
    turns = np.linspace(0, 900, 40_000)
    petal = np.radians(15) * (np.exp(1j * turns) + np.exp(-0.6394j * turns))
    return petal.real, petal.imag


def slopes(pattern):
    """Where each ray meets the plane x = 1."""
    azimuth, elevation = pattern
    return np.column_stack([np.ones_like(azimuth), np.tan(azimuth), np.tan(elevation) / np.cos(azimuth)])


def scan_of(xyz, intensity=None, ring=None):
    return make_scan(Cloud(xyz.astype(np.float32), intensity, ring), np.zeros(3), 0.0)


def board_before_wall(pattern):
    """A board 2 m wide at 5 m, taller than the view, before a wall at 10 m."""
    rays = slopes(pattern)
    return rays * np.where(np.abs(rays[:, 1:2]) < 0.2, 5, 10)


@pytest.mark.parametrize("pattern", [rings(), rings(2.0), rosette()], ids=["rings", "sparse rings", "rosette"])
def test_depth_steps_lie_on_the_outline_of_the_nearer_surface(pattern):
    x, y, _ = depth_steps(scan_of(board_before_wall(pattern))).xyz

    assert min((y > 0).sum(), (y < 0).sum()) >= 8
    assert np.abs(x - 5).max() < 0.1
    assert np.median(np.abs(np.abs(y) - 1)) < 0.015


def test_point_order_changes_nothing():
    xyz = board_before_wall(rings())
    shuffled = np.random.default_rng(0).permutation(xyz)

    np.testing.assert_array_equal(depth_steps(scan_of(xyz)).xyz, depth_steps(scan_of(shuffled)).xyz)


def test_missing_returns_outline_an_object_in_a_regular_pattern():
    rays = slopes(rings())
    posts = (np.abs(np.abs(rays[:, 1]) - 0.2) < 0.05) | (np.abs(rays[:, 1]) > 0.5)

    y = np.abs(depth_steps(scan_of(5 * rays[posts])).xyz[1])

    assert min((np.abs(y - 0.75) < 0.02).sum(), (np.abs(y - 1.25) < 0.02).sum()) > 60


@pytest.mark.parametrize("source", CLOUD_EDGE_SOURCES)
def test_the_gaps_of_a_rosette_on_a_blank_wall_are_no_edges(source):
    xyz = 8 * slopes(rosette())

    assert len(source(scan_of(xyz, np.full(len(xyz), 40)))) == 0


def test_a_road_at_a_grazing_angle_has_no_depth_steps():
    rays = slopes(rings())
    rays = rays[rays[:, 2] < -0.03]

    edges = depth_steps(scan_of(rays * -1.7 / rays[:, 2:]))

    assert not (np.abs(edges.crossing[2]) > np.abs(edges.crossing[1])).any()


@pytest.mark.parametrize("scale", [1 / 255, 1, 250])
def test_reflectivity_steps_point_to_the_brighter_side_at_any_scale(scale):
    xyz = 8 * slopes(rings())

    edges = reflectivity_steps(scan_of(xyz, scale * np.where(np.abs(xyz[:, 1]) < 1, 120, 30)))

    assert len(edges) == 80 and (edges.kind == SHADE).all()
    assert np.abs(np.abs(edges.xyz[1]) - 1).max() < 0.02
    assert (edges.crossing[1] * edges.xyz[1] < 0).all()


def test_lasers_of_unequal_gain_draw_no_edges():
    ring = np.repeat(np.arange(40), 300)

    assert len(reflectivity_steps(scan_of(8 * slopes(rings()), np.where(ring % 8 < 4, 90, 30), ring))) == 0


def test_a_crease_is_placed_between_the_points_that_straddle_it():
    rays = slopes(rings(2.0))
    corner = rays * (6 / (1 + np.abs(rays[:, 1:2])))

    edges = creases(scan_of(corner))

    assert len(edges) == 10
    np.testing.assert_allclose(edges.xyz[:2].T, [[6, 0]] * 10, atol=0.003)
