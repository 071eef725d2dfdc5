"""One frame's cues and picture, computed on a back end with one upload and one download."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Sequence

import numpy as np

from lcc_validator.compute.backend import Array, Backend, Moments, disc
from lcc_validator.errors import InputError
from lcc_validator.frames.accumulation import thinned
from lcc_validator.frames.exposure import at_exposure
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES, perturbed
from lcc_validator.geometry.projection import Projection, Projector, Skew
from lcc_validator.geometry.visibility import uncovered
from lcc_validator.overlay import cues, dots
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
    """Keeps between frames what belongs on the back end: the last projection, and the edge finder's planes."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._edge_finder = backend.edge_finder()
        self._projector: Projector | None = None
        self._points: _Points | None = None

    def render(self, frame: Frame, view: View, *, score: bool = True, draw: bool = True) -> Rendering:
        """Project the cloud, and score and draw it as asked."""
        backend, settings = self.backend, view.settings
        points = self._cached_points(frame, view)
        reused = points is not None
        scan = None if reused else _Scan.of(frame, view)
        image, *fields = backend.upload(frame.image, *(scan.arrays.values() if scan else ()))
        show_edges = draw and settings.show_edge_overlay
        if score or show_edges:
            self._edge_finder.begin(image, settings.edge_threshold, 2 * settings.edge_threshold)
        if scan:
            points = self._points = self._project(frame, view, scan, fields)
        assert points is not None

        if score or show_edges:
            reach_px = len(disc(settings.edge_distance_threshold)) // 2
            self._edge_finder.cover(None if show_edges else points.projection.pixel, reach_px)
        measured = backend.start(partial(self._measure, points.projection, settings, score))
        results = self._draw(image, points, settings) if draw else {}
        if show_edges:
            _, edges = self._edge_finder.planes()
            results["picture"] = backend.paint(results["picture"], edges, backend.resident(dots.EDGE_PALETTE))
        results.update(measured(), total=points.projection.total)
        return _rendering(dict(zip(results, backend.download(*results.values()))), settings, reused)

    def visible_points(self, frame: Frame, view: View) -> tuple[np.ndarray, np.ndarray]:
        """The points that the camera sees, and the flat index of each one's pixel."""
        view = replace(view, settings=replace(view.settings, remove_hidden_points=True, color_by="depth"))
        scan = _Scan.of(frame, view)
        projection = self._project(frame, view, scan, self.backend.upload(*scan.arrays.values())).projection
        seen, pixel = self.backend.download(projection.seen, projection.pixel)
        return scan.arrays["xyz"][projection.source][seen], pixel[seen]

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
            seen = uncovered(self.backend, projector.camera, projection)
        if view.mask is not None:
            seen = seen & self._usable(view.mask, frame).take(projection.pixel)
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

    def _measure(self, projection: Projection, settings: Settings, score: bool) -> dict[str, Array]:
        """The sums behind the cues."""
        backend, seen, pixel, depth_m = self.backend, projection.seen, projection.pixel, projection.depth_m
        if not score:
            return {"in_view": backend.moments(seen, depth_m, depth_m)}
        grey, edges = self._edge_finder.planes()
        on_edge = backend.count(backend.near(edges, settings.edge_distance_threshold, seen, pixel))
        return {"in_view": backend.moments(seen, depth_m, grey.reshape(-1).take(pixel)), "on_edge": on_edge}

    def _draw(self, image: Array, points: _Points, settings: Settings) -> dict[str, Array]:
        if points.intensity is None:
            return {"picture": dots.depth_dots(self.backend, image, points.projection, settings)}
        picture, sums = dots.intensity_dots(self.backend, image, points.projection, points.intensity, settings)
        return {"picture": picture, "intensity": sums}


def _rendering(results: dict[str, np.ndarray], settings: Settings, reused: bool) -> Rendering:
    on_edge = int(results["on_edge"]) if "on_edge" in results else None
    in_view = Moments(*results["in_view"].tolist())
    found = cues.cues_of(int(results["total"]), in_view, on_edge, settings.min_points_for_nmi)
    top = dots.intensity_top(Moments(*results["intensity"]), settings) if "intensity" in results else None
    return Rendering(found, results.get("picture"), top, reused)


def _key(frame: Frame, view: View) -> tuple[Any, ...]:
    """Clouds and views compare by identity."""
    moving = view.settings.correct_motion and frame.twist is not None and not frame.twist.standing
    return frame.cloud, frame.size, view, moving and (frame.twist, frame.stamp, frame.timing)
