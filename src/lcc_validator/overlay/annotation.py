"""Text and the colour bar, sized to stay readable when the whole image is on a screen."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import NamedTuple, Sequence

import cv2
import numpy as np

from lcc_validator.overlay.dots import DEPTH_PALETTE, INTENSITY_PALETTE

WHITE, AMBER, RED, GREEN, GREY = (255, 255, 255), (60, 200, 255), (110, 110, 255), (120, 235, 120), (190, 190, 190)

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_BAR_LINES = 7


class Line(NamedTuple):
    """A row of the panel: a label, and a value in a column of its own."""

    label: str
    value: str = ""
    colour: tuple[int, int, int] = WHITE


def draw_panel(picture: np.ndarray, lines: Sequence[Line], *, bottom: bool = False) -> None:
    """Write lines on a darkened box in the top or the bottom left corner."""
    if not lines:
        return
    line_px = _line_px(picture)
    pad = line_px // 2
    rows = [[_lettering(text, line_px, line.colour) for text in line[:2] if text] for line in lines]
    column = max((row[0].shape[1] + line_px for row in rows if len(row) == 2), default=0)
    # Rounding the width up keeps the box from twitching as the figures change.
    width = max(column * (len(row) - 1) + row[-1].shape[1] for row in rows) // line_px * line_px + 2 * line_px
    height = len(lines) * line_px + pad
    top = max(picture.shape[0] - height - pad, 0) if bottom else pad
    box = _darkened(picture[top : top + height, pad : pad + width])
    for index, row in enumerate(rows):
        for left, lettering in zip((pad, pad + column), row):
            _stamp(box, lettering, left, pad // 2 + index * line_px)


def draw_colour_bar(picture: np.ndarray, depths_m: tuple[float, float], intensity_top: float | None) -> None:
    """Explain the dot colours in the top right corner: intensity where its top is given, else depth."""
    line_px = _line_px(picture)
    if intensity_top is None:
        near, far = depths_m
        labels = tuple(f"{depth:.3g} m" for depth in (far, math.sqrt(near * far), near))
        bar = _bar(line_px, "depth", labels)
    else:
        bar = _bar(line_px, "intensity", tuple(f"{float(f'{intensity_top * share:.2g}'):g}" for share in (1, 0.5, 0)))
    pad = line_px // 2
    left = max(picture.shape[1] - bar.shape[1] - pad, 0)
    box = picture[pad : pad + bar.shape[0], left : left + bar.shape[1]]
    box[...] = bar[: box.shape[0], : box.shape[1]]


def _line_px(picture: np.ndarray) -> int:
    """At least 20 px once the picture is fitted into the viewer's window, however long or tall it is."""
    height, width = picture.shape[:2]
    return max(round(math.sqrt(height * width) / 42), round(width / 64), round(height / 45), 17)


def _lettering(text: str, line_px: int, colour: tuple[int, int, int]) -> np.ndarray:
    """Text on black. Smooth strokes are slow to draw, and only the digits change from frame to frame."""
    return np.hstack([_sprite(piece, line_px, colour) for piece in re.findall(r"\d|\D+", text)])


@lru_cache(maxsize=256)
def _sprite(text: str, line_px: int, colour: tuple[int, int, int]) -> np.ndarray:
    """As wide as the text moves the pen, which a measure of it alone exceeds by a stroke."""
    scale, thickness = line_px / 38, max(round(line_px / 20), 1)
    longer, bar = (cv2.getTextSize(each, _FONT, scale, thickness)[0][0] for each in (text + "|", "|"))
    sprite = np.zeros((line_px, max(longer - bar, 1), 3), np.uint8)
    cv2.putText(sprite, text, (0, round(0.72 * line_px)), _FONT, scale, colour, thickness, cv2.LINE_AA)
    return sprite


@lru_cache(maxsize=4)
def _bar(line_px: int, title: str, labels: tuple[str, ...]) -> np.ndarray:
    pad, height = line_px // 2, _BAR_LINES * line_px
    heading, *marks = (_lettering(text, line_px, WHITE) for text in (title, *labels))
    width = max(heading.shape[1], line_px + pad + max(mark.shape[1] for mark in marks)) + 2 * pad
    bar = np.full((height + 2 * line_px, width, 3), 32, np.uint8)
    _stamp(bar, heading, pad, pad // 2)
    palette = DEPTH_PALETTE if title == "depth" else INTENSITY_PALETTE[::-1]
    top = line_px + pad
    bar[top : top + height, pad : pad + line_px] = palette[np.linspace(1, 254, height).astype(int), None]
    for index, mark in enumerate(marks):
        _stamp(bar, mark, line_px + 2 * pad - pad // 2, top + index * (height - line_px) // (len(marks) - 1))
    return bar


def _darkened(box: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(box, box, 0.25) if box.size else box


def _stamp(canvas: np.ndarray, sprite: np.ndarray, left: int, top: int) -> None:
    region = canvas[top : top + sprite.shape[0], left : left + sprite.shape[1]]
    if region.size:
        cv2.max(region, sprite[: region.shape[0], : region.shape[1]], region)
