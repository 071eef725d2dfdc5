"""Testing the check itself: on the same data, the candidate must pass and a copy that is made wrong must fail."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Mapping

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES, UNITS, inverted, perturbed
from lcc_validator.limits import SEARCH_RANGE
from lcc_validator.settings import Settings
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.rule import floors, named_axes

KNOWN_BAD = "yaw=5,x=0.25"

_TERM = re.compile(r"([a-z]+)[=:]([-+]?(?:\d+\.?\d*|\.\d+))(deg|cm|m)?")


@dataclass(frozen=True)
class Decision:
    verdict: str
    """`pass`, `fail` or `inconclusive`."""
    reason: str


def declared_error(text: str, settings: Settings) -> dict[str, float]:
    """The known-bad's error, in degrees and metres, from such as `yaw=5,x=25cm`."""
    declared: dict[str, float] = {}
    for term in re.sub(r"\s", "", text.lower()).split(","):
        match = _TERM.fullmatch(term)
        if not match or match[1] in declared:
            raise InputError(f"{term!r} does not fit; name each axis once, as in {KNOWN_BAD}")
        at = AXES.index(named_axes(match[1])[0])
        unit, size = UNITS[at], float(match[2]) / (100 if match[3] == "cm" else 1)
        if match[3] and (match[3] == "deg") != (unit == "deg"):
            raise InputError(f"{match[1]} is not measured in {match[3]}")
        if abs(size) <= 2 * floors(settings)[at]:
            raise InputError(f"{size:g} {unit} on {match[1]} is within twice the tolerance, so it is not meant to fail")
        if abs(size) > (searched := getattr(SEARCH_RANGE, unit)):
            raise InputError(f"{size:g} {unit} on {match[1]} is beyond the {searched:g} {unit} searched")
        declared[match[1]] = size
    return declared


def known_bad(stored: Calibration, declared: Mapping[str, float], *, rectified: bool) -> Calibration:
    """The stored calibration, off by the declared error in the axes of the camera that the images show."""
    seen = stored.for_images(rectified=rectified).T_camera_lidar
    wrong = perturbed(seen, np.array([declared.get(name, 0.0) for name in AXES]))
    return replace(stored, T_camera_lidar=stored.T_camera_lidar @ inverted(seen) @ wrong)


def decide(candidate: Result, wrong: Result, declared: Mapping[str, float]) -> Decision:
    """Only the declared axes count: a known-bad that fails on another was rejected by luck."""
    failed, passed, unjudged = (
        [name for name in declared if wrong.axes[name].status == status] for status in ("fail", "pass", "unjudged")
    )
    # Where the candidate is itself off, the declared error may have put it right.
    missed = [name for name in passed if candidate.axes[name].status not in ("warn", "fail")]
    if failed:
        trial = f"the known-bad fails on {_listed(failed)}"
        trial += f" ({_listed(unjudged)} could not be judged)" if unjudged else ""
    elif len(unjudged) == len(declared):
        trial = f"the known-bad's {_listed(unjudged)} could not be judged"
    else:
        trial = "the known-bad does not clearly fail"

    if candidate.verdict == "fail":
        return Decision("fail", f"the candidate fails; {trial}")
    if missed:
        return Decision("fail", f"the known-bad passes on {_listed(missed)}, so a pass on these data proves nothing")
    if candidate.verdict != "pass":
        state = "gets a warning" if candidate.verdict == "warn" else "cannot be judged in full"
        return Decision("inconclusive", f"the candidate {state}; {trial}")
    if failed:
        return Decision("pass", f"the candidate passes, and {trial}")
    return Decision("inconclusive", f"the candidate passes, but {trial}")


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
