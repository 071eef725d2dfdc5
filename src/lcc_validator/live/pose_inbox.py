"""Which of tf and odometry the node listens to, and their messages until the monitor takes a frame.

/tf can bring thousands of transforms a second. Here they stay bytes, and only the solver's process parses them, so
they never hold the overlay's interpreter lock.
"""

from __future__ import annotations

import math
import threading
from collections import deque
from contextlib import suppress
from typing import Callable, NamedTuple, Sequence

from lcc_validator.errors import InputError
from lcc_validator.io.calibrations.tf_tree import LinkSample
from lcc_validator.io.ros1_poses import ODOMETRY_TYPE, tf_samples
from lcc_validator.live.host import Host

MAX_LINKS = 2000
"""Ten times a large robot's. Only a node that keeps inventing frames comes to so many."""

_TF, _TF_STATIC = "/tf", "/tf_static"
# What waits of each topic: four seconds at 1 kHz, of messages that have up to ten transforms.
_MAX_MESSAGES, _MAX_BYTES = 4000, 4 << 20
# Odometry may start after the node, so the master is asked for its topics this often.
_DISCOVERY_S = 2.0


class PoseNews(NamedTuple):
    """What has come since the last news."""

    static: Sequence[LinkSample] = ()
    """All of /tf_static, however old: the solver may have been restarted."""
    tf: Sequence[bytes] = ()
    odometry: Sequence[bytes] = ()
    topic: str = ""
    """The odometry's, if one is listened to."""
    tf_may_serve: bool = False
    """Whether the motion may be that of tf."""
    afresh: bool = False
    """Whether the poses of earlier news are void."""
    remark: str = ""
    """What the user should know of the choice of topic."""


class _Backlog:
    """A topic's newest messages."""

    def __init__(self) -> None:
        self._messages: deque[bytes] = deque()
        self._bytes = 0

    def add(self, message: bytes) -> None:
        self._messages.append(message)
        self._bytes += len(message)
        while len(self._messages) > _MAX_MESSAGES or self._bytes > _MAX_BYTES:
            self._bytes -= len(self._messages.popleft())

    def take(self) -> list[bytes]:
        messages, self._messages, self._bytes = list(self._messages), deque(), 0
        return messages


class PoseInbox:
    """One thread calls `listen`, and any other may `take` and `clear`."""

    def __init__(self, host: Host) -> None:
        self._host = host
        wanted = host.parameter("odometry_topic").strip()
        self._unused = wanted.lower() == "none"
        self._by_type = not wanted
        self._tf_may_serve = wanted in ("", "tf", _TF)
        self._topic = "" if self._unused or self._tf_may_serve else wanted
        self._remark = "odometry_topic is none" if self._unused else ""
        self._lock = threading.Lock()
        self._static: dict[tuple[str, str], LinkSample] = {}
        self._tf, self._odometry = _Backlog(), _Backlog()
        self._afresh = False
        self._subscriptions: dict[str, Callable[[], None]] = {}
        self._discovered_at = -math.inf

    def listen(self, wanted: bool, now: float) -> None:
        """Start and end subscriptions. It talks to the master, which may be slow to answer or away."""
        wanted = wanted and not self._unused
        if wanted and self._by_type and now - self._discovered_at >= _DISCOVERY_S:
            self._discovered_at = now
            self._discover()
        receivers = {self._topic: self._add_odometry, _TF: self._add_tf, _TF_STATIC: self._add_static}
        topics = {topic for topic in receivers if topic and wanted}
        for topic in self._subscriptions.keys() - topics:
            self._subscriptions.pop(topic)()
            self.clear()
        for topic in topics - self._subscriptions.keys():
            self._subscriptions[topic] = self._host.subscribe(topic, receivers[topic])

    def take(self) -> PoseNews:
        with self._lock:
            afresh, self._afresh = self._afresh, False
            messages = list(self._static.values()), self._tf.take(), self._odometry.take()
            return PoseNews(*messages, self._topic, self._tf_may_serve, afresh, self._remark)

    def clear(self) -> None:
        """Void all poses so far, here and with the next news in the solver. Static links know no clock, and stay."""
        with self._lock:
            self._tf, self._odometry, self._afresh = _Backlog(), _Backlog(), True

    def _discover(self) -> None:
        topics = sorted(name for name, type_name in self._host.published_topics() if type_name == ODOMETRY_TYPE)
        self._topic = topics[0] if len(topics) == 1 else ""
        self._remark = f"odometry_topic can name one of {', '.join(topics)}" if len(topics) > 1 else ""

    def _add_odometry(self, type_name: str, message: bytes) -> None:
        if type_name != ODOMETRY_TYPE:
            self._remark = f"the type of {self._topic} is {type_name}, not {ODOMETRY_TYPE}"
            return
        with self._lock:
            self._odometry.add(message)

    def _add_tf(self, type_name: str, message: bytes) -> None:
        with self._lock:
            self._tf.add(message)

    def _add_static(self, type_name: str, message: bytes) -> None:
        """These are few and must all be kept, so they are parsed at once, and each link's latest stays."""
        with suppress(InputError), self._lock:
            for sample in tf_samples(message):
                link = sample.parent, sample.child
                if link in self._static or len(self._static) < MAX_LINKS:
                    self._static[link] = sample
