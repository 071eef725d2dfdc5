"""A stored answer stands only for as long as a fresh run would give it."""

import json
import os
import re
import shutil
import sys
import time
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import pytest

from lcc_validator.cli.main import main
from lcc_validator.io.bag_writer import write_bag
from support.batches import start
from support.results import BLANK, write_blank

CAMERA = "camera_info.yaml"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_blank(Path("set"))
    write_bag(Path("a.bag"), BLANK.frames(1), BLANK.calibration)
    np.savetxt("extrinsic.txt", BLANK.calibration.T_camera_lidar)


def lcc(command):
    return main(command.split())


def camera_file(name=CAMERA):
    assert lcc(f"convert set/calibration.yaml --to camera_info --output {name}") == 0


def resumes(command, capsys):
    capsys.readouterr()
    lcc(command)
    return "are finished and unchanged" in capsys.readouterr().err


def add_frame(folder):
    for path in list(Path(folder).glob("*/000000.*")):
        shutil.copy(path, path.with_name(f"000001{path.suffix}"))


@pytest.mark.parametrize("report", ["", "--report out"])
def test_a_camera_file_that_appears_beside_the_calibration_is_noticed(report, capsys):
    command = f"check a.bag --batch --calibration extrinsic.txt --json results.json {report}"
    assert not resumes(command, capsys) and resumes(command, capsys)
    camera_file()
    assert not resumes(command, capsys) and resumes(command, capsys)


def test_an_edit_to_a_camera_file_that_was_passed_over_is_noticed(capsys):
    Path(CAMERA).write_text("camera_matrix: [0, 0, 0, 0, 0, 0, 0, 0, 0]\ndistortion_coefficients: []\n")
    command = "check a.bag --batch --calibration extrinsic.txt"
    assert not resumes(command, capsys) and resumes(command, capsys)
    Path(CAMERA).unlink()
    camera_file()
    assert not resumes(command, capsys)


def test_a_calibration_that_tf_stands_in_for_is_an_input_too(capsys):
    camera_file("first.yaml"), camera_file("second.yaml")
    command = "check a.bag --batch --calibration first.yaml --intrinsics second.yaml"
    assert not resumes(command, capsys) and resumes(command, capsys)
    shutil.copy("set/calibration.yaml", "first.yaml")
    assert not resumes(command, capsys)


@pytest.mark.parametrize(
    ("data", "change", "named"),
    [
        ("set", lambda: add_frame("set"), "set/images/000001.png"),
        ("set", lambda: Path("set/stereo.yaml").touch(), "set/stereo.yaml"),
        ("a.bag --calibration extrinsic.txt", camera_file, CAMERA),
        ("split", lambda: shutil.copy("a.bag", "split/a_1.bag"), "split/a_1.bag"),
        ("fleet.csv", lambda: shutil.copy("a.bag", "b.bag"), "b.bag"),
    ],
)
def test_verify_names_what_was_added(data, change, named, capsys):
    Path("split").mkdir()
    shutil.copy("a.bag", "split/a_0.bag")
    Path("fleet.csv").write_text("recording\n*.bag\n")
    assert lcc(f"check {data} --report out --json beside.json") == 4
    Path("set/images/notes.txt").touch(), Path("notes.yaml").write_text("a: 1\n")
    # In a process of its own, where no check has imported the readers.
    assert start("-m", "lcc_validator", "verify", "out").wait() == 0
    change()
    assert lcc("verify out") == 1 and f"added input: {Path(named).absolute()}\n" in capsys.readouterr().out
    assert lcc("verify out --no-inputs") == 0


def test_additions_are_sought_where_the_inputs_are(tmp_path):
    camera_file()
    assert lcc("check set --calibration extrinsic.txt --report out") == 4
    shutil.copytree("out", tmp_path / "alone")
    shutil.copytree(".", tmp_path / "copy")
    add_frame(tmp_path / "copy/set")
    assert [lcc(f"verify {report}") for report in ("out", tmp_path / "alone", tmp_path / "copy/out")] == [0, 0, 1]


def probed(command, monkeypatch):
    """The paths below this folder that a command asked for and did not find, and the folders that it listed."""
    missing, listed, status = set(), set(), os.stat

    def stat(path, *arguments, **options):
        try:
            return status(path, *arguments, **options)
        except FileNotFoundError:
            missing.add(Path(path).absolute())
            raise

    watching = [True]
    sys.addaudithook(lambda event, given: watching and event in ("os.listdir", "os.scandir") and listed.add(given[0]))
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", stat)
        patch.setattr(Path, "exists", lambda path: os.path.exists(path) or missing.add(path.absolute()))  # noqa: PTH110
        assert lcc(command) == 4
    watching.clear()
    listed = {Path(path).absolute() for path in listed if isinstance(path, (str, Path))}
    return ({path for path in paths if Path.cwd() in (path, *path.parents)} for paths in (missing, listed))


@pytest.mark.slow
@pytest.mark.parametrize("data", ["set", "set --calibration set", "split --calibration extrinsic.txt", "kitti/drive"])
def test_the_readers_look_for_nothing_that_the_evidence_does_not_record(data, monkeypatch):
    Path("split").mkdir()
    shutil.copy("a.bag", "split")
    for sensor, source in (("image_02", "images"), ("velodyne_points", "clouds")):
        shutil.copytree(f"set/{source}", f"kitti/drive/{sensor}/data")
        Path(f"kitti/drive/{sensor}/timestamps.txt").write_text("2011-09-26 13:00:00.0\n")
    shutil.copy("set/calibration.yaml", "kitti")

    missing, listed = probed(f"check {data}", monkeypatch)

    assert lcc(f"check {data} --report out") == 4
    lookups = json.loads(Path("out/evidence.json").read_text())["lookups"]
    named = {
        Path(entry["path"], name) for entry in lookups if entry["search"] == "named" for name in entry["arguments"]
    }
    assert missing and missing <= named
    assert listed <= {Path(entry["path"]) for entry in lookups if entry["search"] != "named"}


@pytest.mark.parametrize("command", ["check set", "check set --batch", "falsify set"])
def test_every_page_says_at_its_top_when_it_was_made_and_from_what(command):
    assert lcc(f"{command} --report out") == 4
    for page in Path("out").rglob("index.html"):
        top = page.read_text("utf-8").partition("<body>")[2].partition('id="verdict"')[0]
        written_at = json.loads(page.with_name("evidence.json").read_text())["written_at"]
        made = datetime.strptime(written_at, "%Y-%m-%dT%H:%M:%SZ").replace(tzinfo=timezone.utc)
        assert f"{made:%Y-%m-%d %H:%M} UTC" in top and abs(made.timestamp() - time.time()) < 600
        assert str(Path.cwd()) in top
        assert "set/calibration.yaml" in top or page.with_name("results.json").exists()


def test_a_run_that_fails_says_that_the_page_is_an_earlier_ones(capsys):
    assert lcc("check set --report out") == 4
    page = Path("out/index.html").read_bytes()
    Path("set/calibration.yaml").write_text("E_0: [")
    assert lcc("check set --report out") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(r"calibration.yaml: .*; out/index.html is still the report of 20\d\d-", line)
    assert Path("out/index.html").read_bytes() == page
