"""The finding for a mount that moved during the recording."""

from __future__ import annotations

from dataclasses import asdict

from lcc_validator.verdict.result import Finding, Result


def changed_finding(earlier: Result, at_s: float | None, frame: str) -> Finding:
    """`earlier` is the verdict on the stretch before the change, and `frame` names the first after it."""
    flagged = [f"{name} {axis.size}" for name, axis in earlier.axes.items() if name in earlier.alarms]
    before = f"was off ({', '.join(flagged)})" if flagged else "showed no error"
    message = (
        f"The mount moved {_when(at_s, frame)}. Before that the calibration {before}; the axes are those of the frames "
        "since. Check that the sensors are tight."
    )
    axes = {name: asdict(axis) for name, axis in earlier.axes.items()}
    return Finding("calibration_changed", message, "warn", details={"at_s": at_s, "frame": frame, "earlier_axes": axes})


def lost_finding(at_s: float | None, frame: str) -> Finding:
    """For frames at the end that fit no pose, so that nothing is known of the mount since."""
    message = (
        f"The edges stop lining up {_when(at_s, frame)}, and no other pose fits them: the mount moved far, or the view "
        "was lost. The axes are those of the frames before, so record again."
    )
    return Finding("poor_scene", message, "inconclusive", details={"at_s": at_s, "frame": frame})


def _when(at_s: float | None, frame: str) -> str:
    return f"at frame {frame}" if at_s is None else f"at {at_s:.1f} s"
