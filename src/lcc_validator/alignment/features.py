"""What is kept of a frame: its edges, found once and good for any extrinsic within the search range."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Mapping

import cv2
import numpy as np

from lcc_validator.alignment.cloud_edges import CLOUD_EDGE_SOURCES, CloudEdgeSource, Edges
from lcc_validator.alignment.edge_pixels import EdgePixels, edge_pixels
from lcc_validator.alignment.frame_edges import frame_edges
from lcc_validator.alignment.image_edges import ImageEdgeSource, edge_maps, gradients
from lcc_validator.errors import InputError
from lcc_validator.frames.accumulation import thinned
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.frames.sweep import Sweep, heading_rad, sweep_of
from lcc_validator.frames.views import Thumbnail
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.pose import lengths
from lcc_validator.limits import SEARCH_RANGE

# The image.
_MIN_SIDE_PX = 32  # The coarsest map then still has four pixels.
_LEAST_WIDTH_PX = 640  # A long lens would leave too small an image at the usual focal length.
_LEAST_REDUCTION = 0.9  # Reducing by less only blurs.
_MASK_MARGIN = np.ones((7, 7), np.uint8)  # Pixels. The border of what is masked is an edge itself.

# The cloud.
_RANGE_M = (0.7, 1e4)  # Nearer returns are off the rig itself, and further ones are a driver's mark for none.
_MAX_SURFACE_POINTS = 40_000  # Enough to cover the view for the test of occlusion.


@dataclass(frozen=True)
class Extraction:
    """How features are found. Images are reduced to the focal length and the pixel count given here, never enlarged."""

    image_edges: ImageEdgeSource = gradients
    cloud_edges: tuple[CloudEdgeSource, ...] = CLOUD_EDGE_SOURCES
    max_focal_px: float = 750.0
    max_pixels: int = 900_000
    max_points: int = 500_000
    view_margin_rad: float = math.radians(round(SEARCH_RANGE.turn_deg_at(4.0)))
    """How far around the image the cloud is searched for edges: what the search can bring into view from 4 m on."""
    mask: np.ndarray | None = None
    """Of the image's size; zero where the robot blocks the view."""
    fine: bool = False
    """Also find the image's edges at full resolution, for the last step of a refinement."""


@dataclass(frozen=True, eq=False)
class Features:
    """What is kept of one frame: a few megabytes, and picklable."""

    camera: Camera
    """The camera of the finest map."""
    maps: tuple[np.ndarray, ...]
    """See `image_edges.edge_maps`."""
    edges: Edges
    """In the LiDAR's frame, as measured."""
    edge_time_s: np.ndarray
    """When each edge was measured, on the clock of `sweep`."""
    surface: np.ndarray
    """(N, 3): points around the view, which may hide edges from the camera."""
    sweep: Sweep
    twist: Twist | None
    """How the LiDAR was moving; None where that is not known."""
    thumbnail: Thumbnail
    name: str = ""
    edge_pixels: EdgePixels | None = None
    kept: Mapping[type, Any] = field(default_factory=dict)
    """What each kind of term has kept of the frame."""
    stamp: float = 0.0
    """The cloud's."""
    exposure_s: float | None = None
    """After that, as the stamps have it; None where they cannot say."""
    paired_later_s: float = 0.0
    """See `Frame.paired_later_s`."""


