"""One recording to check, alone or in a batch, and the files that come of it."""

from __future__ import annotations

import os
import shlex
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

from lcc_validator import pipeline
from lcc_validator.api import options_for
from lcc_validator.errors import InputError
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES
from lcc_validator.io.document import full_path
from lcc_validator.io.json_text import json_bytes, plain
from lcc_validator.io.lookups import Lookups
from lcc_validator.io.recording import Recording, Selection
from lcc_validator.limits import MAX_FRAMES
from lcc_validator.progress import stage
from lcc_validator.report.evidence import SEED, Bundle, hashed, iso_time, making
from lcc_validator.report.next_steps import NextSteps, refined_text
from lcc_validator.report.pages import PAGE, check_files
from lcc_validator.report.result_file import RESULT, Record
from lcc_validator.settings import Settings
from lcc_validator.verdict.result import Result

# Stamps outside the years 2001 to 2096 count from power-on, or from the start of a simulation.
_CALENDAR_S = (1e9, 4e9)
# The flags that are not named after their field, and the fields that name a file.
_FLAGS = {
    "calibration_file": "--calibration",
    "intrinsics_file": "--intrinsics",
    "start_s": "--start",
    "duration_s": "--duration",
    "max_frames": "--frames",
}
_PATHS = ("calibration_file", "intrinsics_file", "image_mask")


@dataclass(frozen=True)
class Job:
    """All that decides a result, besides the files and the program."""

    recording: Path
    selection: Selection = field(default_factory=Selection)
    settings: Settings = field(default_factory=Settings)
    axes: tuple[str, ...] = AXES
    max_frames: int = MAX_FRAMES
    robot: str = ""
    recorded_at: str = ""
    """In the place of the recording's own first stamp."""
    report: bool = False
    caption: str = ""
    """Said at the top of the report."""
    back: tuple[str, str] | None = None
    """The address and the name of the page that leads to the report."""

    @property
    def recipe(self) -> dict[str, Any]:
        """The job as plain values."""
        return dict(plain({**asdict(self), "recording": str(full_path(self.recording))}))

    @property
    def named_files(self) -> list[Path]:
        """The inputs that are known before the recording is opened."""
        names = self.selection.calibration_file, self.selection.intrinsics_file, self.settings.image_mask
        return [full_path(name) for name in (self.recording, *names) if name]

    def labelled(self, record: Record, recorded_at: str | None = None) -> Record:
        """The record, with whose it is."""
        time = self.recorded_at or recorded_at
        return {**record, "recording": str(full_path(self.recording)), "robot": self.robot, "recorded_at": time}


@dataclass(frozen=True)
class Outcome:
    record: Record
    bundle: Bundle
    """The result file and, if the job asks for a report, the rest of it."""
    stamps: dict[str, list[int]]
    """The `file_stamps` of every file that was read."""

    @property
    def inputs(self) -> list[Path]:
        return list(map(Path, self.stamps))


def examine(
    job: Job,
    recording: Recording,
    calibration: Calibration,
    lookups: Lookups,
) -> tuple[Result, Outcome]:
    """Check a calibration, as stored, on the job's open recording. `lookups` are noted from before its opening."""
    before = file_stamps(inputs_of(recording, job.settings))
    result, record, files = judged(job, recording, calibration)
    return result, outcome_of(job, [recording], record, files, before, lookups)


def judged(
    job: Job, recording: Recording, calibration: Calibration, prefix: str = ""
) -> tuple[Result, Record, dict[str, bytes]]:
    """The result, its record and, if the job asks for a report, that one's files with a prefix to their names."""
    options = replace(options_for(recording, job.settings, axes=job.axes), max_frames=job.max_frames)
    result = pipeline.check(recording, calibration, options)
    sensors = {"camera": recording.image_topic, "lidar": recording.cloud_topic, "skipped": recording.skipped}
    record = job.labelled(plain({**result.to_json(), **sensors}), _recorded_at(recording))
    calibration = result.reading.calibration if result.reading else calibration
    if not job.report:
        return result, record, {}
    stage("making the report")
    steps = NextSteps(refine_command(job, recording), refined_text(result, calibration, recording, options.settings))
    back = (PAGE, "The whole rig") if prefix else job.back
    return (
        result,
        record,
        check_files(recording, calibration, result, record, facts_of(job, recording), steps, back, prefix),
    )


def refine_command(job: Job, recording: Recording) -> str:
    """What corrects the calibration that this job checks, for a shell."""
    changed, usual = facts_of(job, recording)["changed"], Job(job.recording).recipe
    words = ["lcc", "refine", str(full_path(job.recording))]
    for name, value in changed.items():
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        if name in ("use_file_time_offset", "may_be_rectified"):
            words += ["--time-offset=0"] * (name == "use_file_time_offset" and "time_offset" not in changed)
        elif name == "clock_is_exact" or isinstance({**usual["selection"], **usual["settings"]}.get(name), bool):
            words.append(flag if value in (True, "true") else flag.replace("--", "--no-", 1))
        else:
            words.append(f"{flag}={full_path(value) if name in _PATHS else value}")
    source = Path(recording.calibration_source)
    suffix = source.suffix if recording.chain and source.is_absolute() else ".yaml"
    return shlex.join([*words, f"--output=refined{suffix}"])


def outcome_of(
    job: Job,
    recordings: Sequence[Recording],
    record: Record,
    files: Mapping[str, bytes],
    before: Mapping[str, list[int]],
    lookups: Lookups,
) -> Outcome:
    """Bind a record to its inputs. `before` has their `file_stamps` from before the check."""
    inputs = [path for recording in recordings for path in inputs_of(recording, job.settings)]
    digests = hashed(inputs) if job.report else {}
    after = file_stamps(inputs)
    for path in before:
        if before[path] != after[path]:
            raise InputError(f"{path}: it changed while it was being checked; is it still being written?")
    bundle = Bundle({**files, RESULT: json_bytes(record)}, facts_of(job, *recordings), digests, lookups=dict(lookups))
    return Outcome(record, bundle, after)


def inputs_of(recording: Recording, settings: Settings) -> list[Path]:
    """The files that a check or a refinement has read so far, or is sure to."""
    recording.stereo()  # Its files are inputs too.
    names: list[Path | str] = [*recording.files, settings.image_mask]
    return [full_path(name) for name in names if name]


def file_stamps(paths: Iterable[Path | str]) -> dict[str, list[int]]:
    """What any write changes, even one that puts the size and the modification time back."""
    stamps: dict[str, list[int]] = {}
    for path in paths:
        try:
            status = os.stat(path)  # noqa: PTH116
            stamps[str(path)] = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        except OSError:
            stamps[str(path)] = []
    return stamps


def facts_of(job: Job, *recordings: Recording) -> dict[str, Any]:
    recipe, usual = job.recipe, Job(job.recording).recipe
    given, defaults = ({**r["selection"], **r["settings"], "max_frames": r["max_frames"]} for r in (recipe, usual))
    return {
        **making(),
        "seed": SEED,
        "job": recipe,
        "calibration": recordings[0].calibration_source,
        "changed": {name: value for name, value in given.items() if value != defaults[name]},
        "notes": list(dict.fromkeys(note for recording in recordings for note in recording.notes)),
    }


def _recorded_at(recording: Recording) -> str | None:
    pair = recording.pairs[0]
    stamps = (pair.clouds[0].arrival, pair.clouds[0].stamp, pair.image.stamp)
    return next((iso_time(stamp) for stamp in stamps if _CALENDAR_S[0] < stamp < _CALENDAR_S[1]), None)
