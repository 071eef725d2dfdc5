import math

import numpy as np
import pytest

from lcc_validator.frames.directions import cells_all_around, elevation_and_azimuth, nearness_picture

XYZ = np.random.default_rng(0).normal(0, 20, (3, 10_000)).astype(np.float32)


@pytest.mark.parametrize("heading_rad", [0.0, 2.0, -math.pi])
def test_angles_are_numpys_and_wrap_opposite_the_heading(heading_rad):
    x, y, z = XYZ

    elevation, azimuth = elevation_and_azimuth(XYZ, heading_rad)

    np.testing.assert_allclose(np.degrees(elevation), np.degrees(np.arctan2(z, np.hypot(x, y))), atol=0.001)
    assert np.abs(np.angle(np.exp(1j * (azimuth - np.arctan2(y, x))), deg=True)).max() < 0.001
    assert np.abs(azimuth - heading_rad).max() <= math.pi + 1e-6


def test_points_on_the_axes_have_cells_within_the_picture():
    row, column = cells_all_around(np.hstack([np.eye(3), -np.eye(3)]).astype(np.float32), math.pi / 360, math.pi / 360)

    assert 0 <= row.min() < row.max() <= 360
    assert 0 <= column.min() < column.max() <= 720


def test_each_cell_shows_its_nearest_point():
    random = np.random.default_rng(1)
    row, column, range_m = random.integers(0, 5, 60), random.integers(0, 6, 60), random.uniform(1, 9, 60).astype("f4")
    expected = np.zeros((5, 6), np.float32)
    np.maximum.at(expected, (row, column), 1 / range_m)

    np.testing.assert_array_equal(nearness_picture((5, 6), row, column, range_m), expected)
