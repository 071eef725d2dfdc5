"""The parts of the fine fit: edge pixels, line fits, and edges from weak returns."""

import cv2
import numpy as np
import pytest

from lcc_validator.alignment.cloud_edges import OUTLINE, Edges
from lcc_validator.alignment.dim_lines import dim_lines, first_valley
from lcc_validator.alignment.edge_pixels import edge_pixels
from lcc_validator.alignment.fine_fit import directions
from lcc_validator.alignment.image_edges import gradients
from lcc_validator.alignment.neighbours import make_scan
from lcc_validator.frames.records import Cloud


@pytest.mark.parametrize("angle_deg", [0, 20, 50, 90, 135, 200])
def test_edge_pixels_lie_on_a_slanted_edge_and_face_its_bright_side(angle_deg):
    normal, centre = np.array([np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))]), np.array([60.3, 39.6])
    beyond = (np.dstack(np.meshgrid(np.arange(120), np.arange(80))) - centre) @ normal
    image = cv2.cvtColor((130 + 80 * np.tanh(beyond)).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    asked = centre[:, None] + np.outer([-normal[1], normal[0]], np.arange(-20, 20)) + 2 * normal[:, None]

    pixel, gradient = edge_pixels(*gradients(image)).near(asked, np.full(40, abs(normal[1]) > abs(normal[0])))

    nearest = np.hypot(*(pixel - asked[:, None])).argmin(0), np.arange(40)
    pixel, gradient = (values[:, nearest[0], nearest[1]] for values in (pixel, gradient))
    assert np.abs(normal @ (pixel - centre[:, None])).max() < 0.1
    assert (normal @ gradient / np.hypot(*gradient)).min() > 0.99


def test_a_blank_image_has_no_edge_near_anything():
    blank = edge_pixels(*gradients(np.zeros((40, 60, 3), np.uint8)))
    assert np.abs(blank.near(np.array([[30.0], [20.0]]), np.array([False]))[0][0]).min() > 1000


def test_each_side_of_a_pole_is_a_line_and_scattered_points_are_none():
    heights = np.arange(20) * 0.04
    sides = [np.stack([np.full(20, 10), y + 0.2 * heights, heights]) for y in (0, 0.03)]
    scattered = np.random.default_rng(0).uniform(-0.15, 0.15, (3, 60)) + np.array([[10], [3], [0]])
    crossing = np.outer([0, 1, 0], np.r_[-np.ones(20), np.ones(80)])
    ones = np.ones(100, np.float32)
    edges = Edges(np.hstack([*sides, scattered]), crossing, np.full(100, OUTLINE), 0.003 * ones, ones, np.arange(100))

    along = directions(edges, np.arange(100))

    assert np.abs(np.array([0, 0.2, 1]) @ along[:, :40]).min() / np.hypot(0.2, 1) > 0.99
    assert along[:, 40:].any(axis=0).mean() < 0.3


@pytest.mark.parametrize("bandwidth", [1.25, 1.75, 2.25])
@pytest.mark.parametrize("scale", [1, 1 / 255, 200])
def test_the_first_valley_parts_weak_returns_from_the_rest_on_any_scale(bandwidth, scale):
    random = np.random.default_rng(0)
    levels = np.r_[random.normal(15, 5, 30_000), random.normal(55, 8, 100_000), random.normal(230, 8, 20_000)].round()
    assert 26 < first_valley(levels * scale, bandwidth) / scale < 34


def test_a_dim_seam_is_an_edge_and_a_dark_surface_is_not():
    column, row = (values.ravel() for values in np.meshgrid(np.arange(100), np.arange(60)))
    xyz = np.stack([np.full(6000, 10), column * 0.03, row * 0.03], 1).astype(np.float32)
    intensity = np.where((column == 20) | (column > 60), 10, 80).astype(np.float32)

    edges = dim_lines(make_scan(Cloud(xyz, intensity), np.zeros(3), 0.0))

    assert len(edges) >= 55 and edges.xyz[1] == pytest.approx(0.6, abs=0.01)
    assert not len(dim_lines(make_scan(Cloud(xyz), np.zeros(3), 0.0)))
