"""The calibration and mask that the node has in use."""

from __future__ import annotations

import re
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.pairing import Pair
from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.calibrations.assembly import NotPublished
from lcc_validator.io.calibrations.loader import time_offset_of
from lcc_validator.io.calibrations.records import Loaded, time_offset_note
from lcc_validator.io.document import full_path
from lcc_validator.io.mask import read_mask
from lcc_validator.live.host import Host, RunningRig
from lcc_validator.live.saving import Saver
from lcc_validator.overlay.pipeline import describe_nudge
from lcc_validator.overlay.renderer import View
from lcc_validator.settings import NO_NUDGE, Settings

# Each try at completing the calibration reads its files again, and the overlay waits for that.
_RETRY_S = 0.3
# For so many retries, a calibration file for rectified images may still be joined by CameraInfo's R and P.
_RECTIFICATION_RETRIES = 10
# The readers' messages name `lcc` flags.
_PARAMETER_FOR_FLAG = {"--calibration": "calibration_file", "--intrinsics": "intrinsics_file", "--camera": "camera"}


class _Preview(NamedTuple):
    """The result of a refinement, which the overlay shows until this reading of `time.monotonic`."""

    view: View
    doubts: Sequence[str]
    until: float


class Rig:
    """Holds the current `View`. A change that fails raises `InputError` and leaves everything as it was."""

    def __init__(self, published: RunningRig, settings: Settings, host: Host) -> None:
        self.settings, self._mask = settings, _mask_of(settings)
        self.view: View | None = None
        """None while CameraInfo or tf is awaited."""
        self.file_time_offset_s = 0.0
        """The calibration's own, whether or not the setting follows it."""
        self._published, self._host = published, host
        self.saver = Saver(published, host)
        self._lock = threading.RLock()
        self._loaded: Loaded | None = None
        self._preview: _Preview | None = None
        self._retried_at, self._retries_left, self._waiting_for = 0.0, _RECTIFICATION_RETRIES, ""
        try:
            self.reload()
        except NotPublished:
            host.info("waiting for CameraInfo or tf to complete the calibration")
            file, _, camera = self._sources()
            self._note_time_offset(time_offset_of(file, camera))

    def reload(self) -> str:
        """Read the calibration as the parameters and the robot give it now, and say where it is from."""
        file, intrinsics, camera = self._sources()
        with self._lock:
            try:
                loaded = self._published.assemble(file, intrinsics, camera, rectified=self.rectified)
            except InputError as error:
                message = re.sub(r"--\w+", lambda flag: _PARAMETER_FOR_FLAG.get(flag[0], flag[0]), str(error))
                raise (NotPublished if isinstance(error, NotPublished) else InputError)(message) from error
            self._published.rest()
            news, self._loaded = self._loaded is None or self._loaded.origin != loaded.origin, loaded
            self._note_time_offset(loaded.calibration.time_offset_s)
            self._refresh()
            if news:
                self._say_projection()
        return f"loaded {loaded.origin}"

    def view_for(self, pair: Pair) -> View:
        """The view, completed from CameraInfo and tf if need be: only a pair tells which two frames to look up."""
        with self._lock:
            published = self._published
            published.camera = published.camera._replace(frame_id=pair.image.header.frame_id)
            published.lidar = published.lidar._replace(frame_id=pair.clouds[0].header.frame_id)
            if self._incomplete() and time.monotonic() - self._retried_at > _RETRY_S:
                self._retry()
            if self.view is None:
                raise InputError(f"no calibration yet: {self._waiting_for}")
            return self.view

    def configure(self, settings: Settings) -> None:
        with self._lock:
            if settings.image_mask != self.settings.image_mask:
                self._mask = _mask_of(settings)
            before, self.settings = self.settings, settings
            self._refresh()
            if settings.image_is_rectified != before.image_is_rectified and self._loaded:
                self._retries_left = _RECTIFICATION_RETRIES
                self._say_projection()

    def time_offset_notes(self) -> list[str]:
        """Which offset is in use, if the calibration has one."""
        own_s = self.file_time_offset_s
        return [time_offset_note(own_s, self.settings.time_offset)] if own_s else []

    def save(self, doubts: Sequence[str] = ()) -> str:
        """Write what the overlay shows to a new file, and return its path."""
        with self._lock:
            preview, view, loaded = self._current_preview(), self.view, self._loaded
        if view is None or loaded is None:
            raise InputError("there is no calibration yet")
        if preview:
            return self._save_preview(preview.view, preview.doubts, loaded)
        nudge = describe_nudge(view.settings)
        stored = self._as_stored(as_judged(view), view.settings, loaded)
        return str(self.saver.save(stored, loaded, "nudged" if nudge else "unchanged", nudge, doubts))

    def save_refined(self, new: Calibration, doubts: Sequence[str] = ()) -> str:
        """Save another extrinsic and time offset, and preview that extrinsic for a while or until anything changes."""
        with self._lock:
            view, loaded = self.view, self._loaded
        assert view is not None and loaded is not None
        calibration = replace(view.calibration, T_camera_lidar=new.T_camera_lidar, time_offset_s=new.time_offset_s)
        refined = replace(view, calibration=calibration, settings=replace(view.settings, **NO_NUDGE))
        path = self._save_preview(refined, doubts, loaded)
        with self._lock:
            if self.view is view:
                self._preview = _Preview(refined, doubts, time.monotonic() + view.settings.refine_preview_sec)
        return path

    @property
    def previewed(self) -> View | None:
        preview = self._current_preview()
        return preview.view if preview else None

    @property
    def rectified(self) -> bool:
        return self.settings.images_rectified(self._published.camera.topic)

    def _current_preview(self) -> _Preview | None:
        preview = self._preview
        return preview if preview and time.monotonic() < preview.until else None

    def _save_preview(self, view: View, doubts: Sequence[str], loaded: Loaded) -> str:
        """Call it without the lock, for which the overlay would wait on a slow disk."""
        stored = self._as_stored(view.calibration, view.settings, loaded)
        return str(self.saver.save(stored, loaded, "refined", doubts=doubts))

    def _as_stored(self, for_images: Calibration, settings: Settings, loaded: Loaded) -> Calibration:
        """The loaded calibration, with the extrinsic and the time offset of one for the images as they are."""
        rectified = settings.images_rectified(self._published.camera.topic)
        stored = loaded.calibration.with_extrinsic(for_images.T_camera_lidar, rectified=rectified)
        return replace(stored, time_offset_s=for_images.time_offset_s)

    def _sources(self) -> list[str]:
        return [self._host.parameter(name) for name in ("calibration_file", "intrinsics_file", "camera")]

    def _note_time_offset(self, offset_s: float) -> None:
        self.file_time_offset_s = offset_s
        self._host.keep_file_time_offset(offset_s)

    def _incomplete(self) -> bool:
        if self._loaded is None:
            return True
        return self.rectified and self._loaded.calibration.rectification is None and self._retries_left > 0

    def _retry(self) -> None:
        self._retried_at, self._retries_left = time.monotonic(), self._retries_left - 1
        if self._loaded is not None and self._published.camera_info(self._published.camera) is None:
            return
        try:
            self.reload()
            self._retries_left = 0
        except InputError as error:
            self._waiting_for = str(error)

    def _refresh(self) -> None:
        self._preview = None
        if self._loaded is not None:
            self.view = View(self._loaded.calibration.for_images(rectified=self.rectified), self.settings, self._mask)

    def _say_projection(self) -> None:
        assert self._loaded is not None
        lens = self._loaded.calibration.camera.lens
        how = "rectified: no distortion is applied" if self.rectified else f"raw: {lens.model}"
        self._host.info(f"{self._loaded.origin}; images on {self._published.camera.topic} are taken as {how}")


def as_judged(view: View) -> Calibration:
    """The view's calibration with the sliders applied, and under the time offset that is in use."""
    if view.settings.fine_time_offset:  # It is part of the nudge, and so of what is saved.
        return replace(view.nudged, time_offset_s=view.settings.time_offset)
    return view.nudged.under_time_offset(view.settings.time_offset)


def _mask_of(settings: Settings) -> np.ndarray | None:
    return read_mask(full_path(Path(settings.image_mask))) if settings.image_mask else None
