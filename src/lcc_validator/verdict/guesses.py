"""Testing what was guessed of the input before blaming the calibration: its reading, its unit and its handedness."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

from lcc_validator.alignment.feature_set import FeatureReader
from lcc_validator.alignment.sifting import promising
from lcc_validator.frames.corrections import Correction
from lcc_validator.frames.readings import Reading
from lcc_validator.limits import SEARCH_RANGE
from lcc_validator.settings import Settings
from lcc_validator.verdict.findings.mirrored import HALF_TURN, MIRRORS, looks_upside_down, with_half_turn, with_mirror
from lcc_validator.verdict.findings.scale import FAR_SCALES, SHIFTS, likely_scales, with_far_scale, with_unit
from lcc_validator.verdict.reading_choice import as_chosen, as_likeliest, in_trouble, nearer_to_estimate, wins
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.rule import floors

_CORRECTIONS = (*MIRRORS, HALF_TURN, *(Correction(scale=scale) for scale in FAR_SCALES))
_CLEARLY_BETTER = 1.2  # Times the significance. In a symmetric place, the mirror image fits just as well.
_MOST_CORRECTIONS = 2  # A mirrored image, and the left-handed cloud that looks like it. Each costs a whole check.


@dataclass(frozen=True, eq=False)
class Guesses:
    """The readings of one input, likeliest first, and the check of one reading on the data that a reader gives."""

    readings: list[Reading]
    check: Callable[[FeatureReader, Reading], Result]
    check_nearby: Callable[[FeatureReader, Reading], Result]
    """The same without other conventions, for a trial that counts only if it lines up near the calibration."""
    settings: Settings

    def in_other_units(self, reader: FeatureReader) -> Result | None:
        """Where the ranges can hardly be metres: the result in the unit that suits the translation."""
        scales, results = likely_scales(reader.source.some_cloud()), []
        for scale in scales:
            result = self.in_metres(reader.corrected(Correction(scale=scale)))
            results.append(with_unit(result, scale, sure=len(scales) == 1))
            if _translation_fits(result):
                return results[-1]
        if not results:
            return None
        # A LiDAR on an aircraft has long ranges, and one that is covered has short ones.
        as_they_are = self.in_metres(reader)
        if _translation_fits(as_they_are):
            return as_they_are
        unproven = results[0] if scales[0] > 1 else as_they_are
        return next((result for result in results if result.T_camera_lidar is not None), unproven)

    def in_metres(self, reader: FeatureReader) -> Result:
        """The result under the likeliest reading, unless another one or a fault of the data explains its trouble."""
        likeliest, *others = self.readings
        result = as_likeliest(self.check(reader, likeliest), likeliest, others)
        if not in_trouble(result) or not result.evidence["frames"]:
            return result
        for other in self._readings_worth_trying(result, reader):
            trial = self.check(reader, other)
            if wins(trial, result, self.settings):
                return as_chosen(trial, other, likeliest)
        return self.with_data_corrected(result, reader) or result

    def _readings_worth_trying(self, result: Result, reader: FeatureReader) -> list[Reading]:
        others, rectified = self.readings[1:], reader.source.rectified
        seen = [other.calibration.for_images(rectified=other.rectified(rectified)) for other in others]
        if result.T_camera_lidar is not None or result.alarms:
            return [other for other, each in zip(others, seen) if nearer_to_estimate(result, each, self.settings)]
        given, starts = result.calibration, [(each, Correction()) for each in seen]
        return [others[at] for at in promising(reader.all_around(given.camera), given, starts)] if others else []

    def with_data_corrected(self, result: Result, reader: FeatureReader) -> Result | None:
        """The result on data that line up only once they are flipped or scaled, with the finding that says so."""
        likeliest, trials = self.readings[0], {}
        for correction in _corrections_worth_trying(result, reader)[:_MOST_CORRECTIONS]:
            trial = self.check_nearby(reader.corrected(correction), likeliest)
            if _lines_up(trial, result):
                trials[correction] = as_likeliest(trial, likeliest, [])
                if not trial.alarms:
                    break
        if not trials:
            return None
        correction, trial = min(trials.items(), key=lambda each: (len(each[1].alarms), each[1].turn_deg))
        if correction == HALF_TURN:
            return with_half_turn(trial, result, floors(self.settings))
        if correction in MIRRORS:
            return with_mirror(trial, correction)
        return with_far_scale(trial, correction.scale) if _translation_fits(trial) else None


def _corrections_worth_trying(result: Result, reader: FeatureReader) -> list[Correction]:
    if looks_upside_down(result):
        return [HALF_TURN]
    given = result.calibration
    if result.estimate and result.T_camera_lidar is not None:
        # A street is about symmetric, so even a peak that stands out may be its mirror image's. A flipped image shows
        # the same view, which makes it quick to try on the frames at hand.
        flipped = [(given, correction) for correction in MIRRORS if correction.flips]
        settled = not promising(result.estimate.objective.frames, given, flipped, result.estimate.significance)
    else:
        settled = any(axis.bound for axis in result.axes.values())
    if settled:
        return []
    others = [(given, correction) for correction in _CORRECTIONS]
    return [_CORRECTIONS[at] for at in promising(reader.all_around(given.camera), given, others)]


def _lines_up(trial: Result, result: Result) -> bool:
    if trial.estimate is None or not trial.estimate.convinces([trial.calibration.T_camera_lidar]):
        return False
    better = trial.evidence["significance"] > _CLEARLY_BETTER * result.evidence.get(
        "significance", 0
    ) or looks_upside_down(result)
    return bool(better and SEARCH_RANGE.covers(trial.turn_deg, 0.0))


def _translation_fits(result: Result) -> bool:
    return result.T_camera_lidar is not None and result.alarms.isdisjoint(SHIFTS)
