"""One ROS 1 bag file or one ROS 2 bag, through rosbags. Not thread-safe."""

from __future__ import annotations

import io
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Collection, Generator, Iterator, NamedTuple

from lcc_validator.errors import InputError
from lcc_validator.io.recordings.bag_paths import is_ros2

UNREADABLE = "not a readable bag: it is damaged, cut short or of another format"
# Past damage, reading is tried again this much later, and half as far again after each failure.
_FIRST_LEAP_NS = 5_000_000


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
            raise InputError(f"{path}: reading a bag needs: python3 -m pip install rosbags") from error
        self.path = path
        self._bookmarks: dict[str, _Bookmark] = {}
        self._read_cost = 1.0
        """Seconds spent to read through one recorded second."""
        self._reader: Any = None
        with self._explained():
            self._reader = (rosbag2 if is_ros2(path) else rosbag1).Reader(path)
            self._reader.open()
            self.start_ns: int = self._reader.start_time
            self._end_ns: int = self._reader.end_time
            self.types = {c.topic: c.msgtype.replace("/msg/", "/") for c in self._reader.connections if c.msgcount}

    def close(self) -> None:
        self._bookmarks.clear()
        self._reader.close()

    def messages(
        self, topics: Collection[str], start_ns: int, stop_ns: int | None, on_damage: Callable[[InputError], None]
    ) -> Iterator[tuple[Place, bytes]]:
        """The serialised messages in recorded order. Each stretch that cannot be read is reported and leapt over."""
        reached_ns, leap_ns = max(start_ns, self.start_ns), 0
        while start_ns <= min(self._end_ns, stop_ns or self._end_ns):
            try:
                for place, data in self._messages(topics, start_ns, stop_ns):
                    yield place, data
                    reached_ns, leap_ns = max(reached_ns, place.time_ns), 0
                return
            except InputError as error:
                if not leap_ns:
                    on_damage(error)
                leap_ns = leap_ns * 3 // 2 or _FIRST_LEAP_NS
                start_ns = reached_ns + leap_ns

    def _messages(
        self, topics: Collection[str], start_ns: int, stop_ns: int | None = None
    ) -> Generator[tuple[Place, bytes], None, None]:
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
        rest = mark.rest if mark else self._messages([place.topic], place.time_ns)
        try:
            data = next((data for found, data in rest if found == place), None)
        except InputError:
            if mark is None:
                raise
            return self.fetch(place)  # The damage lies on the way, and seeking passes it.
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
            if hasattr(self._reader, "current_chunk"):  # It has closed the chunk before, yet would read it again.
                self._reader.current_chunk = (-1, io.BytesIO())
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
        return f"{UNREADABLE} ({detail})"
