"""JPEG encoding on two threads, since on one it takes about as long as the rest of an overlay."""

from __future__ import annotations

import struct
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

# OpenCV halves the chroma both ways, so a minimum coded unit (MCU) is this wide and high.
_MCU_PX = 16
_LONGEST_RESTART_INTERVAL = 0xFFFF  # In MCUs: half of a picture of 33 million pixels.
# The markers, by their names in the JPEG standard.
_SOI, _SOF0, _DRI, _SOS, _RST0, _EOI = b"\xff\xd8", b"\xff\xc0", b"\xff\xdd", b"\xff\xda", b"\xff\xd0", b"\xff\xd9"
_HEIGHT_IN_SOF0 = 5  # After the marker, the segment's length and the bits of a sample.


class JpegEncoder:
    """Encodes a picture's halves apart, and joins them with a restart marker, after which a decoder starts afresh.

    Both halves have the standard's tables and meet between two rows of MCUs, so the result decodes to exactly what
    `cv2.imencode` of the whole picture does.
    """

    def __init__(self) -> None:
        self._second_thread = ThreadPoolExecutor(1, "lcc-jpeg")

    def encode(self, picture_bgr: np.ndarray, quality: int) -> bytes:
        height, width = picture_bgr.shape[:2]
        # The top is the larger half, or a decoder would look for a second marker in the bottom.
        top_rows = -(-height // (2 * _MCU_PX)) * _MCU_PX
        top_mcus = top_rows // _MCU_PX * -(-width // _MCU_PX)
        if top_rows >= height or top_mcus > _LONGEST_RESTART_INTERVAL:
            return _encoded(picture_bgr, quality)
        encoding = self._second_thread.submit(_encoded, picture_bgr[top_rows:], quality)
        top, bottom = _encoded(picture_bgr[:top_rows], quality), encoding.result()

        # The halves' headers differ only in the height.
        height_at, scan_at = _segment(top, _SOF0) + _HEIGHT_IN_SOF0, _segment(top, _SOS)
        headers = top[:height_at] + struct.pack(">H", height) + top[height_at + 2 : scan_at]
        restart_interval = _DRI + struct.pack(">HH", 4, top_mcus)  # The segment's length comes first.
        return b"".join([headers, restart_interval, top[scan_at : -len(_EOI)], _RST0, bottom[_end(bottom, scan_at) :]])


def _encoded(picture_bgr: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", picture_bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _segment(jpeg: bytes, marker: bytes) -> int:
    """Where the segment with this marker starts."""
    start = len(_SOI)
    while not jpeg.startswith(marker, start):
        start = _end(jpeg, start)
    return start


def _end(jpeg: bytes, segment: int) -> int:
    """A segment's length follows its two bytes of marker, and does not count them."""
    return segment + 2 + int(struct.unpack_from(">H", jpeg, segment + 2)[0])
