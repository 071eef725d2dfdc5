"""What PCD and PLY files share: a text header, then one record a point as text or as bytes."""

from __future__ import annotations

import io
import os
import warnings
from typing import BinaryIO, Sequence

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.io.point_fields import KNOWN_NAMES, check_point_count

_MAX_HEADER_LINES = 1000
_MAX_LINE_BYTES = 1 << 16


def header_lines(file: BinaryIO, last_word: str) -> list[list[str]]:
    """The words of each line, up to and with the one that starts with `last_word`."""
    lines = []
    for _ in range(_MAX_HEADER_LINES):
        words = file.readline(_MAX_LINE_BYTES).decode("utf-8-sig", "replace").split()
        if words:
            lines.append(words)
            if words[0].upper() == last_word.upper():
                return lines
    raise InputError(f"the header has no {last_word} line: the file is cut short or of another format")


def point_type(columns: Sequence[tuple[str, str, int]]) -> np.dtype:
    """The record of (name, type, count) columns, in which only the fields that we use have names."""
    fields: dict[str, tuple[str, int]] = {}
    offset = 0
    for name, kind, count in columns:
        if count > 0 and name.lower() in KNOWN_NAMES:
            fields.setdefault(name.lower(), (kind, offset))
        offset += np.dtype(kind).itemsize * count
    if not {"x", "y", "z"} <= set(fields):
        raise InputError(f"the cloud needs the fields x, y and z but has {[name for name, _, _ in columns]}")
    formats, offsets = zip(*fields.values())
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": offset})


def read_exactly(file: BinaryIO, size: int) -> bytes:
    """So many bytes, with no memory taken if the file lacks them."""
    left = os.fstat(file.fileno()).st_size - file.tell()
    if size > left:
        raise InputError(f"the file is cut short: its header promises {size:,} bytes of points and {left:,} follow")
    return file.read(size)


def read_binary(file: BinaryIO, columns: Sequence[tuple[str, str, int]], count: int) -> np.ndarray:
    """The next `count` packed records."""
    check_point_count(count)
    point = point_type(columns)
    return np.ndarray((count,), point, read_exactly(file, count * point.itemsize))


def read_text(file: BinaryIO, columns: Sequence[tuple[str, str, int]], count: int, *, to_end: bool) -> np.ndarray:
    """The next `count` lines as records; with `to_end`, they must be the last."""
    check_point_count(count)
    point = point_type(columns)
    names = [name.lower() for name, _, repeats in columns for _ in range(repeats)]
    lines = (line for line in io.TextIOWrapper(file, "utf-8", "replace") if line.strip())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about a file with no points
            table = np.loadtxt((line for _, line in zip(range(count + to_end), lines)), ndmin=2)
    except ValueError as error:
        raise InputError(f"a point is not a line of {len(names)} numbers: {error}") from error
    if len(table) != count:
        raise InputError(
            f"the header promises {count} points but {'more' if len(table) > count else len(table)} follow"
        )
    if count and table.shape[1] != len(names):
        raise InputError(f"the header promises {len(names)} numbers a point but the lines have {table.shape[1]}")
    records = np.empty(count, [(name, point[name]) for name in point.names or ()])
    with np.errstate(all="ignore"):
        for name in point.names or ():
            records[name] = table.reshape(count, len(names))[:, names.index(name)]
    return records
