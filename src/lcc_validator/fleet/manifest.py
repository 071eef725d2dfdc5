"""A list of robots, recordings and calibrations, as CSV or YAML."""

from __future__ import annotations

import csv
import difflib
import io
import os
import re
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

import yaml

from lcc_validator.errors import InputError, blaming
from lcc_validator.io.document import full_path
from lcc_validator.io.lookups import globbed
from lcc_validator.job import Job
from lcc_validator.report.evidence import iso_time
from lcc_validator.settings import PARAMETERS

MAX_BYTES = 2_000_000

_HEADER_LINES, _HEADER_CHARACTERS, _MAX_MERGES = 100, 10_000, 10
_ENTRY = "`- {robot: r1, recording: a.bag}`"
_SELECTION = {"calibration": "calibration_file", "intrinsics": "intrinsics_file", "start": "start_s"}
_SELECTION.update(duration="duration_s", camera="camera", image_topic="image_topic", cloud_topic="cloud_topic")
_SETTINGS = (
    "time_offset",
    "clock_is_exact",
    "image_mask",
    "image_is_rectified",
    "rotation_tolerance",
    "translation_tolerance",
)
COLUMNS = ("robot", "recording", "recorded_at", *_SELECTION, *_SETTINGS)
_PATHS = ("calibration", "intrinsics", "image_mask")
_NUMBERS = ("start", "duration", "time_offset", "rotation_tolerance", "translation_tolerance")
_ALIASES = {
    **dict.fromkeys(("bag", "bags", "recordings", "recording_path", "bag_file", "bag_path"), "recording"),
    **dict.fromkeys(("calib", "calib_file", "calibration_file", "calibration_path"), "calibration"),
    **dict.fromkeys(("robot_id", "robot_name", "vehicle"), "robot"),
    "intrinsics_file": "intrinsics",
}

Row = Mapping[str, str]


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".yaml", ".yml") and path.name != "metadata.yaml"


def read_manifest(path: Path, template: Job) -> tuple[list[Job], list[str]]:
    """A job for each recording, with what its row leaves empty taken from the template; and the columns not used."""
    path, jobs, ignored = full_path(path), [], set()
    with blaming(path):
        text = _text(path)
        for place, row in _yaml_rows(text) if path.suffix.lower() in (".yaml", ".yml") else _csv_rows(text):
            with blaming(place):
                jobs += _jobs(row, path.parent, template)
            ignored |= {name for name in row if row[name]} - set(COLUMNS)
        if not jobs:
            raise InputError("it lists no recording")
    return jobs, sorted(ignored)


def _text(path: Path) -> str:
    with open(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"too large for a manifest (over {MAX_BYTES // 10**6} MB)")
    text = content.decode("utf-8-sig", "replace")
    if "\N{REPLACEMENT CHARACTER}" in text or "\0" in text:
        raise InputError('not UTF-8 text; save it as UTF-8 (in a spreadsheet, as "CSV UTF-8")')
    return text


def _csv_rows(text: str) -> Iterator[tuple[str, Row]]:
    reader, header = _below_header(text)
    line = 0
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if reader.line_num > line + 1 and _holds_rows(cells, header, reader.dialect.delimiter):
                raise InputError(f"line {line + 1}: a cell runs on over later rows; is a closing quote missing?")
            line = reader.line_num
            if not any(cells) or (len(set(header) & set(COLUMNS)) > 1 and list(map(_known, cells)) == header):
                continue
            row = {name: cell for name, cell in zip(header, cells + [""] * len(header)) if name}
            if cells[0].startswith("#") and not re.match(r"#\d", cells[0]):  # `#7` is a robot's name.
                continue
            if any(cell for cell, name in zip(cells, header + [""] * len(cells)) if not name):
                raise InputError(f"line {reader.line_num} has a cell under no column; quote a name that holds a comma")
            yield f"line {reader.line_num}", row
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: not valid CSV: {error}") from error


def _holds_rows(cells: Sequence[str], header: Sequence[str], delimiter: str) -> bool:
    """A note may have several lines, but a stray quote in one would swallow recordings without a word."""
    later_lines = [line for cell in cells for line in cell.split("\n")[1:]]
    return any(line.count(delimiter) >= len(header) - 1 for line in later_lines)


def _below_header(text: str) -> tuple[Any, list[str]]:
    """A reader past the header: the line, and the delimiter, that give the most known columns."""
    lines = io.StringIO(text, newline=None).readlines()
    readings = [
        (number, delimiter, next(csv.reader([line[:_HEADER_CHARACTERS]], delimiter=delimiter, skipinitialspace=True)))
        for number, line in enumerate(lines[:_HEADER_LINES])
        for delimiter in ",;\t|"
    ]
    headers = [reading for reading in readings if "recording" in map(_known, reading[2])]
    if not headers:
        raise InputError("no header names a `recording` column; the first line should be robot,recording,calibration")
    number, delimiter, titles = max(headers, key=lambda reading: len(set(map(_known, reading[2])) & set(COLUMNS)))
    below = ["\n"] * (number + 1) + lines[number + 1 :]
    return csv.reader(below, delimiter=delimiter, skipinitialspace=True), _columns(titles)


def _yaml_rows(text: str) -> Iterator[tuple[str, Row]]:
    """From nodes, which know their line and leave a robot named 007 or `no` as it was typed."""
    for entry in _yaml_entries(text):
        place = f"line {entry.start_mark.line + 1}"
        with blaming(place):
            values = _fields(entry)
            listed = values.pop("recording", None)
            row = {name: _scalar(node) if name in COLUMNS else "unused" for name, node in values.items()}
            several = listed.value if isinstance(listed, yaml.SequenceNode) else [listed]
            recordings = [_scalar(node) if node else "" for node in several]
        yield from ((place, {**row, "recording": recording}) for recording in recordings)


