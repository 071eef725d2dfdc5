import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.geometry.camera import Calibration, Camera, Rectification
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.geometry.pose import from_vector
from lcc_validator.io.calibration_file import calibration_text, read_calibration, read_stereo, write_calibration

EXAMPLE = Path(__file__).resolve().parents[2] / "config" / "example_calibration.yaml"
TYPED = """\
image_width: 1280
image_height: 720
K_0: [820, 0, 642.5, 0, 820, 357, 0, 0, 1]
C_0: [-0.12, 0.05, 4e-04, -2E-4, 0]
E_0:
  - [0, -1, 0, 0]
  - [0, 0, -1, -0.2]
  - [1, 0, 0, -.1]
"""


def read(tmp_path, content):
    path = tmp_path / "calibration.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_calibration(path)


def test_the_example_means_what_its_comments_say():
    calibration = read_calibration(EXAMPLE)
    assert calibration.camera == Camera(
        820, 820, 642.5, 357, 0, make_lens("plumb_bob", [-0.12, 0.05, 4e-4, -2e-4, 0]), (1280, 720)
    )
    assert np.linalg.inv(calibration.T_camera_lidar)[:3, 3] == pytest.approx([0.1, 0, -0.2])


SPELLINGS = {
    "lists": TYPED,
    "no header or tags": re.sub("%YAML:1.0|---|!!opencv-matrix", "", EXAMPLE.read_text()),
    "comment above the header": "# rig 2\n" + EXAMPLE.read_text(),
    "row": EXAMPLE.read_text().replace("rows: 5\n   cols: 1", "rows: 1\n   cols: 5"),
    "tabs": EXAMPLE.read_text().replace("   ", "\t"),
    "no space after colons": EXAMPLE.read_text().replace(": ", ":"),
    "BOM and CRLF": "\ufeff" + EXAMPLE.read_text().replace("\n", "\r\n"),
    "Chinese comment": "# 相机内参\n" + TYPED,
    "Chinese comment in GBK": ("# 相机内参\n" + TYPED).encode("gbk"),
    "full-width punctuation": TYPED.replace(", ", "\uff0c").replace(": ", "\uff1a"),
    "pasted minus": TYPED.replace("-0", "\u22120"),
    "printed by NumPy": TYPED.replace(",", ""),
    "indented": "".join("  " + line for line in TYPED.splitlines(True)),
    "closing divider": TYPED + "---\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_the_same(tmp_path, spelling):
    assert calibration_text(read(tmp_path, SPELLINGS[spelling])) == calibration_text(read_calibration(EXAMPLE))


FAULTS = {
    "the file is empty": "\n",
    "UTF-16": TYPED.encode("utf-16"),
    "too large": "#" * 600_000,
    "nested too deeply": "K_0: " + "[" * 50_000,
    "no `key: value`": "hello",
    r"not valid YAML.*line 3": TYPED.replace("0, 0, 1]", "0, 0, 1"),
    "E_0 is missing": TYPED.replace("E_0", "E_1"),
    "line 3: K_0 is given again": TYPED + "K_0: [1]",
    "2 documents": TYPED + "---\n" + TYPED,
    "K_0 holds 8 numbers, not 9": TYPED.replace("820, 0,", "820,"),
    "K_0 holds '82O'": TYPED.replace("820", "82O"),
    "C_0 holds 'nan'": TYPED.replace("0.05", "nan"),
    "C_0 is declared 4x1 but holds 5": EXAMPLE.read_text().replace("rows: 5", "rows: 4"),
    "K_0: .*transposed": TYPED.replace("0, 642.5, 0, 820, 357, 0, 0", "0, 0, 0, 820, 0, 642.5, 357"),
    "E_0 must be 3 rows of 4": TYPED.split("E_0")[0] + "E_0: [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]",
    "E_0: not a rigid transform.*mirrors": TYPED.replace("[0, -1,", "[0, 1,"),
    "unknown lens model 'omni'": TYPED + "distortion_model: omni",
    "did you mean distortion_model": TYPED + "Distortion_Modle: equidistant",
    "image_height is missing": TYPED.replace("image_height: 720", ""),
    "whole, positive": TYPED.replace("720", "-720"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_one_line_with_path_and_cause(tmp_path, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(tmp_path, FAULTS[cause])
    assert str(refusal.value).startswith(f"{tmp_path / 'calibration.yaml'}: ")
    assert "\n" not in str(refusal.value)


def test_a_missing_file_is_named_by_its_full_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=re.escape(f"{tmp_path}/gone.yaml: No such file")):
        read_calibration("gone.yaml")


def test_a_slightly_bent_rotation_is_squared_up(tmp_path):
    T = read(tmp_path, TYPED.replace("[0, -1,", "[0, -0.9966,")).T_camera_lidar
    assert np.allclose(T, read_calibration(EXAMPLE).T_camera_lidar)


@pytest.mark.parametrize(
    ("model", "terms"), [("plumb_bob", 4), ("plumb_bob", 5), ("rational_polynomial", 8), ("equidistant", 4)]
)
def test_a_written_file_reads_back_exactly_here_and_in_opencv(tmp_path, model, terms):
    random = np.random.RandomState(terms)
    lens = make_lens(model, [1e-05, *random.randn(terms - 1) / 10])
    camera = Camera(*random.uniform(300, 900, 4), 0.3, lens, (1280, 720))
    rectified = Camera(700.1, 700.2, 600.3, 300.4, 0, make_lens("plumb_bob", ()), (1200, 600))
    rectification = Rectification(from_vector(random.randn(6))[:3, :3], rectified)
    written = Calibration(camera, from_vector(random.randn(6) * 50), rectification)
    write_calibration(tmp_path / "new.yaml", written)

    back = read_calibration(tmp_path / "new.yaml")
    assert (back.camera, back.rectification.camera) == (camera, rectified)
    assert np.array_equal(back.T_camera_lidar, written.T_camera_lidar)
    assert np.array_equal(back.rectification.rotation, rectification.rotation)
    storage = cv2.FileStorage(str(tmp_path / "new.yaml"), cv2.FILE_STORAGE_READ)
    assert np.array_equal(storage.getNode("K_0").mat(), camera.K)
    assert np.array_equal(storage.getNode("E_0").mat(), written.T_camera_lidar)
    assert storage.getNode("C_0").mat().tolist() == [[term] for term in lens.coefficients]
    assert storage.getNode("distortion_model").string() == model


def test_a_file_written_by_opencv_is_read(tmp_path):
    example = read_calibration(EXAMPLE)
    storage = cv2.FileStorage(str(tmp_path / "opencv.yaml"), cv2.FILE_STORAGE_WRITE)
    for key, value in {"K_0": example.camera.K, "C_0": np.zeros((1, 5)), "E_0": example.T_camera_lidar}.items():
        storage.write(key, value)
    storage.release()
    assert np.array_equal(read_calibration(tmp_path / "opencv.yaml").T_camera_lidar, example.T_camera_lidar)


def test_a_file_is_kept_when_overwriting_is_off(tmp_path):
    calibration = read(tmp_path, TYPED)
    with pytest.raises(InputError, match="exists already"):
        write_calibration(tmp_path / "calibration.yaml", calibration, overwrite=False)
    assert [path.read_text() for path in tmp_path.iterdir()] == [TYPED]


def test_real_files_agree_with_opencv(shared_data):
    paths = sorted(shared_data.glob("*/calibration*.yaml"))
    assert len(paths) >= 9
    for path in paths:
        calibration, storage = read_calibration(path), cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
        assert np.array_equal(calibration.camera.K, storage.getNode("K_0").mat())
        assert np.allclose(calibration.T_camera_lidar, storage.getNode("E_0").mat(), atol=1e-5)
    right, T_right_left = read_stereo(shared_data / "kitti_drive" / "stereo.yaml")
    assert (right.fx, T_right_left[0, 3]) == pytest.approx((721.5377, -0.532712))
