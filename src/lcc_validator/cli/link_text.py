"""The links that `lcc refine` and `lcc convert` have changed, for the terminal and for JSON."""

from __future__ import annotations

import argparse
from typing import Any, Iterable, Iterator

from lcc_validator.geometry.pose import to_quaternion, to_rpy
from lcc_validator.io.calibrations.frame_files.records import Link
from lcc_validator.io.calibrations.frame_files.urdf import origin_text


def add_joint_flag(parser: argparse._ActionsContainer) -> None:
    about = "the joint, or the child frame of the link, that is to change (default: the sensor's own mount)"
    parser.add_argument("--joint", metavar="NAME", action="append", default=[], help=about)


def link_lines(links: Iterable[Link]) -> Iterator[str]:
    for link in links:
        named = f" ({link.name})" * (link.name != link.child)
        yield f"{link.parent} to {link.child}{named} becomes\n  {origin_text(link.T_parent_child)}"


def link_json(link: Link) -> dict[str, Any]:
    pose = link.T_parent_child
    numbers = {"xyz": pose[:3, 3].tolist(), "rpy": to_rpy(pose).tolist(), "quaternion": to_quaternion(pose).tolist()}
    return {"name": link.name, "parent": link.parent, "child": link.child, **numbers}
