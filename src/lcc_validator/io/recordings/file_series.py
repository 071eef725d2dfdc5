"""Recordings that keep each image and each cloud in a file of its own."""

from __future__ import annotations

import filecmp
import math
import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Collection, Sequence

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.pairing import Message, Pairer
from lcc_validator.frames.records import Cloud
from lcc_validator.frames.repeats import Versions
from lcc_validator.frames.source import StoredPair
from lcc_validator.io.cloud_files import CLOUD_SUFFIXES, layout_notes, read_cloud
from lcc_validator.io.lookups import matching
from lcc_validator.io.pictures import IMAGE_SUFFIXES, read_image
from lcc_validator.io.recordings.base import Recording
from lcc_validator.settings import Settings

# An image and a cloud of one name that are further apart than this were stamped by different clocks.
_SAME_CLOCK_S = 1.0


@dataclass(frozen=True)
class Entry:
    """A cloud file, and the images that belong to it if there are any."""

    name: str
    cloud: Path
    image: Path | None = None
    right_image: Path | None = None
    cloud_stamp: float = 0.0
    image_stamp: float = 0.0


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts 9 before 10, and 1.25 before 1.5."""
    parts = re.split(r"(?<![.0-9])([0-9]+)", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def files_by_name(folder: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """The folder's files of these kinds by their name without suffix, in natural order."""
    found: dict[str, Path] = {}
    with blaming(folder):
        for path in map(folder.joinpath, matching(folder, *(f"*{suffix}" for suffix in suffixes))):
            name = re.sub(r"\.pcd$", "", path.stem)
            if found.setdefault(name, path) != path:
                raise InputError(f"{found[name].name} and {path.name} share a name; keep one of them")
    return {name: found[name] for name in sorted(found, key=natural_order)}


def _same_content(one: Path, other: Path) -> bool:
    """It stops at the sizes, or else at the first difference."""
    try:
        return filecmp.cmp(one, other, shallow=False)
    except OSError:  # The file is counted as damaged if it gets used.
        return False


class FileSeries(Recording):
    """A recording whose pairs are given, so that only selection and accumulation are left to do."""

    def lists_folder(self, folder: Path) -> bool:
        frames = (file for file in self.files if file.suffix.lower() in (*IMAGE_SUFFIXES, *CLOUD_SUFFIXES))
        return folder.resolve() in {parent.resolve() for parent in {file.parent for file in frames}}

    def _index(self, entries: Sequence[Entry], settings: Settings) -> None:
        entries = self._in_window(entries)
        images, clouds = Versions(_same_content), Versions(_same_content)
        self.clouds = [self._cloud_message(entry, clouds.of(entry.cloud)) for entry in entries]
        # Pairing by arrival keeps the given pairs together, and accumulates as the node does.
        pairer = Pairer(replace(settings, sync_mode="latest_pair"))
        for index, (entry, cloud) in enumerate(zip(entries, self.clouds)):
            pairer.add_cloud(cloud)
            if entry.image is not None:
                read, version = partial(read_image, entry.image), images.of(entry.image)
                (pair,) = pairer.add_image(
                    Message(cloud.stamp, cloud.arrival, read, header=entry.image, version=version)
                )
                image, exposure = replace(pair.image, stamp=entry.image_stamp), self._exposure(entry, settings)
                right_image = partial(read_image, entry.right_image) if entry.right_image else None
                fields = vars(replace(pair, image=image, stamp=exposure))
                self.pairs.append(StoredPair(**fields, name=entry.name, cloud_index=index, right_image=right_image))
        self.pairs = self.pairs[:: self.selection.every]
        if not self.pairs:
            raise InputError(f"{self.path}: no pair lies between --start and the end of --duration")
        if self.timed and settings.sync_mode == "approximate" and any(pair.stamp is None for pair in self.pairs):
            self.notes.append("image and cloud times are over 1 s apart, so they are taken to be on different clocks")
        self.notes += layout_notes(entries[0].cloud)
        self._used(*(entry.cloud for entry in entries))
        chosen = [entries[pair.cloud_index] for pair in self.pairs]
        self._used(*(path for entry in chosen for path in (entry.image, entry.right_image) if path))

    def _in_window(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        start_s, duration_s = self.selection.start_s, self.selection.duration_s
        if start_s == 0 and duration_s == math.inf:
            return entries
        if not self.timed:
            raise InputError(f"{self.path}: --start and --duration need times, and there is no times.txt")
        elapsed_s = np.round([entry.cloud_stamp - entries[0].cloud_stamp for entry in entries], 6)
        return [entry for entry, at_s in zip(entries, elapsed_s) if start_s <= at_s < round(start_s + duration_s, 6)]

    def _cloud_message(self, entry: Entry, version: int) -> Message[Cloud]:
        read = partial(self._read_cloud, entry)
        return Message(entry.cloud_stamp, entry.cloud_stamp, read, header=entry.cloud, version=version)

    def _read_cloud(self, entry: Entry) -> Cloud:
        return read_cloud(entry.cloud, entry.cloud_stamp if self.timed else None)

    def _exposure(self, entry: Entry, settings: Settings) -> float | None:
        exposure = entry.image_stamp + settings.time_offset
        comparable = self.timed and settings.sync_mode == "approximate"
        return exposure if comparable and abs(exposure - entry.cloud_stamp) <= _SAME_CLOCK_S else None
