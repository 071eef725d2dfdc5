"""Small recordings. An event is (time of recording, topic, message)."""

import inspect

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2

from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.geometry.pose import T_BODY_OPTICAL, from_vector, inverted
from lcc_validator.io.calibration_file import write_calibration
from support.messages import EPOCH_S, driver_points
from support.needs import lacking

SIZE = (96, 64)
K = np.array([[80.0, 0, 48], [0, 80, 32], [0, 0, 1]])
T_CAMERA_LIDAR = T_BODY_OPTICAL.T @ from_vector([1, -2, 3, 0.1, 0.2, -0.1])
CALIBRATION = Calibration(Camera.from_matrix(K, make_lens("plumb_bob", ()), SIZE), T_CAMERA_LIDAR)
IMAGE, CLOUD = "/camera/image_raw", "/points"
CAN_WRITE_MCAP = "storage_plugin" in inspect.signature(rosbag2.Writer).parameters


def picture(number):
    """Blocks of colour, with the number in the first pixel."""
    blocks = np.random.default_rng(number).integers(0, 256, (4, 6, 3), np.uint8)
    pixels = cv2.resize(blocks, SIZE, interpolation=cv2.INTER_NEAREST)
    pixels[0, 0] = number % 256
    return pixels


def points(number, count=400):
    """Points ahead of the LiDAR; the first is `number + 1` metres away."""
    xyz = np.random.default_rng(number).uniform((4, -4, -3), (12, 4, 3), (count, 3)).astype(np.float32)
    xyz[0] = number + 1, 0, 0
    return xyz


def numbers_of(frame):
    """Which `picture` and which `points` a frame holds."""
    return int(frame.image[0, 0, 0]), int(frame.cloud.xyz[0, 0]) - 1


def sensors(messages, count=5, *, image_topic=IMAGE, cloud_clock_s=0.0, driver="velodyne"):
    """A camera and a LiDAR at 10 Hz, the image 10 ms after the cloud."""
    events = []
    for number in range(count):
        at, xyz = EPOCH_S + number / 10, points(number)
        stamp = at + cloud_clock_s
        if driver.startswith("livox_ros"):
            cloud = messages.livox(xyz, stamp, package=driver)
        else:
            cloud = messages.cloud(driver_points(driver, xyz, stamp), stamp)
        events += [(at, CLOUD, cloud), (at + 0.01, image_topic, messages.image(picture(number), stamp=at + 0.01))]
    return events


def rig(messages):
    """The calibration as CameraInfo, and as a chain from two static publishers."""
    T_base_lidar = from_vector([0, 0, 90, 1, 0, 2])
    return [
        (EPOCH_S, "/camera/camera_info", messages.camera_info(K, SIZE)),
        (EPOCH_S, "/tf_static", messages.tf("base", "lidar", T_base_lidar)),
        (EPOCH_S, "/tf_static", messages.tf("base", "optical", T_base_lidar @ inverted(T_CAMERA_LIDAR))),
    ]


def write_bag(path, messages, events, storage="", compression=""):
    """A ROS 1 bag (bz2, lz4) or a ROS 2 bag (sqlite3, mcap; compressed by file or message), as `messages` are."""
    return write_in_order(path, messages, sorted(events, key=lambda event: event[0]), storage, compression)


def write_in_order(path, messages, events, storage="", compression=""):
    writer, connections = _writer(path, messages.ros, storage, compression.upper()), {}
    with writer:
        for at, topic, message in events:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=messages.store)
            data = message if isinstance(message, bytes) else messages.serialised(message)
            writer.write(connections[topic], round(float(at) * 1e6) * 1000, data)
    return path


def need_newer_rosbags():
    if not CAN_WRITE_MCAP:
        lacking("the rosbags that runs on Noetic's Python 3.8 writes no mcap and opens no lone storage file")


def _writer(path, ros, storage, compression):
    if ros == 1:
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
        return writer
    if storage == "mcap":
        need_newer_rosbags()
    newer = {"version": 8, "storage_plugin": rosbag2.StoragePlugin[storage.upper()]} if CAN_WRITE_MCAP else {}
    writer = rosbag2.Writer(path, **newer)
    if compression:
        names = rosbag2 if CAN_WRITE_MCAP else writer
        writer.set_compression(names.CompressionMode[compression], names.CompressionFormat.ZSTD)
    return writer


def write_set(path, count=5, *, times=True, names=None):
    """The frames of `sensors` as a folder."""
    for folder in ("images", "clouds"):
        (path / folder).mkdir(parents=True)
    for number, name in enumerate(names or [f"{number:06d}" for number in range(count)]):
        cv2.imwrite(str(path / "images" / f"{name}.png"), picture(number))
        np.pad(points(number), ((0, 0), (0, 1))).tofile(str(path / "clouds" / f"{name}.bin"))
    if times:
        lines = (f"{EPOCH_S + number / 10 + 0.01:.6f} {EPOCH_S + number / 10:.6f}\n" for number in range(count))
        (path / "times.txt").write_text("# image cloud\n" + "".join(lines))
    write_calibration(path / "calibration.yaml", CALIBRATION)
    return path
