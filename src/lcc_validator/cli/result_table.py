"""A result as text for the terminal."""

from __future__ import annotations

import textwrap
from typing import Iterator

from lcc_validator.verdict.result import Axis, Result

_ROW = "{:<6} {:>11} {:>11} {:>11} {:>9}  {}"
_WIDTH = 100
_MEANINGS = {
    "pass": "the calibration is right within the tolerances",
    "warn": "the calibration may be off",
    "fail": "the calibration is wrong",
    "inconclusive": "these data cannot tell",
}


def result_table(result: Result) -> str:
    """The six axes, why any is unjudged, the findings, and last the verdict."""
    rows = [_ROW.format("axis", "error", "std", "tolerance", "shift", "status")]
    rows += [_row(name, axis, name in result.asked) for name, axis in result.axes.items()]
    remarks = [textwrap.fill(remark, _WIDTH, subsequent_indent="  ") for remark in _remarks(result)]
    return "\n\n".join("\n".join(part) for part in (rows, remarks, [_verdict_line(result)]) if part)


def _row(name: str, axis: Axis, asked: bool) -> str:
    def figure(value: float | None, sign: str = "") -> str:
        if value is None:
            return "-"
        return f"{value:{sign}.2f} deg" if axis.unit == "deg" else f"{100 * value:{sign}.1f} cm"

    # An unjudged axis has a reading too, but printed beside the others it would be believed.
    judged = axis.status != "unjudged"
    shift = f"{axis.shift_px:.1f} px" if judged else "-"
    figures = figure(axis.error if judged else None, "+"), figure(axis.std), figure(axis.tolerance if judged else None)
    return _ROW.format(name, *figures, shift, axis.status + ("" if asked else " (not asked for)"))


def _remarks(result: Result) -> Iterator[str]:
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
    return f"{result.verdict.upper()}: {_MEANINGS[result.verdict]}{where} ({basis})"
