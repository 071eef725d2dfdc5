"""Images and clouds between rospy's sockets and buffers that are used again.

rospy would copy each several times, through buffers that it makes anew, and hold Python's lock while it does. It still
makes, queues and ends the connections. What is used of its insides is the same in ros_comm 1.15 and 1.16.
"""

from __future__ import annotations

import socket
import struct
from functools import partial
from io import BytesIO
from typing import Any, Callable

import numpy as np
import rospy
from rospy.exceptions import TransportTerminated
from rospy.msg import deserialize_messages, serialize_message
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from lcc_validator.compute.buffer_pool import BufferPool

_LENGTH = struct.Struct("<I")  # TCPROS sends it before each message.
_CACHE_LINE_BYTES = 64


class SensorSubscriber(rospy.Subscriber):
    """Calls `receive` with each message's type and its bytes, which stay valid while any view of them is kept.

    `bytes_after_data` is how many follow the pixels or points. These are then laid out to end on a cache line, so
    that their values are aligned whatever the header holds. On NumPy 1.17 a large frame otherwise takes a ninth longer.
    """

    def __init__(self, topic: str, receive: Callable[[str, memoryview], None], bytes_after_data: int = 0) -> None:
        self._receive, self._bytes_after_data, self._pool = receive, bytes_after_data, BufferPool()
        super().__init__(topic, rospy.AnyMsg, self._deliver, tcp_nodelay=True)

    def _deliver(self, message: rospy.AnyMsg) -> None:
        # rospy tells nobody of a new connection, so it reads the first message of each in its own way.
        for connection in self.impl.connections:
            if connection.header is message._connection_header and (protocol := connection.protocol):
                protocol.read_messages = partial(self._read_messages, connection)
        self._receive(message._connection_header["type"], memoryview(message._buff))

    def _read_messages(self, connection: Any, received: BytesIO, messages: list[Any], stream: socket.socket) -> None:
        """rospy calls this after each read of 64 KiB at most, and lets it read on."""
        deserialize_messages(received, messages, rospy.AnyMsg)
        if messages:
            return
        start = received.getvalue()
        received.seek(0)
        received.truncate()
        (size,), start = _LENGTH.unpack_from(start), start[_LENGTH.size :]
        padding = (self._bytes_after_data - size) % _CACHE_LINE_BYTES
        buffer = self._pool.take(padding + size).data[padding:]
        buffer[: len(start)] = start
        _fill(buffer[len(start) :], stream)
        connection.stat_bytes += size - len(start)
        messages.append(rospy.AnyMsg().deserialize(buffer.toreadonly()))


def _fill(buffer: memoryview, stream: socket.socket) -> None:
    while buffer:
        try:
            count = stream.recv_into(buffer, len(buffer), socket.MSG_WAITALL)
        except OSError as error:
            raise TransportTerminated(str(error)) from error
        if not count:
            raise TransportTerminated("the publisher hung up in the middle of a message")
        buffer = buffer[count:]


class PicturePublisher(rospy.Publisher):
    """Publishes BGR arrays as Images. It queues one, so a slow subscriber misses frames instead of falling behind."""

    def __init__(self, topic: str) -> None:
        super().__init__(topic, Image, queue_size=1, tcp_nodelay=True)
        self._pool = BufferPool()

    def publish_picture(self, header: Header, picture: np.ndarray) -> None:
        """The picture is copied, so the caller may draw over it at once."""
        message = self._serialised(header, picture)
        for connection in self.impl.connections:
            try:
                connection.write_data(message)
            except Exception:  # Whatever the last write to this subscriber raised, on the thread that made it.
                connection.close()

    def _serialised(self, header: Header, picture: np.ndarray) -> memoryview:
        height, width = picture.shape[:2]
        self.impl.seq += 1
        without_pixels = BytesIO()
        serialize_message(without_pixels, self.impl.seq, Image(header, height, width, "bgr8", False, 3 * width, b""))
        # It starts with its own length and ends with that of its pixels, and both are now to be put right.
        fields = without_pixels.getvalue()[_LENGTH.size : -_LENGTH.size] + _LENGTH.pack(picture.size)
        start = _LENGTH.pack(len(fields) + picture.size) + fields
        message = self._pool.take(len(start) + picture.size)
        message.data[: len(start)] = start
        message[len(start) :].reshape(picture.shape)[...] = picture
        return message.data
