"""The time offset that a calibration file holds."""

import json
from pathlib import Path

import cv2
import pytest

import lcc_validator as lcc
from lcc_validator.cli.main import main
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.calibrations.loader import load_calibration, load_contents
from lcc_validator.io.recording import open_recording
from lcc_validator.sim.rig import Rig
from support.bags import CALIBRATION, write_set


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def fast_livo2(lines="time_offset:\n  img_time_offset: 0.1\n", calibration=CALIBRATION):
    lcc.write_calibration("ours.yaml", calibration)
    Path("livo.yaml").unlink(missing_ok=True)
    assert main(["convert", "ours.yaml", "--to", "fast_livo2", "--output", "livo.yaml"]) == 0
    Path("livo.yaml").write_text(Path("livo.yaml").read_text() + lines)
    return "livo.yaml"


def lag_s(data, **selection):
    with open_recording(data, selection=lcc.Selection(**selection)) as recording:
        return recording.pairs[0].stamp - recording.pairs[0].clouds[0].stamp


@pytest.mark.slow
def test_a_right_calibration_passes_with_its_files_offset_and_keeps_it(capsys):
    rig = Rig(lidar="rosette", lens="rectified", size=(640, 360), time_offset_s=0.1)
    write_bag(Path("a.bag"), rig.frames(8, 0.5), None, rig.trajectory(4))
    flags = ["a.bag", "--sync-slop", "0.2", "--calibration", fast_livo2(calibration=rig.calibration)]

    assert main(["check", *flags, "--report", "out"]) == 0
    assert "+0.1 s is added to image stamps" in capsys.readouterr().out
    assert main(["check", *flags, "--time-offset", "0.1"]) == 0, "it is not applied twice"
    assert main(["check", *flags, "--time-offset", "0"]) == 3, "at a steady speed the shift has two causes"
    assert "in place of the calibration's +0.1 s" in capsys.readouterr().out

    assert main(["refine", *flags, "--output", "new.yaml"]) == 0
    for file in ("new.yaml", "out/candidate.yaml"):
        assert lcc.read_calibration(file).time_offset_s == 0.1
    assert lcc.check("a.bag", lcc.read_calibration("new.yaml"), settings=lcc.Settings(sync_slop=0.2)).verdict == "pass"


@pytest.mark.parametrize(
    ("lines", "seconds"),
    [
        ("", 0),
        ("time_offset:\n  imu_time_offset: 0.3\n  img_time_offset: -1e-1\n", -0.1),
        ("time_offset: {img_time_offset: -0.1, exposure_time_init: 0.0285}\n", -0.0715),
        ("time_offset: {lidar_time_offset: -0.1}\npreprocess: {lidar_type: 3}\n", 0.1),
        ("time_offset: {lidar_time_offset: -0.1}\npreprocess: {lidar_type: 1}\n", 0),
    ],
)
def test_fast_livo2_s_offsets_add_up_as_they_do_there(lines, seconds):
    assert load_calibration(fast_livo2(lines)).calibration.time_offset_s == seconds


@pytest.mark.parametrize("value", ["soon", "0,1", "500", ""])
def test_an_offset_that_cannot_be_read_is_named(value, capsys):
    write_set(Path("set"), 1)
    assert main(["check", "set", "--calibration", fast_livo2(f"time_offset:\n  img_time_offset: {value}\n")]) == 2
    assert "img_time_offset" in capsys.readouterr().err


def test_the_real_file_of_an_avia_has_one(shared_data):
    assert load_contents(shared_data / "formats/calibrations/fast_livo2/avia.yaml").time_offset_s == 0.1


def test_a_conversion_keeps_it_or_says_that_it_cannot(capsys):
    assert main(["convert", fast_livo2(), "--to", "lcc", "--output", "a.yaml"]) == 0
    assert cv2.FileStorage("a.yaml", cv2.FILE_STORAGE_READ).getNode("time_offset").real() == 0.1
    assert main(["convert", "a.yaml", "--to", "fast_livo2", "--output", "b.yaml"]) == 0
    assert main(["diff", "b.yaml", "ours.yaml", "--json", "diff.json"]) == 0
    assert json.loads(Path("diff.json").read_text())["time_offset_s"] == {"first": 0.1, "second": 0}
    assert main(["convert", "a.yaml", "--to", "urdf"]) == 0
    assert "+0.1 s is left out" in capsys.readouterr().err


def test_a_folders_own_offset_is_applied_once_in_a_bag_made_of_it():
    write_set(Path("set"), 2)
    with open("set/calibration.yaml", "a") as file:
        file.write("time_offset: 0.02\n")
    assert main(["bag", "set", "a.bag"]) == 0
    assert [lag_s("set"), lag_s("a.bag", calibration_file="a.yaml")] == pytest.approx([0.03, 0.03], abs=1e-5)


def test_a_manifests_cell_overrides_it_even_with_zero():
    write_set(Path("set"), 1)
    Path("fleet.csv").write_text(f"robot,recording,calibration,time_offset\na,set,{fast_livo2()},\nb,set,livo.yaml,0\n")
    assert main(["check", "fleet.csv", "--report", "out"]) == 4
    judged = [lcc.read_calibration(path) for path in sorted(Path("out/recordings").glob("*/candidate.yaml"))]
    assert [calibration.time_offset_s for calibration in judged] == [0.1, 0]
