"""A slice of the simulated trials, and the real sets."""

import importlib.util
import sys
from pathlib import Path

import numpy as np
import pytest

from lcc_validator import Settings, check, read_calibration
from lcc_validator.cli.main import main
from lcc_validator.geometry.pose import pose_error
from lcc_validator.sim.rig import Rig
from support.verdicts import assert_reads, errors, off_by, statuses

pytestmark = pytest.mark.slow


def test_a_slice_of_the_simulated_trials(tmp_path, monkeypatch):
    spec = importlib.util.spec_from_file_location("sim_trials", Path(__file__).parents[2] / "bench" / "sim_trials.py")
    bench = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "sim_trials", bench)
    spec.loader.exec_module(bench)
    monkeypatch.setattr(bench, "FRAMES", 10)
    done = []
    for rig in (
        Rig("street", "spin16", "pinhole", "turns", 10),
        Rig("room", "spin32", "fisheye190", "turns", 11),
        Rig("street", "spin64", "fisheye190", "standing", 12),
        Rig("room", "rosette", "pinhole", "standing", 13),
    ):
        bench.record(rig, tmp_path / rig.lidar)
        done += bench.trials(rig, tmp_path / rig.lidar)

    assert not any(trial.wrong for trial in done)
    assert bench.coverage(done) >= bench.MIN_COVERAGE
    assert np.isfinite([trial.miss for trial in done]).mean() > 0.9


@pytest.mark.parametrize("name", ["kitti_scenes", "kitti_drive"])
def test_kitti_passes_and_a_known_error_is_read_back(shared_data, name):
    error = np.array([0, 0, 5, 0.25, 0, 0])

    reference = check(shared_data / name)
    wrong = off_by(error, read_calibration(shared_data / name / "calibration.yaml"))
    bad = check(shared_data / name, wrong, settings=Settings(clock_is_exact=True))

    assert (reference.verdict, bad.axes["yaw"].status, bad.axes["x"].status) == ("pass", "fail", "fail")
    assert_reads(errors(bad) - errors(reference), error)
    assert ("stereo" in reference.evidence) == (name == "kitti_drive")


@pytest.mark.parametrize("name", ["luminar_merged", "livox_courtyard"])
def test_clouds_without_scan_lines_show_an_error_of_yaw(shared_data, name):
    reference = read_calibration(shared_data / name / "calibration.yaml")

    result = check(shared_data / name, off_by([0, 0, 3, 0, 0, 0], reference))

    assert "yaw" in result.alarms
    assert np.linalg.norm(pose_error(result.estimate.best.pose, reference.T_camera_lidar)[:3]) < 1.5


def test_data_too_thin_to_judge_say_so(shared_data):
    reference = read_calibration(shared_data / "nuscenes_front" / "calibration.yaml")

    result = check(shared_data / "nuscenes_front", off_by([0, 0, 3, 0, 0, 0], reference))

    assert statuses(result) == ["unjudged"] * 6 and "too few" in result.axes["yaw"].reason
    assert all(axis.bound is None for axis in result.axes.values())


@pytest.mark.parametrize(("name", "least_judged"), [("pandar_highway", 3), ("ouster_fisheye", 2)])
def test_thin_data_give_no_confident_wrong_answer(shared_data, name, least_judged):
    error = np.array([0, 0, 1.5, 0, 0, 0])

    result = check(shared_data / name, off_by(error, read_calibration(shared_data / name / "calibration.yaml")))

    judged = np.array(statuses(result)) != "unjudged"
    assert result.verdict != "pass" and judged[:3].sum() >= least_judged
    assert (np.abs(errors(result) - error)[judged] < np.repeat([1, 0.2], 3)[judged]).all()


@pytest.mark.parametrize("name", ["pandar_street", "side_camera"])
def test_a_wrong_shipped_calibration_is_flagged_as_a_folder_and_as_a_bag(shared_data, tmp_path, name):
    assert main(["bag", str(shared_data / name), str(tmp_path / "set.bag")]) == 0

    as_folder, as_bag = check(shared_data / name), check(tmp_path / "set.bag")

    assert as_folder.verdict == as_bag.verdict
    assert as_folder.verdict in ("warn", "fail")
