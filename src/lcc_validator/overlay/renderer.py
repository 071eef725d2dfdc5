"""One frame's cues and picture, computed on a back end with one upload and one download."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Sequence

import numpy as np

from lcc_validator.compute.backend import Array, Backend
from lcc_validator.errors import InputError
from lcc_validator.frames.accumulation import thinned
from lcc_validator.frames.exposure import at_exposure
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES, perturbed
from lcc_validator.geometry.projection import Projection, Projector, Skew
from lcc_validator.geometry.visibility import hidden
from lcc_validator.overlay import cues, dots
from lcc_validator.overlay.image_maps import ImageMaps
from lcc_validator.settings import Settings


@dataclass(frozen=True, eq=False)
class View:
    """What a frame is looked at with."""

    calibration: Calibration
    """For the images as they are (see `Calibration.for_images`), and before the nudge."""
    settings: Settings
    mask: np.ndarray | None = None
    """(H, W) bool, True where the image shows the scene."""

    @cached_property
    def nudged(self) -> Calibration:
        """The calibration with the sliders applied."""
        return replace(self.calibration, T_camera_lidar=perturbed(self.calibration.T_camera_lidar, self.settings.nudge))

    @property
    def nudge_by_axis(self) -> dict[str, float] | None:
        """The sliders for JSON; None while all are zero."""
        return dict(zip(AXES, self.settings.nudge)) if any(self.settings.nudge) else None


@dataclass(frozen=True, eq=False)
class Rendering:
    cues: cues.Cues
    picture: np.ndarray | None
    intensity_top: float | None
    """The top of the colour scale, where the dots show intensity."""
    projection_reused: bool


@dataclass(frozen=True, eq=False)
class _Points:
    """A projected cloud, with all that it depends on."""

    key: tuple[Any, ...]
    made_at: float
    projection: Projection
    intensity: Array | None


class _Scan(NamedTuple):
    """The arrays of a cloud that the settings need, and where the cloud was at the exposure."""

    arrays: dict[str, np.ndarray]
    T_camera_lidar: np.ndarray
    skew: Skew | None

    @staticmethod
    def of(frame: Frame, view: View) -> _Scan:
        settings, pose, skew = view.settings, view.nudged.T_camera_lidar, None
        if settings.correct_motion:
            pose, skew = at_exposure(frame, pose, offset_given=bool(settings.time_offset))
        cloud = thinned(frame.cloud, settings.max_points) if settings.enable_downsampling else frame.cloud
        wanted = {"xyz": True, "intensity": settings.color_by == "intensity", "time_s": skew and skew.by_time}
        arrays = {name: getattr(cloud, name) for name in wanted if wanted[name] and getattr(cloud, name) is not None}
        return _Scan(arrays, pose, skew)


class Renderer:
    """Keeps between frames what belongs on the back end: the palettes and the last projection."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._depth_palette, self._intensity_palette, self._edge_palette = backend.upload(
            dots.DEPTH_PALETTE, dots.INTENSITY_PALETTE, dots.EDGE_PALETTE
        )
        self._projector: Projector | None = None
        self._points: _Points | None = None
        self._likely_strips = range(0)

    def render(self, frame: Frame, view: View, *, score: bool = True, draw: bool = True) -> Rendering:
        """Project the cloud, and score and draw it as asked."""
        backend, settings = self.backend, view.settings
        points = self._cached_points(frame, view)
        reused = points is not None
        scan = None if reused else _Scan.of(frame, view)
        image, *fields = backend.upload(frame.image, *(scan.arrays.values() if scan else ()))
        show_edges = draw and settings.show_edge_overlay
        maps = ImageMaps(backend, image, settings, self._likely_strips) if score or show_edges else None
        if scan:
            points = self._points = self._project(frame, view, scan, fields)
        assert points is not None

        picture, intensity_top = self._draw(image, points, settings) if draw else (None, None)
        sums = {"depth": cues.depth_sums(backend, points.projection), "top": [intensity_top]}
        if maps is not None:
            self._likely_strips = maps.completed(None if show_edges else points.projection)
            if score:
                sums["score"] = cues.score_sums(backend, points.projection, *maps.at(points.projection))
            if show_edges:
                picture = backend.paint(picture, maps.edges, self._edge_palette)

        figures, picture = self._download(sums, picture)
        found = cues.depth_cues(figures["depth"])
        if score:
            overlap, correlation = cues.scores(figures["score"], found.valid_projections, settings.min_points_for_nmi)
            found = replace(found, edge_overlap_score=overlap, normalized_mutual_info=correlation)
        return Rendering(found, picture, figures["top"][0], reused)

    def visible_points(self, frame: Frame, view: View) -> tuple[np.ndarray, np.ndarray]:
        """The points that the camera sees, and the flat index of each one's pixel."""
        view = replace(view, settings=replace(view.settings, remove_hidden_points=True, color_by="depth"))
        scan = _Scan.of(frame, view)
        projection = self._project(frame, view, scan, self.backend.upload(*scan.arrays.values())).projection
        seen, source, pixel = self.backend.download(projection.seen, projection.source, projection.pixel)
        return scan.arrays["xyz"][source[seen]], pixel[seen]

    def _cached_points(self, frame: Frame, view: View) -> _Points | None:
        points, life_s = self._points, view.settings.projection_cache_ttl_sec
        fresh = points is not None and time.monotonic() - points.made_at < life_s and points.key == _key(frame, view)
        return points if fresh else None

    def _project(self, frame: Frame, view: View, scan: _Scan, uploaded: Sequence[Array]) -> _Points:
        arrays = dict(zip(scan.arrays, uploaded))
        settings, projector = view.settings, self._projector_for(frame, view)
        gate_m = (settings.min_distance, settings.max_distance) if settings.filter_by_distance else None
        projection = projector.project(arrays["xyz"], scan.T_camera_lidar, gate_m, scan.skew, arrays.get("time_s"))
        seen = projection.seen
        if settings.remove_hidden_points:
            seen = seen & ~hidden(self.backend, projector.camera, projection)
        if view.mask is not None:
            seen = seen & self._usable(view.mask, frame)[projection.pixel]
        intensity = arrays["intensity"][projection.source] if "intensity" in arrays else None
        return _Points(_key(frame, view), time.monotonic(), replace(projection, seen=seen), intensity)

    def _projector_for(self, frame: Frame, view: View) -> Projector:
        camera = view.calibration.camera.fitted_to(frame.size)
        if self._projector is None or self._projector.camera != camera:
            self._projector = Projector(self.backend, camera)
        return self._projector

    def _usable(self, mask: np.ndarray, frame: Frame) -> Array:
        if mask.shape[::-1] != frame.size:
            raise InputError("the mask is {}x{} but the image is {}x{}".format(*mask.shape[::-1], *frame.size))
        return self.backend.resident(mask).reshape(-1)

    def _draw(self, image: Array, points: _Points, settings: Settings) -> tuple[Array, Array | None]:
        backend, shape = self.backend, image.shape[:2]
        if points.intensity is None:
            codes = dots.depth_dots(backend, points.projection, shape, settings)
            return backend.paint(image, codes, self._depth_palette), None
        codes, top = dots.intensity_dots(backend, points.projection, points.intensity, shape, settings)
        return backend.paint(image, codes, self._intensity_palette), top

    def _download(self, sums: dict[str, list[Any]], picture: Array | None) -> tuple[dict[str, list[Any]], Any]:
        """The same lists with each of the back end's scalars as a float, and the picture on the host."""
        wanted = [value for values in (*sums.values(), [picture]) for value in values if hasattr(value, "dtype")]
        fetched = iter(self.backend.download(*wanted))
        figures = {
            name: [float(next(fetched)) if hasattr(value, "dtype") else value for value in values]
            for name, values in sums.items()
        }
        return figures, next(fetched, None)


def _key(frame: Frame, view: View) -> tuple[Any, ...]:
    """Clouds and views compare by identity."""
    moving = view.settings.correct_motion and frame.twist is not None and not frame.twist.standing
    return frame.cloud, frame.size, view, moving and (frame.twist, frame.stamp, frame.timing)
