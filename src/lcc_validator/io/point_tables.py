"""What PCD and PLY files share: a text header, then one record a point as text or as bytes."""

from __future__ import annotations

import io
import os
import warnings
from itertools import islice
from typing import BinaryIO, Iterable, Sequence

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
        raise InputError(f"the cloud needs the fields x, y and z but has {[name for name, _, _ in columns]!s:.300}")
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
    table = number_table(io.TextIOWrapper(file, "utf-8", "replace"), len(names), count + to_end)
    if len(table) != count:
        raise InputError(
            f"the header promises {count} points but {'more' if len(table) > count else len(table)} follow"
        )
    records = np.empty(count, [(name, point[name]) for name in point.names or ()])
    with np.errstate(all="ignore"):
        for name in point.names or ():
            records[name] = table[:, names.index(name)]
    return records


def number_table(lines: Iterable[str], columns: int, max_rows: int) -> np.ndarray:
    """The first lines that are neither empty nor comments, as (rows, columns) floats."""
    filled = (line for line in lines if line.strip()[:1] not in "#")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about a file with no rows
            table = np.loadtxt(islice(filled, max_rows), ndmin=2)
    except ValueError as error:
        raise InputError(f"a line is not {columns} numbers: {str(error).partition(';')[0][:120]}") from error
    if table.size and table.shape[1] != columns:
        raise InputError(f"the lines have {table.shape[1]} numbers instead of {columns}")
    return table.reshape(-1, columns)
