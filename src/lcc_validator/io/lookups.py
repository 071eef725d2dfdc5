"""What the readers looked for on disk, so that a stored result can be told to be out of date.

A result rests on the files that were read, and also on those that were not there: a new frame, a times.txt or a camera
file changes it as an edit does. So a reader looks into a folder only through a function that is marked `@lookup`. Its
question and answer are noted, and can be put again later.
"""

from __future__ import annotations

import glob
import os
from contextlib import contextmanager
from contextvars import ContextVar
from fnmatch import fnmatchcase
from functools import wraps
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, NamedTuple

Search = Callable[..., List[str]]
"""Takes a folder and any further strings, and gives the names that it finds there."""


class Lookup(NamedTuple):
    """One question about a folder."""

    search: str
    """The name of a marked function. Reports store it, so it must keep its meaning."""
    folder: str
    arguments: tuple[str, ...]

    def repeated(self) -> list[str]:
        """What it finds now."""
        try:
            return _SEARCHES[self.search](Path(self.folder), *self.arguments)
        except OSError:
            return []


Lookups = Dict[Lookup, List[str]]
"""What each found."""

_SEARCHES: dict[str, Search] = {}
_NOTED: ContextVar[Lookups | None] = ContextVar("lookups", default=None)


@contextmanager
def noting() -> Iterator[Lookups]:
    """Collect the look-ups that this thread makes."""
    noted: Lookups = {}
    token = _NOTED.set(noted)
    try:
        yield noted
    finally:
        _NOTED.reset(token)


def lookup(name: str) -> Callable[[Search], Search]:
    """Mark a search, so that each call is noted under this name. `io.recording` must import it, for `lcc verify`."""

    def marked(search: Search) -> Search:
        _SEARCHES[name] = search

        @wraps(search)
        def noted_search(folder: Path, *arguments: str) -> list[str]:
            found, noted = search(folder, *arguments), _NOTED.get()
            if noted is not None:
                noted.setdefault(Lookup(name, str(folder.absolute()), arguments), found)
            return found

        return noted_search

    return marked


@lookup("named")
def present(folder: Path, *names: str) -> list[str]:
    """Those of the names that exist in a folder."""
    return [name for name in names if (folder / name).exists()]


@lookup("matching")
def matching(folder: Path, *patterns: str) -> list[str]:
    """The sorted names that match one of these lower-case patterns in any case, without hidden files."""
    names = (name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208
    return sorted(name for name in names if any(fnmatchcase(name.lower(), pattern) for pattern in patterns))


@lookup("pattern")
def globbed(folder: Path, pattern: str) -> list[str]:
    """The sorted paths that match, from the folder where they lie below it, so that they stay the same if it moves."""
    whole = Path(glob.escape(str(folder)), os.path.expanduser(pattern))  # noqa: PTH111 (pathlib raises on an unknown ~user)
    paths = sorted(map(Path, glob.glob(str(whole), recursive=True)))  # noqa: PTH207
    return [str(path.relative_to(folder) if folder in path.parents else path) for path in paths]


def as_json(question: Lookup, found: list[str]) -> dict[str, Any]:
    return {"search": question.search, "path": question.folder, "arguments": list(question.arguments), "found": found}


def from_json(entry: dict[str, Any]) -> Lookup:
    return Lookup(entry["search"], entry["path"], tuple(entry["arguments"]))
