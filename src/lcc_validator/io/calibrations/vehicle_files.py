"""The calibrations of self-driving stacks and data sets: Apollo's and nuScenes'."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.geometry.pose import from_quaternion, inverted
from lcc_validator.io.calibrations.frame_files.sensor_frames import is_lidar_name
from lcc_validator.io.calibrations.intrinsics import Intrinsics, from_fields
from lcc_validator.io.calibrations.records import Contents, Format, Source
from lcc_validator.io.document import lookup, matrix, number, numbers
from lcc_validator.io.lookups import present

_NO_CAMERA = re.compile("novatel|imu|gnss|radar|localization|base|vehicle", re.IGNORECASE)
_MAX_NAMED = 8


def _apollo(source: Source) -> Contents:
    """A stamped transform: the pose of the child frame in the header's. The camera is in a file beside it."""
    document = source.document
    parent, child = str(lookup(document, "header", "frame_id") or ""), str(document["child_frame_id"])
    shift, turn = (
        [number(lookup(document, "transform", part, key), f"transform.{part}.{key}") for key in keys]
        for part, keys in (("translation", "xyz"), ("rotation", "xyzw"))
    )
    camera = child if is_lidar_name(parent) else parent
    if is_lidar_name(parent) == is_lidar_name(child) or _NO_CAMERA.search(camera):
        raise InputError(f"it places {child!r} in {parent!r}, and those are not a LiDAR and a camera")
    pose = from_quaternion(turn, shift)
    remark = f"the pose of {child} in {parent} is " + ("inverted" if camera == child else "used as written")
    contents = Contents(inverted(pose) if camera == child else pose, remark=remark, camera_name=camera)
    for name in present(source.path.parent, f"{Path(camera).name}_intrinsics.yaml"):
        with blaming(name):
            intrinsics = from_fields(Source.read(source.path.with_name(name)).document)
        contents = replace(contents, intrinsics=replace(intrinsics, origin=f"(with {name})"))
        contents = replace(contents, files=(source.path.with_name(name),))
    return contents


def _is_nuscenes(source: Source) -> bool:
    return source.text.lstrip().startswith("[") and '"sensor_token"' in source.text


def _nuscenes(source: Source) -> Contents:
    """Each row is a sensor's pose on the vehicle. sensor.json has the sensors' names."""
    rows, files = (
        _rows(source),
        tuple(source.path.with_name(name) for name in present(source.path.parent, "sensor.json")),
    )
    sensors = {row.get("token"): row for path in files for row in _rows(Source.read(path))}
    for row in rows:
        sensor = sensors.get(row.get("sensor_token"), {})
        row["channel"] = str(sensor.get("channel", ""))
        row["modality"] = "camera" if row.get("camera_intrinsic") else sensor.get("modality", "lidar")
    wanted = source.camera.upper().replace(",", " ").split()
    camera, lidar = (
        _one([row for row in rows if row["modality"] == kind], wanted, kind) for kind in ("camera", "lidar")
    )
    if unknown := set(wanted) - _names(camera) - _names(lidar):
        raise InputError(f"it has no camera or LiDAR {min(unknown)}")
    K = matrix(camera["camera_intrinsic"], "camera_intrinsic", (3, 3))
    intrinsics = Intrinsics(Camera.from_matrix(K, make_lens("plumb_bob", ())))
    names = " and ".join(row["channel"] or str(row.get("token")) for row in (lidar, camera))
    remark = f"{names} are joined through the vehicle's frame"
    return Contents(inverted(_pose(camera)) @ _pose(lidar), intrinsics, remark, files)


def _rows(source: Source) -> list[dict[str, Any]]:
    try:
        rows = json.loads(source.text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source.path.name} is not valid JSON: {error}") from error
    if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        raise InputError(f"{source.path.name} is not a list of records")
    return rows


def _names(row: dict[str, Any]) -> set[str]:
    return {row["channel"].upper(), str(row.get("token")).upper()}


def _one(rows: Sequence[dict[str, Any]], wanted: Sequence[str], kind: str) -> dict[str, Any]:
    """The table repeats each sensor for every scene, and the vehicles were calibrated again now and then."""
    named = [row for row in rows if _names(row).intersection(wanted)] or rows
    distinct = list({repr([row.get(key) for key in ("translation", "rotation")]): row for row in named}.values())
    if len(distinct) == 1:
        return distinct[0]
    choices = ", ".join(f"{row['channel']} {row.get('token')}".strip() for row in distinct[:_MAX_NAMED])
    raise InputError(
        f"it holds {len(distinct)} calibrations of a {kind}; choose with --camera, by channel or as "
        f"CAMERA_TOKEN,LIDAR_TOKEN: {choices}" + ", ..." * (len(distinct) > _MAX_NAMED)
    )


def _pose(row: dict[str, Any]) -> np.ndarray:
    """The quaternion has w first."""
    turn = np.roll(numbers(row.get("rotation"), "rotation", 4), -1)
    return from_quaternion(turn, numbers(row.get("translation"), "translation", 3))


NUSCENES = Format("nuScenes calibrated_sensor", _is_nuscenes, _nuscenes)
APOLLO = Format("Apollo extrinsics", lambda source: source.has("child_frame_id") and source.has("transform"), _apollo)
