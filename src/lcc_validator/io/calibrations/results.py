"""The results of calibration tools that write YAML or JSON, each with its own direction."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Any, Callable

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.lens_names import UnknownLens, make_lens
from lcc_validator.geometry.pose import from_quaternion, inverted, rigid
from lcc_validator.io.calibration_file import camera_in, rectification_in, rotation, time_offset_in, transform
from lcc_validator.io.calibrations import camera_files
from lcc_validator.io.calibrations.camera_files import fast_livo2_camera, opencalib_entry, pinhole
from lcc_validator.io.calibrations.intrinsics import Intrinsics, from_focal_lengths
from lcc_validator.io.calibrations.records import AS_WRITTEN, INVERTED, Contents, Format, Source
from lcc_validator.io.calibrations.vehicle_files import APOLLO, NUSCENES
from lcc_validator.io.document import as_size, image_size, lookup, numbers

# FAST-LIVO2's `lidar_type` for Livox's CustomMsg, which is its default.
_FAST_LIVO2_LIVOX = "1"


def _ours(source: Source) -> Contents:
    document = source.document

    def intrinsics() -> Intrinsics:
        camera = camera_in(document)
        return Intrinsics(camera, rectification_in(document, camera))

    contents = _camera(intrinsics) if source.has("K_0", "C_0") else Contents()
    if not source.has("E_0"):
        return replace(contents, remark="E_0 is missing")
    contents = replace(contents, T_camera_lidar=transform(document["E_0"], "E_0"), remark=f"E_0 {AS_WRITTEN}")
    return replace(contents, time_offset_s=time_offset_in(document))


def _camera(read: Callable[[], Intrinsics]) -> Contents:
    """A lens that we lack is held against a file only where its camera is needed."""
    try:
        return Contents(intrinsics=read())
    except UnknownLens as error:
        return Contents(lens_fault=str(error))


def _direct_visual_camera(camera: Any) -> Intrinsics:
    model, values = str(lookup(camera, "camera_model")), lookup(camera, "intrinsics")
    coefficients = numbers(lookup(camera, "distortion_coeffs"), "camera.distortion_coeffs")
    if model == "equirectangular":
        width, height = numbers(values, "camera.intrinsics", 2)
        focal_lengths = width / (2 * math.pi), height / math.pi, width / 2, height / 2
        return from_focal_lengths(focal_lengths, make_lens(model, ()), as_size((width, height)))
    if model == "omnidir":
        *matrix_values, xi = numbers(values, "camera.intrinsics", 5)
        return from_focal_lengths(matrix_values, make_lens("unified", [xi, *coefficients]), None)
    lens = make_lens(model, coefficients)
    return from_focal_lengths(numbers(values, "camera.intrinsics", 4), lens, None)


def _direct_visual(source: Source) -> Contents:
    contents = _camera(lambda: _direct_visual_camera(source.document.get("camera")))
    result = lookup(source.document, "results", "T_lidar_camera")
    if result is None:
        return replace(contents, remark="results.T_lidar_camera is missing, and an initial guess is not a result")
    values = numbers(result, "results.T_lidar_camera", 7)
    with blaming("results.T_lidar_camera"):
        T_lidar_camera = from_quaternion(values[3:], values[:3])
    remark = f"T_lidar_camera (x y z qx qy qz qw) {INVERTED}"
    return replace(contents, T_camera_lidar=inverted(T_lidar_camera), remark=remark)


def _r3live(source: Source) -> Contents:
    section = source.document["r3live_vio"]
    turn, shift = (
        rotation(section["camera_ext_R"], "camera_ext_R"),
        numbers(section.get("camera_ext_t"), "camera_ext_t", 3),
    )
    size = image_size(section, "image_width", "image_height")
    intrinsics = pinhole(section, "camera_intrinsic", "camera_dist_coeffs", size)
    remark = f"camera_ext_R with camera_ext_t {INVERTED}, taking the IMU's frame for the LiDAR's"
    return Contents(inverted(rigid(turn, shift)), intrinsics, remark)


def _fast_livo2_section(source: Source) -> dict[str, Any]:
    sections = (source.document, source.document.get("extrin_calib"))
    return next((part for part in sections if isinstance(part, dict) and {"Rcl", "Pcl"} & set(part)), {})


def _fast_livo2(source: Source) -> Contents:
    section = _fast_livo2_section(source)
    T_camera_lidar = rigid(rotation(section.get("Rcl"), "Rcl"), numbers(section.get("Pcl"), "Pcl", 3))
    has_camera = camera_files.FAST_LIVO2_CAMERA.matches(source)
    contents = _camera(lambda: fast_livo2_camera(source.document)) if has_camera else Contents()
    terms = _fast_livo2_time_offsets(source.document)
    remark = f"Rcl with Pcl {AS_WRITTEN}" + f"; its time offset is from {' and '.join(terms)}" * bool(terms)
    offset_s = round(sum(terms.values(), 0.0), 9)
    return replace(contents, T_camera_lidar=T_camera_lidar, remark=remark, time_offset_s=offset_s)


def _fast_livo2_time_offsets(document: dict[str, Any]) -> dict[str, float]:
    """What each key adds to image stamps on the LiDAR's clock. FAST-LIVO2 leaves a Livox's stamps as they are."""
    section, signs = document.get("time_offset"), {"img_time_offset": 1, "exposure_time_init": 1}
    section = section if isinstance(section, dict) else document
    if lookup(document, "preprocess", "lidar_type") not in (None, _FAST_LIVO2_LIVOX):
        signs["lidar_time_offset"] = -1
    terms = {key: sign * time_offset_in(section, key) for key, sign in signs.items()}
    return {key: seconds for key, seconds in terms.items() if seconds}


def _autoware(source: Source) -> Contents:
    document = source.document
    size = as_size(numbers(document["ImageSize"], "ImageSize", 2)) if source.has("ImageSize") else None
    model = str(document.get("DistModel") or "plumb_bob")
    contents = _camera(lambda: pinhole(document, "CameraMat", "DistCoeff", size, model))
    if not source.has("CameraExtrinsicMat"):
        return replace(contents, remark="CameraExtrinsicMat is missing")
    T_lidar_camera = transform(document["CameraExtrinsicMat"], "CameraExtrinsicMat")
    return replace(contents, T_camera_lidar=inverted(T_lidar_camera), remark=f"CameraExtrinsicMat {INVERTED}")


def _opencalib_json(source: Source) -> Contents:
    entry = opencalib_entry(source, "sensor_calib")
    sensor, target = (str(entry.get(key, "")) for key in ("sensor_name", "target_sensor_name"))
    # OpenCalib writes every pair of sensors in this one layout, so only their names tell which pair it is.
    other_target = re.search("lidar|radar|imu|gnss|car_center", target, re.I) and "cam" not in target.lower()
    other_sensor = re.search("cam|radar|imu|gnss", sensor, re.I) and "lidar" not in sensor.lower()
    if other_target or other_sensor:
        raise InputError(f"this OpenCalib file maps {sensor!r} to {target!r}, not a LiDAR to a camera")
    T_camera_lidar = transform(entry["param"]["sensor_calib"], "sensor_calib")
    return Contents(T_camera_lidar, None, f"sensor_calib {AS_WRITTEN}", camera_name=target)


def _opencalib_text(source: Source) -> Contents:
    remark = f"T {AS_WRITTEN}; this file is the tool's rough input, and its result is extrinsic.txt"
    return Contents(transform(source.document["T"], "T"), pinhole(source.document, "K", "D"), remark)


def _initial_guess(source: Source) -> Contents:
    raise InputError("ExtrinsicMat is livox_camera_calib's initial guess, not a result; the result is in extrinsic.txt")


FORMATS = (
    NUSCENES,  # First, as it is a list and the others look for keys.
    APOLLO,
    Format("R3LIVE", lambda source: lookup(source.document, "r3live_vio", "camera_ext_R"), _r3live),
    Format("lcc calibration file", lambda source: source.has("K_0", "C_0", "E_0"), _ours),
    Format(
        "direct_visual_lidar_calibration",
        lambda source: (
            lookup(source.document, "camera", "intrinsics") or lookup(source.document, "results", "T_lidar_camera")
        ),
        _direct_visual,
    ),
    Format("FAST-LIVO2 or FAST-Calib", _fast_livo2_section, _fast_livo2, camera_files.FAST_LIVO2_CAMERA),
    Format("Autoware", lambda source: source.has("CameraExtrinsicMat", "CameraMat"), _autoware),
    Format(
        "OpenCalib extrinsic JSON",
        lambda source: opencalib_entry(source, "sensor_calib"),
        _opencalib_json,
        camera_files.OPENCALIB_CAMERA,
    ),
    Format("OpenCalib calib.txt", lambda source: source.has("K") and source.has("T"), _opencalib_text),
    Format("livox_camera_calib scene settings", lambda source: source.has("ExtrinsicMat"), _initial_guess),
)
