"""Our own calibration file: OpenCV YAML with K_0, C_0 and E_0."""

from __future__ import annotations

import difflib
from pathlib import Path
from typing import Any, Iterable

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.camera import Calibration, Camera, Rectification
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.geometry.pose import as_rigid, rigid
from lcc_validator.io.document import (
    comment_text,
    full_path,
    image_size,
    list_text,
    matrix,
    number,
    number_text,
    numbers,
    parse,
    read_text,
)
from lcc_validator.io.outputs import UNMARKED, write_file
from lcc_validator.settings import PARAMETERS

_OPTIONAL_KEYS = ("distortion_model", "image_width", "image_height")


def read_calibration(path: str | Path) -> Calibration:
    """Read a file in our own format."""
    path = full_path(path)
    with blaming(path):
        return calibration_in(parse(read_text(path)))


def read_stereo(path: str | Path) -> tuple[Camera, np.ndarray]:
    """The right camera of a `stereo.yaml`, and `T_right_left`, from the left optical frame to the right."""
    path = full_path(path)
    with blaming(path):
        document = parse(read_text(path))
        return camera_in(document, "K_1", "C_1"), transform(document.get("T_right_left"), "T_right_left")


def write_calibration(path: str | Path, calibration: Calibration, *, overwrite: bool = True) -> None:
    """Write a file atomically that reads back to the same numbers, here and in cv2.FileStorage."""
    write_file(full_path(path), calibration_text(calibration).encode(), UNMARKED, force=overwrite or None)


def calibration_in(document: dict[str, Any]) -> Calibration:
    """The calibration in a parsed file."""
    camera = camera_in(document)
    extrinsic = transform(document.get("E_0"), "E_0")
    return Calibration(camera, extrinsic, rectification_in(document, camera), time_offset_in(document))


def time_offset_in(document: dict[str, Any], key: str = "time_offset") -> float:
    """An optional offset between the clocks, in seconds."""
    offset_s = number(document.get(key, 0), key)
    if objection := PARAMETERS["time_offset"].objection(offset_s):
        raise InputError(f"{key} is {offset_s:g} s, but {objection}")
    return offset_s


def camera_in(document: dict[str, Any], matrix_key: str = "K_0", distortion_key: str = "C_0") -> Camera:
    """The camera in a parsed file."""
    _refuse_misspelt_keys(document)
    K = matrix(document.get(matrix_key), matrix_key, (3, 3))
    coefficients = numbers(document.get(distortion_key), distortion_key)
    lens = make_lens(str(document.get("distortion_model") or "plumb_bob"), coefficients)
    size = image_size(document, "image_width", "image_height")
    with blaming(matrix_key):
        return Camera.from_matrix(K, lens, size)


def rectification_in(document: dict[str, Any], camera: Camera) -> Rectification | None:
    """The optional R_rect and K_rect in a parsed file."""
    if "R_rect" not in document and "K_rect" not in document:
        return None
    turn, K = rotation(document.get("R_rect"), "R_rect"), matrix(document.get("K_rect"), "K_rect", (3, 3))
    size = image_size(document, "rectified_width", "rectified_height") or camera.size
    with blaming("K_rect"):
        return Rectification(turn, Camera.from_matrix(K, make_lens("plumb_bob", ()), size))


def transform(value: Any, name: str) -> np.ndarray:
    """A rigid transform written as 4x4 or 3x4."""
    written = matrix(value, name, (4, 4), (3, 4))
    with blaming(name):
        return as_rigid(written)


def rotation(value: Any, name: str) -> np.ndarray:
    """A rotation written as 3x3."""
    written = matrix(value, name, (3, 3))
    with blaming(name):
        return as_rigid(rigid(written, (0, 0, 0)))[:3, :3]


def calibration_text(calibration: Calibration, comments: Iterable[str] = (), doubts: Iterable[str] = ()) -> str:
    """The file's content. cv2.FileStorage is not used because its layout and header change with its version."""
    camera, rectification = calibration.camera, calibration.rectification
    lines = ["%YAML:1.0", "---", *map(comment_text, comments)]
    lines += [comment_text(f"Doubt: {doubt}") for doubt in doubts]
    lines += [f"distortion_model: {camera.lens.model}", *_size_lines("image", camera)]
    lines.append(_matrix_text("K_0", camera.K))
    # A column, because the C++ validator that shares this format takes a row for no distortion at all.
    lines.append(_matrix_text("C_0", np.reshape(camera.lens.coefficients, (-1, 1))))
    lines.append("# From the LiDAR's frame to the camera's optical frame, in metres.")
    lines.append(_matrix_text("E_0", calibration.T_camera_lidar))
    if calibration.time_offset_s:
        lines += ["# Added to image stamps, in seconds.", f"time_offset: {number_text(calibration.time_offset_s)}"]
    if rectification:
        lines += ["# For rectified images only.", *_size_lines("rectified", rectification.camera)]
        lines += [_matrix_text("R_rect", rectification.rotation), _matrix_text("K_rect", rectification.camera.K)]
    return "\n".join(lines) + "\n"


def _size_lines(prefix: str, camera: Camera) -> list[str]:
    return [f"{prefix}_{side}: {pixels}" for side, pixels in zip(("width", "height"), camera.size or ())]


def _matrix_text(name: str, values: np.ndarray) -> str:
    rows, columns = values.shape
    data = list_text(values.T if columns == 1 else values, indent=9)
    return f"{name}: !!opencv-matrix\n   rows: {rows}\n   cols: {columns}\n   dt: d\n   data: {data}"


def _refuse_misspelt_keys(document: dict[str, Any]) -> None:
    """Other keys are welcome, but a mistyped `distortion_model` would silently turn a fisheye into a pinhole."""
    absent = [key for key in _OPTIONAL_KEYS if key not in document]
    for key in document:
        meant = difflib.get_close_matches(key.lower(), absent, n=1, cutoff=0.85)
        if meant:
            raise InputError(f"unknown key {key!r}; did you mean {meant[0]}?")
