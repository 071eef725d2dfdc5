"""An image's edges as points, placed to a fraction of a pixel at full resolution."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

_FAINTEST = 0.3  # On the scale of an `ImageEdgeSource`. Fainter crests are texture.
# An edge is listed with each row that it crosses, unless it runs within about 25 degrees of the rows.
_LEAST_SHARE_ACROSS = 0.45
_OFFSETS = np.array([[-2], [-1], [0], [1]])  # Two edges to each side, as the nearest may be a thin line's other side.


@dataclass(frozen=True, eq=False)
class EdgePixels:
    """The places where edges cross the rows of an image, and then those where they cross its columns."""

    size: tuple[int, int]
    place: np.ndarray
    """Rising: the number of the row or column, times the stride, plus the position along it."""
    gradient: np.ndarray
    """(2, N) along u and v, towards the brighter side."""

    def near(self, uv: np.ndarray, along_column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For pixels (2, N): the two edges to each side in its row or column (2, 4, N), and their gradients."""
        stride = max(self.size)
        position, line = np.where(along_column, uv[::-1], uv)
        line = np.rint(line)
        start = (line + stride * along_column) * float(stride)
        at = (np.searchsorted(self.place, start + position) + _OFFSETS).clip(0, len(self.place) - 1)
        found = np.stack([self.place[at] - start, np.broadcast_to(line, at.shape)])
        return np.where(along_column, found[::-1], found), self.gradient[:, at].astype(np.float32)


def edge_pixels(along_x: np.ndarray, along_y: np.ndarray, usable: np.ndarray | None = None) -> EdgePixels:
    """The crests of the edge strengths that an `ImageEdgeSource` gives."""
    if usable is not None:
        along_x, along_y = along_x * usable, along_y * usable
    stride = max(along_x.shape)
    in_rows, row_gradient = _crests(along_x, along_y, stride)
    in_columns, column_gradient = _crests(cv2.transpose(along_y), cv2.transpose(along_x), stride)
    # The first entry lies far outside, so that a blank image has one too.
    place = np.concatenate([[-stride * stride], in_rows, in_columns + stride * stride])
    gradient = np.concatenate([np.ones((2, 1)), row_gradient, column_gradient[::-1]], 1).astype(np.float16)
    return EdgePixels((along_x.shape[1], along_x.shape[0]), place, gradient)


def _crests(along: np.ndarray, across: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    strength = cv2.magnitude(along, across)
    middle, width = strength[:, 1:-1], strength.shape[1]
    crest = np.zeros(strength.shape, bool)
    crest[:, 1:-1] = (middle > np.maximum(strength[:, :-2], _FAINTEST)) & (middle >= strength[:, 2:])
    at = np.flatnonzero(crest)
    at = at[np.abs(along.take(at)) > _LEAST_SHARE_ACROSS * strength.take(at)]
    before, top, after = (strength.take(at + step) for step in (-1, 0, 1))
    offset = 0.5 * (after - before) / (2 * top - before - after)
    return at // width * stride + at % width + offset.astype(float), np.stack([along.take(at), across.take(at)])
