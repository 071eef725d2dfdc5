"""Image and CompressedImage in the usual encodings, as BGR."""

from __future__ import annotations

import re

import cv2
import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.io.messages import CompressedImage, RawImage
from lcc_validator.io.pictures import as_bgr, as_bytes, check_image_size, decode_picture

# ROS names a Bayer pattern by its first two rows, OpenCV by the second and third.
_BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2BGR,
    "bayer_bggr": cv2.COLOR_BayerRG2BGR,
    "bayer_gbrg": cv2.COLOR_BayerGR2BGR,
    "bayer_grbg": cv2.COLOR_BayerGB2BGR,
}
# By family: channels, and the conversion to BGR where their count does not imply it.
_FAMILIES: dict[str, tuple[int, int | None]] = {
    "mono": (1, None),
    "bgr": (3, None),
    "bgra": (4, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    **{name: (1, code) for name, code in _BAYER.items()},
}
_PACKED_YUV = {
    "yuv422": cv2.COLOR_YUV2BGR_UYVY,
    "uyvy": cv2.COLOR_YUV2BGR_UYVY,
    "yuv422_yuy2": cv2.COLOR_YUV2BGR_YUY2,
    "yuyv": cv2.COLOR_YUV2BGR_YUY2,
}
_PLANAR_YUV = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
_FREE_PADDING = 128


def decode_image(message: object) -> np.ndarray:
    """The (H, W, 3) uint8 BGR pixels of a parsed message. For bgr8 they are a read-only view of its bytes."""
    try:
        if isinstance(message, RawImage):
            return _raw(message)
        if isinstance(message, CompressedImage):
            return _compressed(message)
    except cv2.error as error:
        raise InputError("the image's size or channels do not suit its encoding") from error
    raise InputError("the message is a point cloud, not an image")


def _raw(message: RawImage) -> np.ndarray:
    check_image_size(message.width, message.height)
    encoding = message.encoding.lower()
    if encoding in _PACKED_YUV or encoding in _PLANAR_YUV:
        return _yuv(message, encoding)
    bits, channels, conversion = _layout(encoding)
    pixels = _pixels(message, message.height, channels, bits)
    if conversion is None:
        return as_bgr(pixels)
    if bits == 16 and channels == 4:  # An opaque alpha would pass for the range in use.
        return cv2.cvtColor(as_bgr(pixels), cv2.COLOR_RGB2BGR)
    return cv2.cvtColor(as_bytes(pixels), conversion)


def _layout(encoding: str) -> tuple[int, int, int | None]:
    """Bits a value, channels, and the conversion."""
    if plain := re.fullmatch(r"(8|16)uc([134]?)", encoding):
        return int(plain[1]), int(plain[2] or 1), None
    named = re.fullmatch(r"(\D+)(8|16)", encoding)
    if named and named[1] in _FAMILIES:
        return (int(named[2]), *_FAMILIES[named[1]])
    kind = "that of a depth image, not of a camera's" if encoding in ("32fc1", "64fc1") else "unknown"
    raise InputError(f"the image encoding {encoding!r:.60} is {kind}")


def _yuv(message: RawImage, encoding: str) -> np.ndarray:
    planar = encoding in _PLANAR_YUV
    if message.width % 2 or (planar and message.height % 2):
        raise InputError(f"a {encoding} image cannot have the odd size {message.width}x{message.height}")
    if planar:
        return cv2.cvtColor(_pixels(message, message.height * 3 // 2, 1, 8), _PLANAR_YUV[encoding])
    return cv2.cvtColor(_pixels(message, message.height, 2, 8), _PACKED_YUV[encoding])


def _pixels(message: RawImage, rows: int, channels: int, bits: int) -> np.ndarray:
    """A (rows, width, channels) view that steps over any padding."""
    value = np.dtype(f"{'>' if message.is_bigendian else '<'}u{bits // 8}")
    pixel_bytes, size = channels * value.itemsize, len(message.data)
    row_bytes = message.width * pixel_bytes
    if not rows * row_bytes:
        raise InputError(f"the image is empty ({message.width}x{message.height})")
    # Home-made publishers get the step wrong, which does no harm when the data leave no room for padding.
    step = row_bytes if size == rows * row_bytes else message.step
    # Padding aligns rows to a power of two. Other rows of several times the pixels' bytes mean a wrong encoding.
    mislabelled = step % row_bytes == 0 and step - row_bytes > _FREE_PADDING and step & (step - 1)
    if mislabelled or step < row_bytes or not rows * step - (step - row_bytes) <= size < (rows + 1) * step:
        raise InputError(
            f"the image claims {message.width}x{message.height} {message.encoding} in rows of {message.step} bytes "
            f"but holds {size} bytes"
        )
    return np.ndarray((rows, message.width, channels), value, message.data, strides=(step, pixel_bytes, value.itemsize))


def _compressed(message: CompressedImage) -> np.ndarray:
    described = message.format.lower()
    if "compresseddepth" in described:
        raise InputError("this is a compressed depth image, not a camera's")
    if re.search(r"h\.?26[45]|hevc|theora", described):
        raise InputError(f"the format {message.format!r:.60} is a video stream; republish it as raw or JPEG images")
    pixels = decode_picture(message.data)
    # The transport converts colour to BGR before it compresses, but leaves a Bayer mosaic as it is.
    mosaic = _BAYER.get(described[: len("bayer_rggb")])
    if mosaic is not None and pixels.ndim == 2:
        return cv2.cvtColor(as_bytes(pixels), mosaic)
    return as_bgr(pixels)
