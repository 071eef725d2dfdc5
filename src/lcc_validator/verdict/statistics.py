"""How far an estimate can be trusted: the jackknife, and controls on held-out samples."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Sequence

import numpy as np

from lcc_validator.alignment.blocks import divide, equal_parts
from lcc_validator.alignment.estimate import BEATEN, Rival
from lcc_validator.alignment.model import CENTRE, CLOCK, Hypotheses, Model, Unknown
from lcc_validator.alignment.objective import LinearisedScore, Objective
from lcc_validator.geometry.pose import T_BODY_OPTICAL, lengths, pose_error

MIN_CONTROL = 2.0
"""In standard deviations: how clearly one pose must beat another on held-out samples."""
_FOLDS = 4  # Each fit then still has three quarters of the data.
_PLAUSIBLE_STDS = 2.0  # How far from their priors the other unknowns may go to make up for a pose.

# The curvature is noisy.
_FLAT_SHARE, _SECANT_PX = 0.5, 1.0  # Below this share of the usual curvature, the score is read so far to each side.
_FLATTEST = 1e-4  # Share of the greatest curvature that any direction is credited with.
_LEAST_LEFT = 0.3  # Share of it that leaving some blocks out is taken to leave.

# What the jackknife cannot see.
_SHARED_PX, _SHARED_M = 0.25, 0.003  # All samples share the error of where in a pixel, or a beam, they lie.
_NEAR_QUANTILE = 0.1  # Of the ranges. At this one, that error is read as a shift.
_DEPTHS, _PLACES_ACROSS = 3, 8  # As many places as there are blocks.
_CENTRE_STD_RAD = 0.0005  # What a checkerboard calibration leaves of the principal point: a third of a pixel.
_SENSITIVITY_SAMPLES = 4_000  # Enough for a mean shift.


class Statistics:
    """Those of one peak of an objective."""

    def __init__(self, objective: Objective, best: Hypotheses) -> None:
        self._objective, self._best, self.blocks = objective, best, divide(objective, best)
        linearised = LinearisedScore(objective, 0, best)
        self._linearised, self._prior = linearised, linearised.prior
        gradients, self._curvatures = linearised.by_block(self.blocks.block)
        self._gradients = gradients - gradients.mean(0)
        self._inverse_hessian = self._steadied_inverse(self._curvatures.sum(0) + self._prior)

    def covariance(self, rivals: Sequence[Rival] = (), clock_std_s: float = 0.0) -> np.ndarray:
        """Of the six axes: the spread when each block is left out in turn, and all that this cannot see."""
        noise = self.noise[:6, :6]
        unbeaten = [rival.offset / max(rival.deficit, BEATEN / 2) for rival in rivals if rival.deficit < BEATEN]
        rivalry = sum(np.outer(offset, offset) for offset in unbeaten) / max(len(unbeaten), 1) ** 0.5
        unseen = self._shared_error() ** 2 + self._unsteadiness() ** 2 + self._bias(np.diag(noise))
        return noise + rivalry + self._of_held_unknowns(clock_std_s) + np.diag(unseen)

    def stds(self) -> dict[Unknown, float]:
        """That of each unknown that was fitted beside the pose."""
        scaled = np.sqrt(np.diag(self.noise)[6:])
        return {
            unknown: std * unknown.prior_std for unknown, std in zip(self._objective.model.unknowns, scaled.tolist())
        }

    def controls(self, sizes: np.ndarray) -> np.ndarray:
        """For each axis, how clearly a known error of this size, either way, loses on samples that were not fitted.

        The other axes move along so as to hide the error as well as they can.
        """
        errors = self._inverse_hessian[:6] * (sizes / np.diag(self._inverse_hessian)[:6])[:, None]
        fitted, *wrong = self._held_out_scores(np.vstack([np.zeros(errors.shape[1]), errors, -errors]))
        return np.array([self.blocks.significance(fitted - scores) for scores in wrong]).reshape(2, 6).min(0)

    def gain(self, near: np.ndarray, other: np.ndarray) -> float:
        """How clearly an extrinsic near the estimate beats another, on samples that were not fitted."""
        best, all_axes = self._best, np.ones(6, bool)
        to_near, to_other = (self.best_step(pose_error(pose, best.pose), all_axes) for pose in (near, other))
        # The other gets whichever motion suits it better, so that it does not lose for ours.
        tries = best.with_poses(other[None]), self._objective.model.moved(best, to_other[None])
        others = max(map(self._objective.scores, tries), key=np.sum)
        return self.blocks.significance(self._held_out_scores(to_near[None])[0] - others)

    def best_step(self, error: np.ndarray, held: np.ndarray) -> np.ndarray:
        """The step (P,) that has this error on the `held` axes and costs least, with the other unknowns plausible."""
        at, fitted = np.flatnonzero(held), self._objective.model.from_prior(self._best)[0, 6:]
        columns = self._inverse_hessian[:, at]
        step = columns @ np.linalg.solve(columns[at], error[at])
        most = np.maximum(np.abs(fitted), _PLAUSIBLE_STDS)
        return np.append(step[:6], (fitted + step[6:]).clip(-most, most) - fitted)

    def _steadied_inverse(self, curvature: np.ndarray) -> np.ndarray:
        """The score is rough, so its top may happen to be flat. There the fall over a wider step counts."""
        whiten = np.linalg.inv(np.linalg.cholesky(self._linearised.metric()[0]))
        bends, axes = np.linalg.eigh(whiten @ curvature @ whiten.T)
        basis = axes.T @ whiten
        flat = np.flatnonzero(bends < _FLAT_SHARE * np.median(bends))
        top = self._linearised.scores(0 * basis[0]).sum(dtype=float) if len(flat) else 0.0
        for at in flat:
            step = _SECANT_PX * basis[at]
            fall = sum(top - self._linearised.scores(sign * step).sum(dtype=float) for sign in (1, -1))
            bends[at] = max(abs(bends[at]), (fall + step @ self._prior @ step) / _SECANT_PX**2)
        return basis.T / np.maximum(np.abs(bends), _FLATTEST * bends.max() + 1e-6) @ basis

    def _held_out_scores(self, steps: np.ndarray) -> np.ndarray:
        """(K, N): each sample's score at K steps from the fit that was made without its block."""
        scores = np.zeros((len(steps), len(self._objective)), np.float32)
        # Shuffling the blocks keeps a fold from being one side of the image.
        fold = np.random.default_rng(0).permutation(self.blocks.count) % _FOLDS
        for number in range(min(_FOLDS, self.blocks.count)):
            held_out, fitted = fold[self.blocks.block] == number, self._shift_without(fold == number)
            linearised = LinearisedScore(self._objective.select(held_out), 0, self._best)
            scores[:, np.flatnonzero(held_out)] = [linearised.scores(fitted + step) for step in steps]
        return scores

    def _shift_without(self, left_out: np.ndarray) -> np.ndarray:
        """Where the fit would go without some blocks, by one Newton step."""
        root = np.linalg.cholesky(self._inverse_hessian)
        shares, axes = np.linalg.eigh(root.T @ self._curvatures[left_out].sum(0) @ root)
        basis = root @ axes
        return -basis / np.maximum(1 - shares, _LEAST_LEFT) @ (basis.T @ self._gradients[left_out].sum(0))

    @cached_property
    def noise(self) -> np.ndarray:
        """(P, P): the jackknife. What the data cannot tell of an unknown stays as uncertain as it was beforehand."""
        count, untold = self.blocks.count, self._inverse_hessian @ self._prior
        shifts = np.array([self._shift_without(np.arange(count) == number) for number in range(count)])
        return shifts.T @ shifts * (count - 1) / count + untold @ untold.T

    def _bias(self, noise: np.ndarray) -> np.ndarray:
        """The variance of each axis that blocks of time do not show, given that which they do.

        The car ahead and a flaw of the lens stay in one place of the view for a whole recording, so the samples are
        also counted by place. And halves that cannot share a bias should pull no way at all.
        """
        objective = self._objective
        pulls = self._inverse_hessian[:6] @ self._linearised.sample_gradients()
        u, v = (np.nan_to_num(at) for at in objective.pixels(self._best)[:2])
        range_m = np.concatenate([lengths(term.points.xyz) for term in objective.terms])
        depth = equal_parts(range_m, 0 * self.blocks.block, _DEPTHS)
        place = depth * _PLACES_ACROSS + equal_parts(u, depth, _PLACES_ACROSS)
        by_place = (_sums(pulls, place) ** 2).sum(1)
        moving = objective.frames.moving[objective.frame]
        kind = np.concatenate([term.kind for term in objective.terms])
        halves = [values > np.median(values) for values in (range_m, u, v)] + [moving, kind]
        disagreements = []
        for half in halves:
            by_block = _sums(pulls * (half - half.mean()), self.blocks.block)
            disagreements.append(by_block.sum(1) ** 2 - self.blocks.count * by_block.var(1))
        return np.maximum(by_place - noise, 0) + np.max([*disagreements, 0 * noise], axis=0)

    def _of_held_unknowns(self, clock_std_s: float) -> np.ndarray:
        """(6, 6): what the pose would absorb of the errors of the clock and the principal point, which are held."""
        held = [CLOCK._replace(prior_std=clock_std_s)] * bool(clock_std_s)
        held += [unknown._replace(prior_std=_CENTRE_STD_RAD) for unknown in CENTRE]
        few = replace(self._objective.searchable.thinned(_SENSITIVITY_SAMPLES), model=Model()).freeing(held, self._best)
        metric = LinearisedScore(few, 0, self._best).metric()[0]
        absorbed = np.linalg.solve(metric[:6, :6], metric[:6, 6:])
        return absorbed @ absorbed.T

    def _shared_error(self) -> np.ndarray:
        shared_rad = _SHARED_PX / self._best.camera.fx
        near_m = np.quantile(lengths(self._objective.terms[0].points.xyz), _NEAR_QUANTILE)
        return np.repeat([np.degrees(shared_rad), max(_SHARED_M, shared_rad * near_m)], 3)

    def _unsteadiness(self) -> np.ndarray:
        """What the motion's changes between the sweep and the exposure come to on each axis."""
        missed_m, missed_rad = np.split(self._objective.frames.missed_motion(self._best), 2)
        to_body = np.abs((T_BODY_OPTICAL @ self._best.pose)[:3, :3])
        return np.append(np.degrees(to_body @ missed_rad), to_body @ missed_m)


def _sums(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(M, groups) of values (M, N)."""
    return np.array([np.bincount(group, row) for row in values])
