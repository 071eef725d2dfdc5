"""How far an estimate can be trusted: the jackknife, held-out controls and rival peaks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lcc_validator.alignment.blocks import divide
from lcc_validator.alignment.climb import Landscape, edge_scores, summed
from lcc_validator.alignment.neighbours import lengths
from lcc_validator.alignment.search import Estimate
from lcc_validator.geometry.pose import pose_error

# In standard deviations. The best of a wide search over unrelated data mostly has a significance of 4 to 7 and a lead
# below 2. On one sparse frame a false peak has reached a lead of 2.8.
_MIN_SIGNIFICANCE, _MIN_LEAD, _MIN_SIGNIFICANCE_ALONE = 6.5, 3.25, 11.0
MIN_CONTROL = 2.0
"""In standard deviations: how clearly one pose must beat another on held-out evidence."""
_BEATEN = 3.0
_FAR_DEG = 2.0
_PLAUSIBLE_UNITS = 2.0
_SHARED_PX, _SHARED_M = 0.25, 0.003
_FOLDS, _RIVAL_EDGES = 4, 40_000
# The least curvature, as a share of the greatest, that a direction is credited with.
_FLATTEST = 1e-4
# Curvature is noisy: leaving blocks out is never taken to leave less than this share of it.
_LEAST_LEFT = 0.3


@dataclass(frozen=True, eq=False)
class Rival:
    """Another peak of the score."""

    offset: np.ndarray
    """From the estimate, along `geometry.pose.AXES`."""
    deficit: float
    """By how many standard deviations it scores lower, cell by cell."""
    shortfall: float
    """By how much its own significance is lower. Unlike the deficit, that is small if it shares most of its matches."""


class Scrutiny:
    """The statistics of one estimate."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate
        self.blocks = divide(estimate.evidence, estimate.T_camera_lidar)
        self._landscape = landscape = Landscape(estimate.evidence, 0, estimate.peaks[:1])
        scores, *terms = landscape.edge_terms(np.zeros(landscape.metric.shape[:2]))
        self._scores = scores[0]
        members = [np.flatnonzero(self.blocks.block == number) for number in range(self.blocks.count)]
        sums = [summed(*(part.take(at, -1) for part in (landscape.du, landscape.dv, *terms))) for at in members]
        self._gradients, self._curvatures = (np.concatenate(column) for column in zip(*sums))
        self._gradients -= self._gradients.mean(0)
        self._whiten = np.linalg.inv(np.linalg.cholesky(landscape.metric[0]))
        self._curvature = self._curvatures.sum(0) + landscape.prior
        self._give = self._inverse(self._curvature)

    @property
    def significance(self) -> float:
        """How many standard deviations better than chance the edges agree."""
        return self.blocks.significance(self._scores)

    @cached_property
    def rivals(self) -> list[Rival]:
        """The other peaks that the search reached from its many starts."""
        peaks, few = self.estimate.peaks, self.estimate.evidence.sample(_RIVAL_EDGES)
        blocks = divide(few, peaks.poses[0])
        best, *others = (edge_scores(few, peaks[[index]]) for index in range(len(peaks)))
        test, top = blocks.significance, blocks.significance(best)
        return [
            Rival(pose_error(pose, peaks.poses[0]), test(best - scores), top - test(scores))
            for pose, scores in zip(peaks.poses[1:], others)
        ]

    @property
    def lead(self) -> float | None:
        """How far it is ahead, by both measures, of the rivals that pair the edges up in quite another way, if any."""
        far = [(rival.deficit, rival.shortfall) for rival in self.rivals if np.linalg.norm(rival.offset[:3]) > _FAR_DEG]
        return float(np.min(far, axis=0).mean()) if far else None

    @property
    def stands_out(self) -> bool:
        """Whether the peak is more than the best of many chance alignments, which come in crowds of near equals."""
        if not self.estimate.at_rest:
            return False
        if self.lead is None:
            return self.significance >= _MIN_SIGNIFICANCE_ALONE
        return self.significance >= _MIN_SIGNIFICANCE and self.lead >= _MIN_LEAD

    def summary(self) -> dict[str, Any]:
        evidence = self.estimate.evidence
        return {
            "views": len(np.unique(evidence.view)),
            "edges": len(evidence),
            "blocks": self.blocks.count,
            "significance": self.significance,
            "lead": self.lead,
        }

    def covariance(self) -> np.ndarray:
        """Of the six axes: the spread when each block is left out in turn, and all that this cannot see."""
        count = self.blocks.count
        shifts = np.array([self._shift_without(np.arange(count) == number)[:6] for number in range(count)])
        # What the data cannot tell about the sweep stays as uncertain as it was beforehand.
        untold = (self._give @ self._landscape.prior)[:6]
        unbeaten = [rival.offset / max(rival.deficit, _BEATEN / 2) for rival in self.rivals if rival.deficit < _BEATEN]
        rivalry = sum(np.outer(offset, offset) for offset in unbeaten) / max(len(unbeaten), 1) ** 0.5
        # Edges share the error of where in a pixel, or in a beam, they are taken to lie. On near ones it is a shift.
        evidence = self.estimate.evidence
        shared_rad, near_m = _SHARED_PX / evidence.camera.fx, np.quantile(lengths(evidence.xyz), 0.1)
        shared = np.repeat([np.degrees(shared_rad), max(_SHARED_M, shared_rad * near_m)], 3)
        return shifts.T @ shifts * (count - 1) / count + untold @ untold.T + rivalry + np.diag(shared**2)

    def controls(self, sizes: np.ndarray) -> np.ndarray:
        """For each axis, how clearly a known error of this size, either way, loses on evidence that was not fitted.

        The other axes move along so as to hide the error as well as they can.
        """
        errors = self.disguised(sizes)
        scores = self._held_out_scores(np.vstack([np.zeros(errors.shape[1]), errors, -errors]))
        return np.array([self.blocks.significance(scores[0] - bad) for bad in scores[1:]]).reshape(2, 6).min(0)

    def gain(self, near: np.ndarray, other: np.ndarray) -> float:
        """How clearly an extrinsic near the estimate beats another, on evidence that was not fitted."""
        best, everything = self.estimate.peaks[:1], np.ones(6, bool)
        to_near, to_other = (self.best_step(pose_error(pose, best.poses[0]), everything) for pose in (near, other))
        # The other gets whichever sweep suits it better, so that it does not lose for ours.
        tries = replace(best, poses=other[None]), best.moved(to_other[None])
        others = max((edge_scores(self.estimate.evidence, one) for one in tries), key=np.sum)
        return self.blocks.significance(self._held_out_scores(to_near[None])[0] - others)

    def best_step(self, error: np.ndarray, held: np.ndarray) -> np.ndarray:
        """The step (P,) that has this error on the `held` axes and costs least, with a sweep that stays plausible."""
        at, fitted = np.flatnonzero(held), self.estimate.peaks.nuisance[0]
        columns, wanted = self._give[:, at], error[at]
        force = np.linalg.solve(columns.take(at, 0), wanted)
        step = columns @ force
        most = np.maximum(np.abs(fitted), _PLAUSIBLE_UNITS)
        return np.append(step[:6], (fitted + step[6:]).clip(-most, most) - fitted)

    def _held_out_scores(self, steps: np.ndarray) -> np.ndarray:
        """(K, N): each edge's score at K steps from the fit that was made without its block."""
        evidence, scores = self.estimate.evidence, np.zeros((len(steps), len(self._scores)), np.float32)
        # Shuffling the blocks keeps a fold from being one side of the image.
        fold = np.random.default_rng(0).permutation(self.blocks.count) % _FOLDS
        for number in range(min(_FOLDS, self.blocks.count)):
            held_out = np.flatnonzero(fold[self.blocks.block] == number)
            landscape = Landscape(evidence.select(held_out), 0, self.estimate.peaks[:1])
            fitted = self._shift_without(fold == number)
            scores[:, held_out] = [landscape.edge_scores((fitted + step)[None])[0] for step in steps]
        return scores

    def disguised(self, sizes: np.ndarray) -> np.ndarray:
        """(6, P): for each axis the step with an error of that size on it that costs the least score."""
        return self._give[:6] * (sizes / np.diag(self._give)[:6])[:, None]

    def _shift_without(self, left_out: np.ndarray) -> np.ndarray:
        """Where the fit would go without some blocks, by one Newton step."""
        root = np.linalg.cholesky(self._give)
        shares, axes = np.linalg.eigh(root.T @ self._curvatures[left_out].sum(0) @ root)
        basis = root @ axes
        return -basis / np.maximum(1 - shares, _LEAST_LEFT) @ (basis.T @ self._gradients[left_out].sum(0))

    def _inverse(self, curvature: np.ndarray) -> np.ndarray:
        bends, axes = np.linalg.eigh(self._whiten @ curvature @ self._whiten.T)
        basis = axes.T @ self._whiten
        return basis.T / np.maximum(np.abs(bends), _FLATTEST * bends.max() + 1e-6) @ basis
