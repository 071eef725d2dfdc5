"""What a single real frame does show: bounds, a candidate that clearly loses, and what is missing."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

import lcc_validator as lcc
from lcc_validator.cli.main import main
from lcc_validator.cli.result_table import result_table
from lcc_validator.geometry.pose import AXES, perturbed
from lcc_validator.io.recording import open_recording
from lcc_validator.live.verdict_text import reading
from lcc_validator.report.result_file import within

pytestmark = pytest.mark.slow


def loaded(folder, count=1):
    with open_recording(folder) as recording:
        return list(recording.frames(recording.pairs[:count])), recording.calibration()


def turned(calibration, error):
    return replace(calibration, T_camera_lidar=perturbed(calibration.T_camera_lidar, error))


def test_a_peak_that_does_not_stand_out_still_confirms_the_calibration_beside_it(shared_data):
    result = lcc.check(shared_data / "once_street")

    assert result.verdict == "inconclusive" and result.T_camera_lidar is None
    assert all(0.5 <= result.axes[name].bound <= 1.5 for name in AXES[:3])
    yaw = result.axes["yaw"]
    assert "edges in view" in yaw.reason and "more place" in yaw.advice and 0 < yaw.progress < 1
    assert f"unjudged, {within(result.to_json()['axes']['yaw'])}" in result_table(result)


def test_the_report_shows_bounds_although_no_axis_is_judged(shared_data, tmp_path):
    assert main(["check", str(shared_data / "once_street"), "--report", str(tmp_path / "out")]) == 4
    assert len(re.findall(r">within [.0-9]+ deg<", (tmp_path / "out" / "index.html").read_text())) == 3


def test_a_candidate_that_clearly_loses_warns_and_is_not_confirmed(shared_data):
    frames, calibration = loaded(shared_data / "once_street")

    result = lcc.check_frames(frames, turned(calibration, [2, 0, 0, 0, 0, 0]))

    assert (result.verdict, result.alarms) == ("warn", {"roll"})
    assert result.axes["roll"].error == pytest.approx(2, abs=0.6)
    assert [finding.details["separable"] for finding in result.findings] == [False]
    assert all(axis.bound is None for axis in result.axes.values())


@pytest.mark.parametrize("spoil", [lambda image: cv2.flip(image, 1), lambda image: np.roll(image, 400, axis=1)])
def test_an_image_that_does_not_fit_gives_no_bound(shared_data, spoil):
    (frame,), calibration = loaded(shared_data / "once_street")
    result = lcc.check_frames([replace(frame, image=spoil(frame.image))], calibration)
    assert all(axis.bound is None and axis.status != "pass" for axis in result.axes.values())


def test_plenty_of_edges_that_line_up_nowhere_are_not_called_too_few(shared_data):
    frames, calibration = loaded(shared_data / "kitti_scenes", 6)
    others = frames[3:] + frames[:3]
    mismatched = [replace(frame, image=cv2.resize(other.image, frame.size)) for frame, other in zip(frames, others)]

    yaw = lcc.check_frames(mismatched, calibration).axes["yaw"]

    assert "plenty of edges" in yaw.reason and "belong together" in yaw.advice and yaw.progress == 0


def test_a_bound_is_rounded_up_and_shown_live_with_the_progress():
    assert reading({"status": "unjudged", "unit": "deg", "bound": 0.81, "progress": 0.4}) == "within 0.9 deg, 40% there"
    assert reading({"status": "unjudged", "unit": "m", "bound": 0.121, "progress": None}) == "within 13 cm"
    assert reading({"status": "unjudged", "unit": "m"}) == "unjudged"
