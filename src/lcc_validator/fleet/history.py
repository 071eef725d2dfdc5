"""The results of a fleet's earlier runs, which stay when their rows leave the manifest."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Iterable

from lcc_validator.errors import InputError, blaming
from lcc_validator.io.json_text import json_bytes
from lcc_validator.io.output_kinds import starts_with
from lcc_validator.io.outputs import Kind, Outputs, is_ours
from lcc_validator.report.folder import evidence_in
from lcc_validator.report.result_file import Record, camera_records
from lcc_validator.report.states import CameraState

HISTORY = "history.json"
HISTORY_VERSION = 1

_START = b'{\n  "history_version":'
_KIND = Kind(partial(starts_with, head=_START), "exists and is not the history of a fleet")
_KEPT = ("verdict", "axes", "asked", "robot", "recording", "recorded_at", "camera", "lidar", "page", "page_later")
_MOST_PER_CAMERA = 400  # Over a year of nights.


class History:
    """It lies in the report's folder but outside its evidence, so that no other report written there removes it."""

    def __init__(self, folder: Path, outputs: Outputs, results: str) -> None:
        """Claims its file. Where there is none yet, it starts from the `results` of the report that is there."""
        self._path, self._outputs = folder / HISTORY, outputs
        outputs.claim(self._path, _KIND)
        self.records: list[Record] = []
        with blaming(self._path):
            if self._path.exists() and is_ours(self._path, _KIND):
                self.records = _read(self._path)
            elif results in evidence_in(folder).get("outputs", ()) and (folder / results).exists():
                self.records = _from_results(folder / results)

    def save(self, states: Iterable[CameraState]) -> None:
        """With the cameras that this run does not list too: a robot may be off for a night."""
        states = list(states)
        listed = {id(record) for state in states for record in state.earlier}
        records = [record for record in self.records if id(record) not in listed]
        records += [record for state in states for record in _worth_keeping(state)]
        if records:
            content = {"history_version": HISTORY_VERSION, "records": list(map(_brief, records))}
            self._outputs.write(self._path, json_bytes(content))


def _worth_keeping(state: CameraState) -> list[Record]:
    """An error is tried again, and an undated result has no place in time once it has left the manifest."""
    records = state.dated or state.listed
    return [record for record in records if record["verdict"] != "error"][-_MOST_PER_CAMERA:]


def _brief(record: Record) -> Record:
    findings = [{key: finding[key] for key in ("code", "message")} for finding in record["findings"]]
    return {**{key: record[key] for key in _KEPT if key in record}, "findings": findings}


def _read(path: Path) -> list[Record]:
    try:
        content = json.loads(path.read_bytes())
        version, records = content["history_version"], content["records"]
    except (ValueError, KeyError) as error:
        raise InputError("it is damaged; restore it, or remove it to start a new history") from error
    if version != HISTORY_VERSION:
        raise InputError(f"written by a newer lcc (history version {version})")
    return list(records)


def _from_results(path: Path) -> list[Record]:
    try:
        records = [own for record in json.loads(path.read_bytes()) for own in camera_records(record)]
    except ValueError:  # It has been edited, and is replaced by force.
        return []
    return [record for record in records if record["robot"] and record["verdict"] != "error"]
