"""A file's links, each of which knows where its numbers stand."""

from __future__ import annotations

import codecs
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Mapping, NamedTuple, Sequence

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import to_quaternion, to_rpy
from lcc_validator.io.calibrations.tf_tree import LinkSample, TfTree

_DECIMALS = 6  # A micrometre and a microradian.


class Edit(NamedTuple):
    """New text for a stretch of a file's bytes."""

    start: int
    end: int
    text: str


@dataclass(frozen=True, eq=False)
class Link:
    """The pose of a child frame in its parent."""

    name: str
    """Of the joint or the node; else that of the child."""
    parent: str
    child: str
    T_parent_child: np.ndarray
    edits_for: Callable[[np.ndarray], Iterable[Edit]] | None
    """What gives it another pose; None where its numbers do not stand in the file itself."""
    fixed: bool = True


@dataclass(frozen=True, eq=False)
class FrameFile:
    """A file of frames, as it was read."""

    path: Path
    content: bytes
    links: Sequence[Link]
    included: tuple[Path, ...] = ()
    expanded: FrameFile | None = None
    """For xacro: the URDF that it stands for."""

    @property
    def is_xml(self) -> bool:
        return self.content.lstrip(codecs.BOM_UTF8).lstrip().startswith(b"<")

    def written_as(self, output: Path) -> FrameFile:
        """A xacro file's copy is the expanded robot, if it is to be called a URDF and the file itself is not."""
        return self.expanded if self.expanded and output.suffix == ".urdf" != self.path.suffix else self

    def tree(self) -> TfTree:
        tree, children = TfTree(name=str(self.path)), set()
        for link in self.links:
            if link.child in children:
                raise InputError(f"the frame {link.child} is placed twice, and tf allows it one parent")
            children.add(link.child)
            pose = (*link.T_parent_child[:3, 3].tolist(), *to_quaternion(link.T_parent_child).tolist())
            sample = LinkSample(link.parent, link.child, 0.0, pose)
            if link.fixed:
                tree.add_sample(sample, static=True)
            else:
                tree.add_odometry(sample)
        return tree

    def with_poses(self, by_child: Mapping[str, np.ndarray]) -> bytes:
        """The file byte for byte, apart from the numbers of these links."""
        edits: list[Edit] = []
        for link in self.links:
            if link.child in by_child:
                assert link.edits_for is not None
                edits += link.edits_for(by_child[link.child])
        content = self.content
        for start, end, text in sorted(edits, reverse=True):
            content = content[:start] + text.encode() + content[end:]
        return content


def frame_name(text: str) -> str:
    """tf2 drops the leading slash of older files."""
    return text.strip().lstrip("/")


def number_words(values: Iterable[float]) -> list[str]:
    """With a point, so that YAML sees no integer."""
    return [np.format_float_positional(round(value, _DECIMALS) + 0.0, trim="0") for value in values]


def rpy_near(transform: np.ndarray, old_rpy: Sequence[float] | np.ndarray) -> np.ndarray:
    """Of all the angles that give this rotation, those that look most like the user's own."""
    roll, pitch, yaw = to_rpy(transform)
    both = np.array([[roll, pitch, yaw], [roll + np.pi, np.pi - pitch, yaw + np.pi]])
    changes = (both - old_rpy + np.pi) % (2 * np.pi) - np.pi
    return np.asarray(old_rpy + changes[np.abs(changes).sum(1).argmin()])
