"""An object in a process of its own, so that its work, its hangs and its crashes are not the caller's.

The parent sends a pickled call over a socket, and the child sends back a pickled answer. The child's standard input
carries nothing: its closing tells the child that the parent is gone, even if the parent was killed.
"""

from __future__ import annotations

import io
import math
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from typing import IO, Any, Callable, Mapping, NamedTuple

from lcc_validator.errors import InputError

# A killed process is gone long before this, unless it hangs on a lost network drive.
_DYING_S = 2.0
# Enough of the end of a log to hold the last line of a traceback.
_LOG_TAIL_BYTES = 1000
# What reading or writing raises once the other side is gone, be it in the middle of a message.
_HUNG_UP = (OSError, EOFError, pickle.UnpicklingError)
# The child takes its parent's module path before it imports anything, so no file in the working folder can shadow a
# module. It ignores Ctrl-C before the slow imports: it is for the parent to end it.
_START = (
    "import sys; sys.path[:] = sys.argv[4:]; "
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    f"from {__name__} import serve; serve(int(sys.argv[1]), sys.argv[2], sys.argv[3])"
)


class ChildDied(Exception):
    """The process ended without an answer. The message says how, and reads on from "the process"."""


class ChildTimedOut(ChildDied):
    """The process was killed because its answer took too long."""


class _Answer(NamedTuple):
    value: Any
    refusal: str | None
    """The message of the `InputError` that the method raised."""
    cpu_s: float


class ChildProcess:
    """The parent's side. Calls must come one at a time, but any thread may kill or close it meanwhile."""

    def __init__(
        self,
        make: Callable[[], object],
        environment: Mapping[str, str],
        *,
        timeout_s: float = math.inf,
        niceness: int = 0,
        own_session: bool = False,
        log: IO[bytes] | None = None,
    ) -> None:
        """Start a process that serves what `make`, a class or function at the top of its module, returns there.

        `timeout_s` holds for each call. In a session of its own, the child gets none of the terminal's signals. What it
        prints goes to the file `log`, whose last line then explains a crash, or else where the parent's output goes.
        """
        self.cpu_s = 0.0
        """What the process had used at its last answer."""
        self._timeout_s, self._log = timeout_s, log
        self._timed_out = False
        self._socket, theirs = socket.socketpair()
        for end in (self._socket, theirs):  # rospy gives every new socket a timeout.
            end.settimeout(None)
        nice = ["nice", f"-n{niceness}"] if niceness else []
        arguments = [str(theirs.fileno()), make.__module__, make.__name__, *sys.path]
        with theirs:
            self._process = subprocess.Popen(
                [*nice, sys.executable, "-c", _START, *arguments],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=own_session,
            )

    def call(self, method: str, *arguments: Any) -> Any:
        """The result of the served object's method. Raises `InputError` as that does, or `ChildDied`."""
        deadline = threading.Timer(min(self._timeout_s, threading.TIMEOUT_MAX), self._time_out)
        deadline.start()
        try:
            with self._socket.makefile("rwb") as stream:
                _send(stream, (method, arguments))
                answer: _Answer = pickle.load(stream)
        except _HUNG_UP as error:
            raise self._death() from error
        finally:
            deadline.cancel()
        self.cpu_s = answer.cpu_s
        if answer.refusal is not None:
            raise InputError(answer.refusal)
        return answer.value

    def kill(self) -> None:
        """End the process without waiting for it, and release a call that is sending to it or waiting for it."""
        self._process.kill()
        with suppress(OSError):  # It is closed already.
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """End the process, which holds nothing that is worth an orderly end, and free what it took."""
        self.kill()
        self._socket.close()
        assert self._process.stdin is not None
        self._process.stdin.close()
        if self._exit_code() is None:
            threading.Thread(target=self._process.wait, daemon=True).start()

    def _time_out(self) -> None:
        self._timed_out = True
        self.kill()

    def _exit_code(self) -> int | None:
        """Wait for a process that is ending; None if it is stuck."""
        try:
            return self._process.wait(_DYING_S)
        except subprocess.TimeoutExpired:
            return None

    def _death(self) -> ChildDied:
        if self._timed_out:
            return ChildTimedOut(f"gave no answer in {self._timeout_s:g} s")
        code = self._exit_code()
        if code is not None and code < 0:
            hint = " (out of memory?)" if code == -signal.SIGKILL else ""
            return ChildDied(f"was killed by signal {-code}{hint}")
        cause = self._last_words() or ("it is still ending" if code is None else f"exit code {code}")
        return ChildDied(f"crashed ({cause})")

    def _last_words(self) -> str:
        if self._log is None:
            return ""
        size = self._log.seek(0, os.SEEK_END)
        self._log.seek(max(size - _LOG_TAIL_BYTES, 0))
        return self._log.read().decode(errors="replace").strip().rpartition("\n")[2]


def serve(descriptor: int, module: str, make: str) -> None:
    """The child's side: answer calls until the parent hangs up. Any error but `InputError` ends the process."""
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    served = getattr(import_module(module), make)()
    stream = socket.socket(fileno=descriptor).makefile("rwb")
    while True:
        try:
            method, arguments = pickle.load(stream)
        except _HUNG_UP:
            return
        answer = _answer(getattr(served, method), arguments)
        try:
            _send(stream, answer)
        except ConnectionError:
            return


def _answer(method: Callable[..., Any], arguments: tuple[Any, ...]) -> _Answer:
    try:
        value, refusal = method(*arguments), None
    except InputError as error:
        value, refusal = None, str(error)
    return _Answer(value, refusal, time.process_time())


def _send(stream: io.BufferedRWPair, value: object) -> None:
    """Straight into the socket: multiprocessing would first gather all the clouds in one more buffer."""
    pickle.dump(value, stream, protocol=5)
    stream.flush()


def _end_with_the_parent() -> None:
    """On a thread of its own, so that a long call need not be finished first."""
    os.read(0, 1)
    os._exit(0)
