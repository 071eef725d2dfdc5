"""Sifting other readings and corrections of the data, so that only a promising one costs a whole check."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.model import Hypotheses
from lcc_validator.alignment.search import coarse_matches
from lcc_validator.frames.corrections import Correction
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import angle_and_distance, pose_error, rigid
from lcc_validator.progress import stage

# The significance of coarse matches, in standard deviations.
_PROMISING = 6.5  # Chance reaches 5 or so.
_CLEAR_LEAD = 2.0  # Over the calibration as it is given.
_AS_GOOD = 0.7  # Of the best. A mirrored image and a mirrored cloud find the same peak, some degrees apart.


def start_of(
    frames: FeatureSet, given: Calibration, other: Calibration, correction: Correction | None = None
) -> Hypotheses:
    """What lines the data up as they are, if the other calibration lines up the corrected ones.

    The frames were read for the given calibration. The pose may be a reflection, which a search takes as any other.
    """
    correction, small = correction or Correction(), frames.camera
    size, pose = small.size, other.T_camera_lidar
    assert size is not None
    whole = round(size[0] * given.camera.fx / small.fx), round(size[1] * given.camera.fy / small.fy)
    camera = replace(other.camera, size=whole).resized(size)
    if correction.flip_columns:
        camera, pose = replace(camera, cx=size[0] - 1 - camera.cx), np.diag([-1, 1, 1, 1]) @ pose
    if correction.flip_rows:
        camera, pose = replace(camera, cy=size[1] - 1 - camera.cy), np.diag([1, -1, 1, 1]) @ pose
    # A camera cannot see scale: to it, larger surroundings are the same ones from further apart.
    turn = pose[:3, :3] @ np.array(correction.reflection or np.eye(3))
    return Hypotheses.at(camera, rigid(turn, correction.scale * pose[:3, 3]))


def promising(
    frames: FeatureSet, given: Calibration, others: Sequence[tuple[Calibration, Correction]], to_beat: float = 0.0
) -> list[int]:
    """Which others have a clearly better peak nearby than the given calibration, those nearest to their peak first.

    The frames need edges wherever the others look. `to_beat` is the significance of an estimate, if there is one.
    """
    if not frames or frames.blank:
        return []
    stage("trying other readings of the data")
    as_given, *starts = (start_of(frames, given, *other) for other in [(given, Correction()), *others])
    own, *matches = coarse_matches(frames, [as_given, *starts])
    best = max(match.significance for match in matches)
    least = max(_PROMISING, own.significance + _CLEAR_LEAD, _AS_GOOD * max(best, to_beat))
    turns_deg = {
        index: angle_and_distance(pose_error(match.peak.pose, start.pose))[0]
        for index, (start, match) in enumerate(zip(starts, matches))
        if match.significance >= least
    }
    return sorted(turns_deg, key=turns_deg.__getitem__)
