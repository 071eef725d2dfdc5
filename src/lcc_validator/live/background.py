"""Solving beside the frames, so that a knock is seen while a check runs."""

from __future__ import annotations

import os
import pickle
import signal
import socket
import threading
import time
import traceback
import warnings
from typing import Callable, Generic, NoReturn, TypeVar

from lcc_validator.errors import InputError

T = TypeVar("T")

ANSWER_S = 120.0
"""A full check takes seconds, so one that is silent for this long is stuck."""
_FIRST_OWN_DESCRIPTOR = 3  # After the standard input, output and error.


class Job(Generic[T]):
    """Work that is done at once, in this process. Its subclass does it meanwhile."""

    cpu_s = 0.0
    """What it has cost beyond this process's own time, once it has ended."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._outcome = _outcome_of(work)

    @property
    def done(self) -> bool:
        return True

    def result(self) -> T:
        """Once it is done. Raises the work's `InputError`."""
        if isinstance(self._outcome, InputError):
            raise self._outcome
        return self._outcome

    def cancel(self) -> None:
        """In place of taking the result."""


class ForkedJob(Job[T]):
    """In a fork, which sees the window as it was without a copy, and can be ended at any moment.

    Only a process whose other threads hold no locks may start one, as the solver's does.
    """

    def __init__(self, work: Callable[[], T]) -> None:
        self._started_at, (self._socket, theirs) = time.monotonic(), socket.socketpair()
        with theirs, warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            self._pid = os.fork()
            if not self._pid:
                _serve(work, theirs)

    @property
    def done(self) -> bool:
        try:
            self._socket.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except BlockingIOError:
            return time.monotonic() > self._started_at + ANSWER_S
        return True

    def result(self) -> T:
        """A fork that has crashed or is stuck raises another error, which ends the solver, and so restarts it."""
        try:
            self._socket.settimeout(max(self._started_at + ANSWER_S - time.monotonic(), 1.0))
            with self._socket.makefile("rb") as stream:
                self._outcome = pickle.load(stream)
        finally:
            self.cancel()
        return super().result()

    def cancel(self) -> None:
        self._socket.close()
        os.kill(self._pid, signal.SIGKILL)
        usage = os.wait4(self._pid, 0)[2]
        self.cpu_s = usage.ru_utime + usage.ru_stime


def _outcome_of(work: Callable[[], T]) -> T | InputError:
    try:
        return work()
    except InputError as error:
        return InputError(str(error))


def _serve(work: Callable[[], object], parent: socket.socket) -> NoReturn:
    """The fork's side. It ends when the parent hangs up, even if that was killed."""

    def end_with_the_parent() -> None:
        try:
            parent.recv(1)
        finally:
            os._exit(0)

    try:
        # Were the solver's own socket to stay open here, the node would not notice the solver's death.
        os.closerange(_FIRST_OWN_DESCRIPTOR, parent.fileno())
        os.closerange(parent.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        threading.Thread(target=end_with_the_parent, daemon=True).start()
        parent.sendall(pickle.dumps(_outcome_of(work)))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
