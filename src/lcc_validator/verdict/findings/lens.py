"""Mistakes that give a wrong lens, and the finding for a lens that does not fit."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from lcc_validator.alignment.estimate import Estimate
from lcc_validator.alignment.lens_selection import centre_explains_turn
from lcc_validator.alignment.model import CENTRE
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.lens import FisheyeLens, PinholeLens
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.geometry.pose import AXES, pose_error
from lcc_validator.verdict.findings.quality import flat_depth_m
from lcc_validator.verdict.result import Candidate, Finding, Result
from lcc_validator.verdict.rule import unjudged

_RINGS = ("near the centre", "midway", "towards the rim")
_FEWEST_IN_REGION = 10  # Samples, for a median.
_PLAUSIBLE_ZOOM = 0.1  # Even a data sheet gives the focal length better than this.


@dataclass(frozen=True, eq=False)
class Mistake:
    """A way to come by the wrong lens, with the calibration that was meant."""

    fault: str
    calibration: Calibration
    camera: Camera
    """That of the calibration, at the size of the finest map."""


def mistakes(candidate: Candidate, small: Camera) -> list[Mistake]:
    """Raw images taken for rectified ones or the reverse, and distortion terms read under the wrong model."""
    given, other = candidate.calibration, candidate.stored.for_images(rectified=not candidate.rectified)
    actual, assumed = ("raw", "rectified") if candidate.rectified else ("rectified", "raw")
    setting = f"set image_is_rectified to {str(not candidate.rectified).lower()}"
    meant = {f"The images are {actual} but were taken to be {assumed} ({setting})": other}
    lens = given.camera.lens
    if isinstance(lens, (PinholeLens, FisheyeLens)) and any(lens.coefficients) and not any(lens.coefficients[4:]):
        model = "plumb_bob" if isinstance(lens, FisheyeLens) else "equidistant"
        camera = replace(given.camera, lens=make_lens(model, lens.coefficients))
        meant[f"The distortion terms belong to the {model} model, not to {lens.model}"] = replace(given, camera=camera)
    return [
        Mistake(fault, calibration, _like(calibration.camera, given.camera, small))
        for fault, calibration in meant.items()
        if calibration.camera != given.camera and calibration.camera.size == given.camera.size
    ]


def with_lens_finding(result: Result, found: Estimate, candidate: Candidate) -> Result:
    """Where the estimate was made with another lens: a finding, or a note if the evidence is too slight for one."""
    given, small, fitted = candidate.calibration, found.objective.frames.camera, found.sensors.fit.fitted_camera
    if fitted == small or not found.sensors.proven:
        longer = _longer(found.unproven_zoom)
        note = f"The axes are read with a focal length {longer}, which fits better; more views would tell."
        return result.with_notes(note) if found.unproven_zoom else result
    zoom = fitted.fx / small.fx - 1
    refitted = replace(given, camera=_like(fitted, small, given.camera), rectification=None)
    known = (mistake for mistake in mistakes(candidate, small) if mistake.camera == fitted)
    mistake = next(known, Mistake(_misfit(small, fitted), refitted, fitted))
    rings, ninths = _shifts_px(found, given.camera.fx / small.fx)
    where = ", ".join(f"{shift:.0f} px {name}" for name, shift in zip(_RINGS, rings) if shift is not None)
    message = f"{mistake.fault}: points are misplaced by {where}, and the axes are read with the lens corrected."
    details = {"focal_change": zoom, "shift_px_by_region": [ninths[:3], ninths[3:6], ninths[6:]]}
    return result.with_findings(Finding("lens_mismatch", message, "warn", mistake.calibration, details))


def with_centre_as_cause(result: Result, found: Estimate, floors: np.ndarray) -> Result:
    """Where another principal point would explain an error of pitch or yaw just as well as the mount does, say both."""
    explained = {name for finding in result.findings for name in finding.details.get("axes", ())}
    beyond = [
        name for name in ("pitch", "yaw") if abs(result.axes[name].error or 0) > (result.axes[name].tolerance or 0)
    ]
    names, given = [name for name in beyond if name not in explained], result.calibration.T_camera_lidar
    shift = centre_explains_turn(found, given, floors) if names and CENTRE[0] not in found.sensors.free else None
    if shift is None:
        return result
    # A principal point lower down stands in for pitch, and one to the side for yaw.
    moved = {"yaw": abs(shift[0]), "pitch": abs(shift[1])}
    names = [name for name in names if math.degrees(moved[name]) > abs(result.axes[name].error or 0) / 2]
    if not names:
        return result
    shift_px = (shift * result.calibration.camera.fx).tolist()
    sizes = " and ".join(f"{name} is {result.axes[name].size} off" for name in names)
    message = (
        f"Either {sizes}, or the true principal point lies {_placed(shift_px)}: they differ only towards the rim "
        "of the image, so record edges there too, or calibrate the camera again."
    )
    details = {"focal_change": 0.0, "centre_shift_px": shift_px, "separable": False, "axes": names}
    explains = pose_error(given, found.best.pose) * [name in names for name in AXES]
    return result.with_two_causes(Finding("lens_mismatch", message, "warn", details=details, explains=explains))


def with_flat_scene(result: Result, found: Estimate) -> Result:
    """At one depth a wrong focal length looks just like a shift along the camera's axis, so neither is claimed."""
    forward = result.axes["x"]
    depth_m = flat_depth_m(found.objective.terms[0], found.best) if "x" in result.alarms else None
    if depth_m is None or forward.error is None or abs(forward.error) > _PLAUSIBLE_ZOOM * depth_m:
        return result
    zoom = float(forward.error / depth_m)
    message = (
        f"Either the true focal length is {_longer(zoom)} or x is {forward.size} off, "
        f"and with everything about {depth_m:.1f} m away the two look the same."
    )
    finding = Finding(
        "lens_mismatch", message, "warn", details={"focal_change": zoom, "separable": False, "axes": ["x"]}
    )
    axes = {**result.axes, "x": unjudged("x", forward, "at one depth it cannot be told from the focal length")}
    return replace(result, axes=axes).with_findings(finding)


