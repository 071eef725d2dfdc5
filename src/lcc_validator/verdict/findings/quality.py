"""The findings for data that cannot serve. They say what to record instead, and leave the verdict as it is."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.features import Features
from lcc_validator.alignment.image_edges import FULL_SCALE, boldest, is_blank
from lcc_validator.alignment.model import Hypotheses
from lcc_validator.alignment.terms.base import Term
from lcc_validator.alignment.terms.edges import EdgeTerm
from lcc_validator.frames.source import evenly_spaced
from lcc_validator.geometry.pose import lengths
from lcc_validator.verdict.result import Finding, Result

# The images.
_LOOKED_AT = 12  # Enough to tell what most of them are like.
_LEAST_SHARPNESS = 0.6  # The finest edges against the coarse: 1 if sharp, 0.7 with a blur of 1.5 px, 0.5 with 3 px.
_LEAST_DETAIL = 0.1  # Share of the image that has contrast. A street in daylight has several times as much.

# The scene.
_FEWEST_EDGES = 400  # About what a few poles and a kerb give.
_NEAR_M = 20.0  # Further away, a shift of one floor moves an edge by under two pixels.
_FEWEST_SHARE = 0.1  # Of the edges. A kind of which there are fewer pins nothing.
_FLAT_SHARE = 0.12  # A scene is flat if most of its edges lie within this share of one depth.


def flat_depth_m(term: Term, fit: Hypotheses) -> float | None:
    """The one depth at which nearly all samples lie, if there is one."""
    depths_m = term.points.in_camera(fit)[2]
    near, middle, far = np.quantile(depths_m, [_FEWEST_SHARE, 0.5, 1 - _FEWEST_SHARE]).tolist()
    return middle if far - near < 2 * _FLAT_SHARE * middle else None


def quality_findings(result: Result, frames: FeatureSet) -> Iterator[Finding]:
    """Blur is always reported. Other shortcomings are only where they have left an axis unjudged."""
    unjudged = any(result.axes[name].status == "unjudged" for name in result.asked)
    lacks = list(_scene_lacks(result, frames)) if unjudged else []
    faults = [_image_fault(frame) for frame in evenly_spaced(frames, _LOOKED_AT)]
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
    if is_blank(frame.maps):
        return _BLANK
    if boldest(frame.maps[0][:, ::2, ::2], quantile=0.999) < _LEAST_SHARPNESS * boldest(frame.maps[2]):
        return _BLURRED
    return _DIM if frame.thumbnail.detail < _LEAST_DETAIL else ""


def _scene_lacks(result: Result, frames: FeatureSet) -> Iterator[tuple[str, str]]:
    """What is wrong with the edges in view, each with what would help."""
    pose = result.calibration.T_camera_lidar if result.T_camera_lidar is None else result.T_camera_lidar
    seen_from = Hypotheses.at(frames.camera, pose)
    edges = result.estimate and result.estimate.objective.terms[0]
    edges = edges if isinstance(edges, EdgeTerm) else EdgeTerm.prepare(frames, seen_from)
    edges = edges.select(edges.points.pixels(seen_from)[2]).sharpest()
    # Weights already count a repeated view once.
    weight = np.abs(edges.weight) * FULL_SCALE
    if weight.sum() < _FEWEST_EDGES:
        yield _BARE
        return
    if np.average(lengths(edges.points.xyz) < _NEAR_M, weights=weight) < _FEWEST_SHARE / 2:
        yield f"next to nothing within {_NEAR_M:g} m", "near objects too"
    elif flat_depth_m(edges, seen_from):
        yield "everything at one depth", "near and distant objects together"
    level = np.average(edges.plane % 2, weights=weight)
    if min(level, 1 - level) < _FEWEST_SHARE:
        yield "edges that nearly all run one way", "both upright and level edges"
