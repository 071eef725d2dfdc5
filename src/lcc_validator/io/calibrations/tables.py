"""The results of calibration tools that write rows of numbers."""

from __future__ import annotations

import csv
import re

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.readings import LIDAR_TO_CAMERA
from lcc_validator.geometry.pose import AXES, from_rpy, inverted
from lcc_validator.io.calibration_file import transform
from lcc_validator.io.calibrations import camera_files
from lcc_validator.io.calibrations.direction import Direction, direction_of
from lcc_validator.io.calibrations.records import AS_WRITTEN, INVERTED, Contents, Format, Source
from lcc_validator.io.document import number

_OUTLIER_SIGMAS = 2
_HEADER_WITHIN_LINES = 20
_OPENCALIB_RESULT = re.compile(r"(?m)^[ \t]*Extrinsic[ \t]*=")


def _bare_rows(source: Source) -> list[list[str]]:
    """The words of each line, if the file has no keys and most of its words look like numbers."""
    lines = [line.partition("#")[0] for line in source.text.splitlines()]
    rows = [row for row in (re.findall(r'[^\s,;\[\]"]+', line) for line in lines) if row]
    numeric = [bool(re.match(r"[-+.]*\d", word)) for row in rows for word in row]
    return rows if 2 * sum(numeric) > len(numeric) and not any(":" in line for line in lines) else []


def _bare_matrix(source: Source) -> Contents:
    rows = _bare_rows(source)
    matrix = transform(rows, "the matrix")
    direction = direction_of(matrix, source.path.name, livox_layout=len(rows) == 4 and "," in source.text)
    if source.direction:
        direction = Direction(source.direction, "as stated", settled=True, presumed=True)
    as_written = direction.likeliest == LIDAR_TO_CAMERA
    remark = f"it {AS_WRITTEN if as_written else INVERTED}, {direction.why}"
    return Contents(matrix if as_written else inverted(matrix), None, remark, direction=direction)


def _opencalib_result(source: Source) -> Contents:
    """The automatic tool repeats the matrix as angles and shifts below it."""
    rows = _OPENCALIB_RESULT.split(source.text)[1]
    matrix = re.split(r"(?m)^\W*[A-Za-z]+\s*=", re.sub("#.*", "", rows))[0]
    return Contents(transform(matrix, "Extrinsic"), None, f"Extrinsic {AS_WRITTEN}")


def _acfr_header(source: Source) -> tuple[int, str, list[str]] | None:
    """The index of the line that names the columns, the delimiter, and the names."""
    for index, line in enumerate(source.text.splitlines()[:_HEADER_WITHIN_LINES]):
        for delimiter in ",;\t":
            names = [name.strip(' "').lower() for name in line.split(delimiter)]
            if len(set(AXES) & set(names)) > 3:
                return index, delimiter, names
    return None


def _acfr_solutions(source: Source) -> np.ndarray:
    header = _acfr_header(source)
    assert header
    start, delimiter, names = header
    for axis in AXES:
        if names.count(axis) != 1:
            raise InputError(f"the header must name the column {axis} once")
    solutions = []
    for line, text in enumerate(source.text.splitlines()[start + 1 :], start + 2):
        cells = [cell.strip() for cell in next(csv.reader([text[:1000]], delimiter=delimiter, skipinitialspace=True))]
        if not any(cells) or cells[0].startswith("#") or [cell.lower() for cell in cells] == names:
            continue
        if any(cells[len(names) :]):
            raise InputError(f"line {line} has more cells than the header")
        row = dict(zip(names, (cell.replace(",", ".") for cell in cells)))
        solutions.append([number(row.get(axis) or None, f"line {line}: {axis}") for axis in AXES])
    if not solutions:
        raise InputError("no solution stands under the header")
    return np.array(solutions)


def _typical(values: np.ndarray) -> np.ndarray:
    return np.abs(values - values.mean()) <= _OUTLIER_SIGMAS * values.std() + 1e-12


def _acfr(source: Source) -> Contents:
    """The tool reports the mean of its solutions after two rounds of dropping outliers; so does this."""
    solutions = kept = _acfr_solutions(source)
    if np.abs(solutions[:, :3]).max() > 2 * np.pi:
        raise InputError("roll, pitch and yaw must be in radians, but some are beyond a full turn")
    solutions[:, :3] = np.unwrap(solutions[:, :3], axis=0)  # A camera that looks sideways may straddle 180 degrees.
    for column in range(6):
        kept = kept[_typical(kept[:, column])]
    mean = np.array([values[_typical(values)].mean() for values in kept.T])
    scatter = kept.std(axis=0)
    remark = (
        f"the mean of {len(kept)} of its {len(solutions)} solutions (which scatter by up to "
        f"{np.degrees(scatter[:3].max()):.2f} deg and {scatter[3:].max():.3f} m) {INVERTED}"
    )
    return Contents(inverted(from_rpy(mean[:3], mean[3:])), None, remark)


def _opencalib_saved(source: Source) -> Contents:
    """The manual tool saves its numbers twice; the second copy is bracketed and has the distortion too."""
    parts = re.split(r"(?m)^ *(Extrinsic|Intrinsic|Distortion):", source.text.partition("json format")[2])
    blocks = dict(zip(parts[1::2], parts[2::2]))
    intrinsics = camera_files.pinhole(blocks, "Intrinsic", "Distortion")
    return Contents(transform(blocks.get("Extrinsic"), "Extrinsic"), intrinsics, f"Extrinsic {AS_WRITTEN}")


FORMATS = (
    Format("ACFR cam_lidar_calibration CSV", _acfr_header, _acfr, camera_files.CAMERA_INFO),
    Format("OpenCalib saved result", lambda source: "* json format *" in source.text, _opencalib_saved),
    Format("OpenCalib extrinsic.txt", lambda source: _OPENCALIB_RESULT.search(source.text), _opencalib_result),
    Format("a bare matrix, as of livox_camera_calib or KITTI-360", _bare_rows, _bare_matrix, camera_files.LIVOX_CAMERA),
)
