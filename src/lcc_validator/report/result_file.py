"""Result JSON, of this release or an earlier one."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any, Callable, Dict

from lcc_validator.errors import InputError, blaming
from lcc_validator.io.output_kinds import json_kind
from lcc_validator.verdict.result import FORMAT_VERSION, VERDICTS

Record = Dict[str, Any]
"""One result as its JSON has it, or the error that stands in its place in a batch."""

SCHEMA = Path(__file__).with_name("result.schema.json")
RESULT = "result.json"
RESULT_JSON = json_kind(
    "the result of a check",
    ("format_version", "verdict", "axes", "findings"),
    ("format_version", "verdict", "error", "recording"),
    ("format_version", "verdict", "cameras", "notes"),
)
WORST_FIRST = ("fail", "error", "warn", "inconclusive", "pass")

_LABELS = ("recording", "robot", "recorded_at", "page", "page_later")


def read_result(path: Path | str) -> Record:
    """The result in a file that `lcc check` wrote for one recording."""
    with blaming(path):
        try:
            record = json.loads(Path(path).read_bytes())
        except ValueError as error:
            raise InputError(f"not JSON: {error}") from error
        version = record.get("format_version") if isinstance(record, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(f"its format version is {version}, and this lcc reads up to {FORMAT_VERSION}")
        if not isinstance(version, int) or record.get("verdict") not in (
            WORST_FIRST if "cameras" in record else VERDICTS
        ):
            raise InputError("not the result of one check")
        return record


def camera_records(record: Record) -> list[Record]:
    """A rig's result for each camera, labelled as the rig's is; any other record is its own only one."""
    if "cameras" not in record:
        return [record]
    labels: Record = {key: record[key] for key in _LABELS if key in record}
    return [{**own, **labels, "moved": _blamed(record, own)} for own in record["cameras"].values()]


def _blamed(rig: Record, own: Record) -> list[dict[str, Any]]:
    """Of a rig's moved sensors, those of one of its pairs."""
    return [moved for moved in rig["moved"] if moved["sensor"] in (own["camera"], own["lidar"])]


def error_record(message: str) -> Record:
    return {"format_version": FORMAT_VERSION, "verdict": "error", "error": message}


def judged_axes(record: Record) -> dict[str, dict[str, Any]]:
    """The axes that were asked for and could be judged. The readings of others are not to be believed."""
    axes: dict[str, dict[str, Any]] = record.get("axes", {})
    return {name: axes[name] for name in record.get("asked", axes) if axes[name]["status"] != "unjudged"}


def excess(axis: dict[str, Any]) -> float:
    """A judged axis's error, in tolerances."""
    return abs(axis["error"]) / axis["tolerance"]


def severity(record: Record) -> tuple[int, float]:
    """Sorts the worst first: by verdict, then by the axis that is furthest out."""
    return WORST_FIRST.index(record["verdict"]), -max(map(excess, judged_axes(record).values()), default=0.0)


def figure(value: float | None, unit: str, sign: str = "") -> str:
    """Degrees, or metres as centimetres."""
    if value is None:
        return "-"
    # Adding zero turns the -0.0 of rounding into 0.0.
    return f"{round(value, 2) + 0.0:{sign}.2f} deg" if unit == "deg" else f"{round(100 * value, 1) + 0.0:{sign}.1f} cm"


def within(axis: dict[str, Any]) -> str:
    """An unjudged axis's bound in words, rounded up; empty if it has none."""
    bound = axis.get("bound")
    if bound is None:
        return ""
    return (
        f"within {math.ceil(10 * bound) / 10:g} deg" if axis["unit"] == "deg" else f"within {math.ceil(100 * bound)} cm"
    )


def gist(record: Record, number: Callable[..., str] = figure, cause: Callable[[str], str] = str) -> str:
    """In one line, what stands between a result and `pass`. The functions spell a figure and a finding's code."""
    if record["verdict"] == "error":
        named = f"{record['recording']}: "  # It stands beside the line.
        return str(record["error"][len(named) :] if record["error"].startswith(named) else record["error"])
    judged = judged_axes(record)
    flagged = sorted((name for name in judged if judged[name]["status"] != "pass"), key=lambda n: -excess(judged[n]))
    parts = [cause(code) for code in dict.fromkeys(finding["code"] for finding in record["findings"])]
    parts += [f"{name} {number(judged[name]['error'], judged[name]['unit'], '+')}" for name in flagged]
    parts += ["the LiDAR has moved" for moved in record.get("moved", ()) if moved["kind"] == "lidar"]
    unjudged = [name for name in record["asked"] if name not in judged]
    return "; ".join(parts + [f"{', '.join(unjudged) if judged else 'all axes'} unjudged"] * bool(unjudged))
