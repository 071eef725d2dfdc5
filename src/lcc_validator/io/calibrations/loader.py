"""One way in for every tool's calibration file, told apart by content."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.io.calibrations import camera_files, kitti, results, tables
from lcc_validator.io.calibrations.intrinsics import Intrinsics
from lcc_validator.io.calibrations.records import Contents, Format, Loaded, Source
from lcc_validator.io.document import full_path, read_text

# Tables first, as they are no YAML; cameras last, as some results hold a camera too.
_FORMATS = (*tables.FORMATS, *results.FORMATS, *kitti.FORMATS, *camera_files.FORMATS)
_NAMES_IN_A_FOLDER = ("calibration.yaml", "calib_cam_to_cam.txt", "calib.txt", "calib.json")
# The search beside a file stays quick in any folder: intrinsics are small, and none is obvious among very many.
_MAX_NEIGHBOURS = 100
_MAX_NEIGHBOUR_BYTES = 10_000


class MissingIntrinsics(InputError):
    """The file gives no camera; CameraInfo or another file can."""


class MissingExtrinsic(InputError):
    """The file describes a camera alone; tf can give the transform."""


def load_calibration(
    path: str | Path, *, intrinsics: str | Path | Intrinsics | None = None, camera: str = ""
) -> Loaded:
    """The calibration in any tool's file. `intrinsics` replaces the file's own; `camera` picks one of several."""
    contents = load_contents(path, intrinsics=intrinsics, camera=camera)
    T_camera_lidar = extrinsic_of(contents)
    return Loaded(intrinsics_of(contents).with_extrinsic(T_camera_lidar), contents.remark, contents.files)


def load_intrinsics(path: str | Path, camera: str = "") -> Intrinsics:
    """The camera in any tool's file."""
    return intrinsics_of(_read(_find(path), camera)[1])


def load_contents(path: str | Path, *, intrinsics: str | Path | Intrinsics | None = None, camera: str = "") -> Contents:
    """As `load_calibration`, but either half may be absent; the remark is then the whole sentence on the origin."""
    kind, contents = _read(_find(path), camera)
    if isinstance(intrinsics, Intrinsics):
        return _joined(contents, Contents(intrinsics=intrinsics))
    if intrinsics:
        return _joined(contents, _read(_find(intrinsics), camera)[1])
    return contents if contents.intrinsics else _with_neighbour(contents, kind, camera)


def extrinsic_of(contents: Contents) -> np.ndarray:
    """`T_camera_lidar`, or the reason why there is none."""
    if contents.T_camera_lidar is None:
        if not contents.camera_only:  # tf must not stand in for the result that the user meant to have judged.
            raise InputError(contents.remark)
        raise MissingExtrinsic(f"{contents.remark}; it can serve as --intrinsics for a file with the extrinsic")
    return contents.T_camera_lidar


def intrinsics_of(contents: Contents) -> Intrinsics:
    """The camera, or the reason why there is none."""
    if contents.intrinsics is None:
        raise MissingIntrinsics(f"{contents.remark}; it holds no intrinsics, so name their file with --intrinsics")
    return contents.intrinsics


def _find(path: str | Path) -> Path:
    path = full_path(path)
    with blaming(path):
        if not path.is_dir():
            return path
        for name in _NAMES_IN_A_FOLDER:
            if (path / name).is_file():
                return path / name
        raise InputError(f"a folder with none of {', '.join(_NAMES_IN_A_FOLDER)}; name the file")


def _identify(path: Path, camera: str) -> tuple[Format, Source]:
    source = Source(path, read_text(path), camera)
    for kind in _FORMATS:
        if kind.matches(source):
            return kind, source
    keys = ", ".join(repr(key[:30]) for key in islice(source.document, 5))
    raise InputError(f"no known calibration format has its keys ({keys}); ours has K_0, C_0 and E_0")


def _read(path: Path, camera: str) -> tuple[Format, Contents]:
    with blaming(path):
        kind, source = _identify(path, camera)
        contents = kind.read(source)
    intrinsics = contents.intrinsics
    if intrinsics:
        intrinsics = replace(intrinsics, origin=f"{path}, {kind.name} {intrinsics.origin}".strip())
    remark = f"{path}: {kind.name}: {contents.remark}"
    return kind, replace(contents, intrinsics=intrinsics, remark=remark, files=(path, *contents.files))


def _joined(contents: Contents, donor: Contents, how: str = "") -> Contents:
    if donor.intrinsics is None:
        raise InputError(f"{donor.files[0]}: it holds no intrinsics")
    remark = f"{contents.remark}; intrinsics from {donor.intrinsics.origin}{how}"
    files = contents.files + donor.files
    return replace(contents, intrinsics=donor.intrinsics, borrowed_intrinsics=True, remark=remark, files=files)


def _with_neighbour(contents: Contents, kind: Format, camera: str) -> Contents:
    """Add the intrinsics from the same folder, if one file there is the obvious one."""
    neighbours = _camera_files_in(contents.files[0].parent)
    candidates = [path for path, found in neighbours.items() if found is kind.companion]
    if not candidates:
        general = (camera_files.CAMERA_INFO, camera_files.KALIBR)
        candidates = [path for path, found in neighbours.items() if found in general]
    elif contents.camera_name:
        candidates = [path for path in candidates if _camera_name(path) == contents.camera_name]
    if len(candidates) > 1:
        names = ", ".join(path.name for path in candidates)
        return replace(contents, remark=f"{contents.remark}; several camera files lie beside it ({names})")
    if not candidates:
        return contents
    try:
        return _joined(contents, _read(candidates[0], camera)[1], ", found beside it")
    except InputError as error:  # CameraInfo may still serve, and some uses need no camera.
        return replace(contents, remark=f"{contents.remark}; the camera file beside it cannot serve ({error})")


def _camera_files_in(folder: Path) -> dict[Path, Format]:
    with suppress(OSError):
        paths = (path for path in folder.iterdir() if path.suffix.lower() in (".yaml", ".yml", ".json"))
        paths_seen = sorted(islice(paths, _MAX_NEIGHBOURS + 1))
        if len(paths_seen) <= _MAX_NEIGHBOURS:
            kinds = {path: _kind_of(path) for path in paths_seen}
            return {path: kind for path, kind in kinds.items() if kind and kind in camera_files.FORMATS}
    return {}


def _kind_of(path: Path) -> Format | None:
    with suppress(InputError, OSError):
        if path.is_file() and path.stat().st_size <= _MAX_NEIGHBOUR_BYTES:
            return _identify(path, "")[0]
    return None


def _camera_name(path: Path) -> str:
    with suppress(InputError):
        return _read(path, "")[1].camera_name
    return ""
