"""A result as text for the terminal."""

from __future__ import annotations

import textwrap
from dataclasses import asdict, replace
from typing import Iterable, Iterator

from lcc_validator.report.result_file import figure, within
from lcc_validator.verdict.refinement import Refinement
from lcc_validator.verdict.result import Axis, Result

_ROW = "{:<6} {:>11} {:>11} {:>11} {:>9}  {}"
_CHANGE_ROW = "{:<6} {:>12}  {:<9} {:>11}  {:<9} {:>9}"
_WIDTH = 100
MEANINGS = {
    "pass": "the calibration is right within the tolerances",
    "warn": "the calibration may be off",
    "fail": "the calibration is wrong",
    "inconclusive": "these data cannot tell",
}


def result_table(result: Result) -> str:
    """The six axes, why any is unjudged, the findings, and last the verdict."""
    rows = [_ROW.format("axis", "error", "std", "tolerance", "shift", "status")]
    rows += [_row(name, axis, name in result.asked) for name, axis in result.axes.items()]
    return joined(rows, remarks_on(result), _verdict_line(result))


def refinement_table(refinement: Refinement) -> str:
    """The six axes before and after, the findings, and last what was done."""
    before, rows = refinement.before, []
    if refinement.after:
        rows.append(_CHANGE_ROW.format("axis", "before", "", "after", "", "std"))
    for name, new in refinement.after.items():
        old = before.axes[name] if refinement.guessed else Axis("", new.unit)
        readings = (text for axis in (old, new) for text in (figure(_reading(axis), axis.unit, "+"), axis.status))
        kept = "  kept as given" * (name in refinement.kept)
        rows.append(_CHANGE_ROW.format(name, *readings, figure(new.std, new.unit)) + kept)
    remarks = remarks_on(replace(before, axes=refinement.after or before.axes))
    outcome = "NOT REFINED" if refinement.calibration is None else "REFINED" if refinement.changed else "UNCHANGED"
    return joined(rows, remarks, f"{outcome}: {refinement.reason}")


def joined(rows: list[str], remarks: Iterable[str], last: str) -> str:
    wrapped = [textwrap.fill(remark, _WIDTH, subsequent_indent="  ") for remark in remarks]
    return "\n\n".join("\n".join(part) for part in (rows, wrapped, [last]) if part)


def _row(name: str, axis: Axis, asked: bool) -> str:
    judged, unit = axis.status != "unjudged", axis.unit
    shift = f"{axis.shift_px:.1f} px" if judged else "-"
    tolerance = figure(axis.tolerance if judged else None, unit)
    figures = figure(_reading(axis), unit, "+"), figure(axis.std, unit), tolerance
    status = ", ".join(filter(None, (axis.status, within(asdict(axis)))))
    return _ROW.format(name, *figures, shift, status + ("" if asked else " (not asked for)"))


def _reading(axis: Axis) -> float | None:
    """An unjudged axis has a reading too, but printed beside the others it would be believed."""
    return None if axis.status == "unjudged" else axis.error


def remarks_on(result: Result) -> Iterator[str]:
    names_by_text: dict[str, list[str]] = {}
    for name in result.asked:
        axis = result.axes[name]
        if axis.reason:
            names_by_text.setdefault(f"{axis.reason}. {axis.advice}", []).append(name)
    yield from (f"{', '.join(names)}: {text}" for text, names in names_by_text.items())
    yield from (f"{finding.code}: {finding.message}" for finding in result.findings)
    yield from result.notes


def _verdict_line(result: Result) -> str:
    flagged = [name for name in result.asked if result.axes[name].status in ("warn", "fail")]
    where = f" on {', '.join(flagged)}" if flagged else ""
    counts = [(result.evidence[noun], noun) for noun in ("frames", "views") if noun in result.evidence]
    basis = ", ".join(f"{count} {noun[:-1] if count == 1 else noun}" for count, noun in counts)
    return f"{result.verdict.upper()}: {MEANINGS[result.verdict]}{where} ({basis})"
