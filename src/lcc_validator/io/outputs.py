"""The one way by which files are written, replaced or removed.

An existing file is replaced only if its content shows that it is our own output of the same kind, or by force. An input
never is. Files are written to a hidden scratch folder, and move into place together once the work has succeeded.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterable, Iterator, NamedTuple

from lcc_validator.errors import InputError
from lcc_validator.interruptions import uninterrupted

_SCRATCH_PREFIX = ".lcc-"


class Refused(InputError):
    """An output may not go where it was asked to."""


class Kind(NamedTuple):
    """A kind of output, and how an earlier one is told by its content."""

    recognises: Callable[[Path], bool]
    objection: str
    """What the user is told of a file that is not recognised."""


UNMARKED = Kind(lambda path: False, "exists already")
"""For a format that cannot show who wrote it, such as a video or a bag."""


class _Claim(NamedTuple):
    kind: Kind
    place: Path
    """The path with its symbolic links followed."""
    version: tuple[int, ...] | None
    """Of the file that was there when it was judged."""


class Outputs:
    """The files of one command. Claim each before the work starts, and write it afterwards, all in a `with` block.

    Nothing changes on disk unless the block ends without an error. `force` is None for a program without that flag.
    """

    def __init__(self, inputs: Iterable[Path] = (), *, force: bool | None = None, make_folders: bool = True) -> None:
        self._force, self._make_folders = force, make_folders
        self._inputs: set[tuple[int, int]] = set()
        self._claims: dict[Path, _Claim] = {}
        self._claimed_places: set[Path] = set()
        self._claimed_folders: set[Path] = set()
        self._scratch_folders: dict[Path, Path] = {}
        self._written: dict[Path, Path] = {}
        self._discarded: dict[Path, _Claim] = {}
        self._discarded_folders: list[Path] = []
        self._moves: dict[Path, Path] = {}
        self.protect(inputs)

    def __enter__(self) -> Outputs:
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        try:
            if error_type is None:
                self._commit()
        finally:
            with uninterrupted():
                for folder in self._scratch_folders.values():
                    shutil.rmtree(folder, ignore_errors=True)

    def protect(self, inputs: Iterable[Path]) -> None:
        """Add inputs, which may become known only as the work goes on."""
        self._inputs.update(filter(None, map(_identity, inputs)))
        for target in self._claims:
            self._refuse_input(target)

    def is_input(self, path: Path) -> bool:
        return _identity(path) in self._inputs

    def claim(self, target: Path, kind: Kind) -> None:
        """Refuse now, rather than after the work, a file that cannot or may not be written."""
        self._refuse_input(target)
        claim = self._judged(target, kind)
        place, taken = claim.place, self._claimed_places
        if place in taken or place in self._claimed_folders or not taken.isdisjoint(place.parents):
            raise Refused(f"{target}: named for two outputs")
        if place.parent not in self._claimed_folders:
            with _writing(target):
                tempfile.TemporaryFile(prefix=_SCRATCH_PREFIX, dir=self._base_of(place)).close()
            self._claimed_folders.update(place.parents)
        taken.add(place)
        self._claims[target] = claim

    def write(self, target: Path, content: bytes) -> None:
        """Give a claimed file its content."""
        with self.scratch_for(target) as scratch:
            scratch.write_bytes(content)

    @contextmanager
    def scratch_for(self, target: Path) -> Iterator[Path]:
        """The path at which a library is to write a claimed file. It has the same suffix, and is the same each time."""
        with _writing(target):
            if target not in self._written:
                folder = self._scratch_folder(self._base_of(self._claims[target].place))
                self._written[target] = folder / f"{len(self._written)}{target.suffix}"
            yield self._written[target]

    def discard(self, path: Path, kind: Kind) -> None:
        """Remove an earlier run's file, unless this run writes or reads it. The rule is that for replacing one."""
        if not self.is_input(path):
            self._discarded[path] = self._claims.get(path) or self._judged(path, kind)

    def discard_if_ours(self, path: Path, kind: Kind) -> None:
        """As `discard`, but another's file is left alone, even by force."""
        if is_ours(path, kind):
            self._discarded[path] = _Claim(kind, Path(os.path.realpath(path)), _version(path))

    def discard_if_empty(self, folder: Path) -> None:
        self._discarded_folders.append(folder)

    def move(self, folder: Path, target: Path) -> None:
        """Move a folder of an earlier run out of the way, unless the new name is taken."""
        if not os.path.lexists(target):
            self._moves[folder] = target

    def _refuse_input(self, target: Path) -> None:
        if self.is_input(target):
            raise Refused(f"{target}: cannot be written: it is {'a folder' if target.is_dir() else 'an input'}")

    def _judged(self, target: Path, kind: Kind) -> _Claim:
        """Apply the rule to whatever is there now."""
        with _writing(target):
            version = _version(target)
        if version is not None and not target.is_file():
            raise Refused(f"{target}: cannot be written: it is {'a folder' if target.is_dir() else 'a device or pipe'}")
        if version is not None and not self._force and not is_ours(target, kind):
            remedy = "move it away" if self._force is None else "replace it with --force"
            raise Refused(f"{target}: {kind.objection}; choose another name, or {remedy}")
        return _Claim(kind, Path(os.path.realpath(target)), version)

    def _base_of(self, place: Path) -> Path:
        """The nearest folder that exists. It is on the file's own file system, so moving into place is a rename."""
        return next(folder for folder in place.parents if folder.exists() or not self._make_folders)

    def _scratch_folder(self, base: Path) -> Path:
        if base not in self._scratch_folders:
            with uninterrupted():
                self._scratch_folders[base] = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=base))
        return self._scratch_folders[base]

    def _commit(self) -> None:
        """All that can fail for want of room comes before the first file is replaced."""
        written = {target: self._claims[target] for target in self._written}
        places = {claim.place for claim in written.values()}
        stale = {
            path: claim
            for path, claim in self._discarded.items()
            if claim.place not in places and not self.is_input(path)
        }
        for path, claim in {**written, **stale}.items():
            with _writing(path):
                if _version(path) != claim.version:  # The work may have taken hours.
                    self._judged(path, claim.kind)
        for target, scratch in self._written.items():
            with _writing(target):
                _sync(scratch)
                with suppress(OSError):  # The file is new, or its file system knows no permissions.
                    shutil.copymode(target, scratch)
        with uninterrupted():
            changed = self._make_room([*places, *self._moves.values()])
            self._put_in_place(stale)
        for folder in {*changed, *(path.parent for path in (*stale, *self._moves))}:
            with suppress(OSError):  # It is removed, or its file system cannot sync a folder.
                _sync(folder)

    def _make_room(self, places: Iterable[Path]) -> set[Path]:
        """Make the folders for these files, and return all folders that get a new entry."""
        changed = set()
        for folder in {place.parent for place in places}:
            with _writing(folder):
                changed |= {folder, *(path.parent for path in (folder, *folder.parents) if not path.exists())}
                folder.mkdir(parents=True, exist_ok=True)
        return changed

    def _put_in_place(self, stale: Iterable[Path]) -> None:
        for target, scratch in self._written.items():
            with _writing(target):
                os.replace(scratch, self._claims[target].place)
        for path in stale:
            with _writing(path):
                path.unlink(missing_ok=True)
        for folder, target in self._moves.items():
            with _writing(target):
                shutil.move(str(folder), str(target))
        for folder in self._discarded_folders:
            with suppress(OSError):
                folder.rmdir()


def write_file(
    target: Path, content: bytes, kind: Kind, inputs: Iterable[Path] = (), *, force: bool | None = None
) -> None:
    """Write one file that took no work to make, into a folder that exists."""
    with Outputs(inputs, force=force, make_folders=False) as outputs:
        outputs.claim(target, kind)
        outputs.write(target, content)


def is_ours(path: Path, kind: Kind) -> bool:
    """Whether a file shows itself to be our own output of this kind."""
    try:
        return path.is_file() and kind.recognises(path)
    except OSError:
        return False


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{target}: cannot be written: {error.strerror or error}") from error


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of a file; None if there is none."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _version(path: Path) -> tuple[int, ...] | None:
    """What any change to a file changes; None if there is none."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)  # `open` refuses a folder.
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
