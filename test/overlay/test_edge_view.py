import numpy as np
import pytest

from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.overlay.edge_view import KEY, fit_of_edges
from lcc_validator.overlay.pipeline import OverlayPipeline
from lcc_validator.overlay.renderer import View
from lcc_validator.settings import Settings
from lcc_validator.sim.rig import Rig

RIG = Rig(motion="standing")


@pytest.fixture(scope="module")
def frame():
    return RIG.frame()


def picture(frame, **settings):
    view = View(RIG.calibration, Settings(show_statistics=False, show_depth_colorbar=False, **settings))
    return OverlayPipeline("numpy", lambda _: None).process(frame, view).picture


def test_half_a_degree_turns_the_edges_from_green(frame):
    def green(**nudge):
        return (fit_of_edges(frame, View(RIG.calibration, Settings(**nudge))).colours == KEY[0].colour).all(1).mean()

    assert green() > 2 * green(nudge_yaw=0.35, nudge_pitch=-0.35) and green() > 0.5


def test_opacity_blends_and_the_inset_stays_in_its_corner(frame):
    full = picture(frame)
    assert np.abs(picture(frame, point_opacity=0.5) - (full / 2 + frame.image / 2)).max() <= 1
    changed = (picture(frame, show_inset=True) != full).any(2)
    assert changed[-150:, -250:].mean() > 0.9 and changed[:, :600].mean() < 0.01


def test_a_cloud_without_edges_leaves_the_image_grey(frame):
    bare = picture(Frame(frame.image, Cloud(frame.cloud.xyz[:5])), points_shown="edges", show_inset=True)
    assert np.ptp(bare, axis=2).max() == 0
