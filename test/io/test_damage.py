"""Files and messages damaged at random give a result or one line. LCC_FUZZ=20 tries twenty times as many."""

import os
import random
import re
import tracemalloc

import cv2
import numpy as np
import pytest

from lcc_validator.cli.main import main
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud
from lcc_validator.io.calibration_file import calibration_text
from lcc_validator.io.calibrations.loader import load_calibration
from lcc_validator.io.cloud_files import read_cloud, write_cloud
from lcc_validator.io.cloud_message import decode_cloud
from lcc_validator.io.image_message import decode_image
from lcc_validator.io.pictures import as_bgr, decode_picture
from lcc_validator.io.recording import open_recording
from lcc_validator.io.ros1_wire import IMAGE_TYPES, Cursor, read_message
from lcc_validator.io.ros2_wire import CdrCursor
from support.bags import CALIBRATION, picture, points, rig, sensors, write_bag, write_set
from support.messages import DRIVERS, EPOCH_S, Messages, driver_points

_EFFORT = int(os.environ.get("LCC_FUZZ", "1"))
_WORDS = [b"", b"0", b"-1", b"1e308", b"1e-320", b"nan", b"inf", b"65535", b"49999999", b"9" * 30, b"9" * 5000, b"[", b","]
_INTEGERS = [0, 1, 2, 255, 65535, 2**24, 2**31 - 1, 2**31, 2**32 - 1, 0x7FC00000, 0x7F800000, 0x7F7FFFFF]


def damaged(data, generator):
    """What disks, interrupted copies and editors do, more often to the start, where the headers are."""
    at = generator.randrange(min(len(data), generator.choice([64, 400, len(data), len(data)])))
    size = generator.choice([1, 4, 32, 512])
    word = generator.choice(list(re.finditer(rb"[\w.+-]+", data[:2000])))
    return generator.choice(
        [
            data[:at],
            data[:at] + data[at + size :],
            data[: at + size] + data[at:],
            data[:at] + bytes(size) + data[at + size :],
            data[:at] + bytes([data[at] ^ 1 << generator.randrange(8)]) + data[at + 1 :],
            data[:at] + generator.choice(_INTEGERS).to_bytes(4, "little") + data[at + 4 :],
            data[: word.start()] + generator.choice(_WORDS) + data[word.end() :],
        ]
    )


def fuzz(read, data, rounds, max_bytes=50e6):
    read(data)
    tracemalloc.start()
    try:
        for seed in range(rounds * _EFFORT):
            try:
                read(damaged(data, random.Random(seed)))
            except InputError as error:
                assert len(str(error).splitlines()) == 1 and len(str(error)) < 1000, seed
            assert tracemalloc.get_traced_memory()[1] < max_bytes, seed
    finally:
        tracemalloc.stop()


def fuzz_file(read, path, rounds, **limits):
    def rewritten(data):
        path.write_bytes(data)
        read()

    fuzz(rewritten, path.read_bytes(), rounds, **limits)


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
    write_cloud(path, Cloud(xyz, xyz[:, 0], np.arange(8, dtype=np.uint16), xyz[:, 1] / 100))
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
    poses = [(EPOCH_S + n / 10, "/odom", messages.odometry("odom", "base", np.eye(4), EPOCH_S + n / 10)) for n in (0, 1)]
    small = [(at, topic, message) for at, topic, message in sensors(messages, 2) if topic == "/points"]
    small += [(at, "/camera/image_raw", messages.image(picture(0)[:4, :4], stamp=at)) for at, _, _ in small]
    bag = write_bag(tmp_path / ("a" if storage else "a.bag"), messages, small + poses + rig(messages), storage, compression)
    # rosbags reserves what a damaged length asks for, but never touches it.
    fuzz_file(lambda: read_all(bag), next(bag.glob("a.*")) if storage else bag, 25, max_bytes=np.inf)


@pytest.mark.slow
@pytest.mark.parametrize("file", ["calibration.yaml", "times.txt", "clouds/000001.bin"])
def test_no_command_crashes_on_what_the_readers_let_through(tmp_path, file):
    def run():
        assert main(["overlay", str(folder), "--output", str(tmp_path / "pictures")]) in (0, 2)
        assert main(["check", str(folder)]) in (0, 1, 2, 3, 4)

    folder = write_set(tmp_path / "set", 2)
    fuzz_file(run, folder / file, 5, max_bytes=500e6)
