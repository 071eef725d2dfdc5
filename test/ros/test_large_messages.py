"""The node's own reading and writing of large messages, against rospy's, over loopback."""

import itertools
import queue
import socket
from contextlib import ExitStack
from io import BytesIO

import numpy as np
import pytest
import rospy
from sensor_msgs.msg import Image
from std_msgs.msg import String

from lcc_validator.frames.records import Cloud
from lcc_validator.io import ros1_wire
from lcc_validator.io.cloud_message import decode_cloud
from lcc_validator.ros.large_messages import PicturePublisher, SensorSubscriber
from support.live import PATIENCE_S, cloud_message, header, image_message, until

pytestmark = [pytest.mark.ros, pytest.mark.usefixtures("workspace")]

_TOPICS = (f"/large_messages/topic{number}" for number in itertools.count())


@pytest.fixture
def connect():
    """Joins a publisher and a subscriber, which are given as functions of a topic."""
    with ExitStack() as cleanup:

        def both(*makers):
            topic = next(_TOPICS)
            ends = [make(topic) for make in makers]
            for end in ends:
                cleanup.callback(end.unregister)
            until(lambda: all(end.get_num_connections() for end in ends))
            return ends

        yield both


def listening(inbox, **more):
    return lambda topic: SensorSubscriber(topic, lambda _, serialised: inbox.put(serialised), **more)


def serialised(message):
    buffer = BytesIO()
    message.serialize(buffer)
    return buffer.getvalue()


def test_messages_of_any_size_arrive_whole_and_stay_so_while_they_are_kept(connect):
    inbox = queue.Queue()
    publisher, subscriber = connect(lambda topic: rospy.Publisher(topic, String, queue_size=0), listening(inbox))
    one_read = 1 << 16
    sizes = [0, 500_000, 3, 0, *range(one_read - 12, one_read + 2), *[500_000] * 6, 1, 3_000_000]
    messages = [String(chr(ord("A") + index) * size) for index, size in enumerate(sizes)]
    for message in messages:
        publisher.publish(message)
    received = [inbox.get(timeout=PATIENCE_S) for _ in messages]
    assert [bytes(view) == serialised(sent) for view, sent in zip(received, messages)] == [True] * len(sizes)
    assert all(view.readonly for view in received)
    assert subscriber.impl.connections[0].stat_bytes >= sum(sizes)


def test_points_are_aligned_whatever_the_length_of_the_frame_id(connect):
    inbox, rows = queue.Queue(), np.random.default_rng(0).random((20_000, 4), np.float32)
    message = cloud_message(Cloud(rows[:, :3], rows[:, 3]), 1)
    publisher, _ = connect(
        lambda topic: rospy.Publisher(topic, type(message), queue_size=1), listening(inbox, bytes_after_data=1)
    )
    clouds = []
    for length in range(5):
        message.header.frame_id = "l" * length
        publisher.publish(message)
        clouds.append(decode_cloud(ros1_wire.parse(message._type, inbox.get(timeout=PATIENCE_S))))
    assert all(np.array_equal(cloud.xyz, rows[:, :3]) for cloud in clouds)
    assert all(cloud.xyz.flags.aligned for cloud in clouds[1:])  # rospy reads the first.


def test_a_message_that_breaks_off_is_dropped_with_its_connection(connect):
    inbox = queue.Queue()
    publisher, subscriber = connect(lambda topic: rospy.Publisher(topic, String, queue_size=1), listening(inbox))
    publisher.publish("first")
    inbox.get(timeout=PATIENCE_S)
    stream = publisher.impl.connections[0].socket
    stream.sendall((500_000).to_bytes(4, "little") + bytes(200_000))
    stream.shutdown(socket.SHUT_RDWR)
    until(lambda: not subscriber.get_num_connections())
    assert inbox.empty()


def test_a_picture_goes_out_as_rospy_would_send_it_even_if_it_is_drawn_over_at_once(connect):
    inbox = queue.Queue()
    publisher, _ = connect(PicturePublisher, lambda topic: rospy.Subscriber(topic, Image, inbox.put))
    canvas = np.empty((300, 400, 3), np.uint8)
    for seq, picture in enumerate([canvas, canvas, canvas[::2, 1:]], 1):
        picture[:] = np.random.default_rng(seq).integers(0, 256, picture.shape)
        expected = image_message(picture, 12.5)
        expected.header.seq = seq
        publisher.publish_picture(header(12.5, "camera"), picture)
        canvas[:] = 0
        assert inbox.get(timeout=PATIENCE_S) == expected
