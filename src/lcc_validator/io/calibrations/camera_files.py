"""Files that describe a camera alone."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.lens_names import UnknownLens, make_lens
from lcc_validator.io.calibrations.intrinsics import Intrinsics, from_fields, from_focal_lengths
from lcc_validator.io.calibrations.records import Contents, Format, Source
from lcc_validator.io.document import as_size, image_size, lookup, matrix, number, numbers

FAST_LIVO2_LENSES: dict[str, tuple[str, tuple[str, ...]]] = {
    "Pinhole": ("plumb_bob", ("cam_d0", "cam_d1", "cam_d2", "cam_d3")),
    "EquidistantCamera": ("equidistant", ("k1", "k2", "k3", "k4")),
}
# Our name for a wide model, and how many of its numbers stand before the focal lengths.
_KALIBR_PROJECTIONS = {
    "pinhole": ("", 0),
    "omni": ("unified", 1),
    "ds": ("double_sphere", 2),
    "eucm": ("extended_unified", 2),
}
# Our name for the model, and the keys of its coefficients and of its camera matrix.
_CAMODOCAL_MODELS = {
    "PINHOLE": ("plumb_bob", "k1 k2 p1 p2", "fx fy cx cy"),
    "PINHOLE_FULL": ("rational_polynomial", "k1 k2 p1 p2 k3 k4 k5 k6", "fx fy cx cy"),
    "KANNALA_BRANDT": ("equidistant", "k2 k3 k4 k5", "mu mv u0 v0"),
    "MEI": ("unified", "xi k1 k2 p1 p2", "gamma1 gamma2 u0 v0"),
}
_CAMERA_INFO_FIELDS = {
    "image_width": "width",
    "image_height": "height",
    "camera_matrix": "K",
    "distortion_coefficients": "D",
    "rectification_matrix": "R",
    "projection_matrix": "P",
}


def pinhole(
    document: Any, matrix_key: str, distortion_key: str, size: tuple[int, int] | None = None, model: str = "plumb_bob"
) -> Intrinsics:
    """The camera of a matrix and a list of distortion coefficients under two keys."""
    K = matrix(lookup(document, matrix_key), matrix_key, (3, 3))
    lens = make_lens(model, numbers(lookup(document, distortion_key), distortion_key))
    with blaming(matrix_key):
        return Intrinsics(Camera.from_matrix(K, lens, size))


def fast_livo2_camera(document: dict[str, Any]) -> Intrinsics:
    """`scale` is left out: FAST-LIVO2 shrinks the images itself, so the recorded ones have the full size."""
    name = str(document.get("cam_model", ""))
    if name not in FAST_LIVO2_LENSES:
        raise UnknownLens(name, list(FAST_LIVO2_LENSES), "cam_model")
    model, keys = FAST_LIVO2_LENSES[name]
    if model == "plumb_bob" and "cam_d4" in document:  # Forks add k3.
        keys += ("cam_d4",)
    lens = make_lens(model, [number(document.get(key, 0), key) for key in keys])
    values = [number(document.get(key), key) for key in ("cam_fx", "cam_fy", "cam_cx", "cam_cy")]
    return from_focal_lengths(values, lens, image_size(document, "cam_width", "cam_height"))


def opencalib_entry(source: Source, kind: str) -> dict[str, Any]:
    """The entry of an OpenCalib JSON file if it is of this kind, else an empty one."""
    entries = [entry for entry in source.document.values() if lookup(entry, "param", kind) is not None]
    if len(entries) > 1:
        raise InputError(f"it holds {len(entries)} entries with {kind}; keep one")
    return entries[0] if entries else {}


def _camera_only(intrinsics: Intrinsics, camera_name: str = "") -> Contents:
    return Contents(None, intrinsics, "it holds intrinsics only", camera_name=camera_name, camera_only=True)


def _camera_info(source: Source) -> Contents:
    fields = {_CAMERA_INFO_FIELDS.get(key, key): value for key, value in source.document.items()}
    intrinsics = from_fields(fields)
    return _camera_only(replace(intrinsics, origin=intrinsics.origin.replace("CameraInfo", "").strip()))


def _kalibr_cameras(source: Source) -> dict[str, Any]:
    entries = source.document.items()
    return {name: entry for name, entry in entries if re.fullmatch(r"cam\d+", name) and isinstance(entry, dict)}


def _kalibr(source: Source) -> Contents:
    cameras = _kalibr_cameras(source)
    chosen = [
        name for name, entry in cameras.items() if source.camera in ("", name, name[3:], entry.get("rostopic", ""))
    ]
    if len(chosen) != 1:
        choices = ", ".join(f"{name} ({entry.get('rostopic', 'no topic')})" for name, entry in cameras.items())
        raise InputError(f"Kalibr has no LiDAR and gives intrinsics only; choose whose with --camera: {choices}")
    with blaming(chosen[0]):
        intrinsics = replace(_kalibr_camera(cameras[chosen[0]]), origin=f"({chosen[0]})")
    return Contents(None, intrinsics, "it relates cameras and an IMU and has no LiDAR", camera_only=True)


def _kalibr_camera(entry: dict[str, Any]) -> Intrinsics:
    projection = str(entry.get("camera_model", "")).lower()
    if projection not in _KALIBR_PROJECTIONS:
        raise UnknownLens(projection, list(_KALIBR_PROJECTIONS), "camera_model")
    (wide_model, shape_count), model = _KALIBR_PROJECTIONS[projection], str(entry.get("distortion_model", ""))
    values = numbers(entry.get("intrinsics"), "intrinsics", shape_count + 4)
    coefficients = [] if model == "none" else numbers(entry.get("distortion_coeffs"), "distortion_coeffs").tolist()
    if wide_model and model not in ("none", "radtan"):
        raise UnknownLens(f"{projection}-{model}", [f"{projection}-none", f"{projection}-radtan"])
    lens = make_lens(wide_model or ("plumb_bob" if model == "none" else model), [*values[:shape_count], *coefficients])
    return from_focal_lengths(values[shape_count:], lens, as_size(numbers(entry.get("resolution"), "resolution", 2)))


def _camodocal(source: Source) -> Contents:
    document, name = source.document, str(source.document["model_type"]).upper()
    if name not in _CAMODOCAL_MODELS:
        raise UnknownLens(name, list(_CAMODOCAL_MODELS), "model_type")
    model, terms, focal_lengths = _CAMODOCAL_MODELS[name]
    parts = (document.get(f"{part}_parameters") for part in ("mirror", "distortion", "projection"))
    named = {key: value for part in parts if isinstance(part, dict) for key, value in part.items()}
    coefficients, values = ([number(named.get(key), key) for key in keys.split()] for keys in (terms, focal_lengths))
    size = image_size(document, "image_width", "image_height")
    return _camera_only(from_focal_lengths(values, make_lens(model, coefficients), size))


def _opencalib(source: Source) -> Contents:
    entry = opencalib_entry(source, "cam_K")
    size = image_size(entry["param"], "img_dist_w", "img_dist_h")
    return _camera_only(pinhole(entry["param"], "cam_K", "cam_dist", size), str(entry.get("sensor_name", "")))


CAMERA_INFO = Format(
    "camera_info YAML",
    lambda source: source.has("camera_matrix") or (source.has("K", "k") and not source.has("T")),
    _camera_info,
)
KALIBR = Format("Kalibr camchain", _kalibr_cameras, _kalibr)
FAST_LIVO2_CAMERA = Format(
    "FAST-LIVO2 camera file",
    lambda source: source.has("cam_model", "cam_fx"),
    lambda source: _camera_only(fast_livo2_camera(source.document)),
)
LIVOX_CAMERA = Format(
    "livox_camera_calib settings",
    lambda source: lookup(source.document, "camera", "dist_coeffs"),
    lambda source: _camera_only(pinhole(source.document["camera"], "camera_matrix", "dist_coeffs")),
)
OPENCALIB_CAMERA = Format("OpenCalib intrinsic JSON", lambda source: opencalib_entry(source, "cam_K"), _opencalib)

CAMODOCAL = Format("camodocal camera file", lambda source: source.has("model_type"), _camodocal)

FORMATS = (KALIBR, CAMODOCAL, FAST_LIVO2_CAMERA, LIVOX_CAMERA, OPENCALIB_CAMERA, CAMERA_INFO)
