"""Whether a LiDAR looks in new directions with every scan."""

from __future__ import annotations

import math

import numpy as np

from lcc_validator.frames.records import Cloud

# Wide cells, because the columns of a spinning LiDAR fall differently on every turn while its rings stay put.
_COLUMN_RAD, _ROW_RAD = math.radians(1.0), math.radians(0.25)
_COLUMNS, _ROWS = 362, 722
_MIN_SHARE_NEW = 0.25
_DENSE_POINTS = 300_000


def fills_in(first: Cloud, second: Cloud) -> bool:
    """Whether these sparse scans would cover more when merged, as a Livox's do."""
    if len(first) > _DENSE_POINTS:
        return False
    before, after = _covered(first), _covered(second)
    return bool(np.count_nonzero(after & ~before) > _MIN_SHARE_NEW * np.count_nonzero(after))


def _covered(cloud: Cloud) -> np.ndarray:
    x, y, z = np.ascontiguousarray(Cloud(cloud.xyz).returns().xyz.T)
    column = (np.arctan2(y, x) + math.pi) / _COLUMN_RAD
    row = (np.arctan2(z, np.sqrt(x * x + y * y)) + math.pi / 2) / _ROW_RAD
    covered = np.zeros((_ROWS, _COLUMNS), bool)
    covered[row.astype(np.intp), column.astype(np.intp)] = True
    return covered
