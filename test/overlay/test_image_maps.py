from dataclasses import replace

import cv2
import numpy as np
import pytest

from lcc_validator.compute.backend import Backend
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.overlay.image_maps import ImageMaps
from lcc_validator.overlay.renderer import Renderer, View
from lcc_validator.settings import Settings
from lcc_validator.sim.rig import Rig

RIG = Rig(lidar="spin16", size=(960, 540))


@pytest.fixture(scope="module")
def frame():
    return RIG.frame()


@pytest.mark.parametrize("radius_px", [3.0, 12.5, 20.0])
def test_strips_find_what_the_whole_image_would(frame, radius_px):
    backend, settings = NumpyBackend(), Settings(edge_distance_threshold=radius_px)
    maps = ImageMaps(backend, frame.image, settings, [1, 99])

    assert len(maps.completed(None)) > 2

    edges = cv2.Canny(backend.grey(frame.image), settings.edge_threshold, 2 * settings.edge_threshold)
    assert np.mean((maps.near_edge > 0) != (Backend.near(backend, edges, radius_px) > 0)) < 0.003


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 3), (70, 131)])
def test_edges_and_their_surroundings_are_those_of_plain_opencv(shape):
    backend, random = NumpyBackend(), np.random.default_rng(0)
    grey, specks = random.integers(256, size=shape).astype(np.uint8), np.zeros(shape, np.uint8)
    specks.flat[random.integers(specks.size, size=4)] = 255

    assert (backend.edges(grey, 200, 400) == cv2.Canny(grey, 200, 400)).all()
    for radius_px in (1.0, 5.0, 6.5, 12.5, 20.0):
        assert (
            (backend.near(specks, radius_px) > 0) == (cv2.distanceTransform(~specks, cv2.DIST_L2, 3) < radius_px)
        ).all()


def test_the_cues_do_not_depend_on_where_the_last_frame_had_points(frame):
    view, used = View(RIG.calibration, Settings()), Renderer(NumpyBackend())
    used.render(replace(frame, cloud=frame.cloud.select(frame.cloud.ring == 0)), view)

    assert used.render(frame, view).cues == Renderer(NumpyBackend()).render(frame, view).cues
