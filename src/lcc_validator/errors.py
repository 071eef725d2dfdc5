"""The one exception that the front ends print as a line instead of a traceback, and any other as a line."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

EXIT_BAD_INPUT = 2
_BRIEF_CHARACTERS = 200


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


def brief(error: BaseException) -> str:
    """An exception in one line. CuPy wraps the cause of a failed import in a page of advice, which is left out."""
    lines = [line for line in str(error).splitlines() if line.strip("= ")]
    text = " ".join(" ".join(lines[:1] if error.__cause__ else lines).split())[:_BRIEF_CHARACTERS]
    cause = f"; caused by {brief(error.__cause__)}" if error.__cause__ else ""
    return f"{type(error).__name__}: {text.rstrip('.') if cause else text}{cause}"
