"""Hashing a report and its inputs again."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lcc_validator.errors import InputError, blaming
from lcc_validator.report.evidence import EVIDENCE, EVIDENCE_VERSION, SEAL, file_sha256, seal_of, sha256


@dataclass
class Verification:
    """What was hashed, and what was not as recorded."""

    files: int = 0
    inputs: int = 0
    faults: list[tuple[str, Path]] = field(default_factory=list)
    """Each is what happened, such as `changed input`, and to which file."""


def verify(folder: Path, *, inputs: bool = True) -> Verification:
    """Compare a report, the reports within it and, if asked, their inputs with the evidence."""
    with blaming(folder):
        folder.stat()
        if not holds_report(folder):
            raise InputError(f"not a report folder: it has no {EVIDENCE}")
    walk = _Walk(inputs)
    walk.report(folder)
    return walk.found


def holds_report(folder: Path) -> bool:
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
        for name, digest in evidence["parts"].items():
            self.report(folder / name, digest)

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


def _located(entry: dict[str, str], folder: Path) -> Path:
    """A report that was copied together with its data is held against that copy."""
    beside = Path(os.path.normpath(folder.resolve() / entry["from_report"]))
    return beside if os.path.lexists(beside) else Path(entry["path"])
