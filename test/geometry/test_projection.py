import numpy as np
import pytest

from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.geometry.pose import from_vector
from lcc_validator.geometry.projection import Projector
from lcc_validator.geometry.visibility import hidden
from support.scenes import camera

CPU = NumpyBackend()


@pytest.mark.parametrize(
    "lens",
    [camera(), camera("plumb_bob", [-0.3, 0, 0.01, 0]), camera("equidistant", [0.01, 0, 0, 0], 350.0, skew=1.0)],
)
def test_early_culling_loses_no_point(lens):
    points = np.random.default_rng(0).normal(0, 3, (100_000, 3)).astype(np.float32)
    pose = from_vector([10, 70, -30, 1.0, -1.5, 2.0])
    optical = points @ pose[:3, :3].T + pose[:3, 3]
    u, v, seen = lens.project(np, *optical.T)
    seen &= (np.abs(u - 639.5) < 640) & (np.abs(v - 479.5) < 480) & (lens.lens.depth(np, *optical.T) > 0.05)

    projection = Projector(CPU, lens).project(points, pose)

    assert projection.source.tolist() == np.flatnonzero(seen).tolist()
    assert np.mean(projection.pixel == np.rint(v[seen]) * 1280 + np.rint(u[seen])) > 0.999


def test_missing_returns_and_gated_points_are_not_counted():
    points = np.float32([[0, 0, 0], [np.nan, 0, 1], [0, 0, np.inf], [0, 0, 1], [0, 0, 5], [0, 0, -5], [0, 0, 20]])
    projector = Projector(CPU, camera())
    assert projector.project(points, np.eye(4)).total == 4
    gated = projector.project(points, np.eye(4), (2.0, 10.0))
    assert (gated.total, gated.source.tolist()) == (2, [4])


@pytest.mark.parametrize("beam_step_deg", [0.4, 2.0])
def test_wall_behind_a_box_is_hidden_and_the_rest_is_not(beam_step_deg):
    # The LiDAR is 0.5 m above the camera. It looks over the box at wall that the camera cannot see.
    across, down = np.tan(np.radians(np.meshgrid(np.arange(-25, 25, 0.2), np.arange(-15, 22, beam_step_deg))))
    on_box = (np.abs(across * 3) < 0.6) & (down * 3 > 0.2) & (down * 3 < 1.0)
    depth = np.where(on_box, 3.0, 12.0)
    points = np.stack([across * depth, down * depth, depth], -1).reshape(-1, 3).astype(np.float32)
    projection = Projector(CPU, camera()).project(points, from_vector([0, 0, 0, 0, -0.5, 0]))

    found = hidden(CPU, camera(), projection)

    x, y, z = (points[projection.source] - [0, 0.5, 0]).T
    inside_box_m = np.minimum(0.6 - np.abs(x * 3 / z), 0.4 - np.abs(y * 3 / z - 0.1))
    covered = (z > 4) & (inside_box_m > 0.12)
    assert covered.sum() > 50 and found[covered].all()
    assert not found[(z < 4) | (inside_box_m < -0.02)].any()


def test_a_road_does_not_hide_itself():
    across, down = np.tan(np.radians(np.meshgrid(np.arange(-30, 30, 0.1), np.arange(1.5, 20, 0.33))))
    points = (np.stack([across, down, np.ones_like(down)], -1) * (1.7 / down)[..., None]).astype(np.float32)
    projection = Projector(CPU, camera()).project(points.reshape(-1, 3), from_vector([0, 0, 2, 0, -0.2, -0.3]))
    assert hidden(CPU, camera(), projection).mean() < 0.002
