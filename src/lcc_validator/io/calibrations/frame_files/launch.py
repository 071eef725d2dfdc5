"""The static_transform_publisher nodes of a launch file, of ROS 1 or of ROS 2."""

from __future__ import annotations

import re
import shlex
from functools import partial
from typing import Iterable, Iterator, Mapping, Sequence
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.pose import from_quaternion, from_rpy, to_quaternion
from lcc_validator.io.calibrations.frame_files.records import Edit, Link, frame_name, number_words, rpy_near
from lcc_validator.io.calibrations.frame_files.xml_source import Element
from lcc_validator.io.document import number

_PUBLISHER = "static_transform_publisher"
_XYZ = ("x", "y", "z")
_RPY: tuple[str, ...] = ("roll", "pitch", "yaw")
_QUATERNION: tuple[str, ...] = ("qx", "qy", "qz", "qw")
_FRAMES = ("frame-id", "child-frame-id")
# By the count of the words. The angles come with yaw first.
_BY_PLACE = {8: (*_XYZ, *_RPY[::-1], *_FRAMES), 9: (*_XYZ, *_QUATERNION, *_FRAMES)}
_ARGUMENT = re.compile(r"\$\((?:arg|var)\s+([^\s()]+)\s*\)")
_WORD = re.compile(rb"(?:\$\([^)]*\)|\S)+")
_MAX_VALUE_LENGTH = 10_000  # Arguments that are made of others could double with each.


def links_in(launch: Element) -> list[Link]:
    """Those that start when every argument has its default. Included files are not followed."""
    return list(_links(launch, {}))


def launch_text(links: Iterable[Link]) -> str:
    """A launch file that publishes these links."""
    lines = ["<launch>"]
    for link in links:
        pose = [*link.T_parent_child[:3, 3], *to_quaternion(link.T_parent_child)]
        name = re.sub(r"[^A-Za-z0-9]+", "_", f"tf_{link.child}")
        words = shlex.join([*number_words(pose), link.parent, link.child])
        if "$(" in words:  # roslaunch would run it, however it is quoted.
            raise InputError(f"{link.parent!r} or {link.child!r} cannot be the name of a frame in a launch file")
        lines.append(f'  <node pkg="tf2_ros" type="{_PUBLISHER}" name="{name}"\n        args={quoteattr(words)}/>')
    return "\n".join([*lines, "</launch>\n"])


def _links(group: Element, arguments: dict[str, str]) -> Iterator[Link]:
    for element in group.children:
        attributes = element.attributes
        if element.tag in ("arg", "let") and not {"if", "unless"} & attributes.keys():
            if (value := attributes.get("value", attributes.get("default"))) is not None:
                arguments[attributes.get("name", "")] = _substituted(value, arguments)[:_MAX_VALUE_LENGTH]
        elif any(map(_publishes, (element, *element.descendants()))):
            with blaming(f"line {element.line}"):
                if not _is_on(element, arguments):
                    continue
                if _publishes(element):
                    yield _link(element, _resolved(attributes.get("args", ""), arguments).split())
            yield from _links(element, dict(arguments))


def _publishes(element: Element) -> bool:
    return element.tag == "node" and _PUBLISHER in (element.attributes.get("type"), element.attributes.get("exec"))


def _is_on(element: Element, arguments: Mapping[str, str]) -> bool:
    def holds(name: str, default: str) -> bool:
        return _resolved(element.attributes.get(name, default), arguments).strip().lower() in ("true", "1")

    return holds("if", "true") and not holds("unless", "false")


def _substituted(text: str, arguments: Mapping[str, str]) -> str:
    return _ARGUMENT.sub(lambda match: arguments.get(match[1], match[0]), text)


def _resolved(text: str, arguments: Mapping[str, str]) -> str:
    text = _substituted(text, arguments)
    if unknown := re.search(r"\$\([^)]*\)?", text):
        raise InputError(f"{unknown[0][:60]} has no value here; only arguments with a plain default are filled in")
    return text


def _link(node: Element, words: list[str]) -> Link:
    places = _places(words, node.attributes.get("pkg") == "tf")
    values = {name: number(words[at], name) for name, at in places.items() if name not in _FRAMES}
    xyz = [values.get(name, 0.0) for name in _XYZ]
    if values.keys().isdisjoint(_QUATERNION):
        pose = from_rpy([values.get(name, 0.0) for name in _RPY], xyz)
    else:
        pose = from_quaternion([values.get(name, float(name == "qw")) for name in _QUATERNION], xyz)
    parent, child = (frame_name(words[places[name]]) for name in _FRAMES)
    return Link(node.attributes.get("name", child), parent, child, pose, partial(_edits, node, words, places, values))


def _places(words: Sequence[str], has_period: bool) -> dict[str, int]:
    """Where each value stands among the words. The old tf package's publisher takes a period last."""
    flags = {word[2:]: at + 1 for at, word in enumerate(words[:-1]) if word.startswith("--")}
    if flags.keys() >= set(_FRAMES):
        return {name: at for name, at in flags.items() if name in (*_XYZ, *_RPY, *_QUATERNION, *_FRAMES)}
    if len(words) - has_period not in _BY_PLACE:
        forms = "x y z, then yaw pitch roll or qx qy qz qw, then two frames" + " and a period" * has_period
        raise InputError(f"{_PUBLISHER} has {len(words)} arguments, and takes {forms}")
    return {name: at for at, name in enumerate(_BY_PLACE[len(words) - has_period])}


def _edits(
    node: Element, words: list[str], places: Mapping[str, int], old: Mapping[str, float], T_parent_child: np.ndarray
) -> Iterator[Edit]:
    if old.keys().isdisjoint(_QUATERNION):
        names, turn = _XYZ + _RPY, rpy_near(T_parent_child, [old.get(name, 0.0) for name in _RPY])
    else:
        names, turn = _XYZ + _QUATERNION, to_quaternion(T_parent_child)
    new = dict(zip(names, number_words([*T_parent_child[:3, 3], *turn])))
    by_place = {places[name]: text for name, text in new.items() if name in places}
    start, end = node.span("args")
    written = list(_WORD.finditer(node.source, start, end))
    if len(written) == len(words):
        yield from (Edit(*written[at].span(), text) for at, text in by_place.items())
    else:  # One argument holds several of the words.
        text = " ".join(by_place.get(at, word) for at, word in enumerate(words))
        yield Edit(start, end, escape(text, {'"': "&quot;", "'": "&apos;"}))
    yield Edit(end, end, "".join(f" --{name} {text}" for name, text in new.items() if name not in places))
