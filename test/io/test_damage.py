"""Files and messages damaged at random give a result or one line."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from lcc_validator.cli.main import main
from lcc_validator.frames.records import Cloud
from lcc_validator.io.calibration_file import calibration_text
from lcc_validator.io.calibrations.loader import load_calibration
from lcc_validator.io.cloud_files import cloud_bytes, read_cloud
from lcc_validator.io.cloud_message import decode_cloud
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.io.image_message import decode_image
from lcc_validator.io.pictures import as_bgr, decode_picture
from lcc_validator.io.recording import open_recording
from lcc_validator.io.ros1_wire import IMAGE_TYPES, Cursor, read_message
from lcc_validator.io.ros2_wire import CdrCursor
from lcc_validator.sim.rig import Rig
from support.bags import CALIBRATION, picture, points, rig, sensors, write_bag, write_set
from support.damage import EFFORT, fuzz, fuzz_file
from support.messages import DRIVERS, EPOCH_S, Messages, driver_points

SMALL_RIG = Rig(lidar="spin32", motion="standing", size=(320, 180))
# NumPy warns of it when intensities are near the largest float, and goes on.
_SUMS_OVERFLOW = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")


@pytest.mark.parametrize("ros", [1, 2])
def test_messages(ros):
    messages, pixels = Messages(ros), picture(0)[:8, :8]
    samples = [messages.cloud(driver_points(name, points(0, 8), EPOCH_S), height=2, padding=4) for name in DRIVERS]
    samples += [messages.livox(points(0, 3)), messages.image(pixels, "rgb8", padding=4)]
    samples += [messages.image(pixels[..., :2], "yuv422"), messages.image(pixels[:6, :, 0], "nv12", height=4)]
    samples += [messages.image(pixels[..., 0].astype(">u2"), "bayer_rggb16")]
    for message in samples:
        name = message.__msgtype__.replace("/msg/", "/")

        def read(data, name=name):
            record = read_message(name, Cursor(data) if ros == 1 else CdrCursor(data))
            return decode_image(record) if name in IMAGE_TYPES else decode_cloud(record).returns()

        fuzz(read, messages.serialised(message), 60)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_pictures(suffix):
    fuzz(lambda data: as_bgr(decode_picture(data)), cv2.imencode(suffix, picture(0))[1].tobytes(), 200)


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".bin"])
@pytest.mark.parametrize("text", [False, True])
def test_cloud_files(tmp_path, suffix, text):
    path, xyz = tmp_path / f"scan{suffix}", points(0, 8)
    cloud = Cloud(xyz, xyz[:, 0], np.arange(8, dtype=np.uint16), xyz[:, 1] / 100)
    path.write_bytes(np.column_stack([xyz, xyz[:, 0]]).tobytes() if suffix == ".bin" else cloud_bytes(suffix, cloud))
    if text and suffix != ".bin":
        header = re.match(rb"(?s).*(DATA binary|end_header)\n", path.read_bytes())[0]
        path.write_bytes(re.sub(rb"binary\w*", b"ascii", header) + b"1.5 2 3 4 5 0.01\n" * 8)
    fuzz_file(lambda: read_cloud(path, EPOCH_S).returns(), path, 150)


@pytest.mark.readers
def test_a_compressed_pcd_file(tmp_path):
    from pypcd4 import Encoding, PointCloud

    PointCloud.from_xyz_points(np.round(points(0, 50))).save(tmp_path / "scan.pcd", Encoding.BINARY_COMPRESSED)
    fuzz_file(lambda: read_cloud(tmp_path / "scan.pcd"), tmp_path / "scan.pcd", 200)


def test_a_calibration_file(tmp_path):
    (tmp_path / "rig.yaml").write_text(calibration_text(CALIBRATION))
    fuzz_file(lambda: load_calibration(tmp_path / "rig.yaml"), tmp_path / "rig.yaml", 60)


def read_all(path):
    with open_recording(path) as recording:
        assert list(recording.frames())
        recording.trajectory()
        recording.calibration()


def test_times(tmp_path):
    fuzz_file(lambda: read_all(tmp_path), write_set(tmp_path, 2) / "times.txt", 30)


@pytest.mark.parametrize(
    ("ros", "storage", "compression"),
    [
        (1, "", ""),
        (1, "", "lz4"),
        (2, "sqlite3", ""),
        pytest.param(2, "mcap", "", marks=pytest.mark.readers),
    ],
)
def test_bags(tmp_path, ros, storage, compression):
    messages = Messages(ros)
    poses = [
        (EPOCH_S + n / 10, "/odom", messages.odometry("odom", "base", np.eye(4), EPOCH_S + n / 10)) for n in (0, 1)
    ]
    small = [(at, topic, message) for at, topic, message in sensors(messages, 2) if topic == "/points"]
    small += [(at, "/camera/image_raw", messages.image(picture(0)[:4, :4], stamp=at)) for at, _, _ in small]
    bag = write_bag(
        tmp_path / ("a" if storage else "a.bag"), messages, small + poses + rig(messages), storage, compression
    )
    # rosbags reserves what a damaged length asks for, but never touches it.
    fuzz_file(lambda: read_all(bag), next(bag.glob("a.*")) if storage else bag, 25, max_bytes=np.inf)


@pytest.mark.slow
@pytest.mark.parametrize(
    "file", ["calibration.yaml", "times.txt", pytest.param("clouds/000001.bin", marks=_SUMS_OVERFLOW)]
)
def test_no_command_crashes_on_what_the_readers_let_through(tmp_path, file):
    def run():
        assert main(["overlay", str(folder), "--output", str(tmp_path / "pictures")]) in (0, 2)
        assert main(["check", str(folder)]) in (0, 1, 2, 3, 4)

    folder = write_set(tmp_path / "set", 2)
    fuzz_file(run, folder / file, 5, max_bytes=500e6)


@pytest.mark.slow
@pytest.mark.parametrize("field", ["xyz", pytest.param("intensity", marks=_SUMS_OVERFLOW), "ring", "time_s"])
def test_wild_values_in_a_cloud_are_drawn_and_judged_without_a_crash(tmp_path, field):
    """A decoder cannot refuse these: each is a number of the field's type."""
    frame = SMALL_RIG.frame()
    for seed in range(2 * EFFORT):
        generator = np.random.default_rng(seed)
        values = np.array(getattr(frame.cloud, field), np.float32)
        wild = generator.choice([np.nan, np.inf, -np.inf, 3e38, -3e38, 1e19, 1e9, -1, 0, 1e-40], 2)
        hit = generator.random(values.shape) < [0.001, 0.3, 1][seed % 3]
        values[hit] = generator.choice(wild, hit.sum())
        frames = [replace(frame, cloud=replace(frame.cloud, **{field: values}))]
        write_folder(folder := tmp_path / str(seed), frames, SMALL_RIG.calibration)

        assert main(["overlay", str(folder), "--color-by", "intensity", "--output", str(tmp_path / "out")]) == 0, seed
        assert main(["check", str(folder)]) in (0, 3, 4), seed
