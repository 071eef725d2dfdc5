"""A xacro file: expanded by ROS's own tool, and edited where a joint's numbers stand in it."""

from __future__ import annotations

import shutil
import subprocess
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable, Iterable, Sequence

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.io.calibrations.frame_files import urdf
from lcc_validator.io.calibrations.frame_files.records import Edit, FrameFile
from lcc_validator.io.calibrations.frame_files.xml_source import Element, parse_xml

_TIMEOUT_S = 60  # The largest robots take a few seconds.


def needs_expanding(robot: Element) -> bool:
    """A URDF that xacro has made still names its namespace, and may have `$(find ...)` in a mesh's path."""
    in_joints = (element for joint in urdf.joints(robot) for element in (joint, *joint.descendants()))
    has_expressions = any("$" in value for element in in_joints for value in element.attributes.values())
    return has_expressions or any(element.tag.startswith("xacro:") for element in robot.descendants())


def read_xacro(path: Path, content: bytes, source: Element) -> FrameFile:
    text = _xacro(path)
    joints = urdf.joints(parse_xml(text))
    expanded = FrameFile(path, text, list(map(urdf.link_of, joints)))
    included = tuple(path.parent / name for name in _xacro(path, "--deps").decode(errors="replace").split())
    written, uses = list(source.descendants()), Counter(_words(joint.child("origin"), "xyz") for joint in joints)
    links = [
        replace(link, edits_for=_editor(joint, written, uses[_words(joint.child("origin"), "xyz")] == 1))
        for joint, link in zip(joints, expanded.links)
    ]
    return FrameFile(path, content, links, included, expanded)


def _editor(joint: Element, written: Sequence[Element], unique: bool) -> Callable[[np.ndarray], Iterable[Edit]] | None:
    """The source has the joint under its child's name, or hands its `xyz` to a macro, if no other has the same."""
    origin, child = joint.child("origin"), urdf.end_of(joint, "child")
    named = [each for each in written if each.tag == "joint" and urdf.end_of(each, "child") == child]
    if len(named) == 1 and (own := named[0].child("origin")):
        return partial(urdf.origin_edits, own, origin)
    if len(named) == 1 and origin is None:
        return partial(urdf.joint_edits, named[0])
    xyz, rpy = _words(origin, "xyz"), _words(origin, "rpy")
    holders = [each for each in written if unique and xyz and _words(each, "xyz") == xyz]
    # A macro may do anything with its arguments, so they count only if they come out as they went in.
    if len(holders) == 1 and (holders[0].tag == "origin" or (rpy and _words(holders[0], "rpy") == rpy)):
        return partial(urdf.origin_edits, holders[0], origin)
    return None


def _words(element: Element | None, attribute: str) -> tuple[str, ...]:
    return tuple(element.attributes.get(attribute, "").split()) if element else ()


def _xacro(path: Path, *options: str) -> bytes:
    program = shutil.which("xacro")
    if program is None:
        raise InputError("it is xacro, and ROS's xacro is not on the PATH; source your workspace, or give the URDF")
    try:
        done = subprocess.run([program, *options, str(path)], cwd=path.parent, capture_output=True, timeout=_TIMEOUT_S)
    except subprocess.TimeoutExpired as error:
        raise InputError(f"xacro had not expanded it after {_TIMEOUT_S} s") from error
    if done.returncode:
        raise InputError(f"xacro cannot expand it: {' '.join(done.stderr.decode(errors='replace').split())[:400]}")
    return done.stdout
