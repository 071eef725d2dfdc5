import struct
from dataclasses import replace

import cv2
import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.io.image_message import decode_image
from lcc_validator.io.pictures import as_bgr
from lcc_validator.io.ros1_wire import parse
from support.bags import picture
from support.messages import Messages

ROS1 = Messages()
BGR = picture(1)
ORDERS = {"bgr": [0, 1, 2], "rgb": [2, 1, 0], "bgra": [0, 1, 2, 3], "rgba": [2, 1, 0, 3], "mono": [0]}
PATTERNS = ("rggb", "bggr", "gbrg", "grbg")
COLOUR = (40, 120, 220)


def decoded(pixels, encoding, **options):
    return decode_image(ROS1.parsed(ROS1.image(pixels, encoding, **options)))


def decompressed(data, described):
    return decode_image(ROS1.parsed(ROS1.compressed(data, described)))


def mosaic(pattern):
    return np.tile(np.uint8([COLOUR["bgr".index(letter)] for letter in pattern]).reshape(2, 2), (4, 5))


def test_any_order_depth_padding_and_byte_order_comes_back_exactly():
    rng = np.random.default_rng(0)
    for trial in range(300):
        family, bits = rng.choice(list(ORDERS)), rng.choice([8, 8, 10, 12, 14, 16])
        bgra = rng.integers(0, 256, (*rng.integers(1, 9, 2), 4), np.uint8)
        bgra[0, 0] = 255
        pixels = bgra[..., ORDERS[family]]
        if bits > 8:
            pixels = np.round(pixels * ((2.0**bits - 1) / 255)).astype(rng.choice(["<u2", ">u2"]))
            pixels[..., 3:] = 65535
        messages = Messages(1 + trial % 2)
        message = messages.image(pixels, f"{family}{pixels.itemsize * 8}", padding=rng.choice([0, 1, 2, 7]))
        result = decode_image(messages.parsed(message))
        assert np.array_equal(result, bgra[..., [0, 0, 0] if family == "mono" else [0, 1, 2]]), (family, bits)


@pytest.mark.ros
def test_random_pixels_agree_with_cv_bridge():
    from cv_bridge import CvBridge
    from sensor_msgs.msg import Image

    channels = {"yuv422": 2, **{f"{name}8": len(order) for name, order in ORDERS.items()}}
    channels.update({f"bayer_{pattern}8": 1 for pattern in PATTERNS}, mono16=1, bgr16=3, rgb16=3)
    rng = np.random.default_rng(1)
    for encoding in list(channels) * 10:
        kind = np.uint16 if encoding.endswith("16") else np.uint8
        pixels = rng.integers(0, np.iinfo(kind).max + 1, (*2 * rng.integers(3, 20, 2), channels[encoding]), kind)
        data = ROS1.serialised(ROS1.image(pixels, encoding))
        oracle = CvBridge().imgmsg_to_cv2(Image().deserialize(data), "bgr8")
        assert np.array_equal(decode_image(parse("sensor_msgs/Image", data)), oracle), encoding


def test_bgr8_is_a_read_only_view():
    message = ROS1.parsed(ROS1.image(BGR))
    image = decode_image(message)
    assert np.shares_memory(image, np.frombuffer(message.data, np.uint8)) and not image.flags.writeable


@pytest.mark.parametrize("pattern", PATTERNS)
def test_bayer_raw_deep_and_compressed(pattern):
    cells = mosaic(pattern)
    png = cv2.imencode(".png", cells)[1]
    assert (decoded(cells, f"bayer_{pattern}8", padding=2) == COLOUR).all()
    assert np.abs(decoded(cells.astype(np.uint16) << 4, f"bayer_{pattern}16") - np.array(COLOUR)).max() <= 1
    assert (decompressed(png, f"bayer_{pattern}8; png compressed ") == COLOUR).all()


@pytest.mark.parametrize("encoding", ["yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21"])
def test_yuv(encoding):
    y, u, v = 81, 90, 240  # red
    if encoding.startswith("nv"):
        pixels = np.vstack([np.full((4, 6), y), np.tile((u, v) if encoding == "nv12" else (v, u), (2, 3))])
    else:
        pixels = np.tile([[u, y], [v, y]] if encoding in ("yuv422", "uyvy") else [[y, u], [y, v]], (4, 3, 1))
    image = decoded(np.uint8(pixels), encoding, padding=4, height=4)
    assert image.shape == (4, 6, 3) and np.abs(image - np.array([0, 0, 255])).max() <= 2


def test_plain_types_go_by_their_channel_count():
    assert np.array_equal(decoded(BGR, "8UC3"), BGR)
    assert np.array_equal(decoded(BGR[..., 1], "8UC1"), BGR[..., [1, 1, 1]])
    assert decoded(np.uint16([[0, 4095]]), "16UC1")[0, :, 0].tolist() == [0, 255]


def test_compressed_colour_is_bgr_whatever_the_camera_sent_and_grey_gets_three_channels():
    assert np.array_equal(decompressed(cv2.imencode(".png", BGR)[1], "rgb8; png compressed bgr8"), BGR)
    grey = decompressed(cv2.imencode(".jpg", BGR[..., 0])[1], "mono8; jpeg compressed ")
    assert grey.shape == BGR.shape and np.abs(grey[..., 2] - BGR[..., 0].astype(int)).mean() < 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"encoding": "hsv8"}, "'hsv8' is unknown"),
        ({"encoding": "32FC1"}, "depth image"),
        ({"encoding": "bgra8"}, "claims 96x64 bgra8 in rows of 288 bytes but holds 18432"),
        ({"height": 65}, "claims 96x65"),
        ({"height": 32}, "claims 96x32"),
        ({"height": 0}, "empty"),
        ({"height": 20000, "width": 20000}, "the limit is 200 million"),
        ({"encoding": "yuv422", "width": 143}, "odd size"),
        ({"encoding": "mono8"}, "claims 96x64 mono8"),
    ],
)
def test_an_image_that_lies_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        decode_image(replace(ROS1.parsed(ROS1.image(BGR)), **change))


def test_bad_compressed_images_are_refused():
    png, jpeg = (cv2.imencode(suffix, BGR)[1].tobytes() for suffix in (".png", ".jpg"))
    frame = jpeg.index(b"\xff\xc0") + 5
    for data, described, cause in [
        (b"", "jpeg", "damaged"),
        (b"not a picture", "jpeg", "damaged"),
        (jpeg[: len(jpeg) * 3 // 4], "jpeg", "cut short"),
        (png[: len(png) // 2], "png", "cut short"),
        (png[:16] + struct.pack(">II", 30000, 30000) + png[24:], "png", "claims 30000x30000"),
        (jpeg[:frame] + struct.pack(">HH", 20000, 30000) + jpeg[frame + 4 :], "jpeg", "claims 30000x20000"),
        (png, "16UC1; compressedDepth png", "depth image"),
        (png, "h264", "video stream"),
    ]:
        with pytest.raises(InputError, match=cause):
            decompressed(data, described)


def test_a_thermal_scene_is_stretched_whatever_its_dead_and_hot_pixels():
    scene = np.tile(np.arange(256), (100, 1))
    counts = (51_200 + scene * 900 / 255).astype(np.uint16)
    counts[0, :2] = 0, 65_535
    assert np.abs(as_bgr(counts)[1:, :, 0] - scene[1:]).max() <= 3
