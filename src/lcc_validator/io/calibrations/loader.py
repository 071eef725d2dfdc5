"""One way in for every tool's calibration file, told apart by content."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.readings import CAMERA_TO_LIDAR, DIRECTION, LIDAR_TO_CAMERA, Reading
from lcc_validator.geometry.pose import inverted
from lcc_validator.io.calibrations import camera_files, frame_files, kitti, results, tables
from lcc_validator.io.calibrations.intrinsics import Intrinsics
from lcc_validator.io.calibrations.records import Contents, Format, Loaded, Source
from lcc_validator.io.document import full_path
from lcc_validator.io.lookups import lookup, present

# XML and tables first, as they are no YAML; cameras last, as some results hold a camera too.
_FORMATS = (
    *frame_files.XML_FORMATS,
    *tables.FORMATS,
    *results.FORMATS,
    *frame_files.YAML_FORMATS,
    *kitti.FORMATS,
    *camera_files.FORMATS,
)
_NAMES_IN_A_FOLDER = ("calibration.yaml", "calib_cam_to_cam.txt", "calib.txt", "calib.json")
# The search beside a file stays quick in any folder: intrinsics are small, and none is obvious among very many.
_MAX_NEIGHBOURS = 100
_MAX_NEIGHBOUR_BYTES = 10_000


class MissingIntrinsics(InputError):
    """The file gives no camera; CameraInfo or another file can."""


class MissingExtrinsic(InputError):
    """The file describes a camera alone; tf can give the transform."""


def load_calibration(
    path: str | Path, *, intrinsics: str | Path | Intrinsics | None = None, camera: str = "", direction: str = ""
) -> Loaded:
    """The calibration in any tool's file.

    `intrinsics` replaces the file's own, `camera` picks one of several, and `direction` is that of a bare matrix.
    """
    return calibration_of(load_contents(path, intrinsics=intrinsics, camera=camera, direction=direction))


def calibration_of(contents: Contents) -> Loaded:
    """Both halves, or the reason why one is missing. An open direction is left for the data to settle."""
    T_camera_lidar = extrinsic_of(replace(contents, direction=None))
    calibration = intrinsics_of(contents).with_extrinsic(T_camera_lidar, contents.time_offset_s)
    loaded = Loaded(calibration, contents.remark, contents.files, str(contents.files[0]))
    if contents.direction is None or contents.direction.settled:
        return loaded
    likeliest = contents.direction.likeliest
    other = CAMERA_TO_LIDAR if likeliest == LIDAR_TO_CAMERA else LIDAR_TO_CAMERA
    inverse = replace(calibration, T_camera_lidar=inverted(T_camera_lidar))
    readings = Reading(calibration, {DIRECTION: likeliest}), Reading(inverse, {DIRECTION: other})
    return replace(loaded, alternatives=readings)


def time_offset_of(path: str | Path, camera: str = "") -> float:
    """A file's time offset, which pairing needs before the rest can be loaded. Its faults are left for then."""
    with suppress(InputError, OSError):
        if path and (file := _find(path)).is_file():  # A pipe can be read only once.
            return _read(file, camera)[1].time_offset_s
    return 0.0


def load_intrinsics(path: str | Path, camera: str = "") -> Intrinsics:
    """The camera in any tool's file."""
    return intrinsics_of(_read(_find(path), camera)[1])


def load_contents(
    path: str | Path, *, intrinsics: str | Path | Intrinsics | None = None, camera: str = "", direction: str = ""
) -> Contents:
    """As `load_calibration`, but either half may be absent; the remark is then the whole sentence on the origin."""
    kind, contents = _read(_find(path), camera, direction)
    if isinstance(intrinsics, Intrinsics):
        return _joined(contents, Contents(intrinsics=intrinsics))
    if intrinsics:
        return _joined(contents, _read(_find(intrinsics), camera)[1])
    has_camera = contents.intrinsics or contents.lens_fault
    # A robot's frames serve several cameras, so no one camera file beside them is the obvious one.
    return contents if has_camera or contents.links else _with_neighbour(contents, kind, camera)


def extrinsic_of(contents: Contents) -> np.ndarray:
    """`T_camera_lidar` for a use without data, or the reason why there is none or why it is ambiguous."""
    if contents.direction and not contents.direction.presumed:
        raise InputError(
            f"{contents.files[0]}: a bare matrix does not say which way it maps points, and this one may map camera "
            f"to LiDAR; state it with --direction {LIDAR_TO_CAMERA} or --direction {CAMERA_TO_LIDAR}"
        )
    if contents.T_camera_lidar is None:
        if not contents.camera_only:  # tf must not stand in for the result that the user meant to have judged.
            raise InputError(contents.remark)
        raise MissingExtrinsic(f"{contents.remark}; it can serve as --intrinsics for a file with the extrinsic")
    return contents.T_camera_lidar


