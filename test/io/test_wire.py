import cv2
import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.io.cloud_message import decode_cloud
from lcc_validator.io.image_message import decode_image
from lcc_validator.io.messages import Header
from lcc_validator.io.ros1_wire import IMAGE_TYPES, Cursor, parse, read_message
from lcc_validator.io.ros2_wire import CdrCursor
from support.bags import picture, points
from support.messages import Messages, driver_points


def samples(messages):
    yield messages.image(picture(0)[:4, :4], "rgb8")
    yield messages.compressed(cv2.imencode(".jpg", picture(0)[:8, :8])[1], "jpeg")
    yield messages.cloud(driver_points("hesai", points(0, 6), 100.0), 100.0, height=2)
    yield messages.livox(points(0, 3))


def decode(ros, name, data):
    message = read_message(name, Cursor(data) if ros == 1 else CdrCursor(data))
    return decode_image(message) if name in IMAGE_TYPES else decode_cloud(message)


def test_the_header_survives():
    messages = Messages()
    message = messages.parsed(messages.image(picture(0), stamp=12.5, frame="相机"))
    assert message.header == Header(7, 12, 500_000_000, "相机") and message.header.stamp == 12.5


@pytest.mark.parametrize("ros", [1, 2])
def test_a_message_cut_anywhere_is_refused(ros):
    messages = Messages(ros)
    for message in samples(messages):
        name, data = message.__msgtype__.replace("/msg/", "/"), messages.serialised(message)
        for size in range(len(data) - 1):
            with pytest.raises(InputError):
                decode(ros, name, data[:size])


@pytest.mark.parametrize("ros", [1, 2])
def test_damage_gives_a_result_or_an_input_error_and_nothing_else(ros):
    messages, rng, refused = Messages(ros), np.random.default_rng(ros), 0
    for message in samples(messages):
        name, data = message.__msgtype__.replace("/msg/", "/"), messages.serialised(message)
        for _ in range(500):
            damaged = np.frombuffer(data, np.uint8).copy()
            damaged[rng.integers(min(len(data), 320), size=2)] = rng.choice([0, 1, 8, 127, 255], 2)
            try:
                decode(ros, name, damaged.tobytes())
            except InputError as error:
                refused += 1
                assert "\n" not in str(error)
    assert 200 < refused < 1800


@pytest.mark.parametrize(
    ("name", "cause"), [("velodyne_msgs/VelodyneScan", "raw LiDAR packets"), ("sensor_msgs/Imu", "is none of")]
)
def test_other_types_are_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        parse(name, b"")


def test_swapped_topics_are_named():
    messages = Messages()
    image, _, cloud, _ = map(messages.parsed, samples(messages))
    with pytest.raises(InputError, match="an image, not a point cloud"):
        decode_cloud(image)
    with pytest.raises(InputError, match="a point cloud, not an image"):
        decode_image(cloud)
