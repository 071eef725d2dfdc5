"""Finding a clock offset of several frames, by trying each image with the clouds before and after it.

Over so long a time the motion changes and other things come into view, so moving one cloud along cannot stand in for
another. And on a road one stretch looks so like the next that the wrong pairs may give a peak that stands out.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lcc_validator.alignment.feature_set import FeatureReader, FeatureSet
from lcc_validator.alignment.model import CLOCK, Hypotheses
from lcc_validator.alignment.refits import PROMISING
from lcc_validator.alignment.search import CoarseMatch, coarse_match, side_by_side, within_coarse_reach
from lcc_validator.frames.source import evenly_spaced
from lcc_validator.frames.sweep import heading_rad
from lcc_validator.geometry.camera import Calibration
from lcc_validator.limits import LONGEST_OFFSET_S

_WIDEST_STEP_S = 0.25  # Between frames, for the offsets in between to be within a search's reach.
_RUN_S, _RUN_FRAMES = 2 * LONGEST_OFFSET_S, 20  # What is read where the frames lie further apart than that.
_PAIRS, _FEWEST_PAIRS = 5, 3  # For each offset: enough to rank it.
_CLEAR_MARGIN = 2.0  # In standard deviations, over the frames as they are paired.


def offset_by_pairing(frames: FeatureSet, reader: FeatureReader, calibration: Calibration) -> float | None:
    """The clock offset, to a frame, at which the given extrinsic fits clearly better than with the present pairs."""
    run = _dense_run(frames, reader, calibration)
    if run is None:
        return None
    step_s, given = _step_s(run), Hypotheses.at(run.camera, calibration.T_camera_lidar)
    reach = min(round(LONGEST_OFFSET_S / step_s), len(run) - _FEWEST_PAIRS)

    def match_at(shift: int) -> CoarseMatch:
        pairs = _shifted(run, shift)
        start = given.with_value(CLOCK, float(np.median(pairs.lags_s(heading_rad(given.pose)))))
        return coarse_match(within_coarse_reach(pairs, start), start)

    tried = side_by_side(run, match_at, range(-reach, reach + 1))
    best = max(tried, key=lambda match: match.significance)
    clear = best.significance >= max(PROMISING, tried[reach].significance) + _CLEAR_MARGIN
    return best.peak.value(CLOCK) if clear else None


def _dense_run(frames: FeatureSet, reader: FeatureReader, calibration: Calibration) -> FeatureSet | None:
    """Frames that follow one another closely: these, or some from where the rig was fastest."""
    if _step_s(frames) > _WIDEST_STEP_S:
        middle = frames[int(np.linalg.norm(frames.measured_twists[:3], axis=0).argmax())].stamp
        source = reader.source.between(middle - _RUN_S / 2, middle + _RUN_S / 2)
        frames = replace(reader, source=source, most=_RUN_FRAMES).near(calibration) if source else frames
    return frames if 0 < _step_s(frames) <= _WIDEST_STEP_S and len(frames) > _FEWEST_PAIRS else None


def _step_s(frames: FeatureSet) -> float:
    return float(np.median(np.diff([frame.stamp for frame in frames]))) if len(frames) > 1 else 0.0


def _shifted(run: FeatureSet, shift: int) -> FeatureSet:
    """A few images, each with the cloud that is so many frames later."""
    pairs = []
    for at in evenly_spaced(range(max(-shift, 0), len(run) - max(shift, 0)), _PAIRS):
        image, cloud = run[at], run[at + shift]
        later_s = cloud.stamp - image.stamp
        exposure_s = None if image.exposure_s is None else image.exposure_s - later_s
        timing = replace(cloud, exposure_s=exposure_s, paired_later_s=image.paired_later_s + later_s)
        pairs.append(replace(timing, maps=image.maps, thumbnail=image.thumbnail))
    shifted = FeatureSet(pairs, len(pairs), run.kinds)
    shifted.offset_given = run.offset_given
    return shifted
