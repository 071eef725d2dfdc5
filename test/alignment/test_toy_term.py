"""A new kind of evidence takes one class: this file is all that there is to it."""

from dataclasses import dataclass

import numpy as np
import pytest

from lcc_validator import pipeline
from lcc_validator.alignment.points import Points
from lcc_validator.alignment.terms.base import CauchyLoss, Term
from lcc_validator.frames.source import FrameList
from lcc_validator.geometry.pose import perturbed, transformed
from support.verdicts import RIG, TRUTH, drive, errors, moving

TOO_HIGH_M, NOISE_M = 0.02, 0.02


@dataclass(frozen=True, eq=False)
class Heights(Term):
    """Some points' heights in the camera's frame, from a surveyor who reads them all 2 cm too high."""

    surveyed_m: np.ndarray

    @staticmethod
    def keep(frame, calibration):
        return np.ascontiguousarray(frame.cloud.returns().xyz[::100].T)

    @classmethod
    def prepare(cls, frames, near):
        measured = [(frame.kept[cls], np.zeros(frame.kept[cls].shape[1], np.float32)) for frame in frames]
        points = Points.of(frames, measured, near)
        down_m = transformed(perturbed(TRUTH, [0, 0, 0, 0, 0, TOO_HIGH_M]), points.xyz)[1]
        return cls(points, np.full(len(down_m), 5.0), down_m)

    def linearised(self, model, around, level):
        _, down_m, _ = in_camera = self.points.in_camera(around)
        (jacobian,) = self.points.jacobians(model, around, in_camera, [(0 * down_m, 0 * down_m + 1, 0 * down_m)])
        return CauchyLoss((down_m - self.surveyed_m) / NOISE_M, jacobian / NOISE_M, self.weight)


def test_a_toy_term_moves_the_estimate_and_its_covariance():
    source = FrameList(moving(*drive()))

    without, with_it = (
        pipeline.check(source, RIG.calibration, pipeline.Options(terms=terms))
        for terms in (pipeline.TERMS, (*pipeline.TERMS, Heights))
    )

    assert errors(without)[5] == pytest.approx(0, abs=0.007)
    assert errors(with_it)[5] == pytest.approx(-TOO_HIGH_M, abs=0.003)
    assert with_it.covariance[0, 0] < 0.9 * without.covariance[0, 0]
    assert with_it.evidence["significance"] == without.evidence["significance"]