def extract(frame: Frame, calibration: Calibration, how: Extraction | None = None) -> Features:
    """Find a frame's features. The calibration only has to be right within the search range."""
    how = how or Extraction()
    camera, T_camera_lidar = calibration.camera.fitted_to(frame.size), calibration.T_camera_lidar
    small = _reduced(camera, how)
    _check_sizes(frame, small, how.mask)
    image = _resized(frame.image, small)

    def near_view(cloud: Cloud) -> Cloud:
        return thinned(_around_view(cloud, camera, T_camera_lidar, how.view_margin_rad), how.max_points)

    cloud = near_view(frame.cloud)
    sweep, time_s = sweep_of(cloud, heading_rad(T_camera_lidar))
    local_map = None if frame.local_map is None else near_view(frame.local_map)
    edges, edge_time_s = frame_edges(replace(cloud, time_s=time_s), local_map, sweep, T_camera_lidar, how.cloud_edges)
    strengths = how.image_edges(image)
    maps = edge_maps(*strengths, usable_pixels(how.mask, small))
    surface = thinned(Cloud(cloud.xyz), _MAX_SURFACE_POINTS).xyz
    features = Features(small, maps, edges, edge_time_s, surface, sweep, frame.twist, Thumbnail.of(image), frame.name)
    exposure_s = None if frame.stamp is None else frame.stamp - frame.cloud.stamp
    features = replace(features, stamp=frame.cloud.stamp, exposure_s=exposure_s, paired_later_s=frame.paired_later_s)
    if not how.fine:
        return features
    strengths = strengths if small is camera else how.image_edges(frame.image)
    return replace(features, edge_pixels=edge_pixels(*strengths, usable_pixels(how.mask, camera)))


def _check_sizes(frame: Frame, small: Camera, mask: np.ndarray | None) -> None:
    assert small.size is not None
    if min(small.size) < _MIN_SIDE_PX:
        raise InputError("an image of {}x{} is too small to judge by".format(*frame.size))
    if mask is not None and mask.shape[::-1] != frame.size:
        raise InputError("the mask is {}x{} but the image is {}x{}".format(*mask.shape[::-1], *frame.size))


def _reduced(camera: Camera, how: Extraction) -> Camera:
    assert camera.size is not None
    width, height = camera.size
    scale = max(how.max_focal_px / camera.fx, _LEAST_WIDTH_PX / width)
    scale = min(scale, math.sqrt(how.max_pixels / (width * height)))
    return camera if scale > _LEAST_REDUCTION else camera.scaled(scale)


def _resized(image: np.ndarray, camera: Camera) -> np.ndarray:
    """In steps of a half at most, so that every pixel counts. OpenCV's mean over areas takes ten times as long."""
    assert camera.size is not None
    width, height = camera.size
    for halvings in reversed(range(math.ceil(math.log2(image.shape[1] / width)))):
        image = cv2.resize(image, (width << halvings, height << halvings), interpolation=cv2.INTER_LINEAR)
    return image


def usable_pixels(mask: np.ndarray | None, camera: Camera) -> np.ndarray | None:
    if mask is None:
        return None
    return cv2.erode(_resized((mask > 0).astype(np.uint8), camera), _MASK_MARGIN) > 0


def _around_view(cloud: Cloud, camera: Camera, T_camera_lidar: np.ndarray, margin_rad: float) -> Cloud:
    """The real returns that some extrinsic within the search range would bring into the image."""
    cos_across, sin_up = _view_bounds(camera, margin_rad)
    with np.errstate(all="ignore"):
        points = np.ascontiguousarray(cloud.xyz.T)
        x, y, z = (points[0] * a + points[1] * b + points[2] * c + d for a, b, c, d in T_camera_lidar[:3].tolist())
        range_m, level_m = lengths(points), np.sqrt(x * x + z * z)
        near_view = (z >= cos_across * level_m) & (y * y <= sin_up**2 * (level_m * level_m + y * y))
        return cloud.select(np.flatnonzero(near_view & (range_m > _RANGE_M[0]) & (range_m < _RANGE_M[1])))


@lru_cache(maxsize=8)
def _view_bounds(camera: Camera, margin_rad: float) -> tuple[float, float]:
    """The cosine of the widest angle to the side that is kept, and the sine of the widest up or down."""
    assert camera.size is not None
    rays = camera.rays(*np.meshgrid(*(np.linspace(0, side, 65) for side in camera.size))).reshape(-1, 3)
    x, y, z = rays[np.isfinite(rays[:, 0])].T
    across, up = np.abs(np.arctan2(x, z)).max(initial=0), np.arcsin(np.abs(y).max(initial=0))
    return math.cos(min(across + margin_rad, math.pi)), math.sin(min(up + margin_rad, math.pi / 2))
