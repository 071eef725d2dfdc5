"""Sixteen beams and Livox patterns, which are judged on maps."""

from dataclasses import replace

import numpy as np
import pytest

import lcc_validator as lcc
from lcc_validator import pipeline
from lcc_validator.alignment.terms.edges import EdgeTerm
from lcc_validator.frames.source import FrameList
from lcc_validator.geometry.pose import perturbed, pose_error
from lcc_validator.io.recording import open_recording
from lcc_validator.live.solver import Solver
from lcc_validator.sim.rig import Rig

pytestmark = pytest.mark.slow

ALL_64_BEAMS = np.array([0.08, 0.18, -0.11, 0, 0, 0])  # What they read on drive_16_beams.


def errors(result):
    return np.array([axis.error for axis in result.axes.values()])


@pytest.mark.parametrize(
    ("scene", "lidar", "motion"),
    [("street", "rosette", "straight"), ("room", "mid360", "hand_held"), ("room", "spin16", "turns")],
)
def test_a_sparse_lidar_without_odometry_is_judged_on_all_six_axes(scene, lidar, motion):
    rig, error = Rig(scene=scene, lidar=lidar, motion=motion, seed=2, size=(640, 360)), [0, 0, 1, 0, 0, 0]
    wrong = replace(rig.calibration, T_camera_lidar=perturbed(rig.calibration.T_camera_lidar, error))
    source = FrameList(rig.frames(16, start_s=0.5))

    result = pipeline.check(source, wrong, pipeline.Options(max_frames=6))

    assert "unjudged" not in {axis.status for axis in result.axes.values()}
    assert result.alarms == {"yaw"}
    assert (np.abs(errors(result) - error) < np.repeat([0.2, 0.05], 3)).all()


def test_sixteen_real_beams_read_what_sixty_four_do(shared_data):
    result = lcc.check(shared_data / "drive_16_beams")
    assert not result.alarms
    assert (np.abs(errors(result) - ALL_64_BEAMS) < np.repeat([0.15, 0.05], 3)).all()


def test_between_two_hedges_corner_tracks_choose_the_peak_that_edges_cannot(shared_data):
    with open_recording(shared_data / "drive_16_beams") as recording:
        hedges, calibration = FrameList(recording.frames(recording.pairs[10:20])), recording.calibration()

    alone = pipeline.check(hedges, calibration, pipeline.Options(terms=(EdgeTerm,)))
    with_tracks = pipeline.check(hedges, calibration, pipeline.Options())

    assert alone.T_camera_lidar is None
    assert np.abs(pose_error(calibration.T_camera_lidar, with_tracks.T_camera_lidar) - ALL_64_BEAMS)[:3].max() < 0.25


def test_the_live_window_maps_with_the_scans_before_each_frame():
    rig, solver = Rig(lidar="spin16", size=(320, 180)), Solver()
    clouds = [rig.scan(index / 10) for index in range(8)]
    solver.reset(rig.calibration, lcc.Settings(), None)

    solver.add(rig.image(0.6), clouds[6].stamp, clouds, 6, 0.0)

    (frame,) = solver._monitor.window.reduced(lambda frame: frame, 1)
    assert len(frame.local_map) > 5 * len(frame.cloud)
