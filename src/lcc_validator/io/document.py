"""Small text files of named numbers, read as people and tools save and type them."""

from __future__ import annotations

import io
import math
import os
import re
import textwrap
import unicodedata
from pathlib import Path
from typing import Any, Iterable

import numpy as np
import yaml

from lcc_validator.errors import InputError

MAX_BYTES = 100_000  # Real files take a few kB, and PyYAML needs up to a second for this much.
MAX_ROBOT_BYTES = 10_000_000  # For a whole robot's XML and a data set's JSON table, whose parsers are quick.
_MAX_NUMBERS = 64
_MAX_NESTING = 16
# Room for a long path in one piece, and far less than the line that OpenCV can read.
_COMMENT_COLUMNS = 240
# What word processors, PDFs and web pages put in place of a minus sign or a quote.
_PASTED = str.maketrans("\u2212\u2013\u2018\u2019\u201c\u201d", "--''\"\"", "\u200b\ufeff")


def full_path(path: str | Path) -> Path:
    """The path to name in a message: under roslaunch, a relative one does not start where the user thinks."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (pathlib raises on an unknown ~user)


def read_text(path: Path) -> str:
    """A file's text, with full-width and typographic punctuation made plain."""
    return text_of(read_bytes(path))


def read_bytes(path: Path) -> bytes:
    """No more of a file than shows that it is too large."""
    with open(path, "rb") as file:
        return file.read(MAX_ROBOT_BYTES + 1)


def text_of(content: bytes) -> str:
    """See `read_text`."""
    # Only comments hold other letters than ASCII, so those of a legacy encoding such as GBK may be lost.
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace").read()
    if "\0" in text:
        raise InputError("not UTF-8 text (a binary file, or saved as UTF-16)")
    limit = MAX_ROBOT_BYTES if re.match(r"\s*(<|\[\s*\{)", text) else MAX_BYTES
    if len(content) > limit:
        raise InputError(f"too large for a calibration file (over {limit // 1000} kB)")
    if not text.strip():
        raise InputError("the file is empty")
    text = unicodedata.normalize("NFKC", text).translate(_PASTED)
    return re.sub(r"(?m)^[ \t]*(```|//).*", "", text)  # Code fences and comment lines; line numbers are kept.


class _Loader(yaml.BaseLoader):
    """Ignores tags and leaves every value as text, so that `1e-05` is not typed differently from `1.0e-05`."""

    def fetch_flow_collection_start(self, TokenClass: Any) -> None:
        if self.flow_level >= _MAX_NESTING:  # PyYAML's time grows with the square of the depth.
            raise RecursionError
        super().fetch_flow_collection_start(TokenClass)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        for key, value in node.value:
            if self.construct_object(value, deep) != mapping[key.value]:
                raise InputError(f"line {key.start_mark.line + 1}: {key.value} is given again later with another value")
        return mapping


def parse(text: str) -> dict[str, Any]:
    """The keys and values of YAML, OpenCV's dialect of it, or JSON."""
    if len(text) > MAX_BYTES:
        raise InputError(f"too large for a calibration file (over {MAX_BYTES // 1000} kB)")
    hint = "; are tabs and spaces mixed?" if "\t" in text else ""
    text = textwrap.dedent(re.sub(r"(?m)^ *%YAML.*", "", text.expandtabs(4)))
    text = re.sub(r"(?m)^( *[A-Za-z_][\w.]*:)(?=\S)", r"\1 ", text)  # OpenCV needs no space after a key.
    try:
        documents = [document for document in yaml.load_all(text, _Loader) if document]
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_fault(error) + hint) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError("not YAML or JSON: it holds control characters or is nested too deeply") from error
    if len(documents) > 1:
        raise InputError(f"it holds {len(documents)} documents divided by ---; keep one")
    if not documents or not isinstance(documents[0], dict):
        raise InputError("it holds no `key: value` lines")
    return documents[0]


