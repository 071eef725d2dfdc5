"""The findings for an offset between the clocks, proven or merely possible."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lcc_validator.alignment.estimate import Estimate
from lcc_validator.alignment.model import CLOCK
from lcc_validator.alignment.model_selection import mean_twist, rules_out_offset
from lcc_validator.geometry.pose import AXES
from lcc_validator.settings import Settings
from lcc_validator.verdict.result import Finding, Result
from lcc_validator.verdict.statistics import error_per_s

_LONGEST_OFFSET_S = 0.35  # As far as offsets are searched for.


def clock_finding(found: Estimate, settings: Settings) -> Finding:
    """For an offset that changes of speed or heading have told apart from any extrinsic."""
    offset, remedy, details = _described(found, found.best.value(CLOCK), settings)
    message = f"{offset.capitalize()}, and the axes are read with that corrected: {remedy}."
    return Finding("time_offset", message, "warn", details={**details, "separable": True})


def with_steady_motion(result: Result, found: Estimate, settings: Settings) -> Result:
    """Where an offset would explain an error just as well as the extrinsic does, say both.

    It is a finding if the offset could be all that is wrong, and a note if another axis would fail anyway.
    """
    judged = {name: axis for name, axis in result.axes.items() if axis.status != "unjudged"}
    if not result.alarms:
        return result
    error, tolerance = np.array([(axis.error, axis.tolerance) for axis in judged.values()]).T
    per_s = error_per_s(found.best.pose, mean_twist(found.objective))[[name in judged for name in AXES]]
    offset_s = float(np.linalg.lstsq((per_s / tolerance)[:, None], error / tolerance, rcond=None)[0][0])
    before, after = np.abs(error) / tolerance, np.abs(error - offset_s * per_s) / tolerance
    cleared = [name for name, was, now in zip(judged, before, after) if was > 1 and now < min(was / 2, 1)]
    spoils_another = ((after > 1) & (before <= 1)).any()
    if not cleared or spoils_another or abs(offset_s) > _LONGEST_OFFSET_S or rules_out_offset(found, offset_s):
        return result
    offset, remedy, details = _described(found, offset_s, settings)
    sizes = " and ".join(f"{name} is {judged[name].size} off" for name in cleared)
    message = (
        f"Either {sizes}, or {offset} ({remedy}): at so steady a motion the two look the same, so record while "
        "standing or through turns."
    )
    if (after > 2).any():
        return replace(result, notes=(*result.notes, message))
    details = {**details, "separable": False, "axes": cleared}
    return result.with_findings(Finding("time_offset", message, "warn", details=details))


def _described(found: Estimate, offset_s: float, settings: Settings) -> tuple[str, str, dict[str, object]]:
    """The offset and its remedy in words, and their figures."""
    exposed = f"the images are exposed {1000 * abs(offset_s):.0f} ms {'later' if offset_s > 0 else 'earlier'} than"
    if all(frame.sweep.stamped_exposure_s is None for frame in found.objective.frames):
        remedy = "time_offset can make up for that only with per-point times and stamps on one clock"
        return f"{exposed} the sweep passes the camera's axis", remedy, {"offset_s": offset_s, "time_offset": None}
    setting = settings.time_offset + offset_s
    details: dict[str, object] = {"offset_s": offset_s, "time_offset": setting}
    return f"{exposed} their stamps say", f"set time_offset to {setting:.3f}", details
