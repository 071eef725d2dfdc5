"""What the node's logic needs of the system that carries its messages. ros/ provides it, and a test can too."""

from __future__ import annotations

import threading
from abc import abstractmethod
from typing import Callable, Protocol

from lcc_validator.frames.pairing import Pairer
from lcc_validator.io.calibrations.assembly import PublishedRig


class Host(Protocol):
    """The node's name, log and parameters, and the topics around it."""

    @property
    def name(self) -> str: ...

    @property
    def shutting_down(self) -> bool: ...

    def debug(self, text: str) -> None: ...

    def info(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def parameter(self, name: str) -> str:
        """A start-up parameter as it is now, or the empty string."""

    def keep_file_time_offset(self, offset_s: float) -> None:
        """Leave the calibration's own offset where a restart can tell it from one that the user set."""

    def published_topics(self) -> list[tuple[str, str]]:
        """The name and the message type of each topic that has a publisher."""

    def subscribe(self, topic: str, receive: Callable[[str, bytes], None]) -> Callable[[], None]:
        """Have each message's type and bytes handed over, on any thread, until the function returned is called."""


class Inputs(Protocol):
    """The two sensors, as they are being paired."""

    image_topic: str
    cloud_topic: str
    topics: dict[str, str]
    """The same two, by sensor."""
    pairer: Pairer
    lock: threading.Condition
    """The sensors' threads hold it while they change the pairer."""


class RunningRig(PublishedRig):
    """CameraInfo and tf of a robot that goes on publishing them."""

    @abstractmethod
    def rest(self) -> None:
        """The calibration is complete, so stop listening to whatever it does not need."""
