import cv2
import numpy as np

from lcc_validator.alignment.terms.corner_tracks import tracked
from lcc_validator.sim.cameras import make_camera


def test_no_corner_is_taken_from_under_the_mask():
    rng, camera = np.random.default_rng(0), make_camera("rectified", (320, 240))
    grey = cv2.GaussianBlur(rng.integers(0, 256, (240, 320), np.uint8), (0, 0), 2)
    wall = np.vstack([rng.uniform(-8, 8, (2, 40_000)), np.full(40_000, 10.0)])
    upper_half = np.repeat(np.arange(240)[:, None] < 120, 320, axis=1)
    everywhere, masked = (
        tracked((grey, grey), wall, camera, np.eye(4), np.eye(4), each) for each in (None, upper_half)
    )
    assert everywhere.first_px[1].max() > 200 and 100 < masked.first_px[1].max() < 120
