"""The objective: the terms' scores and the model's priors, summed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Iterable, Iterator

import numpy as np

from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.grid_scorer import NUMPY
from lcc_validator.alignment.image_edges import LEVELS
from lcc_validator.alignment.model import TIMING, Hypotheses, Model, Unknown
from lcc_validator.alignment.terms.base import Derivatives, Term
from lcc_validator.compute.backend import Backend

# Squared pixels that a unit step is taken to move the samples at least, so that none is endless where they hardly move.
_LEAST_METRIC_PER_DEG, _LEAST_METRIC_PER_M, _LEAST_METRIC_PER_STD = 1e-3, 3.0, 0.05


@dataclass(frozen=True, eq=False)
class Objective:
    """What is maximised. Its samples are those of its terms, one term after another."""

    terms: tuple[Term, ...]
    model: Model

    @staticmethod
    def for_search(frames: FeatureSet, near: Hypotheses) -> Objective:
        """Of the searchable terms, with the unknowns of the timing held."""
        prepared = (kind.prepare(frames, near) for kind in frames.kinds if kind.searchable)
        return Objective((), Model()).adding(term for term in prepared if term is not None).holding(TIMING)

    def adding(self, terms: Iterable[Term]) -> Objective:
        """With more terms, if any, and with every unknown that the terms bring."""
        all_terms = (*self.terms, *terms)
        brought = {unknown.name: unknown for term in all_terms for unknown in (*term.points.shifts, *term.unknowns)}
        unknowns = {**brought, **{unknown.name: unknown for unknown in self.model.unknowns}}
        return Objective(all_terms, replace(self.model, unknowns=tuple(unknowns.values())))

    def __len__(self) -> int:
        return sum(map(len, self.terms))

    @property
    def frames(self) -> FeatureSet:
        return self.terms[0].points.frames

    @property
    def frame(self) -> np.ndarray:
        """Each sample's."""
        return np.concatenate([term.points.frame for term in self.terms])

    @property
    def searchable(self) -> Objective:
        return replace(self, terms=tuple(term for term in self.terms if term.searchable))

    def thinned(self, count: int) -> Objective:
        """With at most this many samples of each term."""
        return replace(self, terms=tuple(term.thinned(count) for term in self.terms))

    def select(self, mask: np.ndarray) -> Objective:
        return replace(self, terms=tuple(term.select(part) for term, part in zip(self.terms, self.split(mask))))

    def split(self, per_sample: np.ndarray) -> list[np.ndarray]:
        """Each term's part."""
        return np.split(per_sample, np.cumsum([len(term) for term in self.terms[:-1]], dtype=int))

    def freeing(self, unknowns: Iterable[Unknown], around: Hypotheses) -> Objective:
        return replace(self, model=self.model.freeing(unknowns, around))

    def holding(self, unknowns: Iterable[Unknown]) -> Objective:
        return replace(self, model=self.model.holding(unknowns))

    def held_near(self, T_camera_lidar: np.ndarray) -> Objective:
        return replace(self, model=replace(self.model, position_prior=T_camera_lidar))

    def pixels(self, hypothesis: Hypotheses, margin_px: float = 0.0) -> tuple[np.ndarray, ...]:
        """As `Points.pixels`."""
        return tuple(map(np.concatenate, zip(*(term.points.pixels(hypothesis, margin_px) for term in self.terms))))

    def apart_px(self, one: Hypotheses, other: Hypotheses) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each sample in view under one hypothesis: how far from there the other puts it, and its u and v."""
        (u, v, in_view), (other_u, other_v, seen) = self.pixels(one), self.pixels(other, np.inf)
        both = in_view & seen
        return np.hypot(u[both] - other_u[both], v[both] - other_v[both]), u[both], v[both]

    def unoccluded(self, hypothesis: Hypotheses) -> np.ndarray:
        return np.concatenate([term.unoccluded(hypothesis) for term in self.terms])

    def scores(self, hypothesis: Hypotheses) -> np.ndarray:
        """Each sample's, under the first hypothesis."""
        return np.concatenate([term.scores(hypothesis[:1]) for term in self.terms])

    def score_poses(self, hypothesis: Hypotheses, poses: np.ndarray, level: int) -> np.ndarray:
        """Only the coarsest maps are small enough for any GPU."""

        def score(some: np.ndarray, backend: Backend) -> np.ndarray:
            return np.sum([term.score_poses(hypothesis, some, level, backend) for term in self.terms], 0)

        return self.frames.scorer.scores(score, poses) if level == LEVELS - 1 else score(poses, NUMPY)


