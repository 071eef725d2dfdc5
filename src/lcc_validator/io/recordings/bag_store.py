"""The messages of a bag that may be split over many files, for any thread."""

from __future__ import annotations

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Collection, Iterator, Sequence, TypeVar

from lcc_validator.compute.forks import ParentsCall
from lcc_validator.errors import InputError
from lcc_validator.io.recordings.bag_part import BagPart, Place
from lcc_validator.io.recordings.bag_paths import is_ros2
from lcc_validator.io.ros1_wire import Cursor
from lcc_validator.io.ros2_wire import CdrCursor

T = TypeVar("T")

TF_TYPES = ("tf2_msgs/TFMessage", "tf/tfMessage")
# An open part holds its index and a chunk. Two serve a pair that straddles a split.
_MAX_OPEN_PARTS = 2


class BagStore:
    """Does all its reading on one thread of its own, since an SQLite connection belongs to the thread that made it."""

    def __init__(self, path: Path, parts: Sequence[Path]) -> None:
        self.path, self.parts = path, list(parts)
        self.types: dict[str, str] = {}
        """The type of every topic that has messages, by its ROS 1 name."""
        self.start_ns = 2**63
        self._ros2 = is_ros2(parts[0])
        self._open: dict[Path, BagPart] = {}
        self._topics: dict[Path, set[str]] = {}
        self._thread = ThreadPoolExecutor(1, "bag")
        self.fetch = ParentsCall(self._fetch)
        """The serialised message at a place. A fork must not move the files' positions, so it asks its parent."""
        try:
            for file in parts:
                part = self._call(self._part, file)
                self._topics[file] = set(part.types)
                self.types.update(part.types)
                self.start_ns = min(self.start_ns, part.start_ns)
        except BaseException:
            self.close()
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the files for itself."""
        return BagStore, (self.path, self.parts)

    def close(self) -> None:
        while self._open:
            self._call(self._open.popitem()[1].close)
        self._thread.shutdown()

    def topics_of(self, types: Collection[str]) -> list[str]:
        return sorted(topic for topic, name in self.types.items() if name in types)

    def messages(
        self,
        topics: Collection[str],
        start_ns: int = 0,
        stop_ns: int | None = None,
        on_damage: Callable[[InputError], None] = lambda error: None,
    ) -> Iterator[tuple[Place, bytes]]:
        """The serialised messages in recorded order, less those in damaged stretches."""
        for path in self.parts:
            if self._topics[path].isdisjoint(topics):
                continue
            stored = self._call(self._part, path).messages(topics, start_ns, stop_ns, on_damage)
            while (found := self._call(next, stored, None)) is not None:
                yield found

    def cursor(self, data: bytes) -> Cursor:
        """A reader for one of this bag's serialised messages."""
        return CdrCursor(data) if self._ros2 else Cursor(data)

    def objects(self, topics: Collection[str], start_ns: int = 0, stop_ns: int | None = None) -> Iterator[Any]:
        """Small standard messages (CameraInfo, tf, Odometry) as rosbags' objects. Not all of them may be damaged."""
        typestore = _typestore(self._ros2)
        deserialize = typestore.deserialize_cdr if self._ros2 else typestore.deserialize_ros1
        faults: deque[InputError] = deque(maxlen=1)
        any_read = False
        for place, data in self.messages(topics, start_ns, stop_ns, faults.append):
            name = TF_TYPES[0] if self.types[place.topic] in TF_TYPES else self.types[place.topic]
            try:
                message = deserialize(data, name.replace("/", "/msg/"))
            except Exception:
                faults.append(InputError(f"{place.part}: {place.topic}: a message is not a well-formed {name}"))
            else:
                any_read = True
                yield message
        if faults and not any_read:
            raise faults[0]

    def _fetch(self, place: Place) -> bytes:
        return self._call(lambda: self._part(place.part).fetch(place))

    def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        return self._thread.submit(function, *arguments).result()

    def _part(self, path: Path) -> BagPart:
        self._open[path] = self._open.pop(path) if path in self._open else BagPart(path)
        if len(self._open) > _MAX_OPEN_PARTS:
            self._open.pop(next(iter(self._open))).close()
        return self._open[path]


@lru_cache(maxsize=None)
def _typestore(ros2: bool) -> Any:
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    typestore = get_typestore(Stores.ROS2_HUMBLE if ros2 else Stores.ROS1_NOETIC)
    if "tf2_msgs/msg/TFMessage" not in typestore.types:
        typestore.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
    return typestore
