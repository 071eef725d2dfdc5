"""Many output files that appear together or not at all."""

from __future__ import annotations

import os
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Collection, Iterator

from lcc_validator.errors import InputError, blaming


class Staging:
    """Hands out scratch paths for targets, and refuses any target that is one of the inputs."""

    def __init__(self, inputs: Collection[Path], cleanup: ExitStack) -> None:
        self._inputs = {path.resolve() for path in inputs}
        self._cleanup = cleanup
        self._scratch: dict[Path, Path] = {}

    def path_for(self, target: Path) -> Path:
        """Where to write what is to become `target`."""
        with blaming(f"{target}: cannot be written"):
            if target.resolve() in self._inputs:
                raise InputError("it is an input of this command")
            if target.is_dir():
                raise InputError("it is a folder")
            folder = target.parent.resolve()
            if folder not in self._scratch:
                # On the target's file system, so that moving into place is a rename.
                nearest = next(path for path in (folder, *folder.parents) if path.exists())
                scratch = tempfile.TemporaryDirectory(prefix=".lcc-", dir=nearest)
                self._scratch[folder] = Path(self._cleanup.enter_context(scratch))
            return self._scratch[folder] / target.name

    def commit(self) -> None:
        for folder, scratch in self._scratch.items():
            with blaming(f"{folder}: cannot be written"):
                folder.mkdir(parents=True, exist_ok=True)
                for file in scratch.iterdir():
                    os.replace(file, folder / file.name)


@contextmanager
def staged(inputs: Collection[Path]) -> Iterator[Staging]:
    """What is written through the staging moves into place, folders made, only if the block ends without error."""
    with ExitStack() as cleanup:
        staging = Staging(inputs, cleanup)
        yield staging
        staging.commit()