def _yaml_entries(text: str) -> list[yaml.Node]:
    hint = "read as a manifest (a calibration goes with --calibration), it is"
    try:
        root = yaml.compose(text.expandtabs(4), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        said = re.sub(r'(?m)in "<unicode string>",|:\n.*\n *\^', "", str(error))
        raise InputError(f"{hint} not valid YAML: {' '.join(said.split())}") from error
    if isinstance(root, yaml.MappingNode) and [key.value for key, _ in root.value] in (["recordings"], ["robots"]):
        root = root.value[0][1]
    if root and not isinstance(root, yaml.SequenceNode):
        raise InputError(f"{hint} not a list of entries such as {_ENTRY}")
    return root.value if root else []


def _fields(entry: yaml.Node, depth: int = 0) -> dict[str, yaml.Node]:
    """An entry's values by column, over those that it takes from an anchor with `<<`."""
    if not isinstance(entry, yaml.MappingNode) or depth > _MAX_MERGES:
        raise InputError(f"expected an entry such as {_ENTRY}")
    own = [(_scalar(key), node) for key, node in entry.value if key.value != "<<"]
    merged = next((_fields(node, depth + 1) for key, node in entry.value if key.value == "<<"), {})
    return {**merged, **dict(zip(_columns([title for title, _ in own]), (node for _, node in own)))}


def _scalar(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise InputError("a list or a mapping stands where one value belongs")
    return "" if not node.style and node.value in ("~", "null") else str(node.value).strip()


def _known(title: str) -> str:
    name = re.sub(r"[\W_]+", "_", title.lower()).strip("_")
    return _ALIASES.get(name, name)


def _columns(titles: Sequence[str]) -> list[str]:
    """Other columns are welcome, but a mistyped `calibration` would silently have another one judged."""
    names = [_known(title) for title in titles]
    absent = [column for column in COLUMNS if column not in names]
    for title, name in zip(titles, names):
        if name == "" or (name not in COLUMNS and name.startswith(("note", "comment"))):
            continue
        meant = [] if name in COLUMNS else difflib.get_close_matches(name, absent, n=1, cutoff=0.8)
        if meant or (name.startswith("calib") and "calibration" in absent):
            raise InputError(f"unknown column {title!r}; did you mean {(meant or ['calibration'])[0]}?")
        if name in COLUMNS and names.count(name) > 1:
            raise InputError(f"{name} is given twice")
    return names


def _jobs(row: Row, base: Path, template: Job) -> list[Job]:
    # An empty robot is what merged cells leave, and the calibration beside it will have been lost in the same way.
    for name in ("recording", "robot"):
        if not row.get(name, name == "robot"):
            raise InputError(f"no {name} is given; each row needs its own")
    values = {name: _value(name, text, base) for name, text in row.items() if text and name in COLUMNS}
    selection = replace(template.selection, **{to: values[name] for name, to in _SELECTION.items() if name in values})
    settings, refusals = template.settings.updated({name: values[name] for name in _SETTINGS if name in values})
    if refusals:
        raise InputError("; ".join(refusals))
    if "time_offset" in values:
        selection = replace(selection, use_file_time_offset=False)
    labels = {name: values.get(name, "") for name in ("robot", "recorded_at")}
    job = replace(template, selection=selection, settings=settings, **labels)
    return [replace(job, recording=path) for path in _matches(row["recording"], base)]


def _value(name: str, text: str, base: Path) -> Any:
    if "\n" in text:
        raise InputError(f"{name} runs over several lines; is a closing quote missing?")
    if name in _PATHS:
        return str(_path(text, base))
    if name == "robot":
        return " ".join(text.split())  # A pasted no-break space would make a second robot of it.
    if name == "recorded_at":
        return _time(text)
    if name == "clock_is_exact":
        return _switch(name, text)
    if name not in _NUMBERS:
        return text.lower() if name == "image_is_rectified" else text
    try:
        return float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise InputError(f"{name} is {text!r}; write a plain number with a decimal point, such as 0.05") from None


def _switch(name: str, text: str) -> str:
    try:
        return str(PARAMETERS[name].read(text))
    except ValueError:
        raise InputError(f"{name} is {text!r}; write yes, no or auto") from None


def _time(text: str) -> str:
    """Only with the year first, where day and month cannot be mixed up. Spreadsheets write 2024/3/1 6:05."""
    padded = re.sub(r"(?<![\d.])\d(?!\d)", r"0\g<0>", text.replace("/", "-"))
    try:
        time = datetime.fromisoformat(re.sub(r"\s*(Z|UTC)$", "+00:00", padded))
        return iso_time((time if time.tzinfo else time.replace(tzinfo=timezone.utc)).timestamp())
    except (ValueError, OverflowError):
        raise InputError(f"recorded_at is {text!r}; write it as 2024-03-31 or 2024-03-31 22:15") from None


def _path(text: str, base: Path) -> Path:
    """A list made on Windows has backslashes."""
    path = base / os.path.expanduser(text)  # noqa: PTH111 (pathlib raises on an unknown ~user)
    return path if os.path.lexists(path) else base / os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111


def _matches(text: str, base: Path) -> list[Path]:
    """A pattern that matches nothing stays as it is, to be reported as a missing recording."""
    path = _path(text, base)
    if os.path.lexists(path):
        return [path]
    return [base / name for name in globbed(base, text.replace("\\", "/"))] or [path]