def _syntax_fault(error: yaml.MarkedYAMLError) -> str:
    parts = ((error.context, error.context_mark), (error.problem, error.problem_mark))
    said = [f"{words} (line {mark.line + 1})" if mark else words for words, mark in parts if words]
    return f"not valid YAML or JSON: {', '.join(said)}"


def lookup(document: Any, *keys: str) -> Any:
    """The value under nested keys, or None."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def numbers(value: Any, name: str, *counts: int) -> np.ndarray:
    """The numbers of a flat or nested list, a line of text or a `rows, cols, data` block, in reading order."""
    if value is None or value == "":
        raise InputError(f"{name} is missing" if value is None else f"{name} has no value (check the indentation)")
    found = np.array(_flatten(value.get("data") if isinstance(value, dict) else value, name))
    if isinstance(value, dict) and "rows" in value and "cols" in value:
        rows, columns = (number(value[key], f"{key} of {name}") for key in ("rows", "cols"))
        if rows * columns != len(found):
            raise InputError(f"{name} is declared {rows:g}x{columns:g} but holds {len(found)} numbers")
    if counts and len(found) not in counts:
        raise InputError(f"{name} holds {len(found)} numbers, not {' or '.join(map(str, counts))}")
    return found


def number(value: Any, name: str) -> float:
    """One finite number."""
    return float(numbers(value, name, 1)[0])


def matrix(value: Any, name: str, *shapes: tuple[int, int]) -> np.ndarray:
    """A matrix of one of the shapes, written row by row."""
    found = numbers(value, name, *(rows * columns for rows, columns in shapes))
    rows, columns = next(shape for shape in shapes if shape[0] * shape[1] == len(found))
    data = value["data"] if isinstance(value, dict) else value
    written = {len(row) for row in data if isinstance(row, list)}
    if isinstance(value, dict) and "cols" in value:
        written.add(int(number(value["cols"], name)))
    if written - {1, columns, len(found)}:
        raise InputError(f"{name} must be {rows} rows of {columns} numbers each")
    return found.reshape(rows, columns)


def image_size(document: Any, width_key: str, height_key: str) -> tuple[int, int] | None:
    """Width and height under two keys; None where both are absent."""
    if all(lookup(document, key) in (None, "") for key in (width_key, height_key)):
        return None
    return as_size(number(lookup(document, key), key) for key in (width_key, height_key))


def as_size(values: Iterable[float]) -> tuple[int, int] | None:
    """Check a width and height. Tools write zeros for a size that they do not know."""
    width, height = values
    if width == height == 0:
        return None
    if min(width, height) < 1 or width % 1 or height % 1:
        raise InputError(f"the image size must be whole, positive numbers, not {width:g}x{height:g}")
    return int(width), int(height)


def number_text(value: float) -> str:
    """The shortest text that reads back exactly, with the point that YAML 1.1 needs to see a number in `1e-05`."""
    return re.sub(r"^(-?\d+)e", r"\1.0e", repr(float(value) + 0.0))


def comment_text(text: str) -> str:
    """A YAML comment that stays one, whatever a file or topic in it is called."""
    escaped = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return textwrap.fill(
        escaped, _COMMENT_COLUMNS, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False
    )


def list_text(rows: np.ndarray, indent: int = 0) -> str:
    """A flat YAML list with a line for each row."""
    lines = (", ".join(map(number_text, row)) for row in np.atleast_2d(rows))
    return "[" + (",\n" + " " * (indent + 1)).join(lines) + "]"


def _flatten(value: Any, name: str, depth: int = 0) -> list[float]:
    if isinstance(value, (str, int, float)):
        return [_to_float(word, name) for word in re.findall(r"[^\s,;\[\]]+", str(value))]
    if not isinstance(value, list) or depth > 2:
        raise InputError(f"{name} must be a list of numbers, or a block with rows, cols and data")
    found: list[float] = []
    for item in value:
        found += _flatten(item, name, depth + 1)
        if max(len(found), len(value)) > _MAX_NUMBERS:
            raise InputError(f"{name} holds more than {_MAX_NUMBERS} numbers")
    return found


def _to_float(word: str, name: str) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{name} holds {word[:30]!r}, which is not a finite number")
    return value
