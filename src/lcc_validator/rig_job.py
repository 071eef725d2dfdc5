"""Checking all the cameras of one recording, and the files that come of it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Mapping

from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.lookups import Lookups
from lcc_validator.io.recorded_rig import RecordedRig
from lcc_validator.io.recording import Recording
from lcc_validator.job import Job, Outcome, facts_of, file_stamps, inputs_of, judged, outcome_of, refine_command
from lcc_validator.report.pages import CANDIDATE, CORRECTED, PAGE, render
from lcc_validator.report.result_file import Record, error_record, severity
from lcc_validator.rig_work import for_each_pair
from lcc_validator.verdict.moved import moved_sensors
from lcc_validator.verdict.result import FORMAT_VERSION, Result


def examine_rig(
    job: Job,
    rig: RecordedRig,
    calibrations: Mapping[str, Calibration],
    lookups: Lookups,
    *,
    alone: bool = False,
) -> tuple[dict[str, Result], Outcome]:
    """As `job.examine`, with the result of each pair that could be checked. For `alone`, see `for_each_pair`."""
    recordings = dict(rig.recordings)
    before = file_stamps(path for recording in recordings.values() for path in inputs_of(recording, job.settings))
    work = partial(_judged, job, calibrations, {name: _prefix(rig, name) for name in recordings})
    done = for_each_pair(rig, work, job.max_frames, alone=alone)
    results = {name: result for name, (result, _, _) in done.items()}
    record = _rig_record(job, rig, {name: own for name, (_, own, _) in done.items()})
    files = {file: content for _, _, own in done.values() for file, content in own.items()}
    if job.report:
        pages = {name: _prefix(rig, name) + PAGE for name in results}
        facts = facts_of(job, *recordings.values())
        command, name = refine_command(job, next(iter(recordings.values()))), Path(record["recording"]).name
        files[PAGE] = render(
            "rig.html", record=record, facts=facts, pages=pages, name=name, command=command, back=job.back
        )
    return results, outcome_of(job, list(recordings.values()), record, files, before, lookups)


def rig_report_names(rig: RecordedRig) -> list[str]:
    """The files that the cameras may add to a report."""
    return [_prefix(rig, name) + file for name in rig.topics for file in (PAGE, CANDIDATE, CORRECTED)]


def _judged(
    job: Job,
    calibrations: Mapping[str, Calibration],
    prefixes: Mapping[str, str],
    name: str,
    recording: Recording,
) -> tuple[Result, Record, dict[str, bytes]]:
    result, record, files = judged(job, recording, calibrations[name], prefixes[name])
    return replace(result, estimate=None), record, files  # The estimate holds every frame's maps.


def _prefix(rig: RecordedRig, name: str) -> str:
    return f"{rig.file_names[name]}_"


def _rig_record(job: Job, rig: RecordedRig, records: Mapping[str, Record]) -> Record:
    cameras = {
        name: records.get(name)
        or job.labelled({**error_record(rig.faults[name]), "camera": topics.image, "lidar": topics.cloud})
        for name, topics in rig.topics.items()
    }
    record = {
        "format_version": FORMAT_VERSION,
        "verdict": min(cameras.values(), key=severity)["verdict"],
        "cameras": cameras,
        "moved": moved_sensors(records.values()),
        "notes": rig.notes,
    }
    return job.labelled(record, next(iter(records.values()))["recorded_at"])
