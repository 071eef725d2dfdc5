"""One verdict for a bag that was played through the node."""

from __future__ import annotations

from typing import Any


def bag_verdict(reports: list[dict[str, Any]]) -> dict[str, Any]:
    """The last report, unless an earlier failure lasted two verdicts: a mount that moved and moved back is loose."""
    failures = [now for before, now in zip(reports, reports[1:]) if before["verdict"] == now["verdict"] == "fail"]
    return failures[-1] if failures else reports[-1]
