"""What the search and the statistics know of a kind of evidence."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Sequence, TypeVar

import numpy as np

from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.model import Hypotheses, Model, Unknown
from lcc_validator.alignment.points import Points
from lcc_validator.compute.backend import Backend
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration

AnyTerm = TypeVar("AnyTerm", bound="Term")


class Derivatives(NamedTuple):
    """Each sample's score (K, N), with its derivatives by the D quantities through which a step changes it."""

    score: np.ndarray
    slopes: Sequence[np.ndarray]
    bends: Sequence[Sequence[np.ndarray]]
    """Second derivatives: row i has those by quantity i and each of the quantities from i on."""


class Linearised(ABC):
    """A term around K hypotheses. Its D quantities, such as a pixel's u and v, are taken as linear in the step."""

    jacobians: tuple[np.ndarray, ...]
    """(K, P, N) for each quantity, scaled so that a change of about 1 tells on the score."""
    weight: np.ndarray
    """(K, N): how much each sample counts there."""

    @abstractmethod
    def derivatives(self, steps: np.ndarray) -> Derivatives:
        """After steps (K, P)."""

    def scores(self, steps: np.ndarray) -> np.ndarray:
        return self.derivatives(steps).score


class CauchyLoss(Linearised):
    """The score -weight * log(1 + r^2) / 2 of residuals r (K, N), with their Jacobian (K, P, N)."""

    def __init__(self, residuals: np.ndarray, jacobian: np.ndarray, weight: np.ndarray) -> None:
        self._residuals, self.jacobians, self.weight = residuals, (jacobian,), np.broadcast_to(weight, residuals.shape)

    def derivatives(self, steps: np.ndarray) -> Derivatives:
        residual = self._residuals + (steps[:, None] @ self.jacobians[0])[:, 0]
        spread = 1 + residual**2
        slope, bend = -self.weight * residual / spread, -self.weight * (1 - residual**2) / spread**2
        return Derivatives(-0.5 * self.weight * np.log(spread), [slope], [[bend]])


@dataclass(frozen=True, eq=False)
class Term(ABC):
    """N samples of one kind of evidence. A further field is an array whose last axis counts them."""

    points: Points
    weight: np.ndarray

    searchable: ClassVar[bool] = False
    """Whether it scores zero by chance and holds far from the truth. If not, it joins once the peak is found."""
    arbitrates: ClassVar[bool] = False
    """Whether it never joins the score, and only chooses among peaks that the searchable terms cannot tell apart."""
    unknowns: ClassVar[tuple[Unknown, ...]] = ()
    """Those that it adds to the model."""

    @staticmethod
    def keep(frame: Frame, calibration: Calibration) -> Any:
        """What it needs of a frame beyond the features that every frame has. It comes back in `Features.kept`."""
        return None

    @classmethod
    @abstractmethod
    def prepare(cls, frames: FeatureSet, near: Hypotheses) -> Term | None:
        """The samples for hypotheses near this one; None where the frames have nothing for it."""

    @abstractmethod
    def linearised(self, model: Model, around: Hypotheses, level: int) -> Linearised:
        """Each level is twice as blurred as the one below, and so reaches twice as far."""

    def scores(self, hypothesis: Hypotheses) -> np.ndarray:
        """Each sample's score under one hypothesis, at the finest level."""
        return self.linearised(Model(), hypothesis, 0).scores(np.zeros((1, 6)))[0]

    def score_poses(self, hypothesis: Hypotheses, poses: np.ndarray, level: int, backend: Backend) -> np.ndarray:
        """The summed score of a hypothesis with each of K poses. It may be rough, as it only picks starts."""
        return self.linearised(Model(), hypothesis.with_poses(poses), level).scores(np.zeros((len(poses), 6))).sum(1)

    def unoccluded(self, hypothesis: Hypotheses) -> np.ndarray:
        """For each sample, whether the camera's view of it is clear."""
        return np.ones(len(self), bool)

    def __len__(self) -> int:
        return len(self.weight)

    def select(self: AnyTerm, which: np.ndarray) -> AnyTerm:
        """The samples of a mask or of rising indices."""
        at = np.flatnonzero(which) if which.dtype == bool else which
        return replace(self, **{field.name: getattr(self, field.name).take(at, -1) for field in fields(self)})

    def sharpest(self: AnyTerm) -> AnyTerm:
        """Without any samples that help to find the peak, but would only blur its top."""
        return self

    def thinned(self: AnyTerm, count: int) -> AnyTerm:
        """At most this many samples, always the same ones, favouring those of high `priority`."""
        return self if len(self) <= count else self.select(np.sort(self._ranked[:count]))

    @property
    def priority(self) -> np.ndarray:
        return np.abs(self.weight)

    @property
    def kind(self) -> np.ndarray:
        """A mask that parts the samples into two sorts which come about in different ways, if there are such."""
        return np.zeros(len(self), bool)

    @cached_property
    def _ranked(self) -> np.ndarray:
        return np.argsort(np.random.default_rng(0).random(len(self)) / self.priority**2)
