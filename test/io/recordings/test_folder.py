import cv2
import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.io.recording import Selection, open_pooled, open_recording
from lcc_validator.io.recordings.folder import parse_times
from lcc_validator.settings import Settings
from support.bags import T_CAMERA_LIDAR, numbers_of, picture, write_set
from support.messages import EPOCH_S


def test_a_folder_gives_its_pairs_times_and_calibration(tmp_path):
    recording = open_recording(write_set(tmp_path), Settings(time_offset=0.02))
    frames = list(recording.frames())
    assert [numbers_of(frame) for frame in frames] == [(n, n) for n in range(5)]
    assert frames[1].name == "000001" and recording.duration_s == pytest.approx(0.4, abs=1e-6)
    assert np.allclose([frames[1].stamp - EPOCH_S, frames[1].cloud.stamp - EPOCH_S], [0.13, 0.1], atol=1e-6)
    assert np.allclose(recording.calibration().T_camera_lidar, T_CAMERA_LIDAR)
    assert set(recording.files) == {path for path in tmp_path.rglob("*") if path.is_file()}
    assert [pair.name for pair in recording.spread(3)] == ["000000", "000002", "000004"]
    assert recording.stereo() is None and recording.trajectory() is None


@pytest.mark.parametrize("names", [["1", "2", "10"], ["scan9", "scan10", "scan11"], ["9.25", "9.5", "10.125"]])
def test_names_are_in_natural_order(tmp_path, names):
    recording = open_recording(write_set(tmp_path, times=False, names=names))
    assert [pair.name for pair in recording.pairs] == names and not recording.timed
    assert recording.pairs[0].stamp is None


@pytest.mark.parametrize("timed", [[False], [True], [False, False], [False, True]])
def test_the_clock_is_exact_only_where_no_folder_has_times(tmp_path, timed):
    folders = [write_set(tmp_path / str(number), times=times) for number, times in enumerate(timed)]
    with open_pooled(folders, Settings(), Selection()) as recording:
        assert recording.exact_clock == (not any(timed))


def test_selection_and_accumulation(tmp_path):
    settings = Settings(enable_accumulation=True, accumulation_time_sec=0.25)
    recording = open_recording(write_set(tmp_path, 9), settings, Selection(start_s=0.1, duration_s=0.6, every=2))
    assert [(numbers_of(frame)[0], len(frame.cloud)) for frame in recording.frames()] == [
        (1, 400),
        (3, 1200),
        (5, 1200),
    ]
    assert len(recording.clouds) == 6 and recording.clouds[recording.pairs[1].cloud_index].decode().xyz[0, 0] == 4


def test_strays_are_left_out_and_a_bad_frame_is_counted(tmp_path):
    write_set(tmp_path, times=False)
    (tmp_path / "images/000001.png").unlink()
    (tmp_path / "images/000002.png").write_bytes(b"no picture")
    for stray in ("._000003.png", "Thumbs.db"):
        (tmp_path / "images" / stray).write_bytes(b"")
    recording = open_recording(tmp_path)
    assert [frame.name for frame in recording.frames()] == ["000000", "000003", "000004"]
    ((cause, count),) = recording.skipped.items()
    assert "000002.png" in cause and count == 1 and "no partner of the same name: 1" in recording.notes[0]


def test_a_lost_file_does_not_shift_the_times(tmp_path):
    (write_set(tmp_path) / "clouds/000001.bin").unlink()
    assert open_recording(tmp_path).pairs[1].clouds[0].stamp == pytest.approx(EPOCH_S + 0.2, abs=1e-6)


def test_times_on_two_clocks_give_no_exposure(tmp_path):
    (write_set(tmp_path, 2) / "times.txt").write_text("1700000000 500\n1700000000.1 500.1\n")
    recording = open_recording(tmp_path)
    assert recording.pairs[0].stamp is None and "different clocks" in recording.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2\n3 4",
        "# 图像 点云\r\n\r\n1.5\t2  # first\r\n 3e0   4.0 \r\n",
        "image cloud\n1.5 2\n3 4\n",
        "image,cloud\n1.5,2.0\n3.0, 4.0\n",
        "1.5;2\n3;4\n",
        "cloud image\n2 1.5\n4 3\n",
        "# cloud image\n2 1.5\n4 3\n",
    ],
)
def test_times_as_people_type_them(text):
    assert parse_times(text) == [(1.5, 2), (3, 4)]


@pytest.mark.parametrize("text", ["1,5 2,5", "1,5", "1 2 3", "1 2\n3", "1 2\nx y", "nan 1", "1700000000000000000 1"])
def test_unclear_times_are_refused(text):
    with pytest.raises(InputError, match=r"line \d"):
        parse_times(text)


@pytest.mark.parametrize(
    ("spoil", "selection", "cause"),
    [
        (lambda path: (path / "times.txt").write_text("1 1\n"), {}, r"times\.txt: it has 1 lines of times for 5"),
        (lambda path: (path / "times.txt").unlink(), {"start_s": 1}, "need times"),
        (lambda path: None, {"start_s": 9}, "no pair lies between"),
        (lambda path: None, {"every": 0}, "--every 1 or more"),
        (lambda path: cv2.imwrite(str(path / "images/000000.jpg"), picture(0)), {}, "share a name"),
        (lambda path: [file.unlink() for file in path.glob("images/*")], {}, "no image shares its name"),
        (lambda path: (path / "images").rename(path / "pictures"), {}, "not a recording"),
        (lambda path: (path / "calibration.yaml").unlink(), {}, "name a file with --calibration"),
    ],
)
def test_a_folder_that_cannot_serve_says_why(tmp_path, spoil, selection, cause):
    spoil(write_set(tmp_path))
    with pytest.raises(InputError, match=cause):
        open_recording(tmp_path, selection=Selection(**selection)).calibration()


def test_the_real_drive_with_its_stereo_partner(shared_data):
    recording = open_recording(shared_data / "kitti_drive")
    frame = recording.frame(recording.pairs[0], stereo=True)
    assert len(recording) == 25 and frame.right_image.shape == frame.image.shape == (375, 1242, 3)
    assert frame.stamp - frame.cloud.stamp == pytest.approx(0.0106, abs=1e-4)
    assert recording.stereo()[1][0, 3] == pytest.approx(-0.5327, abs=1e-4) and recording.pairs[1].right_image is None
