"""The overlay as the node and `lcc overlay` make it: rendered, annotated, timed and reported."""

from __future__ import annotations

import time
from collections import deque
from dataclasses import asdict, dataclass, replace
from typing import Any, Callable, Sequence

import cv2
import numpy as np

from lcc_validator.frames.records import Frame
from lcc_validator.geometry.pose import AXES, UNITS
from lcc_validator.overlay.annotation import AMBER, Line, draw_colour_bar, draw_panel
from lcc_validator.overlay.cues import Cues
from lcc_validator.overlay.dots import dot_px
from lcc_validator.overlay.edge_view import KEY, Inset, draw_edges, fit_of_edges, muted
from lcc_validator.overlay.renderer import Rendering, View
from lcc_validator.overlay.renderer_choice import RendererChoice
from lcc_validator.settings import Settings

_RATE_WINDOW_S = 2.0


@dataclass(frozen=True, eq=False)
class Overlay:
    """A processed frame."""

    picture: np.ndarray | None
    """BGR at the image's size, unless drawing was turned down."""
    info: dict[str, Any]
    """The frame's JSON object, less the times that `OverlayPipeline.finish` adds."""
    started: float


class OverlayPipeline:
    """Processes frames one after another. `say` and `wait` are those of `RendererChoice`."""

    def __init__(self, wanted_backend: str, say: Callable[[str], None], *, wait: bool = True) -> None:
        self.wanted_backend = wanted_backend
        self._choice = RendererChoice(wanted_backend, say, wait=wait)
        self._scored: tuple[View, Cues] | None = None
        self._since_scored = 0
        self._inset = Inset()
        self._finishes: deque[float] = deque()
        self._last_time_ms: float | None = None

    @property
    def backend_name(self) -> str:
        return self._choice.renderer.backend.name

    def process(
        self, frame: Frame, view: View, *, started: float | None = None, draw: bool = True, footer: Sequence[Line] = ()
    ) -> Overlay:
        """Score and draw a frame. `started` is the `time.perf_counter()` from before its decoding.

        Pass the same `View` object for as long as nothing changes: cached work is reused only with it.
        """
        started, settings = started or time.perf_counter(), view.settings
        self._choice.advance(frame, view)
        earlier = self._scores_to_repeat(view)
        score = settings.enable_metrics and earlier is None
        shows_all = settings.points_shown == "all"
        rendering = self._choice.guarded(lambda each: each.render(frame, view, score=score, draw=draw and shows_all))
        cues = rendering.cues
        if score:
            self._scored, self._since_scored = (view, cues), 0
        elif earlier is not None:
            overlap, correlation = earlier.edge_overlap_score, earlier.normalized_mutual_info
            cues = replace(cues, edge_overlap_score=overlap, normalized_mutual_info=correlation)
        self._since_scored += 1
        picture = self._composed(rendering.picture, frame, view) if draw else None
        if picture is not None:
            self._annotate(picture, replace(rendering, cues=cues), frame, settings, started)
            draw_panel(picture, footer, bottom=True)
        info = {
            **asdict(cues),
            "backend": self.backend_name,
            "scored": score,
            "projection_reused": rendering.projection_reused,
            "motion_corrected": settings.correct_motion and frame.twist is not None,
            "nudge": view.nudge_by_axis,
        }
        return Overlay(picture, info, started)

    def finish(self, overlay: Overlay, timestamp: float) -> dict[str, Any]:
        """Stop the frame's clock and return its whole JSON object."""
        now = time.perf_counter()
        self._last_time_ms = 1e3 * (now - overlay.started)
        self._finishes.append(now)
        while len(self._finishes) > 2 and now - self._finishes[0] > _RATE_WINDOW_S:
            self._finishes.popleft()
        times = {"processing_time_ms": self._last_time_ms, "processing_fps": self._rate_hz()}
        return {"timestamp": timestamp, **overlay.info, **times}

    def coloured_cloud(self, frame: Frame, view: View) -> tuple[np.ndarray, np.ndarray]:
        """The points that the camera sees, hidden ones left out, and their BGR colours."""
        xyz, pixel = self._choice.guarded(lambda each: each.visible_points(frame, view))
        return xyz, frame.image[np.divmod(pixel, frame.size[0])]

    def _composed(self, dotted: np.ndarray | None, frame: Frame, view: View) -> np.ndarray:
        """The picture with all its dots or, where there is none, with the LiDAR's edges; and with the inset."""
        settings, size_px = view.settings, dot_px(view.settings, frame.image.shape)
        fit = fit_of_edges(frame, view) if dotted is None or settings.show_inset else None
        bare = muted(frame.image) if dotted is None else frame.image
        picture = bare.copy() if dotted is None else dotted
        if fit and dotted is None:
            draw_edges(picture, fit.pixels, fit.colours, size_px)
        if settings.point_opacity < 1:
            picture = cv2.addWeighted(picture, settings.point_opacity, bare, 1 - settings.point_opacity, 0)
        if fit and settings.show_inset:
            self._inset.draw(picture, frame.image, fit, size_px)
        return picture

    def _scores_to_repeat(self, view: View) -> Cues | None:
        if self._scored is None or self._since_scored >= view.settings.metrics_compute_interval:
            return None
        return self._scored[1] if self._scored[0] is view else None

    def _rate_hz(self) -> float:
        finishes = self._finishes
        return (len(finishes) - 1) / (finishes[-1] - finishes[0]) if len(finishes) > 1 else 0.0

    def _annotate(
        self, picture: np.ndarray, rendering: Rendering, frame: Frame, settings: Settings, started: float
    ) -> None:
        lines = []
        if settings.show_statistics:
            # This frame's time is not known until its panel is drawn, so the panel shows the one before.
            time_ms = self._last_time_ms or 1e3 * (time.perf_counter() - started)
            lines += _cue_lines(rendering.cues, settings)
            lines.append(Line(f"{self._rate_hz():.1f} FPS", f"{time_ms:.1f} ms, {self.backend_name}"))
            if frame.twist is None or not settings.correct_motion:
                lines.append(Line("Motion", "unknown, left in" if settings.correct_motion else "left in", AMBER))
        if any(settings.nudge):
            moves = f"NUDGED {describe_nudge(settings)}".split(", ")
            lines += [Line(", ".join(moves[at : at + 2]), colour=AMBER) for at in range(0, len(moves), 2)]
        if settings.points_shown == "edges":
            lines += KEY * settings.show_depth_colorbar
        elif settings.color_by == "intensity" and rendering.intensity_top is None:
            lines.append(Line("The cloud has no intensity; showing depth", colour=AMBER))
        draw_panel(picture, lines)
        if settings.show_depth_colorbar and settings.points_shown == "all":
            draw_colour_bar(picture, (settings.min_depth, settings.max_depth), rendering.intensity_top)


def describe_nudge(settings: Settings) -> str:
    """The sliders that are set, in words."""
    moves = zip(AXES, settings.nudge, UNITS)
    return ", ".join(f"{axis} {value:+.3g} {unit}" for axis, value, unit in moves if value)


def _cue_lines(cues: Cues, settings: Settings) -> list[Line]:
    lines = [Line("In view", f"{cues.valid_projections:,} ({cues.projection_ratio:.0%})")]
    if settings.enable_metrics:
        lines.append(Line("Edge overlap", f"{cues.edge_overlap_score:.3f}"))
        lines.append(Line("Grey-depth", f"{cues.normalized_mutual_info:.3f}"))
    return lines
