"""A report's files, bound to each other and to their inputs by SHA-256."""

from __future__ import annotations

import hashlib
import os
import platform
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterable, Mapping

import cv2
import numpy as np

import lcc_validator
from lcc_validator.errors import blaming
from lcc_validator.io.json_text import json_bytes
from lcc_validator.io.lookups import Lookups, as_json

EVIDENCE, SEAL = "evidence.json", "evidence.sha256"
EVIDENCE_VERSION = 1
SEED = 0
"""Of every random choice in a check."""

_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Bundle:
    """What is to become a report folder."""

    files: Mapping[str, bytes]
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What was run, when, and by which program; see `making`."""
    inputs: Mapping[Path, str] = field(default_factory=dict)
    """The SHA-256 of each file that was read."""
    parts: Mapping[str, str] = field(default_factory=dict)
    """For each report in a subfolder, the SHA-256 of its evidence."""
    lookups: Lookups = field(default_factory=dict)
    """What was looked for among the inputs, and found."""

    def sealed(self, folder: Path) -> dict[str, bytes]:
        """The files with their evidence, and the seal by which a change in the evidence itself shows."""
        here = folder.resolve()
        evidence = json_bytes(
            {
                "evidence_version": EVIDENCE_VERSION,
                **self.facts,
                "inputs": [
                    {"path": str(path), "from_report": os.path.relpath(path, here), "sha256": digest}
                    for path, digest in self.inputs.items()
                ],
                "lookups": [
                    {**as_json(question, found), "from_report": os.path.relpath(question.folder, here)}
                    for question, found in self.lookups.items()
                ],
                "outputs": {name: sha256(content) for name, content in self.files.items()},
                "parts": dict(self.parts),
            }
        )
        return {**self.files, EVIDENCE: evidence, SEAL: seal_of(evidence)}


def seal_of(evidence: bytes) -> bytes:
    """The line that `sha256sum --check` takes."""
    return f"{sha256(evidence)}  {EVIDENCE}\n".encode()


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def hashed(paths: Iterable[Path]) -> dict[Path, str]:
    """The SHA-256 of each file, by its full path."""
    digests = {}
    for path in dict.fromkeys(path.absolute() for path in paths):
        with blaming(path):
            digests[path] = file_sha256(path)
    return digests


@lru_cache(maxsize=1)
def source_sha256() -> str:
    """Tells apart two checkouts that carry the same version number."""
    root = Path(__file__).resolve().parents[1]
    files = sorted(path for path in root.rglob("*") if path.suffix in (".py", ".cu", ".html", ".css", ".js"))
    return sha256(repr([(path.relative_to(root).as_posix(), file_sha256(path)) for path in files]).encode())


def program() -> dict[str, str]:
    """This program, and the libraries whose arithmetic goes into a result."""
    return {
        "name": "lcc_validator",
        "version": lcc_validator.__version__,
        "source_sha256": source_sha256(),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "opencv": cv2.__version__,
    }


def making() -> dict[str, Any]:
    """The facts that every page and its evidence share: when they were made, and by which program."""
    return {"written_at": iso_time(datetime.now(timezone.utc).timestamp()), "program": program()}


def epoch_s(time: str) -> float:
    """The inverse of `iso_time`."""
    return datetime.fromisoformat(time.rstrip("Z")).replace(tzinfo=timezone.utc).timestamp()


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
