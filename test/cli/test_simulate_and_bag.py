import numpy as np
import pytest
from rosbags.rosbag1 import Reader

from lcc_validator.cli.main import main
from lcc_validator.io.calibration_file import read_calibration
from lcc_validator.io.recording import Selection, open_recording
from lcc_validator.settings import Settings
from lcc_validator.sim.rig import EPOCH_S, Rig

TINY = ["--scene", "room", "--lidar", "spin16", "--size", "64x36", "--frames", "2"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counts(path):
    with Reader(path) as reader:
        return {topic: info.msgcount for topic, info in reader.topics.items()}


def test_a_simulated_bag_has_its_true_calibration_beside_it():
    assert main(["simulate", "demo.bag", *TINY, "--seed", "3"]) == 0
    assert counts("demo.bag")["/cloudpoints"] == 2 and counts("demo.bag")["/odom"] > 10
    assert np.allclose(read_calibration("demo.yaml").T_camera_lidar, Rig(seed=3).calibration.T_camera_lidar)


@pytest.mark.parametrize("name", ["demo.bag", "demo"])
def test_the_faults_of_a_rig_reach_the_recording(name):
    flags = "--deskewed start --no-point-times --readout -0.03 --readout-by columns --knock-at 0.1 --knock 0 0 -2 0 0 0"
    assert main(["simulate", name, *TINY, "--motion", "turns", *flags.split()]) == 0
    timing = {"deskewed": "start", "readout_s": -0.03, "readout_by": "columns"}
    rig = Rig("room", "spin16", motion="turns", size=(64, 36), knock_at_s=0.1, knock=(0, 0, -2, 0, 0, 0), **timing)
    with open_recording(name, Settings(), Selection()) as recording:
        _, frame = recording.frames()
    assert np.array_equal(frame.image, rig.image(0.1)) and np.array_equal(frame.cloud.xyz, rig.scan(0.1).xyz)
    assert frame.cloud.time_s is None
    assert (frame.stamp - EPOCH_S, frame.cloud.stamp - EPOCH_S) == pytest.approx((0.1, 0.05), abs=1e-5)


def test_lens_errors_go_into_the_calibration_and_odometry_can_run_backwards():
    flags = "--focal-error 0.1 --fy-error -0.5 --principal-point-error 3 -2 --distortion-error 0.05"
    assert main(["simulate", "demo.bag", *TINY, *flags.split(), "--odometry", "backwards"]) == 0
    written, true = read_calibration("demo.yaml").camera, Rig(size=(64, 36)).calibration.camera
    assert (written.fx / true.fx, written.fy / true.fy) == pytest.approx((1.1, 0.55))
    assert (written.cx - true.cx, written.cy - true.cy) == pytest.approx((3, -2))
    assert written.lens.coefficients[0] - true.lens.coefficients[0] == pytest.approx(0.05)
    with open_recording("demo.bag", Settings(), Selection()) as recording:
        assert recording.trajectory().twist_at(EPOCH_S).linear_m_s[0] < -2


def test_traffic_is_for_the_street_alone():
    assert main(["simulate", "demo", *TINY, "--traffic", "2"]) == 2
    assert main(["simulate", "demo", *TINY, "--traffic", "2", "--scene", "street"]) == 0


def test_only_force_replaces_a_file(tmp_path, capsys):
    (tmp_path / "demo.yaml").write_text("mine")
    assert main(["simulate", "demo.bag", *TINY]) == 2
    assert "--force" in capsys.readouterr().err and not (tmp_path / "demo.bag").exists()
    assert main(["simulate", "demo.bag", *TINY, "--force", "--no-odometry"]) == 0
    assert "/odom" not in counts("demo.bag")


def test_a_folder_becomes_a_bag_with_or_without_a_calibration(tmp_path, capsys):
    assert main(["simulate", "set", *TINY, "--baseline", "0.3"]) == 0
    assert main(["bag", "set", "set/calibration.bag", "--force"]) == 2
    assert "is an input" in capsys.readouterr().err
    assert main(["bag", "set", "a.bag", "--stereo"]) == 0
    assert counts("a.bag")["/right_camera/image_raw"] == 2
    *lines, seal = (tmp_path / "a.yaml").read_text().splitlines(keepends=True)
    assert "".join(lines) == (tmp_path / "set/calibration.yaml").read_text() and seal.startswith("# Written by lcc")
    (tmp_path / "set/calibration.yaml").unlink()
    assert main(["bag", "set", "b.bag", "--every", "2"]) == 0
    assert counts("b.bag") == {"/camera/image_raw": 1, "/cloudpoints": 1}
    assert main(["bag", "set", "c.bag", "--calibration", "absent.yaml"]) == 2


@pytest.mark.parametrize(
    "words", [["a.bag", "--frames", "0"], ["a", "--period", "nan"], ["a", "--size", "9000x9000"], ["absent/a.bag"]]
)
def test_bad_requests_give_one_line_and_no_files(words, tmp_path, capsys):
    assert main(["simulate", *words]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert not list(tmp_path.iterdir())
