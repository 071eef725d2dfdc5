"""The edges of many frames, pooled and laid out for scoring."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Sequence

import numpy as np

from lcc_validator.alignment.atlas import Atlas
from lcc_validator.alignment.cloud_edges import SHADE, Edges
from lcc_validator.alignment.features import Features
from lcc_validator.alignment.image_edges import FULL_SCALE, LEVELS
from lcc_validator.alignment.neighbours import lengths
from lcc_validator.alignment.nuisances import Nuisances, nuisances_of
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.projection import Projector
from lcc_validator.geometry.visibility import hidden

# An edge is read from a map whose pixels are at least this share of the interval in which it lies.
_PIXEL_PER_GAP = 0.3
_POSITION_NOISE_M = 0.01


@dataclass(frozen=True, eq=False)
class Evidence:
    """Edges with all that scoring needs. The last axis of each array counts them."""

    atlas: Atlas
    nuisances: Nuisances
    xyz: np.ndarray
    """(3, N) in the LiDAR's frame at the exposure, as far as the motion is known."""
    drift: np.ndarray
    """(M, 3, N): how far each edge moves for one unit of each of the nuisances."""
    weight: np.ndarray
    """Negative where a signed map is to be read the other way."""
    frame: np.ndarray
    view: np.ndarray
    """Frames of a standing rig share a number."""
    plane: np.ndarray
    finest_level: np.ndarray
    edge: np.ndarray
    """Its index among the edges of all the frames."""

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def camera(self) -> Camera:
        return self.atlas.camera

    def richest_frame(self) -> Features:
        return self.atlas.frames[int(np.bincount(self.frame).argmax())]

    def select(self, which: np.ndarray) -> Evidence:
        """The edges of a mask or of rising indices."""
        at = np.flatnonzero(which) if which.dtype == bool else which
        return replace(self, **{field.name: getattr(self, field.name).take(at, -1) for field in fields(self)[2:]})

    def sample(self, count: int) -> Evidence:
        """At most this many edges, always the same ones, favouring the weighty."""
        return self if len(self) <= count else self.select(np.sort(self._by_priority[:count]))

    @cached_property
    def _by_priority(self) -> np.ndarray:
        luck = np.random.default_rng(0).random(len(self))
        return np.argsort(luck / (np.abs(self.weight) * 0.7**self.finest_level) ** 2)

    def with_nuisance(self, name: str, drift: np.ndarray) -> Evidence:
        """With one more unknown, a unit of which moves the edges by `drift` (3, N)."""
        nuisances = replace(self.nuisances, names=(*self.nuisances.names, name))
        return replace(self, nuisances=nuisances, drift=np.concatenate([self.drift, drift[None]]))

    def pages(self, level: int) -> tuple[np.ndarray, ...]:
        return self.atlas.pages(self.frame, self.plane, np.maximum(self.finest_level, level))

    def at_exposure(self, nuisance: np.ndarray) -> np.ndarray:
        """The edges (..., 3, N) for values (..., M) of the nuisances."""
        return self.xyz + np.tensordot(nuisance.astype(np.float32), self.drift, 1) if nuisance.any() else self.xyz

    def in_camera(self, T_camera_lidar: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
        """(K, 3, N) optical-frame points for K extrinsics (K, 4, 4) with their nuisances (K, M)."""
        pose = T_camera_lidar.astype(np.float32)
        return pose[:, :3, :3] @ self.at_exposure(nuisance) + pose[:, :3, 3:]

    def pixels(self, T_camera_lidar: np.ndarray, margin_px: float = 0.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where the edges land under one extrinsic, and whether that is within a margin around the image."""
        assert self.camera.size is not None
        u, v, seen = self.camera.project(np, *self.in_camera(T_camera_lidar[None], np.zeros(0))[0])
        with np.errstate(invalid="ignore"):
            for values, side in zip((u, v), self.camera.size):
                seen = seen & (values > -margin_px) & (values < side + margin_px)
        return u, v, seen


def pool(features: Sequence[Features], T_camera_lidar: np.ndarray, atlas: Atlas | None = None) -> Evidence:
    """Join the edges of frames from one camera, for extrinsics near the given one."""
    atlas = atlas or Atlas(features)
    edges = Edges.joined([frame.edges for frame in features])
    frame = np.repeat(np.arange(len(features)), [len(frame.edges) for frame in features])
    views = atlas.views
    nuisances, xyz, drift = nuisances_of(features, views, T_camera_lidar)
    du, dv = _image_direction(atlas.camera, T_camera_lidar, edges)
    vertical, signed = np.abs(dv) > np.abs(du), edges.kind == SHADE
    sign = np.where(signed & (np.where(vertical, dv, du) < 0), -1, 1)
    # A view counts once, however long the rig stood before it.
    weight = (edges.weight * sign / np.bincount(views)[views][frame] / FULL_SCALE).astype(np.float32)
    noise_rad = np.hypot(_POSITION_NOISE_M, nuisances.scatter_m(xyz, drift)) / lengths(xyz)
    pixel_px = np.maximum(np.hypot(edges.gap_rad * _PIXEL_PER_GAP, noise_rad) * atlas.camera.fx, 1)
    finest_level = np.minimum(np.round(np.log2(pixel_px)), LEVELS - 1).astype(np.intp)
    plane, edge = 2 * signed + vertical, np.arange(len(edges))
    return Evidence(atlas, nuisances, xyz, drift, weight, frame, views[frame], plane, finest_level, edge)


def _image_direction(camera: Camera, T_camera_lidar: np.ndarray, edges: Edges) -> tuple[np.ndarray, np.ndarray]:
    pose = T_camera_lidar.astype(np.float32)
    step = edges.crossing * (0.005 * lengths(edges.xyz) / np.maximum(lengths(edges.crossing), 1e-9))
    (u, v, _), (u1, v1, _) = (
        camera.project(np, *(pose[:3, :3] @ xyz + pose[:3, 3:])) for xyz in (edges.xyz, edges.xyz + step)
    )
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(u1 - u), np.nan_to_num(v1 - v)


def visible_edges(features: Sequence[Features], T_camera_lidar: np.ndarray) -> np.ndarray:
    """For each pooled edge, whether the camera's view of it is clear."""
    projector, parts = Projector(NumpyBackend(), features[0].camera), []
    for frame in features:
        projection = projector.project(np.concatenate([frame.edges.xyz.T, frame.surface]), T_camera_lidar)
        covered = projection.source[hidden(projector.backend, projector.camera, projection)]
        parts.append(np.ones(len(frame.edges), bool))
        parts[-1][covered[covered < len(frame.edges)]] = False
    return np.concatenate(parts)
