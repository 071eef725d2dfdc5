"""Scoring many extrinsics at once, on either back end."""

from __future__ import annotations

import numpy as np

from lcc_validator.alignment.evidence import Evidence
from lcc_validator.compute.backend import Array, Backend


def score_poses(backend: Backend, evidence: Evidence, level: int, poses: np.ndarray) -> np.ndarray:
    """The score of each of K extrinsics (K, 4, 4), from the nearest pixel of each edge's map."""
    xp, camera = backend.xp, evidence.camera
    points = np.vstack([evidence.xyz, np.ones(len(evidence), np.float32)])
    rows = np.ascontiguousarray(poses[:, :3].transpose(1, 0, 2), np.float32)
    start, width, *more = evidence.pages(level)
    whole = np.int32 if len(evidence.atlas.values) < 2**31 else np.int64
    values, points, rows, weight, start, width, scale, last_u, last_v = backend.upload(
        evidence.atlas.values, points, rows, evidence.weight, start.astype(whole), width.astype(whole), *more
    )

    def score_block(block: slice) -> Array:
        u, v, seen = camera.project(xp, *(xp.matmul(rows[axis, block], points) for axis in range(3)))
        column = xp.minimum(xp.maximum(xp.where(seen, u, np.float32(0)) * scale + 0.5, 0.0), last_u).astype(whole)
        row = xp.minimum(xp.maximum(xp.where(seen, v, np.float32(0)) * scale + 0.5, 0.0), last_v).astype(whole)
        return xp.matmul(values.take(row * width + column + start).astype(np.float32), weight)

    step = max(backend.block_size // max(len(evidence), 1), 1)
    blocks = [score_block(slice(first, first + step)) for first in range(0, len(poses), step)]
    return backend.download(xp.concatenate(blocks))[0]
