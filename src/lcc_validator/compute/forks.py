"""Spreading work over forks of this process.

Matching scans and searching take many short array operations, between which threads wait for Python's lock. A fork has
a lock of its own and sees all that its parent held, so only the results are sent. What a fork cannot finish, because it
raised an exception or was killed, the parent does again. So errors are raised just as they would be without forks.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
import warnings
import weakref
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, Callable, Generic, Iterator, NamedTuple, Sequence, TypeVar

import cv2

from lcc_validator.compute.threads import in_threads
from lcc_validator.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_MOST_FORKS = 8  # Each takes some 10 ms to start, and holds the arrays of one frame.

_allowed = False
_to_parent: Connection | None = None
_parents_calls: weakref.WeakValueDictionary[int, ParentsCall] = weakref.WeakValueDictionary()


@contextmanager
def allowing_forks() -> Iterator[None]:
    """For a program's entry point. A library cannot know what locks its caller's threads hold."""
    global _allowed
    before, _allowed = _allowed, sys.platform == "linux"
    try:
        yield
    finally:
        _allowed = before


def in_parallel(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """As `in_threads`, for work that takes a tenth of a second in all. It must leave nothing behind but its result."""
    cores = cv2.getNumThreads()
    count = min(cores, _MOST_FORKS, len(items))
    if count < 2 or not _allowed or threading.current_thread() is not threading.main_thread():
        yield from in_threads(work, items)
        return
    with ExitStack() as ending:
        cv2.setNumThreads(1)  # A fork has none of OpenCV's threads, and would wait for them.
        try:
            forks = _started(count, lambda index: work(items[index]), ending)
        finally:
            cv2.setNumThreads(cores)
        done = _results(forks, len(items))
        for item, result in zip(items, done):
            yield work(item) if result is None else result.value


class ParentsCall(Generic[T, R]):
    """A function that runs in the parent even if a fork calls it, such as one that reads an open file."""

    def __init__(self, function: Callable[[T], R]) -> None:
        self._function = function
        _parents_calls[id(self)] = self

    def __call__(self, argument: T) -> R:
        if _to_parent is None:
            return self._function(argument)
        _to_parent.send(_Request(id(self), argument))
        answer: R | InputError = _to_parent.recv()
        if isinstance(answer, InputError):
            raise answer
        return answer


class _Request(NamedTuple):
    call: int
    argument: Any

    def answer(self) -> Any:
        try:
            return _parents_calls[self.call](self.argument)
        except InputError as error:
            return error


class _Result(NamedTuple):
    value: Any


def _started(count: int, work: Callable[[int], Any], ending: ExitStack) -> list[Connection]:
    """The parent's ends. There are fewer where the system has no more processes or memory to give."""
    forks: list[Connection] = []
    for _ in range(count):
        ours, theirs = Pipe()
        ending.callback(ours.close)
        with theirs, warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Of other threads. Ours only wait, and hold no lock.
            try:
                pid = os.fork()
            except OSError:
                break
            if not pid:
                _serve(theirs, work, [*forks, ours])
        ending.callback(_end, pid)
        forks.append(ours)
    return forks


def _end(pid: int) -> None:
    with suppress(OSError):  # Under a parent that ignores SIGCHLD, the system has cleared it away.
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _results(forks: list[Connection], count: int) -> Iterator[_Result | None]:
    """For each index in turn. Whichever fork is free gets the next."""
    waiting = iter(range(count))
    working_on: dict[Connection, int] = {}
    results: dict[int, _Result | None] = {}

    def serve(fork: Connection) -> None:
        message = fork.recv() if fork in working_on else None
        if isinstance(message, _Request):
            fork.send(message.answer())
            return
        if fork in working_on:
            results[working_on.pop(fork)] = message
        if (index := next(waiting, None)) is not None:
            working_on[fork] = index
            fork.send(index)

    def serve_all(ready: Sequence[Any]) -> None:
        for fork in ready:
            try:
                serve(fork)
            except (EOFError, OSError):
                results[working_on.pop(fork)] = None

    serve_all(forks)
    for index in range(count):
        while index not in results and working_on:
            serve_all(wait(list(working_on)))
        yield results.pop(index, None)


def _serve(parent: Connection, work: Callable[[int], Any], parents_ends: list[Connection]) -> None:
    """A fork's whole life. It ends at any exception, as when the parent is gone, and never returns to the caller."""
    global _to_parent
    try:
        _to_parent = parent
        for end in parents_ends:
            end.close()
        while True:
            parent.send(_Result(work(parent.recv())))
    finally:
        os._exit(0)
