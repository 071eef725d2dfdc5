"""Ctrl-C, SIGTERM and a closed terminal as exceptions, so that a program tidies up before it ends."""

from __future__ import annotations

import signal
import threading
from contextlib import contextmanager
from typing import Any, Callable, Iterable, Iterator

_TERMINATING = (signal.SIGTERM, signal.SIGHUP)


class Terminated(BaseException):
    """For SIGTERM and SIGHUP what `KeyboardInterrupt` is for SIGINT."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


@contextmanager
def raising_on_termination() -> Iterator[None]:
    """Raise `Terminated` at the first such signal. One that is ignored, as under nohup, stays ignored."""
    fatal = [number for number in _TERMINATING if signal.getsignal(number) == signal.SIG_DFL]

    def terminate(number: int, _: object) -> None:
        for repeated in fatal:  # A second one would cut the tidying short.
            signal.signal(repeated, signal.SIG_IGN)
        raise Terminated(number)

    with _handling(fatal, terminate):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold these signals back until a short block is done."""
    held: list[int] = []
    # A handler that was not set from Python reads as None, and could not be put back.
    numbers = [number for number in (signal.SIGINT, *_TERMINATING) if signal.getsignal(number) is not None]
    try:
        with _handling(numbers, lambda number, _: held.append(number)):
            yield
    finally:
        for number in held:
            signal.raise_signal(number)


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Python runs handlers on the main thread alone, so no other thread is interrupted or may set one."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handler) for number in numbers if on_main_thread}
    try:
        yield
    finally:
        for number, before in earlier.items():
            signal.signal(number, before)
