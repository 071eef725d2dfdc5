"""Autoware's sensor_kit_calibration.yaml and sensors_calibration.yaml: a parent, its children, and six numbers each."""

from __future__ import annotations

import codecs
import re
from functools import partial
from typing import Any, Iterator, Mapping

import numpy as np
import yaml

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.pose import from_rpy
from lcc_validator.io.calibrations.frame_files.records import Edit, Link, frame_name, number_words, rpy_near
from lcc_validator.io.document import number

_KEYS = ("x", "y", "z", "roll", "pitch", "yaw")


def is_autoware(document: Mapping[str, Any]) -> bool:
    return any(pose.keys() >= set(_KEYS) for _, _, pose in _poses(document))


def links_in(document: Mapping[str, Any], content: bytes) -> list[Link]:
    links = []
    for parent, child, pose in _poses(document):
        with blaming(child):
            values = [number(pose.get(key), key) for key in _KEYS]
        edits_for = partial(_edits, content, (parent, child), values[3:])
        links.append(Link(child, frame_name(parent), frame_name(child), from_rpy(values[3:], values[:3]), edits_for))
    return links


def _poses(document: Mapping[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    for parent, children in document.items():
        for child, pose in children.items() if isinstance(children, dict) else ():
            if isinstance(pose, dict) and not pose.keys().isdisjoint(_KEYS):
                yield parent, child, pose


def _edits(content: bytes, keys: tuple[str, str], old_rpy: list[float], T_parent_child: np.ndarray) -> Iterator[Edit]:
    skipped = len(codecs.BOM_UTF8) * content.startswith(codecs.BOM_UTF8)
    # One character for each byte, so that the parser's places are those in the file.
    text = re.sub(rb"[\x80-\xff]", b"?", content[skipped:]).replace(b"\t", b" ").decode()
    try:
        node = yaml.compose(text, yaml.BaseLoader)
        for name in keys:
            node = _entries(node)[name]
        written = [_entries(node)[key] for key in _KEYS]
    except (yaml.YAMLError, KeyError) as error:
        raise InputError("it is not plain YAML, so its numbers cannot be replaced") from error
    if re.search(r"(?m)^[^#\n]*:\s+\*", text):
        raise InputError("it shares values by YAML aliases, so its numbers cannot be replaced")
    for value, word in zip(written, number_words([*T_parent_child[:3, 3], *rpy_near(T_parent_child, old_rpy)])):
        yield Edit(skipped + value.start_mark.index, skipped + value.end_mark.index, word)


def _entries(node: Any) -> dict[str, Any]:
    return {key.value: value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}
