"""The joints of a URDF."""

from __future__ import annotations

import textwrap
from functools import partial
from typing import Iterator, Mapping
from xml.sax.saxutils import quoteattr

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.pose import from_quaternion, from_rpy, to_quaternion
from lcc_validator.io.calibrations.frame_files.records import Edit, Link, frame_name, number_words, rpy_near
from lcc_validator.io.calibrations.frame_files.xml_source import Element
from lcc_validator.io.document import numbers

_QUATERNION = "quat_xyzw"  # URDF 1.1 allows it in the place of rpy.


def joints(robot: Element) -> list[Element]:
    """Transmissions and Gazebo's plugins have elements of the same name further down."""
    return [element for element in robot.children if element.tag == "joint"]


def link_of(joint: Element) -> Link:
    name = joint.attributes.get("name", "")
    with blaming(f"the joint {name} (line {joint.line})"):
        parent, child = end_of(joint, "parent"), end_of(joint, "child")
        if not parent or not child:
            raise InputError('it needs a <parent link="..."/> and a <child link="..."/>')
        pose, fixed = pose_of(joint.child("origin")), joint.attributes.get("type") == "fixed"
        return Link(name, parent, child, pose, partial(joint_edits, joint), fixed)


def end_of(joint: Element, which: str) -> str:
    """The frame of its `parent` or its `child`."""
    end = joint.child(which)
    return frame_name(end.attributes.get("link", "")) if end else ""


def pose_of(origin: Element | None) -> np.ndarray:
    if origin and _QUATERNION in origin.attributes:
        return from_quaternion(numbers(origin.attributes[_QUATERNION], _QUATERNION, 4), triple(origin, "xyz"))
    return from_rpy(triple(origin, "rpy"), triple(origin, "xyz"))


def triple(origin: Element | None, name: str) -> np.ndarray:
    """An origin's `xyz` or `rpy`."""
    return numbers(origin.attributes[name], name, 3) if origin and name in origin.attributes else np.zeros(3)


def robot_text(name: str, links: Mapping[tuple[str, str], np.ndarray]) -> str:
    """A URDF of fixed joints, from `T_parent_child` by parent and child."""
    frames = dict.fromkeys(frame for ends in links for frame in ends)
    parts = [f"<link name={quoteattr(frame)}/>\n" for frame in frames]
    parts += [joint_text(f"{child}_joint", parent, child, pose) for (parent, child), pose in links.items()]
    return f'<?xml version="1.0"?>\n<robot name={quoteattr(name)}>\n{textwrap.indent("".join(parts), "  ")}</robot>\n'


def joint_text(name: str, parent: str, child: str, T_parent_child: np.ndarray) -> str:
    ends = f"  <parent link={quoteattr(parent)}/>\n  <child link={quoteattr(child)}/>\n"
    return f'<joint name={quoteattr(name)} type="fixed">\n{ends}  {origin_text(T_parent_child)}\n</joint>\n'


def origin_text(T_parent_child: np.ndarray) -> str:
    return '<origin xyz="{xyz}" rpy="{rpy}"/>'.format(**_values(None, T_parent_child))


def joint_edits(joint: Element, T_parent_child: np.ndarray) -> Iterator[Edit]:
    origin = joint.child("origin")
    yield from origin_edits(origin, origin, T_parent_child) if origin else [joint.prepend(origin_text(T_parent_child))]


def origin_edits(element: Element, old: Element | None, T_parent_child: np.ndarray) -> Iterator[Edit]:
    """For an element with an origin's attributes. `old` has their values as numbers."""
    return (element.set(name, value) for name, value in _values(old, T_parent_child).items())


def _values(old: Element | None, T_parent_child: np.ndarray) -> dict[str, str]:
    values = {"xyz": T_parent_child[:3, 3]}
    if old and _QUATERNION in old.attributes:
        values[_QUATERNION] = to_quaternion(T_parent_child)
    else:
        values["rpy"] = rpy_near(T_parent_child, triple(old, "rpy"))
    return {name: " ".join(number_words(value)) for name, value in values.items()}
