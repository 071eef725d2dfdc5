"""PCL's point cloud format.

Not through pypcd4, which rejects the `COUNT 0` of real files and tabs in text, and needs a newer NumPy than Noetic's.
"""

from __future__ import annotations

import struct
from typing import BinaryIO, Sequence

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.io.point_fields import check_point_count
from lcc_validator.io.point_tables import header_lines, point_type, read_binary, read_exactly, read_text

# LZF's longest back reference spends 3 bytes on 264.
_MAX_LZF_RATIO = 88
_TYPES = {"f2", "f4", "f8", *(f"{kind}{size}" for kind in "iu" for size in "1248")}


def read(file: BinaryIO) -> np.ndarray:
    """The points as records."""
    entries = {words[0].upper(): words[1:] for words in header_lines(file, "DATA")}
    columns, count = _layout(entries)
    storage = "".join(entries["DATA"][:1]).lower()
    if storage == "ascii":
        return read_text(file, columns, count, to_end=True)
    if storage == "binary":
        return read_binary(file, columns, count)
    if storage == "binary_compressed":
        return _read_compressed(file, columns, count)
    raise InputError(f"DATA is {storage!r:.40}, not ascii, binary or binary_compressed")


def header(records: np.ndarray) -> str:
    """What goes before the bytes of these records."""
    names = records.dtype.names or ()
    return (
        f"VERSION 0.7\nFIELDS {' '.join(names)}\n"
        f"SIZE {' '.join(str(records.dtype[name].itemsize) for name in names)}\n"
        f"TYPE {' '.join(records.dtype[name].kind.upper() for name in names)}\n"
        f"COUNT {' '.join('1' for _ in names)}\n"
        f"WIDTH {len(records)}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {len(records)}\nDATA binary\n"
    )


def color_fields(colors_bgr: np.ndarray) -> dict[str, np.ndarray]:
    """PCL packs a colour into the bytes of one float."""
    packed = np.zeros((len(colors_bgr), 4), np.uint8)
    packed[:, :3] = colors_bgr
    return {"rgb": packed.view("<f4")[:, 0]}


def _layout(entries: dict[str, list[str]]) -> tuple[list[tuple[str, str, int]], int]:
    try:
        names, kinds, sizes = entries["FIELDS"], entries["TYPE"], entries["SIZE"]
        repeats = [int(word) for word in entries.get("COUNT", ["1"] * len(names))]
        types = [f"{kind.lower()}{int(size)}" for kind, size in zip(kinds, sizes)]
        if "POINTS" in entries:
            count = int(entries["POINTS"][0])
        else:
            count = int(entries["WIDTH"][0]) * int(entries.get("HEIGHT", ["1"])[0])
    except KeyError as error:
        raise InputError(f"the header has no {error.args[0]} line") from error
    except (ValueError, IndexError) as error:
        raise InputError(f"the header is malformed: {error!s:.120}") from error
    if not len(names) == len(kinds) == len(sizes) == len(repeats):
        raise InputError("the header's FIELDS, SIZE, TYPE and COUNT differ in length")
    if count < 0 or not _TYPES.issuperset(types) or not all(0 <= n < 1 << 16 for n in repeats):
        raise InputError("the header holds an impossible TYPE, COUNT or POINTS")
    return [(name, f"<{kind}", repeat) for name, kind, repeat in zip(names, types, repeats)], count


def _read_compressed(file: BinaryIO, columns: Sequence[tuple[str, str, int]], count: int) -> np.ndarray:
    """One LZF block, in which each field's values lie together."""
    check_point_count(count)
    packed_size, size = struct.unpack("<II", read_exactly(file, 8)) if count else (0, 0)
    point = point_type(columns)
    if size != count * point.itemsize:  # PCL leaves the padding out, though other writers keep it.
        point = point_type([column for column in columns if column[0] != "_"])
    if size != count * point.itemsize or size > _MAX_LZF_RATIO * packed_size:
        raise InputError(f"the header's {count} points do not fit the compressed block of {size:,} bytes")
    data = _decompress(read_exactly(file, packed_size), size) if count else b""
    records = np.empty(count, [(name, point[name]) for name in point.names or ()])
    for name, (kind, offset, *_) in (point.fields or {}).items():
        records[name] = np.ndarray((count,), kind, data, offset * count)
    return records


def _decompress(packed: bytes, size: int) -> bytes:
    try:
        import lzf
    except ImportError as error:
        raise InputError("reading a compressed PCD file needs: pip install python-neo-lzf") from error
    try:
        data = lzf.decompress(packed, size)
    except ValueError:
        data = None
    if data is None or len(data) != size:
        raise InputError("the compressed points are damaged")
    return bytes(data)
