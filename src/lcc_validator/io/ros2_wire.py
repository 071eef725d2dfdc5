"""Serialised ROS 2 sensor messages: the same fields as in ROS 1, each aligned to its size (CDR)."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.io.messages import LIVOX_POINT, Header
from lcc_validator.io.ros1_wire import Cursor

_LIVOX_STRIDE = 20


class CdrCursor(Cursor):
    """For `ros1_wire.read_message`. rosbags would make a Python object of every Livox point."""

    def __init__(self, buffer: Any) -> None:
        if buffer[:2] != b"\x00\x01":
            raise InputError("the message is not in little-endian CDR")
        super().__init__(memoryview(buffer)[4:])

    def number(self, code: str = "I") -> int:
        self.position += -self.position % struct.calcsize(code)
        return super().number(code)

    def header(self) -> Header:
        return Header(0, self.number("i"), self.number(), self.text())

    def livox_points(self, count: int) -> np.ndarray:
        # The last point need not be followed by its byte of padding.
        data = self.take(max(0, (count - 1) * _LIVOX_STRIDE + LIVOX_POINT.itemsize))
        return np.ndarray((count,), LIVOX_POINT, data, strides=(_LIVOX_STRIDE,))