class LinearisedScore:
    """The objective around K hypotheses, as a function of the step."""

    def __init__(self, objective: Objective, level: int, around: Hypotheses) -> None:
        self.objective, self.around = objective, objective.model.completed(around)
        self.prior, self._from_prior = objective.model.prior_curvature, objective.model.from_prior(around)
        self._parts = [term.linearised(objective.model, self.around, level) for term in objective.terms]

    def metric(self) -> np.ndarray:
        """(K, P, P): the mean squared shift of the samples under a step, in pixels of the level."""
        others = [_LEAST_METRIC_PER_STD] * len(self.objective.model.unknowns)
        metric = np.diag([_LEAST_METRIC_PER_DEG] * 3 + [_LEAST_METRIC_PER_M] * 3 + others)
        for part in self._parts:
            share = (part.weight / np.maximum(part.weight.sum(1, keepdims=True), 1e-12))[:, None]
            metric = metric + sum(_outer(jacobian * share, jacobian) for jacobian in part.jacobians)
        return metric

    def scores(self, step: np.ndarray) -> np.ndarray:
        """Each sample's, after a step (P,) from a single hypothesis."""
        return np.concatenate([part.scores(step[None])[0] for part in self._parts])

    def score(self, steps: np.ndarray) -> np.ndarray:
        """(K,) after steps (K, P), priors included."""
        offsets = steps + self._from_prior
        of_terms = sum(part.scores(steps).sum(1, dtype=float) for part in self._parts)
        return of_terms - 0.5 * (offsets @ self.prior * offsets).sum(1)

    def expansion(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The score (K,), its gradient (K, P) and its downward curvature (K, P, P), priors included."""
        offsets = steps + self._from_prior
        pull = offsets @ self.prior
        score, gradient, curvature = -0.5 * (pull * offsets).sum(1), -pull, self.prior
        for part in self._parts:
            derivatives = part.derivatives(steps)
            part_gradient, part_curvature = _summed(part.jacobians, derivatives)
            score = score + derivatives.score.sum(1, dtype=float)
            gradient, curvature = gradient + part_gradient, curvature + part_curvature
        return score, gradient, curvature

    def sample_gradients(self) -> np.ndarray:
        """(P, N), at a single hypothesis."""
        no_step, parts = np.zeros((1, self.objective.model.size)), []
        for part in self._parts:
            slopes = part.derivatives(no_step).slopes
            parts.append(sum(jacobian[0] * slope[0] for jacobian, slope in zip(part.jacobians, slopes)))
        return np.concatenate(parts, 1)

    def by_block(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At a single hypothesis: the gradient (B, P) and the curvature (B, P, P) of each block of samples."""
        count, size = block.max() + 1, self.objective.model.size
        gradients, curvatures = np.zeros((count, size)), np.zeros((count, size, size))
        for part, numbers in zip(self._parts, self.objective.split(block)):
            score, slopes, bends = part.derivatives(np.zeros((1, size)))
            for number in range(count):
                at = np.flatnonzero(numbers == number)
                some = Derivatives(score, list(_taken(slopes, at)), [list(_taken(row, at)) for row in bends])
                gradient, curvature = _summed(tuple(_taken(part.jacobians, at)), some)
                gradients[number] += gradient[0]
                curvatures[number] += curvature[0]
        return gradients, curvatures


def _summed(jacobians: tuple[np.ndarray, ...], derivatives: Derivatives) -> tuple[np.ndarray, np.ndarray]:
    """The gradient (K, P) and downward curvature (K, P, P) of the samples' summed scores."""
    gradient, half = 0.0, 0.0
    for first, (slope, (own_bend, *mixed_bends)) in enumerate(zip(derivatives.slopes, derivatives.bends)):
        bent = jacobians[first] * (0.5 * own_bend[:, None])
        for jacobian, bend in zip(jacobians[first + 1 :], mixed_bends):
            bent += jacobian * bend[:, None]
        gradient = gradient + (jacobians[first] @ slope[:, :, None])[:, :, 0].astype(float)
        half = half + _outer(bent, jacobians[first]).astype(float)
    return np.asarray(gradient), -(half + np.swapaxes(half, 1, 2))


def _taken(arrays: Iterable[np.ndarray], at: np.ndarray) -> Iterator[np.ndarray]:
    return (array.take(at, -1) for array in arrays)


def _outer(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(K, P, Q) of (K, P, N) and (K, Q, N). For so few rows, BLAS is quicker one vector at a time."""
    return (right[:, None] @ left[..., None])[..., 0]