def intrinsics_of(contents: Contents) -> Intrinsics:
    """The camera, or the reason why there is none."""
    if contents.intrinsics is None and contents.lens_fault:
        raise InputError(f"{contents.files[0]}: {contents.lens_fault}")
    if contents.intrinsics is None:
        raise MissingIntrinsics(f"{contents.remark}; it holds no intrinsics, so name their file with --intrinsics")
    return contents.intrinsics


def _find(path: str | Path) -> Path:
    path = full_path(path)
    with blaming(path):
        if not path.is_dir():
            return path
        for name in present(path, *_NAMES_IN_A_FOLDER):
            if (path / name).is_file():
                return path / name
        raise InputError(f"a folder with none of {', '.join(_NAMES_IN_A_FOLDER)}; name the file")


def _identify(path: Path, camera: str) -> tuple[Format, Source]:
    source = Source.read(path, camera)
    # Tables are told by words anywhere in their text, and a comment in a YAML file may hold the same words.
    is_yaml = source.text.startswith("%YAML")
    for kind in _FORMATS:
        if not (is_yaml and kind in tables.FORMATS) and kind.matches(source):
            return kind, source
    keys = ", ".join(repr(key[:30]) for key in islice(source.document, 5))
    raise InputError(f"no known calibration format has its keys ({keys}); ours has K_0, C_0 and E_0")


def _read(path: Path, camera: str, direction: str = "") -> tuple[Format, Contents]:
    with blaming(path):
        kind, source = _identify(path, camera)
        contents = kind.read(replace(source, direction=direction) if direction else source)
    intrinsics, files = contents.intrinsics, (path, *contents.files)
    if intrinsics:
        intrinsics = replace(intrinsics, origin=f"{path}, {kind.name} {intrinsics.origin}".strip(), files=files)
    remark = f"{path}: {kind.name}: {contents.remark}"
    return kind, replace(contents, intrinsics=intrinsics, remark=remark, files=files)


def _joined(contents: Contents, donor: Contents, how: str = "") -> Contents:
    if donor.intrinsics is None:
        raise InputError(f"{donor.files[0]}: it holds no intrinsics")
    remark = f"{contents.remark}; intrinsics from {donor.intrinsics.origin}{how}"
    files = tuple(dict.fromkeys(contents.files + donor.files))
    return replace(contents, intrinsics=donor.intrinsics, borrowed_intrinsics=True, remark=remark, files=files)


def _with_neighbour(contents: Contents, kind: Format, camera: str) -> Contents:
    """Add the intrinsics from the same folder, if one file there is the obvious one."""
    folder = contents.files[0].parent
    own_kind = _camera_files_in(folder, kind.companion.name) if kind.companion else []
    names = own_kind or _camera_files_in(folder, camera_files.CAMERA_INFO.name, camera_files.KALIBR.name)
    candidates = [folder / name for name in names]
    # An edit to one that is passed over could have it chosen, so all are inputs.
    contents = replace(contents, files=(*contents.files, *candidates))
    if own_kind and contents.camera_name:
        candidates = [path for path in candidates if _camera_name(path) == contents.camera_name]
    if len(candidates) > 1:
        several = ", ".join(path.name for path in candidates)
        return replace(contents, remark=f"{contents.remark}; several camera files lie beside it ({several})")
    if not candidates:
        return contents
    try:
        return _joined(contents, _read(candidates[0], camera)[1], ", found beside it")
    except InputError as error:  # CameraInfo may still serve, and some uses need no camera.
        return replace(contents, remark=f"{contents.remark}; the camera file beside it cannot serve ({error})")


@lookup("camera files")
def _camera_files_in(folder: Path, *formats: str) -> list[str]:
    """Reports store the names of these formats with the answer, so those must stay as they are."""
    with suppress(OSError):
        paths = (path for path in folder.iterdir() if path.suffix.lower() in (".yaml", ".yml", ".json"))
        paths_seen = sorted(islice(paths, _MAX_NEIGHBOURS + 1))
        if len(paths_seen) <= _MAX_NEIGHBOURS:
            return [path.name for path in paths_seen if _format_of(path) in formats]
    return []


def _format_of(path: Path) -> str:
    with suppress(InputError, OSError):
        if path.is_file() and path.stat().st_size <= _MAX_NEIGHBOUR_BYTES:
            return _identify(path, "")[0].name
    return ""


def _camera_name(path: Path) -> str:
    with suppress(InputError):
        return _read(path, "")[1].camera_name
    return ""
