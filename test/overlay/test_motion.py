"""Points are drawn where they were when the image was exposed."""

from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.cli.main import main
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.frames.accumulation import accumulate
from lcc_validator.frames.records import Timing
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.cloud_files import read_cloud
from lcc_validator.overlay.backend_choice import disagreement
from lcc_validator.overlay.renderer import Renderer, View
from lcc_validator.settings import Settings
from support.turning import TURNING, misplacement_px, turning_frame


def worst_px(rig, frame, **settings):
    view = View(rig.calibration, Settings(time_offset=rig.time_offset_s, **settings))
    xyz, pixel = Renderer(NumpyBackend()).visible_points(frame, view)
    return misplacement_px(rig, frame, xyz, pixel).max()


@pytest.mark.parametrize("lidar", ["spin32", "rosette"])
@pytest.mark.parametrize("lag_s", [0.0, 0.04])
def test_in_a_turn_points_lie_where_they_belong(lidar, lag_s):
    rig = replace(TURNING, lidar=lidar, time_offset_s=lag_s)
    frame = turning_frame(rig)
    assert worst_px(rig, frame) < 1.5 < 5 < worst_px(rig, frame, correct_motion=False)


def test_times_are_guessed_where_the_cloud_has_none():
    frame = turning_frame(TURNING)
    view, bare = View(TURNING.calibration, Settings()), replace(frame.cloud, time_s=None)
    xyz, pixel = Renderer(NumpyBackend()).visible_points(replace(frame, cloud=bare, timing=Timing(1.0)), view)
    assert misplacement_px(TURNING, frame, xyz, pixel).max() < 1.5


def test_earlier_scans_are_carried_along():
    frame, earlier = turning_frame(TURNING), TURNING.scan(1.5)
    cloud = accumulate([frame.cloud, earlier], 10**6, frame.twist).select(slice(len(frame.cloud), None))
    now = TURNING.pose(1.6)
    true = (np.linalg.inv(now) @ TURNING.pose(1.5))[:3]
    ahead = np.abs(earlier.time_s) < 0.002
    assert np.abs(cloud.xyz[ahead] - earlier.xyz[ahead] @ true[:, :3].T - true[:, 3]).max() < 0.05


@pytest.mark.parametrize("times", [True, False])
def test_the_gpu_moves_them_alike(gpu, times):
    frame, view = turning_frame(replace(TURNING, point_times=times)), View(TURNING.calibration, Settings())
    assert disagreement(Renderer(gpu).render(frame, view), Renderer(NumpyBackend()).render(frame, view)) is None


@pytest.mark.readers
@pytest.mark.slow
@pytest.mark.parametrize("deskewed", ["", "start"])
def test_a_bags_cloud_is_corrected_once(tmp_path, deskewed, monkeypatch):
    rig, drawn, visible = replace(TURNING, lidar="spin64", deskewed=deskewed), [], Renderer.visible_points
    frames = list(rig.frames(6, 0.3, 0.4))
    write_bag(tmp_path / "a.bag", frames, rig.calibration, rig.trajectory(3))
    monkeypatch.setattr(Renderer, "visible_points", lambda *given: drawn.append(visible(*given)) or drawn[-1])
    assert main(["overlay", str(tmp_path / "a.bag"), "--cloud-output", str(tmp_path / "out")]) == 0
    assert misplacement_px(rig, frames[4], *drawn[4]).max() < 1.5
    assert len(read_cloud(tmp_path / "out/000004.ply")) == len(drawn[4][0])
