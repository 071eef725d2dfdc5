"""The node's private parameters at launch."""

from __future__ import annotations

from typing import Any, Mapping

import rospy

from lcc_validator.errors import InputError, blaming
from lcc_validator.io.calibrations.loader import time_offset_of
from lcc_validator.io.settings_file import settings_in
from lcc_validator.settings import NO_NUDGE, PARAMETERS, STARTUP_PARAMETERS, TICKS, Parameter, Settings

FILE_TIME_OFFSET = "calibration_time_offset"
"""The node leaves the calibration's own offset here, so that a restart can tell it from one that the user set."""

# The launch file hands the settings file over as text, since rosparam cannot load a dump.
_SETTINGS_TEXT = "settings_text"


def parameters_at_launch() -> tuple[dict[str, str], Settings]:
    """The start-up parameters and the settings. One that is set on the parameter server overrides the settings file."""
    on_server = rospy.get_param("~", {})
    in_file = {}
    if _SETTINGS_TEXT in on_server:
        rospy.delete_param(f"~{_SETTINGS_TEXT}")
        with blaming("settings_file"):
            in_file = settings_in(_substituted(on_server.pop(_SETTINGS_TEXT)))
    given = {**in_file, **on_server}
    for name in sorted(
        given.keys() - {*PARAMETERS, *STARTUP_PARAMETERS, *(tick.name for tick in TICKS), FILE_TIME_OFFSET}
    ):
        rospy.logwarn("%s is no parameter of this node and is ignored", name)

    names = {name: _read(item, given.get(name, "")) or item.default for name, item in STARTUP_PARAMETERS.items()}
    for name in in_file.keys() & names.keys():
        rospy.set_param(f"~{name}", names[name])
    values = {name: _read(item, given[name]) for name, item in PARAMETERS.items() if name in given}
    if "time_offset" not in values or values["time_offset"] == given.get(FILE_TIME_OFFSET):
        values["time_offset"] = time_offset_of(names["calibration_file"], names["camera"])
    if nudged := [name for name in NO_NUDGE if values.get(name)]:
        rospy.logwarn("%s is not applied: nudges start at zero, and save_calibration keeps one", ", ".join(nudged))
    settings, refusals = Settings().updated(clamped({**values, **NO_NUDGE}))
    if refusals:
        raise InputError("; ".join(refusals))
    return names, settings


def clamped(values: Mapping[str, Any]) -> dict[str, Any]:
    """The settings among these values, each brought into its range with a line in the log."""
    return {name: _clamped(name, values[name]) for name in PARAMETERS if name in values}


def _read(parameter: Parameter, value: Any) -> Any:
    try:
        return parameter.read(value)
    except ValueError as error:
        raise InputError(f"{parameter.name} = {value!r} cannot be read: {error}") from error


def _clamped(name: str, value: Any) -> Any:
    limits = PARAMETERS[name].limits
    if limits is None or type(value) not in (int, float) or not (value < limits[0] or value > limits[1]):
        return value
    nearest = limits[value > limits[1]]
    rospy.logwarn("%s = %g is clamped to %g: its range is %g to %g", name, value, nearest, *limits)
    return nearest


def _substituted(text: str) -> str:
    """With `$(find pkg)` and the like put in, as rosparam does in a launch file."""
    if "$(" not in text:
        return text
    from roslaunch.substitution_args import resolve_args  # Too slow an import for every start.

    try:
        return str(resolve_args(text))
    except Exception as error:  # roslaunch and rospkg each raise their own.
        raise InputError(f"a $(...) in it cannot be put in: {' '.join(str(error).splitlines()[:1])}") from error