def _shifts_px(found: Estimate, scale: float) -> tuple[list[float | None], list[float | None]]:
    """How far the given lens misplaces the samples: in each of the three rings, and in each ninth of the image."""
    small = found.objective.frames.camera
    assert small.size is not None
    shift_px, u, v = found.objective.apart_px(found.sensors.fit, found.sensors.fit.with_camera(small))
    ring = np.minimum(3 * np.hypot(u - small.cx, v - small.cy) / (max(small.size) / 2), 2).astype(int)
    ninth = 3 * (3 * v / small.size[1]).astype(int) + (3 * u / small.size[0]).astype(int)
    return _medians(scale * shift_px, ring, 3), _medians(scale * shift_px, ninth, 9)


def _misfit(given: Camera, fitted: Camera) -> str:
    if fitted.lens == given.lens and (fitted.cx, fitted.cy) != (given.cx, given.cy):
        return "The principal point is not that of the images (calibrate the camera again)"
    if fitted.lens == given.lens and not math.isclose(fitted.fx / given.fx, fitted.fy / given.fy):
        changes = _longer(fitted.fx / given.fx - 1), _longer(fitted.fy / given.fy - 1)
        return "The true fx is {} and the true fy {} than the calibration's".format(*changes)
    if fitted.lens == given.lens:
        return f"The true focal length is {_longer(fitted.fx / given.fx - 1)} than the calibration's"
    if any(given.lens.coefficients):
        return "The calibration's distortion is not that of the images (calibrate the camera again)"
    return "The images are distorted, but the calibration lacks the terms or is for rectified images"


def _placed(shift_px: list[float]) -> str:
    right, down = shift_px
    return (
        f"{abs(right):.0f} px {'right' if right > 0 else 'left'} and {abs(down):.0f} px {'down' if down > 0 else 'up'}"
    )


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
