"""The picture that blanks a bonnet or a robot's body."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.io.pictures import as_bgr, decode_picture


def read_mask(path: Path | str) -> np.ndarray:
    """(H, W) bool, True where the image is usable: everywhere but where the mask is black or transparent."""
    with blaming(path):
        pixels = decode_picture(Path(path).expanduser().read_bytes())
        brightness = as_bgr(pixels).max(axis=2)
        # Half of the brightest value suits masks of 0 and 1 as well as the blurred borders of a JPEG.
        usable = brightness > brightness.max() // 2
        if pixels.ndim == 3 and pixels.shape[2] == 4:
            opaque = pixels[..., 3] > pixels[..., 3].max() // 2
            # Black paint on a transparent layer is the other way in which people draw one.
            usable = usable & opaque if (usable & opaque).any() else ~opaque
        if not usable.any():
            raise InputError("the mask is black all over; paint white where the image is usable")
        return usable
