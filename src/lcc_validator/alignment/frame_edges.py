"""Which edges a frame gets: those of its scan, those of its map, or some of both."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Sequence

import numpy as np

from lcc_validator.alignment.cloud_edges import SLOPE, CloudEdgeSource, Edges, depth_steps
from lcc_validator.alignment.map_outlines import map_outlines, visible
from lcc_validator.alignment.neighbours import Scan, make_scan
from lcc_validator.frames.records import Cloud
from lcc_validator.frames.sweep import Sweep, heading_rad
from lcc_validator.geometry.pose import inverted

_MIN_POINTS = 100  # Fewer have no neighbours.
_MAX_EDGES = 20_000  # In a scan. Only foliage gives more.
_WIDEST_GAP_RAD = math.radians(0.6)  # An edge between points that lie further apart is biased. A map places it better.
_WIDEST_GAPS = 4  # In medians, for a cloud that is its own map and may be thin all over.
_MAX_SPECKLE = 0.07  # Share of points. A scan that is seen from where it was taken has less.
_CLEARER_SHARE = 0.6  # Of that speckle, which another viewpoint may leave to be taken for the better one.


def frame_edges(
    cloud: Cloud, local_map: Cloud | None, sweep: Sweep, T_camera_lidar: np.ndarray, sources: Sequence[CloudEdgeSource]
) -> tuple[Edges, np.ndarray]:
    """The edges, and when each was measured. Every point of `cloud` has a time."""
    if len(cloud) < _MIN_POINTS:
        return Edges.joined([]), np.zeros(0, np.float32)
    camera_at, heading = inverted(T_camera_lidar)[:3, 3].astype(np.float32), heading_rad(T_camera_lidar)
    scan, viewpoint = _scan(cloud, camera_at, heading)
    own = _edges(scan, viewpoint, sources)
    assert scan.time_s is not None
    own_s, widest_rad = scan.time_s[own.point], _WIDEST_GAP_RAD

    if local_map is not None and len(local_map) >= _MIN_POINTS:
        seen = visible(local_map, camera_at, heading)
        parts = [map_outlines(seen, camera_at, heading)] if depth_steps in sources else []
        if not sweep.s_per_rad:  # Rings differ in gain and in range, so a map of them is all false paint and creases.
            on_surfaces = [source for source in sources if source is not depth_steps]
            parts.append(_edges(make_scan(seen, camera_at, heading), camera_at, on_surfaces))
        mapped = Edges.joined(parts)
        mapped_s = sweep.times_of(mapped.xyz)
    elif not scan.in_lines and depth_steps in sources:
        seen = visible(cloud, camera_at, heading)
        assert seen.time_s is not None
        mapped = map_outlines(seen, camera_at, heading)
        mapped_s = seen.time_s[mapped.point]
        widest_rad = max(widest_rad, _WIDEST_GAPS * float(np.median(scan.along[0].gap_rad)))
    else:
        return own, own_s

    # Slopes make up for a lack of outlines. Beside those of a map they only add noise.
    placed = (own.gap_rad < widest_rad) & (own.kind != SLOPE)
    return Edges.joined([own.select(placed), mapped]), np.append(own_s[placed], mapped_s)


def _edges(scan: Scan, viewpoint: np.ndarray, sources: Sequence[CloudEdgeSource]) -> Edges:
    edges = Edges.joined([source(scan) for source in sources])
    if len(edges) > _MAX_EDGES:
        edges = edges.select(np.sort(np.argsort(-edges.weight, kind="stable")[:_MAX_EDGES]))
    return replace(edges, xyz=edges.xyz + viewpoint[:, None])


def _scan(cloud: Cloud, camera_at: np.ndarray, heading: float) -> tuple[Scan, np.ndarray]:
    """The scan as seen from the cloud's origin or, if that is clearly not where the sensor stands, from the camera.

    Merged clouds come in the vehicle's frame, and from its origin near and far surfaces show through one another.
    """
    origin = np.zeros(3, np.float32)
    scan = make_scan(cloud, origin, heading)
    if scan.speckle > _MAX_SPECKLE:
        from_camera = make_scan(cloud, camera_at, heading)
        if from_camera.speckle < _CLEARER_SHARE * scan.speckle:
            return from_camera, camera_at
    return scan, origin
