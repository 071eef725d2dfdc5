"""Putting outputs on disk: all or none, and over nothing that is the user's."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Collection, Iterable, Mapping, Sequence

from lcc_validator.errors import InputError, blaming
from lcc_validator.io.staging import Staging, staged
from lcc_validator.report.evidence import EVIDENCE, SEAL, file_sha256
from lcc_validator.report.verification import holds_report, read_evidence


def refuse_early(targets: Sequence[Path], inputs: Collection[Path]) -> None:
    """Stop before the work, not after it, if one of these files cannot be written."""
    with ExitStack() as cleanup:
        staging, taken = Staging(inputs, cleanup), set()
        for target in targets:
            scratch = _scratch(staging, target)
            if scratch in taken:
                raise InputError(f"{target}: named for two outputs")
            taken.add(scratch)


def refuse_foreign(folder: Path, names: Iterable[str]) -> None:
    """An earlier report is replaced, but not somebody's own index.html."""
    with blaming(folder):
        taken = [] if holds_report(folder) else [name for name in names if (folder / name).exists()]
        if taken:
            raise InputError(f"it holds {taken[0]} but is no report, so that file would be lost; name another folder")


def write_files(contents: Mapping[Path, bytes], inputs: Collection[Path]) -> None:
    """Write files so that they appear together."""
    with staged(inputs) as staging:
        for target, content in contents.items():
            scratch = _scratch(staging, target)
            with blaming(target):
                scratch.write_bytes(content)


def write_report(folder: Path, files: Mapping[str, bytes], inputs: Collection[Path]) -> None:
    """Write a report's files, and drop those of an earlier one that would now mislead."""
    stale = [path for path in _written_earlier(folder, inputs) if path.name not in files]
    write_files({folder / name: content for name, content in files.items()}, inputs)
    _remove(stale)


def remove_report(folder: Path, inputs: Collection[Path]) -> None:
    """Remove what a report wrote, and its folder if that leaves it empty."""
    _remove(_written_earlier(folder, inputs))
    with suppress(OSError):
        folder.rmdir()


def _scratch(staging: Staging, target: Path) -> Path:
    with blaming(target):
        if target.exists() and not (target.is_file() or target.is_dir()):
            raise InputError("cannot be written: it is a device or a pipe, not a file")
    return staging.path_for(target.resolve() if target.is_symlink() else target)


def _written_earlier(folder: Path, inputs: Collection[Path]) -> list[Path]:
    """Without the files that have been edited since, or that serve as inputs now."""
    evidence = read_evidence(folder)
    if evidence is None:
        return []
    used, digests = {path.resolve() for path in inputs}, evidence["outputs"]
    with blaming(folder):
        listed = [path for path in folder.iterdir() if path.name in digests and path.is_file()]
        unchanged = [path for path in listed if path.resolve() not in used and file_sha256(path) == digests[path.name]]
    return [*unchanged, folder / EVIDENCE, folder / SEAL]


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with blaming(path):
            path.unlink(missing_ok=True)
