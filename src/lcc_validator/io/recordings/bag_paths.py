"""Which files make up a bag."""

from __future__ import annotations

import re
from pathlib import Path

from lcc_validator.errors import InputError
from lcc_validator.io.lookups import matching, present

_ROS2_SUFFIXES = (".db3", ".mcap")
_ROS2_METADATA = "metadata.yaml"
# `rosbag record --split` numbers its files, and with -o also dates each one.
_SPLIT_NAME = re.compile(r"(.*?)_?(?:\d{4}(?:-\d\d){5})?_(\d+)\.bag")


def is_ros2(part: Path) -> bool:
    return part.is_dir() or part.suffix in _ROS2_SUFFIXES


def bag_parts(path: Path) -> list[Path]:
    """What rosbags must open for this path, in order; nothing if it is no bag."""
    if path.is_file():
        if path.name == _ROS2_METADATA:
            return [path.parent]
        if path.suffix in _ROS2_SUFFIXES and _has_metadata(path.parent) and len(_storage_files(path.parent)) == 1:
            return [path.parent]
        return [path] if path.name.lower().endswith((".bag", ".bag.active", *_ROS2_SUFFIXES)) else []
    if _has_metadata(path) and _storage_files(path):
        return [path]
    if len(lone := _storage_files(path)) == 1:
        return lone
    bags = [path / name for name in matching(path, "*.bag")]
    return _split_set(bags) if len(bags) > 1 else bags


def files_of(part: Path) -> list[Path]:
    return [part / _ROS2_METADATA, *_storage_files(part)] if part.is_dir() else [part]


def _has_metadata(folder: Path) -> bool:
    return bool(present(folder, _ROS2_METADATA))


def _storage_files(folder: Path) -> list[Path]:
    """Also those that are compressed as a whole, such as `.db3.zstd`."""
    patterns = (f"*{suffix}{more}" for suffix in _ROS2_SUFFIXES for more in ("", ".*"))
    return [folder / name for name in matching(folder, *patterns)]


def _split_set(bags: list[Path]) -> list[Path]:
    matches = [match for bag in bags if (match := _SPLIT_NAME.fullmatch(bag.name))]
    numbered = {int(match[2]): bag for match, bag in zip(matches, bags)}
    if len(numbered) != len(bags) or len({match[1] for match in matches}) > 1:
        names = ", ".join(bag.name for bag in bags[:4]) + ", ..." * (len(bags) > 4)
        raise InputError(f"its bags ({names}) are not one split recording, NAME_0.bag, NAME_1.bag, ...; name one")
    return [numbered[number] for number in sorted(numbered)]
