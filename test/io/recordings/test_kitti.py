import cv2
import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import from_vector
from lcc_validator.io.recording import Selection, open_recording
from support.bags import T_CAMERA_LIDAR, K, numbers_of, picture, points
from support.damage import fuzz_file

DRIVE = "formats/kitti_raw/2011_09_26/2011_09_26_drive_0005_sync"


def words(values):
    return " ".join(map(str, np.ravel(values)))


def projection(camera):
    return words(np.column_stack([K, [-40.0 * (camera % 2), 0, 0]]))


def write_frames(folder, numbers, suffix, digits=10):
    folder.mkdir(parents=True)
    for number in numbers:
        path, table = str(folder / f"{number:0{digits}d}{suffix}"), np.pad(points(number), ((0, 0), (0, 1)))
        if suffix == ".png":
            cv2.imwrite(path, picture(number))
        elif suffix == ".bin":
            table.tofile(path)
        else:
            np.savetxt(path, table)


def write_stamps(folder, seconds):
    lines = ("" if at is None else f"2011-09-26 13:00:{at:012.9f}" for at in seconds)
    (folder / "timestamps.txt").write_text("\n".join(lines) + "\n")


def raw_drive(root, kind, cloud_numbers, cloud_seconds):
    drive = root / f"2011_09_26_drive_0001_{kind}"
    write_frames(drive / "image_02/data", range(5), ".png")
    write_stamps(drive / "image_02", [0.01 + n / 10 for n in range(5)])
    write_frames(drive / "velodyne_points/data", cloud_numbers, ".bin" if kind == "sync" else ".txt")
    write_stamps(drive / "velodyne_points", cloud_seconds)
    return drive


@pytest.mark.parametrize("seconds", [[0, 0.1, 0.2, 0.3, 0.4], [0, None, None, 0.3, 0.4], [0, 0.3, 0.4]])
def test_lost_sweeps_do_not_shift_the_pairs(tmp_path, seconds):
    recording = open_recording(raw_drive(tmp_path, "sync", [0, 3, 4], seconds))
    frames = list(recording.frames())
    assert [numbers_of(frame) for frame in frames] == [(0, 0), (3, 3), (4, 4)] and recording.notes[0].endswith(": 2")
    assert np.allclose([frame.stamp - frame.cloud.stamp for frame in frames], 0.01, atol=1e-6)
    assert recording.exact_clock


def test_an_extract_drive_pairs_by_stamp(tmp_path):
    recording = open_recording(raw_drive(tmp_path, "extract", range(3), [0.2, 0.3, 0.4]))
    assert [numbers_of(frame) for frame in recording.frames()] == [(2, 0), (3, 1), (4, 2)] and not recording.rectified


def drive_with_oxts(root, kind="sync"):
    drive = raw_drive(root, kind, range(2), [0, 0.1])
    (root / "calib_imu_to_velo.txt").write_text(f"calib_time: today\nR: {words(np.eye(3))}\nT: -1 0 0\n")
    (drive / "oxts/data").mkdir(parents=True)
    write_stamps(drive / "oxts", [0, 0.1])
    # The second record is 1e-5 degrees further north and east, facing north with the nose 0.1 rad down.
    for number, record in enumerate([(60, 8, 100, 0, 0, 0), (60.00001, 8.00001, 101, 0, 0.1, np.pi / 2)]):
        (drive / f"oxts/data/{number:010d}.txt").write_text(words([*record, *[0] * 24]))
    return drive


def test_oxts_gives_the_lidars_poses(tmp_path):
    positions = open_recording(drive_with_oxts(tmp_path)).trajectory().T_world_lidar[:, :3, 3]
    assert np.allclose(positions, [[1, 0, 0], [0.5566, 1.1132 + np.cos(0.1), 1 - np.sin(0.1)]], atol=1e-3)


