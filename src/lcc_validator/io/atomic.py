"""Output that appears whole or not at all."""

from __future__ import annotations

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from lcc_validator.errors import InputError


@contextmanager
def atomic_path(target: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a scratch path with the target's name; the file or folder made there becomes the target on success."""
    try:
        with tempfile.TemporaryDirectory(prefix=".lcc-", dir=target.parent) as folder:
            scratch = Path(folder, target.name)
            yield scratch
            if not overwrite and os.path.lexists(target):
                raise InputError(f"{target}: exists already")
            _sync(scratch)
            os.replace(scratch, target)
    except OSError as error:
        raise InputError(f"{target}: cannot be written: {error.strerror or error}") from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)  # `open` refuses a folder.
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_text(target: Path, text: str, *, overwrite: bool = True) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(target, overwrite=overwrite) as scratch:
        scratch.write_text(text, encoding="utf-8")
