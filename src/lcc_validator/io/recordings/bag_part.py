"""One ROS 1 bag file or one ROS 2 bag, through rosbags. Not thread-safe."""

from __future__ import annotations

import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Collection, Generator, Iterator, NamedTuple

from lcc_validator.errors import InputError
from lcc_validator.io.recordings.bag_paths import is_ros2


class Place(NamedTuple):
    """Where a message is stored."""

    part: Path
    topic: str
    time_ns: int
    repeat: int
    """How many earlier messages of the topic were recorded at the same time."""


class _Bookmark(NamedTuple):
    place: Place
    rest: Iterator[tuple[Place, bytes]]
    seek_cost_s: float


class BagPart:
    def __init__(self, path: Path) -> None:
        try:
            from rosbags import rosbag1, rosbag2
        except ImportError as error:
            raise InputError(f"{path}: reading a bag needs: pip install rosbags") from error
        self.path = path
        self._bookmarks: dict[str, _Bookmark] = {}
        self._read_cost = 1.0
        """Seconds spent to read through one recorded second."""
        with self._explained():
            self._reader: Any = (rosbag2 if is_ros2(path) else rosbag1).Reader(path)
            self._reader.open()
            self.start_ns: int = self._reader.start_time
            self.types = {c.topic: c.msgtype.replace("/msg/", "/") for c in self._reader.connections if c.msgcount}

    def close(self) -> None:
        self._bookmarks.clear()
        self._reader.close()

    def messages(
        self, topics: Collection[str], start_ns: int = 0, stop_ns: int | None = None
    ) -> Generator[tuple[Place, bytes], None, None]:
        """The serialised messages in recorded order."""
        connections = [c for c in self._reader.connections if c.topic in topics]
        last: dict[str, Place] = {}
        with self._explained():
            # rosbags 0.9 misses an mcap chunk that ends exactly at the start, hence the nanosecond to spare.
            stored = self._reader.messages(connections, max(start_ns - 1, 0), stop_ns) if connections else ()
            for connection, time_ns, data in stored:
                before = last.get(connection.topic)
                repeat = before.repeat + 1 if before and before.time_ns == time_ns else 0
                last[connection.topic] = Place(self.path, connection.topic, time_ns, repeat)
                if time_ns >= start_ns:
                    yield last[connection.topic], data

    def fetch(self, place: Place) -> bytes:
        """One message, by seeking or by reading on from the last, whichever has proved cheaper.

        rosbags seeks in time proportional to the bag's length, and in an unchunked mcap file by reading all of it.
        """
        mark, began = self._bookmarks.pop(place.topic, None), time.perf_counter()
        ahead_s = (place.time_ns - mark.place.time_ns) * 1e-9 if mark else 0.0
        if mark and not (ahead_s > 0 and ahead_s * self._read_cost < mark.seek_cost_s):
            mark = None
        rest = mark.rest if mark else self.messages([place.topic], place.time_ns)
        data = next((data for found, data in rest if found == place), None)
        if data is None:
            raise InputError(f"{self.path}: the bag has changed since it was opened")
        cost_s = time.perf_counter() - began
        # An estimate that is too high would never be put to the test, so each seek lowers it a little.
        self._read_cost = cost_s / ahead_s if mark else 0.8 * self._read_cost
        self._bookmarks[place.topic] = _Bookmark(place, rest, mark.seek_cost_s if mark else cost_s)
        return data

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # On a damaged file, rosbags lets through whatever its decoders raise.
            raise InputError(f"{self.path}: {self._cause(error)}") from error

    def _cause(self, error: Exception) -> str:
        detail = " ".join(str(error).split())[:160] or type(error).__name__
        if isinstance(error, OSError) and error.strerror:
            return error.strerror
        if "not indexed" in detail:
            return "the bag has no index, as after a recording that was cut off; run rosbag reindex on it"
        if "index looks damaged" in detail:
            return "the bag is cut short or its index is damaged; copy it again, or run rosbag reindex on it"
        if is_ros2(self.path) and ("Rosbag2 version" in detail or isinstance(error.__context__, NotADirectoryError)):
            return "a ROS 2 bag this new, or without its metadata.yaml, needs rosbags 0.11 on Python 3.10 or later"
        return f"not a readable bag: it is damaged, cut short or of another format ({detail})"
