"""A report's folder: which of its files are ours to replace, and what goes with the report that was there before."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterable, Mapping

from lcc_validator.errors import InputError
from lcc_validator.io.outputs import Kind, Outputs
from lcc_validator.report.evidence import EVIDENCE, SEAL, file_sha256
from lcc_validator.report.verification import read_evidence

RECORDINGS, EARLIER = "recordings", "earlier"
"""In a batch's report: the reports on its recordings, and those on recordings that it no longer lists."""


def _is_unedited(path: Path) -> bool:
    """Whether a file is as the evidence beside it says."""
    evidence = evidence_in(path.parent)
    if not evidence or path.name in (EVIDENCE, SEAL):
        return bool(evidence)
    return path.name in evidence["outputs"] and evidence["outputs"][path.name] == file_sha256(path)


_REPORT_FILE = Kind(_is_unedited, "exists and is not an unedited file of a report")


def evidence_in(folder: Path) -> dict[str, Any]:
    """That of the report in a folder; empty if there is none that this release can vouch for."""
    with suppress(InputError):
        return read_evidence(folder) or {}
    return {}


def claim_report(outputs: Outputs, folder: Path, names: Iterable[str]) -> None:
    """Claim the files that a report may have. Those of an earlier report that it does not write go."""
    claim_report_files(outputs, folder, (*names, EVIDENCE, SEAL))
    discard_report(outputs, folder)


def claim_report_files(outputs: Outputs, folder: Path, names: Iterable[str]) -> None:
    """Also for more of them, once their names are known."""
    for name in names:
        outputs.claim(folder / name, _REPORT_FILE)
        if (folder / SEAL).exists():  # By force, also where the earlier evidence is damaged.
            outputs.discard(folder / name, _REPORT_FILE)


def write_report(outputs: Outputs, folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        outputs.write(folder / name, content)


def discard_report(outputs: Outputs, folder: Path) -> None:
    """Have a report removed, with the reports directly within it, such as a falsification's `known_bad`."""
    evidence = evidence_in(folder)
    # Names are taken from the folder, so that no evidence can point outside it.
    for path in sorted(folder.iterdir()) if evidence else ():
        if path.name in (*evidence["outputs"], EVIDENCE, SEAL):
            outputs.discard(path, _REPORT_FILE)
        elif path.name in evidence["parts"] and not path.is_symlink():
            discard_report(outputs, path)
            outputs.discard_if_empty(path)


def place_when_unlisted(part: Path) -> str:
    """Where in a batch's report that on one recording will go."""
    made = re.sub(r"\W", "", evidence_in(part)["written_at"])
    return f"{EARLIER}/{part.name}-{made}"


def set_aside_unlisted(outputs: Outputs, folder: Path, listed: Iterable[Path] = ()) -> None:
    """Move a batch's reports that this run does not list. They are kept, as their recordings may be gone."""
    for part in sorted({*folder.glob(f"{RECORDINGS}/*")} - {*listed}):
        evidence = evidence_in(part)
        if "resume" in evidence and not any(map(outputs.is_input, part.iterdir())):
            outputs.move(part, folder / place_when_unlisted(part))
            outputs.discard_if_empty(part.parent)
