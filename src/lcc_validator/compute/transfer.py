"""Moving several arrays to or from the GPU in one copy, through pinned memory."""

from __future__ import annotations

import ctypes
from typing import Any, Callable, Sequence

import numpy as np

from lcc_validator.compute.backend import Array

_ALIGNMENT = 256
# A view is sent with the bytes between its elements unless they outnumber its own by this much.
_MAX_PADDING = 64
_MOST_AXES = 3  # Of a view that the kernel `unpack` reads.


class Transfers:
    """Uploads do not wait for the GPU; a download does."""

    def __init__(self, cupy: Any, cupyx: Any, launch: Callable[..., None]) -> None:
        self._cupy, self._cupyx, self._launch = cupy, cupyx, launch
        self._in_flight: list[np.ndarray] = []

    def upload(self, arrays: Sequence[np.ndarray]) -> list[Array]:
        """Send the bytes under the arrays as they lie, so that the fields of a message are picked apart on the GPU."""
        arrays = [_sendable(array) for array in arrays]
        spans, offsets, size = _layout(arrays)
        staging = self._cupyx.empty_pinned((size,), np.uint8)
        for start, end, offset in spans:
            ctypes.memmove(staging.ctypes.data + offset, start, end - start)
        raw = self._cupy.empty(size, np.uint8)
        raw.set(staging, stream=self._cupy.cuda.get_current_stream())
        self._in_flight.append(staging)
        return [self._unpack(raw[offset:], offset, array) for offset, array in zip(offsets, arrays)]

    def download(self, arrays: Sequence[Array]) -> list[np.ndarray]:
        offsets = np.cumsum([0] + [_aligned(array.nbytes) for array in arrays]).tolist()
        raw = self._cupy.empty(offsets[-1], np.uint8)
        for offset, array in zip(offsets, arrays):
            if array.nbytes:
                raw[offset : offset + array.nbytes] = self._cupy.ascontiguousarray(array).reshape(-1).view(np.uint8)
        host = self._cupyx.empty_pinned((offsets[-1],), np.uint8)
        stream = self._cupy.cuda.get_current_stream()
        raw.get(stream=stream, out=host)
        stream.synchronize()
        self._in_flight.clear()
        return [np.ndarray(array.shape, array.dtype, host, offset) for offset, array in zip(offsets, arrays)]

    def _unpack(self, raw: Array, offset: int, like: np.ndarray) -> Array:
        if not like.size:
            return self._cupy.empty(like.shape, like.dtype)
        if like.flags.c_contiguous and offset % like.itemsize == 0:
            return raw[: like.nbytes].view(like.dtype).reshape(like.shape)
        unpacked, missing = self._cupy.empty(like.shape, like.dtype), _MOST_AXES - like.ndim
        lengths, strides = (1,) * missing + like.shape, (0,) * missing + like.strides
        self._launch("unpack", like.size, like.itemsize, *lengths[1:], *strides, raw, unpacked)
        return unpacked


def _sendable(array: np.ndarray) -> np.ndarray:
    forward = array.ndim <= _MOST_AXES and min(array.strides, default=1) > 0
    if array.dtype.isnative and forward and _extent(array) <= _MAX_PADDING * array.nbytes:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def _layout(arrays: Sequence[np.ndarray]) -> tuple[list[list[int]], list[int], int]:
    """Host address spans with their place in the transfer, each array's place, and the size. Overlaps are sent once."""
    spans: list[list[int]] = []
    offsets, size = [0] * len(arrays), 0
    for start, index in sorted((array.ctypes.data, index) for index, array in enumerate(arrays)):
        if not spans or start >= spans[-1][1]:
            spans.append([start, start, _aligned(size)])
        span = spans[-1]
        span[1] = max(span[1], start + _extent(arrays[index]))
        offsets[index], size = span[2] + start - span[0], span[2] + span[1] - span[0]
    return spans, offsets, _aligned(size)


def _extent(array: np.ndarray) -> int:
    """Bytes from the first element to the end of the last."""
    steps = sum((length - 1) * stride for length, stride in zip(array.shape, array.strides))
    return steps + array.itemsize if array.size else 0


def _aligned(size: int) -> int:
    return (size // _ALIGNMENT + 1) * _ALIGNMENT
