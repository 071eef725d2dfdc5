"""Finished results on disk, and whether they still hold."""

from __future__ import annotations

import os
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Iterable

from lcc_validator.errors import InputError
from lcc_validator.io import lookups
from lcc_validator.io.document import full_path
from lcc_validator.io.json_text import json_bytes
from lcc_validator.io.outputs import Outputs
from lcc_validator.job import Job, Outcome, file_stamps
from lcc_validator.report.evidence import program, sha256
from lcc_validator.report.folder import claim_report, discard_report, evidence_in, write_report
from lcc_validator.report.pages import CHECK_REPORT
from lcc_validator.report.result_file import RESULT, Record, read_result
from lcc_validator.report.verification import verify


class Store:
    """A report folder for each job. It also collects which files the jobs read, so that no output replaces one."""

    def __init__(self, root: Path, jobs: Iterable[Job], *, force: bool = False) -> None:
        self.root = root
        self.inputs: set[Path] = set()
        self._force = force
        self._folders: dict[Job, Path] = {}
        taken: set[str] = set()
        for job in dict.fromkeys(jobs):
            name = _folder_name(job)
            if name in taken:  # Two rows of a manifest may differ in a setting alone.
                name = f"{name}-{_digest(job.recipe)[:6]}"
            taken.add(name)
            self._folders[job] = root / name
            self.inputs.update(job.named_files)

    def folder(self, job: Job) -> Path:
        return self._folders[job]

    def finished(self, job: Job) -> Record | None:
        """The stored result, if it is whole and a fresh run would find the same files and use the same program."""
        folder = self.folder(job)
        evidence = evidence_in(folder)
        resume = evidence.get("resume")
        if not resume or resume != _resume(job, file_stamps(resume["stamps"])):
            return None
        if any(lookups.from_json(entry).repeated() != entry["found"] for entry in evidence["lookups"]):
            return None
        try:
            record = None if verify(folder, inputs=False).faults else read_result(folder / RESULT)
        except InputError:
            return None
        self.inputs.update(map(Path, resume["stamps"]))
        return record

    def refuse_early(self, jobs: Iterable[Job]) -> None:
        """Stop before the work if one of these jobs' results could not be stored."""
        outputs = Outputs(self.inputs, force=self._force)  # It is never entered, so it changes nothing.
        for job in jobs:
            claim_report(outputs, self.folder(job), CHECK_REPORT)

    def save(self, job: Job, outcome: Outcome) -> None:
        bundle, folder = outcome.bundle, self.folder(job)
        self.inputs.update(outcome.inputs)
        bundle = replace(bundle, facts={**bundle.facts, "resume": _resume(job, outcome.stamps)})
        with Outputs(outcome.inputs, force=self._force) as outputs:
            claim_report(outputs, folder, dict.fromkeys([*CHECK_REPORT, *bundle.files]))
            write_report(outputs, folder, bundle.sealed(folder))

    def forget(self, job: Job) -> None:
        """Yesterday's `pass` must not stand beside today's error."""
        with Outputs(job.named_files, force=self._force) as outputs:
            discard_report(outputs, self.folder(job))
            outputs.discard_if_empty(self.folder(job))


def cache_folder() -> Path:
    """Where a batch without a report keeps its results."""
    return full_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "lcc_validator" / "results"


def _folder_name(job: Job) -> str:
    """Readable, the same from run to run, and different for each part of a recording and each calibration."""
    recipe = job.recipe
    selection = recipe["selection"]
    del selection["use_file_time_offset"], selection["may_be_rectified"]  # No setting changes the name.
    for name, answer in asdict(job.selection.stated).items():
        if not answer:  # Reports from before there was such a question keep their folders.
            del selection[name]
    digest = _digest([recipe[key] for key in ("recording", "selection", "robot")])
    words = re.findall(r"[A-Za-z0-9_]+", f"{job.robot[:30]} {full_path(job.recording).stem[:60]}")
    return "-".join([*words, digest[:10]])


def _resume(job: Job, stamps: dict[str, list[int]]) -> dict[str, Any]:
    return {"key": _digest([job.recipe, program()]), "stamps": stamps}


def _digest(value: Any) -> str:
    return sha256(json_bytes(value))
