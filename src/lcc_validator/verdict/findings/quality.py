"""The findings for data that cannot serve. They say what to record instead, and leave the verdict as it is."""

from __future__ import annotations

from typing import Iterator, Sequence

import numpy as np

from lcc_validator.alignment.evidence import Evidence, pool
from lcc_validator.alignment.features import Features
from lcc_validator.alignment.image_edges import FULL_SCALE
from lcc_validator.alignment.neighbours import lengths
from lcc_validator.verdict.result import Finding, Result

_LOOKED_AT = 12
# The boldest edges of the coarse maps reach 75 or more in a picture of anything, and under 20 in sensor noise.
_LEAST_COARSE = 30
# Those of the finest maps are about as bold in a sharp image, 0.7 times with a blur of 1.5 px and 0.5 times with 3 px.
_LEAST_SHARPNESS = 0.6
_LEAST_DETAIL = 0.1
_FEWEST_EDGES = 400
_NEAR_M, _FEWEST_SHARE = 20.0, 0.1
# A scene is flat if most of its edges lie within this share of one depth.
_FLAT_SHARE = 0.12


def shows_nothing(features: Sequence[Features]) -> bool:
    """Whether every image is blank, so that no search can succeed."""
    return all(_boldest(frame.maps[2], 0.99) < _LEAST_COARSE for frame in features)


def flat_depth_m(evidence: Evidence, T_camera_lidar: np.ndarray) -> float | None:
    """The one depth at which nearly all edges lie, if there is one."""
    depths_m = evidence.in_camera(T_camera_lidar[None], np.zeros(0))[0, 2]
    near, middle, far = np.quantile(depths_m, [_FEWEST_SHARE, 0.5, 1 - _FEWEST_SHARE]).tolist()
    return middle if far - near < 2 * _FLAT_SHARE * middle else None


def quality_findings(result: Result, features: Sequence[Features]) -> Iterator[Finding]:
    """Blur is always reported. Other shortcomings are only where they have left an axis unjudged."""
    unjudged = any(result.axes[name].status == "unjudged" for name in result.asked)
    lacks = list(_scene_lacks(result, features)) if unjudged else []
    faults = [_image_fault(frame) for frame in features[:: -(-len(features) // _LOOKED_AT)]]
    fault = max(faults, key=faults.count)
    # Where the LiDAR sees nothing either, blank images are true to the scene.
    excused = fault != _BLURRED and (not unjudged or any(lack is _BARE for lack in lacks))
    if fault and not excused:
        share = faults.count(fault) / len(faults)
        yield Finding("poor_images", f"{'The' if share == 1 else 'Many'} images are {fault}.", details={"share": share})
    if lacks and not any(finding.verdict == "fail" for finding in result.findings):
        lacking, wanted = zip(*lacks)
        yield Finding("poor_scene", f"The scene has {' and '.join(lacking)}: record {' and '.join(wanted)}.")


_BLANK = "blank: check the lens cap, the exposure and the topic"
_BLURRED = "blurred, which widens every tolerance: check the focus, clean the lens or shorten the exposure"
_DIM = "dark or washed out: check the exposure, or record in better light"
_BARE = "too few edges that the LiDAR sees in the camera's view", "poles, corners and markings from several places"


def _image_fault(frame: Features) -> str:
    coarse = _boldest(frame.maps[2], 0.99)
    if coarse < _LEAST_COARSE:
        return _BLANK
    if _boldest(frame.maps[0][:, ::2, ::2], 0.999) < _LEAST_SHARPNESS * coarse:
        return _BLURRED
    return _DIM if frame.glance.detail < _LEAST_DETAIL else ""


def _boldest(maps: np.ndarray, quantile: float) -> float:
    return float(np.quantile(np.maximum(maps[0], maps[1]).astype(np.int16), quantile))


def _scene_lacks(result: Result, features: Sequence[Features]) -> Iterator[tuple[str, str]]:
    """What is wrong with the edges in view, each with what would help."""
    pose = result.calibration.T_camera_lidar if result.T_camera_lidar is None else result.T_camera_lidar
    evidence = pool(features, pose) if result.estimate is None else result.estimate.evidence
    evidence = evidence.select(evidence.pixels(pose)[2])
    # Weights already count a repeated view once.
    weight = np.abs(evidence.weight) * FULL_SCALE
    if weight.sum() < _FEWEST_EDGES:
        yield _BARE
        return
    if np.average(lengths(evidence.xyz) < _NEAR_M, weights=weight) < _FEWEST_SHARE / 2:
        yield f"next to nothing within {_NEAR_M:g} m", "near objects too"
    elif flat_depth_m(evidence, pose):
        yield "everything at one depth", "near and distant objects together"
    level = np.average(evidence.plane % 2, weights=weight)
    if min(level, 1 - level) < _FEWEST_SHARE:
        yield "edges that nearly all run one way", "both upright and level edges"
