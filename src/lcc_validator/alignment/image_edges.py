"""Maps that say how well an edge of the cloud would fit at each place in the image."""

from __future__ import annotations

from typing import Callable, Tuple

import cv2
import numpy as np

LEVELS = 4
"""Each level is half the size of the one before, and so twice as blurred."""
FULL_SCALE = 127
MARGIN_PX = 3
"""Maps are zero this far in from their border, so a point that leaves the image simply stops counting."""

ImageEdgeSource = Callable[[np.ndarray], Tuple[np.ndarray, np.ndarray]]
"""From a BGR image to edge strength along x and along y: float32, about -1 to 1, positive towards brighter."""

_BLUR_PX = 0.7  # Takes out sensor noise and JPEG's ringing, and little of an edge.
_CONTRAST_WINDOW_PX = 21  # Around a gradient, which is divided by the mean strength there...
_OWN_SHARE, _WINDOW_SHARE, _NOISE_GREY = 0.7, 1.5, 1.0  # ...and by its own, which bounds it, and by the noise.
_GAINS = (1.6, 2.4, 3.6, 5.4)  # For each level. Blurring thins an edge out, and these fill the eight bits again.
_BLANK_BELOW = 30  # The boldest edges of the coarse maps reach 75 or more in any picture, and under 20 in noise.


def gradients(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Grey gradients relative to those around them, so that a faint edge in shadow counts like a sunlit one."""
    grey = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32), (3, 3), _BLUR_PX)
    along_x, along_y = cv2.Sobel(grey, -1, 1, 0, scale=1 / 8), cv2.Sobel(grey, -1, 0, 1, scale=1 / 8)
    strength = cv2.magnitude(along_x, along_y)
    around = cv2.blur(strength, (_CONTRAST_WINDOW_PX,) * 2)
    scale = cv2.addWeighted(strength, _OWN_SHARE, around, _WINDOW_SHARE, _NOISE_GREY)
    return along_x / scale, along_y / scale


def edge_maps(along_x: np.ndarray, along_y: np.ndarray, usable: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """For each level an int8 array (4, H, W): unsigned strength along x and y, then signed.

    Pixel (u, v) of level 0 lies at (u, v) / 2**level. The wider surroundings are subtracted from each map, so that
    clutter such as foliage scores zero on average, just as a blank wall does.
    """
    planes = [_pyramid(plane) for plane in (np.abs(along_x), np.abs(along_y), along_x, along_y)]
    maps = tuple(np.stack(level) for level in zip(*planes))
    for level, stack in enumerate(maps):
        if usable is not None:
            stack *= usable[:: 1 << level, :: 1 << level]
        stack[:, :MARGIN_PX] = stack[:, -MARGIN_PX:] = stack[:, :, :MARGIN_PX] = stack[:, :, -MARGIN_PX:] = 0
    return maps


def boldest(stack: np.ndarray, quantile: float = 0.99) -> float:
    """The strength of the boldest edges in one level's maps."""
    return float(np.quantile(np.maximum(stack[0], stack[1]).astype(np.int16), quantile))


def is_blank(maps: tuple[np.ndarray, ...]) -> bool:
    return boldest(maps[2]) < _BLANK_BELOW


def _pyramid(plane: np.ndarray) -> list[np.ndarray]:
    blurred = [plane]
    for _ in range(LEVELS + 1):
        blurred.append(cv2.pyrDown(blurred[-1]))
    maps = []
    for level, gain in enumerate(_GAINS):
        around = blurred[level + 2]
        for finer in (blurred[level + 1], blurred[level]):
            around = cv2.pyrUp(around, dstsize=finer.shape[::-1])
        smooth, scale = cv2.GaussianBlur(blurred[level], (3, 3), 0), gain * FULL_SCALE
        maps.append(cv2.addWeighted(smooth, scale, around, -scale, 0, dtype=cv2.CV_8S))
    return maps
