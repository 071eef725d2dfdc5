"""Opening a recording of any kind."""

from __future__ import annotations

from pathlib import Path

from lcc_validator.errors import InputError
from lcc_validator.io.recordings.base import RecordedPair, Recording, Selection
from lcc_validator.io.recordings.folder import Folder
from lcc_validator.settings import Settings

__all__ = ["RecordedPair", "Recording", "Selection", "open_recording"]


def open_recording(path: Path | str, settings: Settings | None = None, selection: Selection | None = None) -> Recording:
    """Index a recording and pair its images with its clouds, decoding none of them."""
    path, settings, selection = Path(path).expanduser(), settings or Settings(), selection or Selection()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if (path / "images").is_dir() and (path / "clouds").is_dir():
        return Folder(path, settings, selection)
    raise InputError(f"{path}: not a folder with images/ and clouds/")
