"""Hashing a report and its inputs again."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterable

import lcc_validator.io.recording  # noqa: F401 (its readers define the searches that evidence names)
from lcc_validator.errors import InputError, blaming
from lcc_validator.io import lookups
from lcc_validator.report.evidence import EVIDENCE, EVIDENCE_VERSION, SEAL, file_sha256, seal_of, sha256


@dataclass
class Verification:
    """What was hashed, and what was not as recorded."""

    files: int = 0
    inputs: int = 0
    faults: list[tuple[str, Path]] = field(default_factory=list)
    """Each is what happened, such as `changed input`, and to which file."""
    sees_additions: bool = True
    """False if a report does not say what was looked for, as those of release 0.1.0 do not."""


def verify(folder: Path, *, inputs: bool = True) -> Verification:
    """Compare a report, the reports within it and, if asked, their inputs with the evidence."""
    with blaming(folder):
        folder.stat()
        if not _holds_report(folder):
            raise InputError(f"not a report folder: it has no {EVIDENCE}")
    walk = _Walk(inputs)
    walk.report(folder)
    return walk.found


def _holds_report(folder: Path) -> bool:
    return (folder / SEAL).is_file() or (folder / EVIDENCE).is_file()


def read_evidence(folder: Path) -> dict[str, Any] | None:
    """A report's evidence; None unless it is whole and matches its seal."""
    try:
        content = (folder / EVIDENCE).read_bytes()
        evidence = json.loads(content) if (folder / SEAL).read_bytes() == seal_of(content) else None
    except (OSError, ValueError):
        return None
    if not isinstance(evidence, dict) or not {"evidence_version", "inputs", "outputs", "parts"} <= evidence.keys():
        return None
    if evidence["evidence_version"] not in range(1, EVIDENCE_VERSION + 1):
        raise InputError(f"{folder}: written by a newer lcc (evidence version {evidence['evidence_version']})")
    return evidence


class _Walk:
    def __init__(self, inputs: bool) -> None:
        self.found, self._with_inputs = Verification(), inputs
        self._seen: set[tuple[Path, str]] = set()

    def report(self, folder: Path, expected: str = "") -> None:
        evidence = read_evidence(folder)
        self.found.files += 2
        if evidence is None:
            lost = [("missing", folder / name) for name in (EVIDENCE, SEAL) if not (folder / name).is_file()]
            self.found.faults += lost or [(f"changed (or its {SEAL} is)", folder / EVIDENCE)]
            return
        if expected and expected != sha256((folder / EVIDENCE).read_bytes()):
            self.found.faults.append(("replaced by another report", folder))
            return
        for name, digest in evidence["outputs"].items():
            self.found.files += self._compare(folder / name, digest, "")
        for entry in evidence["inputs"] if self._with_inputs else ():
            self.found.inputs += self._compare(_located(entry, folder), entry["sha256"], " input")
        if self._with_inputs:
            self._look_again(evidence, folder)
        for name, digest in evidence["parts"].items():
            self.report(folder / name, digest)

    def _look_again(self, evidence: dict[str, Any], report: Path) -> None:
        self.found.sees_additions &= "lookups" in evidence
        one_in_each_folder = {Path(entry["path"]).parent: entry for entry in evidence["inputs"]}
        for entry in evidence.get("lookups", ()):
            folder = _folder_of(entry, one_in_each_folder.values(), report)
            now, then = lookups.from_json({**entry, "path": str(folder)}).repeated(), entry["found"]
            faults = [("added input", folder / name) for name in sorted({*now} - {*then})]
            # One that was read is named by its hash. But even a frame that was not picked bears on which were.
            faults += [("missing input", folder / name) for name in sorted({*then} - {*now})]
            named = {path for _, path in self.found.faults} if faults else set()
            self.found.faults += [(fault, path) for fault, path in faults if path not in named]

    def _compare(self, path: Path, expected: str, kind: str) -> bool:
        """Whether the file was new to the walk: many recordings share one calibration."""
        if (path, expected) in self._seen:
            return False
        self._seen.add((path, expected))
        try:
            fault = "missing" if not path.is_file() else "changed" if file_sha256(path) != expected else ""
        except OSError:
            fault = "unreadable"
        self.found.faults += [(fault + kind, path)] if fault else []
        return True


def _located(entry: dict[str, str], report: Path) -> Path:
    """A report that was copied together with its data is held against that copy."""
    beside = _beside(entry, report)
    return beside if os.path.lexists(beside) else Path(entry["path"])


def _folder_of(lookup: dict[str, str], inputs: Iterable[dict[str, str]], report: Path) -> Path:
    """A folder such as `..` lies beside any report, so it is taken to be wherever the input nearest to it is."""
    nearest = max(inputs, key=lambda entry: len(os.path.commonpath([entry["path"], lookup["path"]])), default=lookup)
    return _beside(lookup, report) if os.path.lexists(_beside(nearest, report)) else Path(lookup["path"])


def _beside(entry: dict[str, str], report: Path) -> Path:
    return Path(os.path.normpath(report.resolve() / entry["from_report"]))
