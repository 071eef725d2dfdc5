import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import lcc_validator
from lcc_validator.cli.main import main
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.calibration_file import write_calibration
from lcc_validator.io.folder_writer import write_folder
from support.verdicts import RIG, drive, off_by


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("check") / "drive.bag"
    write_bag(path, drive()[0], RIG.calibration, RIG.trajectory(5))
    return path


def run_check(data, folder, *flags, error=None):
    if error is not None:
        write_calibration(folder / "candidate.yaml", off_by(error))
        flags = (*flags, "--calibration", str(folder / "candidate.yaml"))
    code = main(["check", str(data), "--json", str(folder / "result.json"), *flags])
    return code, json.loads((folder / "result.json").read_text())


@pytest.mark.parametrize(("yaw", "code", "verdict"), [(0, 0, "pass"), (0.38, 3, "warn"), (2, 1, "fail")])
def test_exit_code_table_and_json_agree(bag, tmp_path, capsys, yaw, code, verdict):
    exit_code, result = run_check(bag, tmp_path, error=[0, 0, yaw, 0, 0, 0])

    assert (exit_code, result["verdict"], result["axes"]["yaw"]["status"]) == (code, verdict, verdict)
    lines = capsys.readouterr().out.splitlines()
    row = next(line.split() for line in lines if line.startswith("yaw"))
    assert (float(row[1]), row[-1]) == (pytest.approx(yaw, abs=0.1), verdict)
    assert any(line.startswith(verdict.upper()) for line in lines)


def test_only_the_axes_asked_for_decide(bag, tmp_path):
    code, result = run_check(bag, tmp_path, "--axes", "roll,pitch,yaw", error=[0, 0, 0, 0, 0.2, 0])

    assert (code, result["axes"]["y"]["status"]) == (0, "fail")


def test_the_python_api_gives_what_the_command_does(bag, tmp_path):
    assert lcc_validator.check(bag).to_json()["axes"] == run_check(bag, tmp_path)[1]["axes"]
    assert all(getattr(lcc_validator, name) for name in lcc_validator.__all__)


def test_black_images_exit_4_and_say_what_to_record(tmp_path, capsys):
    frames = [replace(frame, image=np.zeros_like(frame.image)) for frame in drive()[0][:2]]
    write_folder(tmp_path / "dark", frames, RIG.calibration)

    assert run_check(tmp_path / "dark", tmp_path)[0] == 4
    assert "Record more places" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--axes", "heading"], "unknown axis"), (["--frames", "0"], "between 1")]
)
def test_bad_flags_exit_2_and_write_nothing(bag, tmp_path, capsys, flags, cause):
    assert main(["check", str(bag), "--json", str(tmp_path / "result.json"), *flags]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_result_never_overwrites_an_input(bag, tmp_path):
    copy = shutil.copy(bag, tmp_path)

    assert main(["check", copy, "--json", copy]) == 2
    assert (tmp_path / bag.name).stat().st_size == bag.stat().st_size
