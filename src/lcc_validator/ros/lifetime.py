"""How the node's process starts and ends, whatever it is doing when it is told to."""

from __future__ import annotations

import logging
import os
import queue
import signal
import threading
import time
from contextlib import suppress
from typing import Callable

import rospy
from rosgraph.roslogging import RosStreamHandler

from lcc_validator.compute.memory import share_one_heap

# Leaving a master that does not answer, or a call to the GPU that does not return, is given up after this long.
_GRACE_S = 1.5


def run_node(name: str, work: Callable[[], int]) -> int:
    """Join ROS and return the exit code of work that ends when ROS shuts down."""
    share_one_heap()
    _shut_down_on_signals()
    try:
        rospy.init_node(name, disable_signals=True)
        _let_the_console_fail()
        return work()
    except Exception:
        if rospy.core.is_shutdown_requested():  # Topics that were still being set up have been closed.
            return 0
        raise


def _shut_down_on_signals() -> None:
    """rospy's own handler closes the topics on the interrupted thread, which deadlocks if that is publishing."""
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()  # Its `put` alone is safe in a handler.

    def shut_down() -> None:
        number = signals.get()
        threading.Thread(target=rospy.signal_shutdown, args=(f"signal {number}",), daemon=False).start()
        time.sleep(_GRACE_S)
        os._exit(0)

    threading.Thread(target=shut_down, name="signals", daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.put(number))


def _let_the_console_fail() -> None:
    """rospy raises in whichever thread logs when the console is a file on a full disk, or a closed pipe."""
    logging.raiseExceptions = False
    for handler in logging.getLogger("rosout").handlers:
        if isinstance(handler, RosStreamHandler):
            handler.emit = _unfailing(handler.emit)


def _unfailing(emit: Callable[[logging.LogRecord], None]) -> Callable[[logging.LogRecord], None]:
    def attempt(record: logging.LogRecord) -> None:
        with suppress(OSError):
            emit(record)

    return attempt
