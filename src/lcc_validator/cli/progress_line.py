"""The line that says what a verb is working on. It is shown on a terminal only."""

from __future__ import annotations

import threading
from contextlib import contextmanager
from typing import Iterator

from tqdm import tqdm

from lcc_validator.progress import Display, showing


class _Line(Display):
    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def begin(self, stage: str, count: int | None) -> None:
        self.clear()
        shape = "{desc} {bar:20} {n}/{total}" if count else "{desc}..."
        self._bar = tqdm(desc=stage, total=count, bar_format=shape, leave=False, disable=None)

    def step(self) -> None:
        if self._bar is not None:
            self._bar.update()

    def clear(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def progress_line() -> Iterator[None]:
    """Nothing else may be printed meanwhile."""
    tqdm.set_lock(threading.RLock())  # Its own is shared among processes, and starts one more to keep track of it.
    line = _Line()
    try:
        with showing(line):
            yield
    finally:
        line.clear()
