"""The one exception that the front ends print as a line instead of a traceback."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

EXIT_BAD_INPUT = 2


class InputError(Exception):
    """Something the user gave cannot serve. The message is one line and names the cause."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put the name of a file or topic in front of any input or file-system error raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from error


def brief(error: Exception) -> str:
    """An exception in one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
