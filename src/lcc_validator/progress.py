"""Telling whoever waits what is being worked on. Nothing is shown unless a front end asks for it."""

from __future__ import annotations

import os
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Iterable, Iterator, TypeVar

T = TypeVar("T")


class Display:
    """A line that is written over. This one shows nothing."""

    def begin(self, stage: str, count: int | None) -> None:
        """Start on a stage, with so many steps if it has any."""

    def step(self) -> None:
        """One of them is done."""


# With the process that it belongs to, so that its forks stay silent.
_DISPLAY: ContextVar[tuple[Display, int] | None] = ContextVar("display", default=None)


@contextmanager
def showing(display: Display) -> Iterator[None]:
    """Show the progress of what this thread does."""
    token = _DISPLAY.set((display, os.getpid()))
    try:
        yield
    finally:
        _DISPLAY.reset(token)


def stage(name: str) -> None:
    """Say what comes next, in words that read on from "now"."""
    _display().begin(name, None)


def counted(name: str, items: Iterable[T], count: int) -> Iterator[T]:
    """A stage whose steps are these items."""
    display = _display()
    if count:
        display.begin(name, count)
    for item in items:
        display.step()
        yield item


def _display() -> Display:
    shown = _DISPLAY.get()
    return shown[0] if shown and shown[1] == os.getpid() else Display()
