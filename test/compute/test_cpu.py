from dataclasses import replace

import cv2
import numpy as np
import pytest

from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.overlay.renderer import Renderer, View
from lcc_validator.settings import Settings
from lcc_validator.sim.rig import Rig

RIG = Rig(lidar="spin16", size=(960, 540))


@pytest.fixture(scope="module")
def frame():
    return RIG.frame()


def edges_of(image, low):
    finder = NumpyBackend().edge_finder()
    finder.begin(image, low, 2 * low)
    finder.cover(None, 0)
    grey, edges = finder.planes()
    assert np.array_equal(grey, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    return edges, cv2.Canny(grey, low, 2 * low)


def test_strips_find_what_the_whole_image_would(frame):
    found, expected = edges_of(frame.image, 50)
    assert np.count_nonzero(found != expected) < 0.02 * np.count_nonzero(expected)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 3), (70, 131)])
def test_a_small_images_edges_are_those_of_plain_opencv(shape):
    assert np.array_equal(*edges_of(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8), 200))


def test_nothing_of_the_last_frame_shows_in_the_next(frame):
    view, used = View(RIG.calibration, Settings()), Renderer(NumpyBackend())
    inverted = replace(frame, image=~frame.image[::-1])
    for scene, rings in ((frame, [6]), (inverted, range(16)), (frame, [7, 8]), (inverted, []), (frame, range(16))):
        scene = replace(scene, cloud=frame.cloud.select(np.isin(frame.cloud.ring, rings)))

        result, fresh = used.render(scene, view), Renderer(NumpyBackend()).render(scene, view)

        assert result.cues == fresh.cues and np.array_equal(result.picture, fresh.picture)
