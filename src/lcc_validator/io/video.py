"""Writing pictures as a video."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from lcc_validator.errors import InputError

# The first that this OpenCV has is used. Browsers play H.264, which distributions' builds have, and VP9, which PyPI's
# have. Every build with FFmpeg has the last.
VIDEO_CODECS = {".mp4": ("avc1", "vp09", "mp4v"), ".mov": ("avc1", "mp4v"), ".mkv": ("avc1", "mp4v"), ".avi": ("MJPG",)}


class Video:
    """A video of the first picture's size. `finish` completes the file."""

    def __init__(self, path: Path, rate_hz: float) -> None:
        self._path, self._rate_hz = path, rate_hz
        self._writer: cv2.VideoWriter | None = None
        self._size = (0, 0)
        self._count = 0

    def add(self, picture: np.ndarray) -> None:
        # The codecs would cut off an odd last row or column.
        picture = cv2.copyMakeBorder(picture, 0, picture.shape[0] % 2, 0, picture.shape[1] % 2, cv2.BORDER_REPLICATE)
        size = picture.shape[1], picture.shape[0]
        if self._writer is None:
            self._writer, self._size = self._opened(size), size
        if not self._writer.isOpened():
            raise InputError(f"this OpenCV cannot write a {self._path.suffix} video of {size[0]}x{size[1]}")
        self._writer.write(picture if size == self._size else cv2.resize(picture, self._size))
        self._count += 1

    def _opened(self, size: tuple[int, int]) -> cv2.VideoWriter:
        *better, last = (int.from_bytes(name.encode(), "little") for name in VIDEO_CODECS[self._path.suffix.lower()])
        for codec in better:
            writer = cv2.VideoWriter(str(self._path), cv2.CAP_FFMPEG, codec, self._rate_hz, size)
            if writer.isOpened():
                return writer
        return cv2.VideoWriter(str(self._path), last, self._rate_hz, size)

    def finish(self) -> None:
        """Close the file and check it, since OpenCV's writer reports no failure, not even a full disk."""
        reader = cv2.CAP_ANY
        if self._writer is not None and self._writer.isOpened():
            # Or OpenCV would try its other readers on a cut file, and those print what they find.
            reader = cv2.CAP_FFMPEG if self._writer.getBackendName() == "FFMPEG" else reader
            self._writer.release()
        written = cv2.VideoCapture(str(self._path), reader)
        count = written.get(cv2.CAP_PROP_FRAME_COUNT)
        written.release()
        if count < self._count:
            raise InputError("the video came out incomplete (is the disk full?)")