@pytest.mark.parametrize(
    ("seconds", "selection", "cause"),
    [
        ([0, 0.1], {}, "2 lines, but the frames go up to number 2"),
        ([5, 5.1, 5.2], {}, "no image shares both its frame number and its time"),
        ([0, 0.1, 0.2], {"camera": "0"}, "there is no image_00/data; --camera can pick: image_02"),
        ([0, 0.1, 0.2], {}, "calib"),
    ],
)
def test_a_drive_that_cannot_serve_says_why(tmp_path, seconds, selection, cause):
    with pytest.raises(InputError, match=cause):
        open_recording(raw_drive(tmp_path, "sync", range(3), seconds), selection=Selection(**selection)).calibration()


@pytest.mark.parametrize(
    "file",
    [
        "image_02/timestamps.txt",
        "velodyne_points/data/0000000001.txt",
        "oxts/timestamps.txt",
        "oxts/data/0000000001.txt",
        "../calib_imu_to_velo.txt",
    ],
)
@pytest.mark.filterwarnings("ignore:no explicit representation of timezones")
def test_a_damaged_table_is_read_or_refused_in_one_line(tmp_path, file):
    def read():
        recording = open_recording(drive)
        assert list(recording.frames())
        recording.trajectory()

    drive = drive_with_oxts(tmp_path, "extract")
    fuzz_file(read, drive / file, 10)


def test_a_huge_number_is_refused(tmp_path):
    drive = drive_with_oxts(tmp_path)
    (drive / "oxts/data/0000000001.txt").write_text(words([60, 1e308, *[0] * 28]))
    with pytest.raises(InputError, match=r"0000000001\.txt: .*not a finite number"):
        open_recording(drive).trajectory()


def test_an_odometry_sequence(tmp_path):
    sequence, poses = tmp_path / "sequences/04", [from_vector([0, n, 0, 0, 0, n]) for n in range(4)]
    for folder, numbers, suffix in [
        ("image_2", range(4), ".png"),
        ("image_3", [1], ".png"),
        ("velodyne", [1, 3], ".bin"),
    ]:
        write_frames(sequence / folder, numbers, suffix, 6)
    (sequence / "times.txt").write_text("0.000000e+00\n1.0e-01\n2.0e-01\n3.0e-01\n")
    cameras = "".join(f"P{camera}: {projection(camera)}\n" for camera in range(4))
    (sequence / "calib.txt").write_text(f"{cameras}Tr: {words(T_CAMERA_LIDAR[:3])}\n")
    (tmp_path / "poses").mkdir()
    (tmp_path / "poses/04.txt").write_text("".join(words(pose[:3]) + "\n" for pose in poses))
    recording = open_recording(sequence)
    assert [(*numbers_of(frame), frame.stamp) for frame in recording.frames()] == [(1, 1, 0.1), (3, 3, 0.3)]
    assert np.allclose(recording.calibration().T_camera_lidar, T_CAMERA_LIDAR)
    assert np.allclose(recording.stereo()[1], from_vector([0, 0, 0, -0.5, 0, 0]))
    assert np.allclose(recording.trajectory().T_world_lidar, np.array(poses) @ T_CAMERA_LIDAR)
    with pytest.raises(InputError, match=r"not a recording, though it holds one \(.*sequences/04\)"):
        open_recording(tmp_path)


def test_the_real_drive(shared_data):
    recording = open_recording(shared_data / DRIVE)
    (frame,) = recording.frames(stereo=True)
    assert (frame.size, len(frame.cloud), frame.right_image.shape) == ((1242, 375), 123397, (375, 1242, 3))
    assert (frame.stamp, frame.cloud.stamp) == pytest.approx((1317042272.345809, 1317042272.335338), abs=1e-6)
    assert frame.cloud.time_s is None
    assert recording.calibration().camera.fx == pytest.approx(721.5377) and recording.rectified
    assert recording.stereo()[1][0, 3] == pytest.approx(-0.5327, abs=1e-4)
    assert recording.trajectory() is None  # One OXTS record is no motion.
    right = open_recording(shared_data / DRIVE, selection=Selection(camera="3"))
    assert np.array_equal(right.pairs[0].frame().image, frame.right_image) and right.stereo() is None
