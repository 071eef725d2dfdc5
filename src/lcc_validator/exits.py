"""Exit codes, the same for every program."""

from __future__ import annotations

import errno
import os
import sys
import traceback
from typing import Callable, TextIO

from lcc_validator.errors import EXIT_BAD_INPUT, InputError
from lcc_validator.interruptions import Terminated, raising_on_termination

EXIT_CODES = {"pass": 0, "fail": 1, "warn": 3, "inconclusive": 4}
EXIT_CRASH = 70
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141

# A shell reports a program that a signal ended as this plus the signal's number.
_EXIT_BY_SIGNAL = 128
# The disk, the user's quota, or the limit on a file's size.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def exit_code_of(program: str, run: Callable[[], int]) -> int:
    """Run a program's work, with bad input or a full disk printed as one line."""
    try:
        with raising_on_termination():
            return _flushed(run)
    except InputError as error:
        return _refuse(f"{program}: {error}")
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except Terminated as ended:
        return _EXIT_BY_SIGNAL + ended.signal_number
    except BrokenPipeError:  # As in `lcc ... | head`.
        _give_up_on(sys.stdout)
        return EXIT_BROKEN_PIPE
    except Exception as error:  # Python's own exit code, 1, would read as the verdict "fail".
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            _give_up_on(sys.stdout)
            return _refuse(f"{program}: {error.filename or 'standard output'}: cannot be written: {error.strerror}")
        traceback.print_exc()
        return EXIT_CRASH


def _flushed(run: Callable[[], int]) -> int:
    """What is printed waits in a buffer, so a full disk may show only now."""
    try:
        return run()
    finally:
        sys.stdout.flush()


def _refuse(line: str) -> int:
    try:
        print(line, file=sys.stderr, flush=True)
    except OSError:
        _give_up_on(sys.stderr)
    return EXIT_BAD_INPUT


def _give_up_on(stream: TextIO) -> None:
    """Python would fail again on flushing it at exit, and change the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
