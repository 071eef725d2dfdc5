import json
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from lcc_validator.cli.main import main
from lcc_validator.geometry.camera import Calibration, Rectification
from lcc_validator.geometry.pose import from_vector, pose_error
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.calibration_file import read_calibration, write_calibration
from support.verdicts import RIG, TRUTH, assert_reads, drive, off_by

pytestmark = [pytest.mark.readers, pytest.mark.slow]

WRONG = off_by([1, -2, 2, 0.1, 0.1, -0.1])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Two halves of a drive, each a bag with the wrong calibration."""
    monkeypatch.chdir(tmp_path)
    frames = drive()[0]
    for name, part in (("a.bag", frames[:3]), ("b.bag", frames[3:])):
        write_bag(tmp_path / name, part, WRONG, RIG.trajectory(5))
    return tmp_path


def assert_right(path):
    assert_reads(pose_error(read_calibration(path).T_camera_lidar, TRUTH), np.zeros(6))


def test_pooled_recordings_give_one_file_a_picture_and_a_table(folder, capsys):
    assert main(["refine", "a.bag", "b.bag", "--pool", "--output", "new.yaml", "--json", "change.json"]) == 0

    assert_right("new.yaml")
    change, table = json.loads((folder / "change.json").read_text()), capsys.readouterr().out
    assert (change["changed"], change["before"]["verdict"], change["before"]["evidence"]["frames"]) == (True, "fail", 5)
    assert (
        re.search(r"pitch +-(1.9|2.0)\d deg +fail +[+-]0.0\d deg +pass", table)
        and "REFINED: " in table
        and cv2.imread("new_before_after.png").shape[1] > 2000
    )
    assert main(["check", "a.bag", "b.bag", "--pool", "--calibration", "new.yaml"]) == 0

    assert main(["refine", "a.bag", "b.bag", "--pool", "--calibration", "new.yaml", "--output", "same.yaml"]) == 0
    assert (folder / "same.yaml").read_text() == (folder / "new.yaml").read_text()


def test_a_batch_gives_a_file_each_and_survives_a_bad_recording(folder):
    assert main(["refine", "a.bag", "missing.bag", "--output", "new", "--json", "all.json"]) == 2

    assert_right("new/a_refined.yaml")
    assert ["error" in entry for entry in json.loads((folder / "all.json").read_text())] == [False, True]


def test_a_camera_alone_is_enough(folder, capsys):
    write_bag(folder / "bare.bag", drive()[0], None, RIG.trajectory(5))
    write_calibration("wrong.yaml", WRONG)
    assert main(["convert", "wrong.yaml", "--to", "camera_info", "--output", "camera.yaml"]) == 0

    assert main(["refine", "bare.bag", "--intrinsics", "camera.yaml", "--output", "new.yaml"]) == 0

    assert "no extrinsic is given" in capsys.readouterr().out
    assert_right("new.yaml")


def test_for_rectified_images_the_file_still_describes_the_raw_camera(folder):
    rig, turn = replace(RIG, lens="rectified"), from_vector([1, 2, -1, 0, 0, 0])
    write_bag(folder / "rect.bag", drive(rig)[0], None, rig.trajectory(5))
    rectification = Rectification(turn[:3, :3], rig.calibration.camera)
    write_calibration("raw.yaml", Calibration(RIG.calibration.camera, turn.T @ WRONG.T_camera_lidar, rectification))

    flags = ["--calibration", "raw.yaml", "--image-is-rectified", "true", "--output", "new.yaml"]
    assert main(["refine", "rect.bag", *flags]) == 0

    new = read_calibration("new.yaml")
    assert new.camera == RIG.calibration.camera
    assert_reads(pose_error(new.for_images(rectified=True).T_camera_lidar, TRUTH), np.zeros(6))


def test_where_nothing_can_be_trusted_nothing_is_written(folder, capsys):
    write_bag(folder / "dark.bag", [replace(frame, image=0 * frame.image) for frame in drive()[0][:2]], WRONG)
    (folder / "new.yaml").write_text("earlier")

    assert main(["refine", "dark.bag", "--output", "new.yaml", "--force"]) == 4

    assert (folder / "new.yaml").read_text() == "earlier" and not list(folder.glob("*.png"))
    assert "new.yaml is left as it was" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.bag --calibration given.yaml --output given.yaml", "given.yaml"),
        ("a.bag --output a.bag", "a.bag"),
        ("a.bag b.bag --output new.yaml", "--pool"),
        ("a.bag other.bag --pool --output new.yaml", "its calibration is not that of a.bag"),
        ("a.bag --frames 0 --output new.yaml", "number of frames"),
    ],
)
def test_bad_usage_is_refused_and_loses_nothing(folder, capsys, arguments, cause):
    write_calibration("given.yaml", WRONG)
    write_bag(folder / "other.bag", drive()[0][:1], RIG.calibration)
    before = {path: path.read_bytes() for path in folder.iterdir()}

    assert main(["refine", *arguments.split()]) == 2

    assert cause in capsys.readouterr().err and before == {path: path.read_bytes() for path in folder.iterdir()}
