"""JPEG, PNG and the other picture formats of OpenCV, in files or in messages."""

from __future__ import annotations

import math
import struct
from pathlib import Path

import cv2
import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.limits import MAX_PIXELS

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
# A JPEG spends at least a bit on each block of 8x8 pixels.
_MAX_JPEG_PIXELS_PER_BYTE = 512
# Stretching 16 bits.
_SAMPLES = 20_000  # Enough for the percentiles.
_OUTLYING_PERCENT = 0.5  # At either end: hot and dead pixels, and the sun.
_LEAST_CONTRAST = 0.2  # Of the range. A picture that starts near black fills a quarter of it at least.


def read_image(path: Path) -> np.ndarray:
    """A picture file as BGR uint8."""
    with blaming(path):
        return as_bgr(decode_picture(path.read_bytes()))


def picture_bytes(suffix: str, pixels: np.ndarray) -> bytes:
    """A picture file in the format of a suffix such as `.png`."""
    return bytes(cv2.imencode(suffix, pixels)[1].tobytes())


def decode_picture(data: bytes | memoryview) -> np.ndarray:
    """The pixels as stored. An EXIF orientation is ignored, since a calibration describes the sensor's own rows."""
    data = bytes(data)
    width, height = _declared_size(data)
    check_image_size(width, height)
    _check_complete(data, width * height)
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):  # See `limit_opencv`.
            raise InputError(f"the image claims too many pixels; the limit is {MAX_PIXELS // 10**6} million") from error
        pixels = None
    if pixels is None:
        raise InputError("the picture is damaged, or in no format that OpenCV reads")
    check_image_size(pixels.shape[1], pixels.shape[0])
    return pixels


def check_image_size(width: int, height: int) -> None:
    """Refuse an image beyond the limit."""
    if width * height > MAX_PIXELS:
        raise InputError(f"the image claims {width}x{height} pixels; the limit is {MAX_PIXELS // 10**6} million")


def as_bgr(pixels: np.ndarray) -> np.ndarray:
    """Grey, BGR or BGRA pixels of any depth as BGR uint8."""
    channels = 1 if pixels.ndim == 2 else pixels.shape[2]
    if channels == 4 and pixels.dtype == np.uint8:
        return cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR)
    if channels >= 3:
        return as_bytes(pixels[..., :3])
    return cv2.cvtColor(as_bytes(pixels if pixels.ndim == 2 else pixels[..., 0]), cv2.COLOR_GRAY2BGR)


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    """Scale to 8 bits by the range in use: cameras put 10, 12 or 14 bits into 16, and nothing says how many.

    A scene that fills little of that range, as a thermal camera's does, is stretched.
    """
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind != "u" or pixels.itemsize != 2:
        raise InputError(f"the image holds {pixels.dtype.name} values, as a depth image does, not 8 or 16 bit pixels")
    pixels = np.require(pixels, np.uint16, ["C", "A"])
    brightest = int(pixels.max())
    white = next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if brightest < 2**bits)
    step = max(round(math.sqrt(pixels.size / _SAMPLES)), 1) | 1  # An odd one meets each colour of a mosaic.
    low, high = np.percentile(pixels[::step, ::step], (_OUTLYING_PERCENT, 100 - _OUTLYING_PERCENT))
    if 0 < high - low < _LEAST_CONTRAST * white:
        return cv2.addWeighted(pixels, 255 / (high - low), pixels, 0, -255 * low / (high - low), dtype=cv2.CV_8U)
    return cv2.convertScaleAbs(pixels, alpha=255 / white)


def _check_complete(data: bytes, pixels: int) -> None:
    """Some versions of OpenCV fill in the missing rows of a cut JPEG without a word."""
    cut_jpeg = data.startswith(b"\xff\xd8") and (
        data.rfind(b"\xff\xd9") <= data.rfind(b"\xff\xda") or pixels > _MAX_JPEG_PIXELS_PER_BYTE * len(data)
    )
    if cut_jpeg or (data.startswith(b"\x89PNG") and data.rfind(b"IEND") < 0):
        raise InputError("the picture is cut short")


def _declared_size(data: bytes) -> tuple[int, int]:
    """Width and height by a PNG or JPEG header, where a few bytes can claim gigabytes; else zeros."""
    try:
        if data[:4] == b"\x89PNG":
            return struct.unpack_from(">II", data, 16)
        position = 2
        while data[:2] == b"\xff\xd8" and data[position] == 0xFF:
            marker, length, _, height, width = struct.unpack_from(">BHBHH", data, position + 1)
            if marker in _JPEG_FRAME_MARKERS:
                return width, height
            position += 1 if marker == 0xFF else 2 + length
    except (struct.error, IndexError):
        raise InputError("the picture is cut short") from None
    return 0, 0
