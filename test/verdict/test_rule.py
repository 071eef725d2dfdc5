import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import AXES
from lcc_validator.verdict.result import Axis, Finding, Result
from lcc_validator.verdict.rule import named_axes, rule
from support.verdicts import RIG


@pytest.mark.parametrize(
    ("error", "std", "status", "tolerance"),
    [
        (0.25, 0.01, "pass", 0.25),
        (-0.26, 0.01, "warn", 0.25),
        (0.5, 0.01, "warn", 0.25),
        (-0.51, 0.01, "fail", 0.25),
        (0.3, 0.2, "pass", 0.6),
        (0.5, 0.2, "unjudged", 0.6),
        (0.7, 0.2, "warn", 0.6),
        (5.0, 0.34, "unjudged", 1.02),
    ],
)
def test_the_rule(error, std, status, tolerance):
    axis = rule("yaw", error, std, 0.25)

    assert (axis.status, axis.tolerance) == (status, pytest.approx(tolerance))
    assert bool(axis.reason) == bool(axis.advice) == (status == "unjudged")


def test_a_doubt_or_an_unknown_uncertainty_leaves_an_axis_unjudged():
    assert rule("x", 1.0, 0.001, 0.05, "its control failed").reason == "its control failed"
    assert rule("x", 0.0, np.nan, 0.05).status == "unjudged"


@pytest.mark.parametrize(
    ("changed", "asked", "forced", "verdict"),
    [
        ({}, AXES, "pass", "pass"),
        ({"x": "unjudged"}, AXES, "pass", "inconclusive"),
        ({"x": "unjudged", "z": "fail"}, AXES[:3], "pass", "pass"),
        ({"x": "unjudged", "yaw": "warn"}, AXES, "pass", "warn"),
        ({"x": "fail", "yaw": "warn"}, AXES, "pass", "fail"),
        ({}, AXES, "warn", "warn"),
        ({"x": "unjudged"}, AXES, "fail", "fail"),
    ],
)
def test_the_verdict_is_the_worst_of_what_was_asked_and_found(changed, asked, forced, verdict):
    axes = {name: Axis(changed.get(name, "pass"), "deg") for name in AXES}

    assert Result(RIG.calibration, axes, asked, (Finding("code", "message", forced),)).verdict == verdict


def test_axes_are_named_as_people_type_them():
    assert named_axes("Yaw, x roll,") == named_axes(["x", "yaw", "roll"]) == ("roll", "yaw", "x")
    for wrong in ("", "yaw,heading"):
        with pytest.raises(InputError, match="the axes are roll"):
            named_axes(wrong)
