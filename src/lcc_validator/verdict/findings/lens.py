"""Slips that give a wrong lens, and the finding for a lens that does not fit."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lcc_validator.alignment.evidence import Evidence
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.lens import FisheyeLens, make_lens
from lcc_validator.verdict.findings.case import Case
from lcc_validator.verdict.findings.quality import flat_depth_m
from lcc_validator.verdict.result import Finding, Result
from lcc_validator.verdict.rule import unjudged

_RINGS = ("near the centre", "midway", "towards the rim")
_FEWEST_IN_REGION = 10
_PLAUSIBLE_ZOOM = 0.1


@dataclass(frozen=True, eq=False)
class Mistake:
    """A way to come by the wrong lens, with the calibration that was meant."""

    fault: str
    calibration: Calibration
    camera: Camera
    """That of the calibration, at the size of the finest map."""


def mistakes(case: Case) -> list[Mistake]:
    """Raw images taken for rectified ones or the reverse, and distortion terms read under the wrong model."""
    given, other = case.calibration, case.stored.for_images(rectified=not case.rectified)
    actual, assumed = ("raw", "rectified") if case.rectified else ("rectified", "raw")
    setting = f"set image_is_rectified to {str(not case.rectified).lower()}"
    meant = {f"The images are {actual} but were taken to be {assumed} ({setting})": other}
    lens = given.camera.lens
    if any(lens.coefficients) and not any(lens.coefficients[4:]):
        model = "plumb_bob" if isinstance(lens, FisheyeLens) else "equidistant"
        camera = replace(given.camera, lens=make_lens(model, lens.coefficients))
        meant[f"The distortion terms belong to the {model} model, not to {lens.model}"] = replace(given, camera=camera)
    return [
        Mistake(fault, calibration, _like(calibration.camera, given.camera, case.sensors.camera))
        for fault, calibration in meant.items()
        if calibration.camera != given.camera and calibration.camera.size == given.camera.size
    ]


def lens_shift_px(given: Camera, evidence: Evidence, T_camera_lidar: np.ndarray) -> tuple[np.ndarray, ...]:
    """How far the given camera puts each edge in view from where the evidence's own does, and that pixel's u and v."""
    u, v, seen = evidence.pixels(T_camera_lidar)
    given_u, given_v, also_seen = given.project(np, *evidence.in_camera(T_camera_lidar[None], np.zeros(0))[0])
    both = seen & also_seen
    return np.hypot((given_u - u)[both], (given_v - v)[both]), u[both], v[both]


def lens_finding(case: Case, evidence: Evidence, T_camera_lidar: np.ndarray, mistake: Mistake | None) -> Finding:
    """For evidence whose camera fits the images where the calibration's does not."""
    given, small, fitted = case.calibration, case.sensors.camera, evidence.camera
    corrected = (
        mistake.calibration
        if mistake
        else replace(given, camera=_like(fitted, small, given.camera), rectification=None)
    )
    shift_px, u, v = lens_shift_px(small, evidence, T_camera_lidar)
    shift_px = shift_px * given.camera.fx / small.fx
    assert small.size is not None
    across, down = u / small.size[0], v / small.size[1]
    ring = np.hypot(u - small.cx, v - small.cy) / (max(small.size) / 2)
    rings = _medians(shift_px, np.minimum(3 * ring, 2).astype(int), 3)
    ninths = _medians(shift_px, 3 * (3 * down).astype(int) + (3 * across).astype(int), 9)
    where = ", ".join(f"{shift:.0f} px {name}" for name, shift in zip(_RINGS, rings) if shift is not None)
    fault = mistake.fault if mistake else _misfit(small, fitted)
    message = f"{fault}: points are misplaced by {where}, and the axes are read with the lens corrected."
    details = {"focal_change": fitted.fx / small.fx - 1, "shift_px_by_region": [ninths[:3], ninths[3:6], ninths[6:]]}
    return Finding("lens_mismatch", message, "warn", corrected, details)


def lens_notes(result: Result) -> tuple[str, ...]:
    """Where the search freed the focal length, on evidence too slight for a finding."""
    zoom = result.estimate.focal_error if result.estimate else 0.0
    note = f"The axes are read with a focal length {_longer(zoom)}, which fits better; more views would tell if it is."
    return (note,) if zoom else ()


def with_flat_scene(result: Result) -> Result:
    """At one depth a wrong focal length looks just like a shift along the camera's axis, so neither is claimed."""
    forward = result.axes["x"]
    if result.estimate is None or result.T_camera_lidar is None or forward.status not in ("warn", "fail"):
        return result
    depth_m = flat_depth_m(result.estimate.evidence, result.T_camera_lidar)
    if depth_m is None or forward.error is None or abs(forward.error) > _PLAUSIBLE_ZOOM * depth_m:
        return result
    zoom = float(forward.error / depth_m)
    message = (
        f"Either the true focal length is {_longer(zoom)} or x is {100 * forward.error:+.0f} cm off, "
        f"and with everything about {depth_m:.1f} m away the two look the same."
    )
    finding = Finding("lens_mismatch", message, "warn", details={"focal_change": zoom, "separable": False})
    axes = {**result.axes, "x": unjudged("x", forward, "at one depth it cannot be told from the focal length")}
    return replace(result, axes=axes, findings=(*result.findings, finding))


def _misfit(given: Camera, fitted: Camera) -> str:
    if fitted.lens == given.lens:
        return f"The true focal length is {_longer(fitted.fx / given.fx - 1)} than the calibration's"
    if any(given.lens.coefficients):
        return "The calibration's distortion is not that of the images (calibrate the camera again)"
    return "The images are distorted, but the calibration lacks the terms or is for rectified images"


def _longer(zoom: float) -> str:
    return f"{abs(zoom):.1%} {'longer' if zoom > 0 else 'shorter'}"


def _like(camera: Camera, before: Camera, after: Camera) -> Camera:
    """A camera, resized just as `before` was resized to give `after`. Sizes need not be on record."""
    sx, sy = after.fx / before.fx, after.fy / before.fy
    cx, cy = after.cx + (camera.cx - before.cx) * sx, after.cy + (camera.cy - before.cy) * sy
    return Camera(camera.fx * sx, camera.fy * sy, cx, cy, camera.skew * sx, camera.lens, after.size)


def _medians(values: np.ndarray, region: np.ndarray, count: int) -> list[float | None]:
    parts = (values[region == number] for number in range(count))
    return [float(np.median(part)) if len(part) >= _FEWEST_IN_REGION else None for part in parts]
