"""Checking and refining, from any source of frames. The command line, the API, the fleet and the node all come here."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial

from lcc_validator.alignment.estimate import Estimate, Sensors
from lcc_validator.alignment.feature_set import FeatureReader, FeatureSet
from lcc_validator.alignment.features import Extraction
from lcc_validator.alignment.first_guess import beyond_one_search, find_mounting, search_from_others
from lcc_validator.alignment.grid_scorer import GridScorer
from lcc_validator.alignment.model import Hypotheses
from lcc_validator.alignment.model_selection import estimate_paired_anew, search_with_other_sensors, with_best_sensors
from lcc_validator.alignment.refits import Suspects
from lcc_validator.alignment.search import polished, search, search_once, with_sensors_free
from lcc_validator.alignment.terms.base import Term
from lcc_validator.alignment.terms.edges import EdgeTerm
from lcc_validator.alignment.terms.stereo import StereoTerm
from lcc_validator.alignment.terms.tracks import TrackTerm
from lcc_validator.frames.corrections import Correction
from lcc_validator.frames.readings import Reading
from lcc_validator.frames.source import FrameSource
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES
from lcc_validator.limits import MAX_FRAMES, SEARCH_RANGE
from lcc_validator.progress import stage
from lcc_validator.settings import Settings
from lcc_validator.verdict.bounds import with_bounds
from lcc_validator.verdict.changes import Change, find_change, first_stamp_after
from lcc_validator.verdict.findings.changed import changed_finding, lost_finding
from lcc_validator.verdict.findings.conventions import explained_by_convention, extrinsics_meant
from lcc_validator.verdict.findings.diagnosis import with_findings
from lcc_validator.verdict.findings.frozen import frozen_finding
from lcc_validator.verdict.findings.lens import mistakes
from lcc_validator.verdict.findings.mirrored import MIRRORED
from lcc_validator.verdict.findings.scale import likely_scales, with_unit
from lcc_validator.verdict.first_look import looks_right
from lcc_validator.verdict.guesses import Guesses
from lcc_validator.verdict.judge import axes_of, judge
from lcc_validator.verdict.reading_choice import as_likeliest
from lcc_validator.verdict.refinement import Refinement, refined
from lcc_validator.verdict.result import Candidate, Finding, Result
from lcc_validator.verdict.rule import floors, none_judged
from lcc_validator.verdict.shortfall import with_shortfall

TERMS: tuple[type[Term], ...] = (EdgeTerm, StereoTerm, TrackTerm)
"""The kinds of evidence. Edges lead: the findings and the fine fit speak of them."""

_MOST_PAIRINGS = 3  # In a brisk turn a long offset is read roughly, and each pairing brings it nearer.
_NO_MOUNTING = (
    "no mounting lines the edges up clearly better than others do",
    f"Record more views with poles, corners and markings in good light, or give a guess within {SEARCH_RANGE}.",
)


@dataclass(frozen=True, eq=False)
class Options:
    """All that decides a result, besides the frames and the calibration."""

    settings: Settings = field(default_factory=Settings)
    axes: tuple[str, ...] = AXES
    extraction: Extraction = field(default_factory=Extraction)
    terms: tuple[type[Term], ...] = TERMS
    max_frames: int = MAX_FRAMES
    all_frames: bool = False
    """Whether to use that many even where fewer give the answer."""
    conventions: bool = True
    """See `Suspects.conventions`."""
    scorer: GridScorer = field(default_factory=GridScorer)

    def reader(self, source: FrameSource) -> FeatureReader:
        offset_given = bool(self.settings.time_offset)
        return FeatureReader(source, self.extraction, self.terms, self.max_frames, self.scorer, offset_given)

    def candidate(self, source: FrameSource, stored: Calibration) -> Candidate:
        return Candidate(stored, source.rectified, self.settings.vouches_for_clock(source.exact_clock))


def check(source: FrameSource, stored: Calibration, options: Options) -> Result:
    """Judge a calibration, as it is stored. The source is left in the reading that the result is about."""
    return _with_remark(_checked(source, stored, options), options.scorer)


def _checked(source: FrameSource, stored: Calibration, options: Options) -> Result:
    reader = options.reader(source)
    guesses = _guesses(source.readings(stored), options)
    result = guesses.in_other_units(reader) or guesses.in_metres(reader)
    assert result.reading is not None
    source.read_as(result.reading)
    return result


def _with_remark(result: Result, scorer: GridScorer) -> Result:
    return result.with_notes(f"Scored {scorer.remark}.") if scorer.remark else result


def _guesses(readings: list[Reading], options: Options) -> Guesses:
    nearby = partial(_check_reading, options=replace(options, conventions=False))
    return Guesses(readings, partial(_check_reading, options=options), nearby, options.settings)


def _check_reading(reader: FeatureReader, reading: Reading, options: Options) -> Result:
    """Judge one reading of the calibration, on the data as the reader gives them."""
    reader.source.read_as(reading)
    candidate = options.candidate(reader.source, reading.calibration)

    # Reduce the frames to their features. Where half of them pass clearly, the others are not read.
    first = None if options.all_frames else reader.first_look(candidate.calibration)
    if not first:
        return _check_frames(reader.near(candidate.calibration), reader, candidate, options)
    if looks_right(first, candidate.calibration, options.settings):
        result = _check_frames(first, reader, candidate, options)
        if result.verdict == "pass" and not result.findings:
            return result
    frames, first = reader.after(first, candidate.calibration), None
    return _check_frames(frames, reader, candidate, options)


def _check_frames(frames: FeatureSet, reader: FeatureReader, candidate: Candidate, options: Options) -> Result:
    # Estimate the pose, the lens and the clock.
    source, as_paired, given = reader.source, reader, candidate.calibration
    if not frames:
        return _verdict(None, candidate, frames, source, options)
    suspects = _suspects(candidate, frames, options)
    found = _estimate(frames, reader, candidate, suspects)

    # If the clocks are a frame or more apart, give each image the cloud that belongs to it.
    for _ in range(_MOST_PAIRINGS):
        stage("testing the pairs")
        anew = found and estimate_paired_anew(found, as_paired, given, suspects)
        if not anew:
            break
        reader, found = anew

    # If the mount moved meanwhile, judge it as it is now.
    stage("looking for a knock")
    changes: list[Finding] = []
    while found and (change := find_change(found, given, options.settings)):
        changes = changes or [_change_finding(change, found.objective.frames, reader, candidate, options)]
        if change.after is None:
            break
        frames = change.after.objective.frames
        found = _estimate(frames, reader, candidate, suspects)
        found = found if found and found.stands_out and found.objective.frames is frames else change.after

    return _verdict(found, candidate, frames, source, options).with_findings(*changes)


def follow(
    source: FrameSource, stored: Calibration, options: Options, sensors: Sensors | None, *, wide: bool
) -> Result:
    """A check that keeps an earlier choice of lens and clock and, unless `wide`, stays near the pose found with it."""
    candidate = options.candidate(source, stored)
    frames = options.reader(source).near(candidate.calibration)
    given = Hypotheses.at(frames.camera, candidate.calibration.T_camera_lidar)
    sensors = sensors or Sensors(given)
    start = sensors.fit.with_poses(given.poses) if wide else sensors.fit
    found = search(frames, start) if wide else search_once(frames, start, wide=False)
    return _verdict(found and with_sensors_free(found, sensors), candidate, frames, source, options)


def refine(source: FrameSource, stored: Calibration, options: Options, *, guessed: bool = True) -> Refinement:
    """Correct a calibration, as it is stored. Unless `guessed`, its extrinsic means nothing."""
    options = replace(options, axes=AXES, all_frames=True, extraction=replace(options.extraction, fine=True))
    unknown = Result(stored.for_images(rectified=source.rectified), none_judged(*_NO_MOUNTING))
    result = _checked(source, stored, options) if guessed else unknown
    stored = result.reading.calibration if result.reading else stored

    # Where nothing stands out near the given extrinsic, search the usual mountings.
    if result.T_camera_lidar is None:
        result = _at_another_mounting(result, source, stored, options) or result
    result = _with_remark(result, options.scorer)
    stage("refining")
    return replace(refined(result, options.settings), stored=stored if source.rectified else None, guessed=guessed)


def _at_another_mounting(result: Result, source: FrameSource, stored: Calibration, options: Options) -> Result | None:
    given, scales = result.calibration, likely_scales(source.some_cloud())
    reader = options.reader(source)
    reader = reader.corrected(Correction(scale=scales[0])) if scales else reader
    mounting = find_mounting(reader, given.camera)
    if mounting is None:
        return None
    reading, mounted = result.reading or Reading(stored), stored.with_extrinsic(mounting, rectified=source.rectified)
    guesses = _guesses([replace(reading, calibration=mounted)], options)
    there = guesses.check(reader, guesses.readings[0])
    if there.T_camera_lidar is None:
        return None
    # Some mounting half fits a mirrored street.
    faults = (guesses.with_data_corrected(there, reader) or there).findings
    if mirrors := [finding for finding in faults if finding.code == MIRRORED]:
        return result.with_findings(*mirrors)
    there = replace(there, calibration=given, axes=axes_of(there, given.T_camera_lidar, options.settings))
    return as_likeliest(with_unit(there, scales[0], sure=len(scales) == 1) if scales else there, reading, [])


def _estimate(frames: FeatureSet, reader: FeatureReader, candidate: Candidate, suspects: Suspects) -> Estimate | None:
    # Find the pose at which the sensors agree best. If none stands out, doubt the lens, the clock and the convention.
    stage("searching for the pose")
    found = search(frames, suspects.given)
    if not (found and found.stands_out) and not frames.blank:
        stage("searching with other lenses and clocks")
        found = (
            search_with_other_sensors(frames, found, suspects)
            or _search_other_conventions(reader, candidate, suspects)
            or found
        )
    if not (found and found.stands_out):
        return found

    # Choose the simplest lens and clock that the data accept.
    stage("testing the lens and the clock")
    return with_best_sensors(found, suspects if found.objective.frames is frames else suspects.at(found))


def _change_finding(
    change: Change, frames: FeatureSet, reader: FeatureReader, candidate: Candidate, options: Options
) -> Finding:
    first, stamp = frames[change.first], first_stamp_after(change, frames, reader, candidate.calibration)
    start = reader.source.first_stamp or frames[0].stamp
    at_s = stamp - start if frames[-1].stamp > frames[0].stamp else None
    if change.after is None:
        return lost_finding(at_s, first.name)
    return changed_finding(judge(change.before, candidate.calibration, options.settings), at_s, first.name)


def _verdict(
    found: Estimate | None, candidate: Candidate, frames: FeatureSet, source: FrameSource, options: Options
) -> Result:
    """Let every term have its say, apply the rule, and name the causes."""
    stage("judging")
    found = polished(found) if found and found.stands_out else found
    result = judge(found, candidate.calibration, options.settings, exact_clock=candidate.exact_clock)
    result = replace(
        result,
        asked=options.axes,
        evidence={"frames": len(found.objective.frames if found else frames), **result.evidence},
    )
    result = with_shortfall(with_bounds(result, options.settings, exact_clock=candidate.exact_clock), options.settings)
    result = with_findings(result, candidate, frames, options.settings) if frames else result
    result = result.with_notes(*source.motion_notes())
    return replace(result, findings=(*map(frozen_finding, source.freezes()), *result.findings))


def _suspects(candidate: Candidate, frames: FeatureSet, options: Options) -> Suspects:
    cameras = [mistake.camera for mistake in mistakes(candidate, frames.camera)]
    given = Hypotheses.at(frames.camera, candidate.calibration.T_camera_lidar)
    return Suspects(given, cameras, floors(options.settings), candidate.exact_clock, options.conventions)


def _search_other_conventions(reader: FeatureReader, candidate: Candidate, suspects: Suspects) -> Estimate | None:
    """An estimate near what may have been meant, if a convention error explains it."""
    if not suspects.conventions:
        return None
    starts = [pose for pose in extrinsics_meant(candidate) if beyond_one_search(pose, [suspects.given.pose])]
    found = search_from_others(reader, candidate.calibration, starts, suspects)
    return found if found and explained_by_convention(found, candidate) else None
