"""The one Gauss-Newton loop, for fits that match their data anew in each round."""

from __future__ import annotations

from typing import Callable, Iterable, NamedTuple

import numpy as np

from lcc_validator.geometry.pose import from_vector


class Residuals(NamedTuple):
    """N residuals, their Jacobian (P, N) and their weights."""

    values: np.ndarray
    jacobian: np.ndarray
    weights: np.ndarray


def _pose_after(pose: np.ndarray, step: np.ndarray) -> np.ndarray:
    return from_vector(step) @ pose


def gauss_newton(
    residuals: Callable[[np.ndarray, float], Residuals],
    state: np.ndarray,
    scales: Iterable[float],
    damping: float = 1e-12,
    after: Callable[[np.ndarray, np.ndarray], np.ndarray] = _pose_after,
) -> np.ndarray:
    """Take one step for each scale, which tells `residuals` how far off a match may be in that round.

    The state is a transform, and a step its change in degrees and metres, unless `after` applies steps otherwise.
    """
    for scale in scales:
        values, jacobian, weights = residuals(state, scale)
        weighted = jacobian * weights
        hessian = weighted @ jacobian.T + damping * np.eye(len(jacobian))
        state = after(state, -np.linalg.solve(hessian, weighted @ values))
    return state
