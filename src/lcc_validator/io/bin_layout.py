"""A `.bin` cloud has no header, so the size of its floats and their number in a point are told from the values."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

_COLUMNS = range(3, 17)  # From x, y and z alone to more than any driver has.
_FEWEST_BYTES = 4_000  # A few hundred points. Fewer show no pattern.
_SAMPLES, _BINS = 4096, 8  # Chance then gives a contrast of 0.03 at most.
_LEAST_CONTRAST = 0.1  # Real scans have 0.5 or more.
# Of the best contrast. Two points side by side contrast a little more than one where high and low lasers alternate.
_SHARE_OF_BEST = 0.6
_MEASURED = 1e-12, 1e12  # Half of a float64 or two float32 as one are mostly outside these sizes.


class Layout(NamedTuple):
    float_bytes: int
    columns: int

    def __str__(self) -> str:
        return f"{self.columns} float{8 * self.float_bytes} values"


def layout_of(content: np.ndarray, usual: Layout) -> Layout:
    """That of a file's bytes, or the usual one where they show none."""
    if len(content) < _FEWEST_BYTES:
        return usual
    single, double = (_sample(content, size) for size in (4, 8))
    # Whole numbers leave the lower half of a float64 empty.
    halves_empty = not single.values[single.places % 2 == 0].any() and single.values.any()
    float_bytes = 8 if halves_empty or double.share_absurd < single.share_absurd else 4
    contrasts = _contrasts(double if float_bytes == 8 else single)
    best = max(contrasts, key=contrasts.__getitem__)
    if contrasts[best] < _LEAST_CONTRAST:
        return usual
    fitting = (count for count in _COLUMNS if best % count == 0 and contrasts[count] > _SHARE_OF_BEST * contrasts[best])
    return Layout(float_bytes, next(fitting))


class _Sample(NamedTuple):
    places: np.ndarray
    values: np.ndarray

    @property
    def share_absurd(self) -> float:
        sizes = np.abs(self.values)
        return float(np.mean((sizes > _MEASURED[1]) | ((sizes > 0) & (sizes < _MEASURED[0]))))


@lru_cache(maxsize=1)
def _shares() -> np.ndarray:
    """Where in a file to look. Even steps could fall in with the columns."""
    return np.sort(np.random.RandomState(0).random_sample(_SAMPLES))


def _sample(content: np.ndarray, float_bytes: int) -> _Sample:
    count = len(content) // float_bytes
    places = (_shares() * count).astype(np.intp)
    places = places[np.diff(places, prepend=-1) > 0]
    values = content[: count * float_bytes].view(f"<f{float_bytes}")[places]
    return _Sample(places, np.where(np.isfinite(values), values, 0))


def _contrasts(sample: _Sample) -> dict[int, float]:
    """For each number of columns, how unlike their values are: Pearson's chi-squared for each sample, less chance.

    With the right number each column holds one quantity, and with a wrong one each is the same mixture of them all.
    """
    total, contrasts = len(sample.values), {}
    edges = np.sort(sample.values)[total * np.arange(1, _BINS) // _BINS]
    bins = np.searchsorted(edges, sample.values)
    for count in _COLUMNS:
        seen = np.bincount(sample.places % count * _BINS + bins, minlength=count * _BINS).reshape(count, _BINS)
        expected = np.outer(seen.sum(1), seen.sum(0)) / total
        chi_squared = ((seen - expected) ** 2 / np.maximum(expected, 1e-9)).sum()
        contrasts[count] = float(chi_squared - (count - 1) * (_BINS - 1)) / total
    return contrasts
