from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.io.recording import open_recording
from lcc_validator.sim.rig import Rig

RIG = Rig("room", "spin16", "fisheye172", size=(64, 36), baseline_m=0.3)


def test_a_folder_reads_back_as_it_was_written(tmp_path):
    frames = list(RIG.frames(2))
    assert write_folder(tmp_path, frames, RIG.calibration, stereo=(RIG.right_camera, RIG.T_right_left)) == 2
    with open_recording(tmp_path) as recording:
        last, (right_camera, T_right_left) = list(recording.frames(stereo=True))[1], recording.stereo()
        assert recording.calibration().camera == RIG.calibration.camera
    assert np.allclose(right_camera.K, RIG.right_camera.K) and right_camera.lens.model == "equidistant"
    assert np.allclose(T_right_left, RIG.T_right_left)
    assert last.stamp == pytest.approx(frames[1].stamp, abs=1e-6, rel=0)
    assert np.array_equal(last.image, frames[1].image) and np.array_equal(last.right_image, frames[1].right_image)
    for field in ("xyz", "intensity", "ring", "time_s"):
        assert np.array_equal(getattr(last.cloud, field), getattr(frames[1].cloud, field))


def test_frames_without_stamps_get_no_times(tmp_path):
    write_folder(tmp_path / "set", [replace(RIG.frame(), stamp=None)])
    assert sorted(path.name for path in (tmp_path / "set").iterdir()) == ["clouds", "images"]


def test_nothing_is_replaced_or_left_half_written(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not an empty folder"):
        write_folder(tmp_path, RIG.frames(1))
    with pytest.raises(InputError, match="no frames"):
        write_folder(tmp_path / "set", [])
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
