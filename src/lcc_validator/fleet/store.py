"""Finished results on disk, and whether they still hold."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Iterable

from lcc_validator.errors import InputError
from lcc_validator.fleet.job import Job, Outcome, file_stamps
from lcc_validator.io.document import full_path
from lcc_validator.report.evidence import json_bytes, sha256, source_sha256
from lcc_validator.report.result_file import RESULT, Record, read_result
from lcc_validator.report.verification import holds_report, read_evidence, verify
from lcc_validator.report.writing import remove_report, write_report

# As in a KITTI drive's image_02/data.
_DEEPEST = 2


class Store:
    """A report folder for each job. It also collects which files the jobs read, so that no output replaces one."""

    def __init__(self, root: Path, jobs: Iterable[Job], outputs: Iterable[Path] = ()) -> None:
        self.root = root
        self.inputs: set[Path] = set()
        self._outputs = {path.resolve() for path in (root, *outputs)}
        self._folders: dict[Job, Path] = {}
        self._listings: dict[Job, str] = {}
        taken: set[str] = set()
        for job in dict.fromkeys(jobs):
            # Two rows of a manifest may differ in a setting alone.
            name = job.folder_name if job.folder_name not in taken else f"{job.folder_name}-{_digest(job.recipe)[:6]}"
            taken.add(name)
            self._folders[job] = root / name
            self._listings[job] = _digest([self._listing(path) for path in job.named_files])

    def folder(self, job: Job) -> Path:
        return self._folders[job]

    def finished(self, job: Job) -> Record | None:
        """The stored result, if it is whole and this job, its files and the program are as they were."""
        folder = self.folder(job)
        try:
            resume = (read_evidence(folder) or {}).get("resume")
            if not resume or resume != self._resume(job, file_stamps(resume["stamps"])):
                return None
            record = None if verify(folder, inputs=False).faults else read_result(folder / RESULT)
        except InputError:
            return None
        self.inputs.update(map(Path, resume["stamps"]))
        return record

    def save(self, job: Job, outcome: Outcome) -> None:
        bundle, folder = outcome.bundle, self.folder(job)
        self.inputs.update(outcome.inputs)
        bundle = replace(bundle, facts={**bundle.facts, "resume": self._resume(job, outcome.stamps)})
        write_report(folder, bundle.sealed(folder), outcome.inputs)

    def forget(self, job: Job) -> None:
        """Yesterday's `pass` must not stand beside today's error."""
        remove_report(self.folder(job), job.named_files)

    def _resume(self, job: Job, stamps: dict[str, list[int]]) -> dict[str, Any]:
        return {"key": _digest([job.recipe, source_sha256(), self._listings[job]]), "stamps": stamps}

    def _listing(self, path: Path) -> list[str]:
        """The names in a folder, since a new frame, bag or times.txt changes a recording as an edit does."""
        names = []
        for parent, folders, files in os.walk(path, followlinks=True):
            here = Path(parent).resolve()
            depth = len(Path(parent).parts) - len(path.parts)
            if depth and (here in self._outputs or holds_report(here)):
                folders.clear()
                continue
            folders[:] = sorted(name for name in folders if not name.startswith(".") and depth < _DEEPEST)
            ours = {output.name for output in self._outputs if output.parent == here}
            names += [f"{parent}/{name}" for name in sorted(set(files) - ours) if not name.startswith(".")]
        return names


def cache_folder() -> Path:
    """Where a batch without a report keeps its results."""
    return full_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "lcc_validator" / "results"


def _digest(value: Any) -> str:
    return sha256(json_bytes(value))
