import json
from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.cli.main import main
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.geometry.pose import T_BODY_OPTICAL, perturbed
from lcc_validator.io.calibration_file import write_calibration

CAMERA = Camera(800, 800, 640, 360, 0, make_lens("plumb_bob", [-0.1, 0.02, 0, 0]), (1280, 720))
ERROR = [0.5, -1, 2, 0.01, -0.02, 0.03]


@pytest.fixture
def diff(tmp_path, capsys):
    def run(*arguments, camera=CAMERA, second="b.yaml", code=0):
        write_calibration(tmp_path / "a.yaml", Calibration(camera, perturbed(T_BODY_OPTICAL.T, ERROR)))
        write_calibration(tmp_path / "b.yaml", Calibration(CAMERA, T_BODY_OPTICAL.T))
        assert main(["diff", str(tmp_path / "a.yaml"), str(tmp_path / second), *map(str, arguments)]) == code
        return capsys.readouterr().out

    return run


def test_each_axis_is_printed_and_saved(diff, tmp_path):
    words = diff("--json", tmp_path / "out.json").split()
    assert words[words.index("yaw") :][:6] == ["yaw", "+2.0000", "deg", "x", "+0.0100", "m"]
    result = json.loads((tmp_path / "out.json").read_text())
    assert [axis["error"] for axis in result["axes"].values()] == pytest.approx(ERROR)
    assert result["intrinsics"]["shift_px"] == {"median": 0, "max": 0}


def test_intrinsics_are_compared_in_pixels(diff):
    cameras = json.loads(diff("--json", camera=replace(CAMERA, cx=643, cy=364)))["intrinsics"]
    assert cameras["parameters"]["cx"] == {"first": 643, "second": 640, "difference": 3}
    assert cameras["shift_px"] == pytest.approx({"median": 5, "max": 5})


def test_what_does_not_compare_is_left_out(diff):
    other = replace(CAMERA, lens=make_lens("equidistant", [0, 0, 0, 0]), size=(640, 360))
    cameras = json.loads(diff("--json", camera=other))["intrinsics"]
    assert (cameras["shift_px"], "k1" in cameras["parameters"]) == (None, False)
    assert "640x360" in diff(camera=other)


def test_an_extrinsic_alone_is_compared(diff, tmp_path):
    np.savetxt(str(tmp_path / "extrinsic.txt"), T_BODY_OPTICAL.T)
    text = diff(second="extrinsic.txt")
    assert "+2.0000 deg" in text
    assert "Intrinsics: not compared" in text
    assert "0.00 px at most" in diff("--intrinsics", tmp_path / "b.yaml", second="extrinsic.txt")


def test_json_never_overwrites_an_input(diff, tmp_path):
    diff("--json", tmp_path / "b.yaml", code=2)
    assert "E_0" in (tmp_path / "b.yaml").read_text()
