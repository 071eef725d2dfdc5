"""One pass over a bag's sensors, which all its pairs of a camera and a LiDAR share."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import Any, Callable, Collection, Iterator

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.odometry import Odometry
from lcc_validator.frames.pairing import Message
from lcc_validator.frames.repeats import Versions, same_values
from lcc_validator.io.cloud_message import decode_cloud
from lcc_validator.io.image_message import decode_image
from lcc_validator.io.messages import payload
from lcc_validator.io.recordings.bag_part import UNREADABLE, Place
from lcc_validator.io.recordings.bag_paths import files_of
from lcc_validator.io.recordings.bag_store import BagStore
from lcc_validator.io.recordings.base import Selection
from lcc_validator.io.ros1_wire import IMAGE_TYPES, read_message

_LAST_NS = 2**63 - 1


class BagIndex:
    """The stamps of some topics' messages, and where each is stored. None is decoded until it is asked for."""

    def __init__(self, store: BagStore, topics: Collection[str], selection: Selection) -> None:
        self.store, self._selection = store, selection
        self.files: list[Path] = [file for part in store.parts for file in files_of(part)]
        self.frame_ids: dict[str, str] = {}
        self.odometry: dict[str, Odometry] = {}
        """By a LiDAR's topic, once a camera has needed it."""
        self._messages: list[tuple[str, Message[Any]]] = []
        self._damage: Counter[tuple[str, str]] = Counter()
        self._scan(topics)

    def window_ns(self, margin_s: float = 0.0) -> tuple[int, int]:
        """The selected stretch, on the recorder's clock."""

        def at(elapsed_s: float) -> int:
            return min(self.store.start_ns + round(min(elapsed_s * 1e9, _LAST_NS)), _LAST_NS)

        start_s = self._selection.start_s
        return at(start_s - margin_s), at(start_s + self._selection.duration_s + margin_s)

    def messages(self, *topics: str) -> Iterator[tuple[str, Message[Any]]]:
        """In recorded order, each with its topic."""
        return (entry for entry in self._messages if entry[0] in topics)

    def damage(self, *topics: str) -> Iterator[str]:
        """The cause, for each frame of these topics that could not be read."""
        return (cause for topic, cause in self._damage.elements() if not topic or topic in topics)

    def _scan(self, topics: Collection[str]) -> None:
        versions: dict[str, Versions[np.ndarray]] = defaultdict(lambda: Versions(same_values))
        for place, data in self.store.messages(topics, *self.window_ns(), self._skip_stretch):
            try:
                header = self.store.cursor(data).header()
            except InputError as error:
                self._damage[place.topic, f"{place.part}: {place.topic}: {error}"] += 1
                continue
            self.frame_ids.setdefault(place.topic, header.frame_id)
            decoder = decode_image if self.store.types[place.topic] in IMAGE_TYPES else decode_cloud
            decode, version = partial(self._decode, decoder, place), self._version(versions[place.topic], place, data)
            self._messages.append((place.topic, Message(header.stamp, place.time_ns * 1e-9, decode, version=version)))

    def _skip_stretch(self, error: InputError) -> None:
        self._damage["", f"{error}".replace(UNREADABLE, "a damaged stretch, of one frame or more")] += 1

    def _version(self, versions: Versions[np.ndarray], place: Place, data: bytes) -> int | None:
        try:
            return versions.of(payload(self._read(place, data)))
        except InputError:  # It is counted as damaged if it gets used.
            return None

    def _decode(self, decoder: Callable[[object], Any], place: Place) -> Any:
        data = self.store.fetch(place)
        with blaming(f"{place.part}: {place.topic}"):
            return decoder(self._read(place, data))

    def _read(self, place: Place, data: bytes) -> Any:
        return read_message(self.store.types[place.topic], self.store.cursor(data))
