"""The vertices of a PLY file."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import BinaryIO

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.io.point_tables import header_lines, read_binary, read_text

_TYPES = dict(char="i1", uchar="u1", short="i2", ushort="u2", int="i4", uint="u4", float="f4", double="f8")  # noqa: C408
_TYPE_NAMES = {code: name for name, code in _TYPES.items()}
_TYPES.update({np.dtype(code).name: code for code in _TYPE_NAMES})
_BYTE_ORDERS = {"ascii": "<", "binary_little_endian": "<", "binary_big_endian": ">"}


def read(file: BinaryIO) -> np.ndarray:
    """The vertices as records."""
    lines = [words for words in header_lines(file, "end_header") if words[0] not in ("comment", "obj_info")]
    try:
        (magic,), (_, storage, _), (_, element, count), *rest = lines
        properties = list(takewhile(lambda words: words[0] == "property", rest))
        columns = [(name, _BYTE_ORDERS[storage] + _TYPES[kind], 1) for _, kind, name in properties]
    except (ValueError, KeyError) as error:
        raise InputError("the header does not describe vertices made of plain numbers") from error
    if magic != "ply" or element != "vertex" or not re.fullmatch("[0-9]{1,18}", count):
        raise InputError("the header does not start with ply, the format and the vertices")
    if storage == "ascii":
        return read_text(file, columns, int(count), to_end=len(rest) == len(properties) + 1)
    return read_binary(file, columns, int(count))


def header(records: np.ndarray) -> str:
    """What goes before the bytes of these records."""
    properties = (f"property {_TYPE_NAMES[records.dtype[name].str[1:]]} {name}\n" for name in records.dtype.names or ())
    return f"ply\nformat binary_little_endian 1.0\nelement vertex {len(records)}\n{''.join(properties)}end_header\n"


def color_fields(colors_bgr: np.ndarray) -> dict[str, np.ndarray]:
    """The properties by which viewers know a colour."""
    return dict(zip(("red", "green", "blue"), colors_bgr.astype(np.uint8).T[::-1]))
