"""Testing the lens and the clocks: faults that no extrinsic mends, and that a fitted one would absorb.

Both are fitted at once, since either can pass for the other. Then each is taken away again, and it is a fault only if
the fit without it is clearly worse, by an amount that matters.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Sequence

import numpy as np

from lcc_validator.alignment.blocks import divide
from lcc_validator.alignment.climb import Guesses, climb
from lcc_validator.alignment.search import MIN_EDGES, Estimate
from lcc_validator.alignment.sensor_fit import LENS, ZOOM, Fit, SensorFitter, Sensors, varied
from lcc_validator.alignment.survey import foothold, in_view
from lcc_validator.geometry.pose import pose_error, rigid
from lcc_validator.verdict.findings.case import Case, convincing
from lcc_validator.verdict.findings.lens import Mistake, lens_shift_px, mistakes
from lcc_validator.verdict.rule import floors

_SCAN_EDGES, _SCREEN_EDGES, _TEST_EDGES = 4_000, 8_000, 30_000
# In standard deviations: the gain that proves a fault, and the loss that a simpler cause is forgiven.
_CLEAR_GAIN, _SMALL_LOSS = 3.5, 2.0
# No real lens or clock is perfect, and enough data prove any flaw. These are the least that count as a fault. For a
# lens it is a share of the image's radius, and more in a single view, where the quirks of a few objects do not cancel.
_LEAST_LENS_SHARE, _LEAST_LENS_SHARE_IN_ONE_VIEW = 0.007, 0.02
# For a clock it is the offset, and the mean misalignment that this leaves under the best extrinsic.
_LEAST_OFFSET_S, _LEAST_SMEAR_RAD = 0.005, math.radians(0.05)
# A simpler cause also stands if its edges lie this near those of the best fit, as a good real lens's do.
_SAME_FIT_RAD = math.radians(0.08)
# And a known slip stands if it leaves only this share of the misfit, since the lens that was meant has flaws too.
_SHARE_LEFT = 0.2
_OFFSETS_S = (0.01 * np.arange(-32, 33)).tolist()
_ZOOMS, _BENDS = (-0.2, -0.13, -0.06, 0.06, 0.14, 0.25), (-0.2, -0.1, 0.1, 0.2)
_LEADS, _PROMISING, _NEARLY_AS_GOOD = 2, 4.5, 0.7


@dataclass(frozen=True, eq=False)
class Faults:
    """The sensors that the data ask for."""

    fitter: SensorFitter
    fit: Fit
    free: tuple[str, ...] = ()
    """The unknowns that were needed."""
    mistake: Mistake | None = None
    """The slip that gives the fitted camera, if one does."""

    def read_anew(self, case: Case) -> Estimate | None:
        """The estimate with these faults corrected. What was fitted stays free, so its uncertainty reaches the axes."""
        sensors = self.fit.sensors
        found = case.search(sensors, self.fit.T_camera_lidar)
        if found is None:
            return None
        found = found if sensors.camera == case.sensors.camera else _pinned(found)
        evidence = SensorFitter(found.evidence, case.features, sensors).freed(sensors, found.T_camera_lidar, self.free)
        peaks = replace(found.peaks, nuisance=np.pad(found.peaks.nuisance, ((0, 0), (0, len(self.free)))))
        peaks = Guesses.joined([climb(evidence, 0, peaks[:1], 12, 0.003), peaks[1:]])
        return replace(found, evidence=evidence, peaks=peaks)


def examine(case: Case, found: Estimate, pooled_with: Sensors, *, widely: bool) -> Faults:
    """Test the lens and the clocks around a trusted estimate, or `widely`, also far from it."""
    pinned = _pinned(found)
    fitter = SensorFitter(pinned.evidence.sample(_TEST_EDGES), case.features, pooled_with)
    first = Fit(replace(pooled_with, camera=varied(pooled_with.camera, found.focal_error)), pinned.peaks[:1])
    few = fitter.sample(_SCREEN_EDGES)
    starts = [first]
    if widely:
        starts += _other_lenses(case, few, _anchor(case, found)) + _other_offsets(case, few, first)
    best = _likeliest(case, [few.fitted(start, few.unknowns) for start in starts])
    plain = Fit(case.sensors, fitter.retimed(first, 0.0).guess)
    if pooled_with == case.sensors and not (_lens_matters(case, few, best) or _offset_matters(best)):
        return Faults(fitter, plain)
    best = fitter.fitted(best, fitter.unknowns, (1, 0))
    return _lens_tested(case, _clock_tested(Faults(fitter, best, fitter.unknowns), plain), plain)


def rescue(case: Case, doubtful: Estimate | None) -> tuple[Estimate, Sensors] | None:
    """Where no extrinsic stands out, not even the best that was found: another lens or offset with which one does."""
    start = case.calibration.T_camera_lidar
    fitter = SensorFitter(in_view(case.features, start), case.features, case.sensors).sample(_TEST_EDGES)
    if len(fitter.evidence) < MIN_EDGES:
        return None
    few, near = fitter.sample(_SCREEN_EDGES), doubtful.T_camera_lidar if doubtful else start
    leads = _other_lenses(case, fitter, start)
    leads += _other_offsets(case, few, Fit(case.sensors, Guesses.at(near[None], few.evidence)))
    if not leads:
        return None
    best = _best(few, leads, fitter.unknowns)
    found = case.search(best.sensors, best.T_camera_lidar)
    return (found, best.sensors) if found is not None and convincing(found, [start]) else None


def offset_is_refuted(faults: Faults, offset_s: float) -> bool:
    """Whether the data rule out an offset, even with the extrinsic that hides it best."""
    fitter = faults.fitter
    return _clearly_smeared(fitter, fitter.fitted(fitter.retimed(faults.fit, offset_s), (), (1, 0)), faults.fit)


def _clock_tested(faults: Faults, plain: Fit) -> Faults:
    fitter, best = faults.fitter, faults.fit
    if fitter.unknowns == LENS:
        return faults
    punctual = _best(fitter, [fitter.retimed(best, 0.0), plain], LENS)
    return (
        faults if _offset_matters(best) and _clearly_smeared(fitter, punctual, best) else Faults(fitter, punctual, LENS)
    )


def _lens_tested(case: Case, faults: Faults, plain: Fit) -> Faults:
    """The simplest account of the lens that the data accept: as given, a known slip, a focal length, or distortion."""
    fitter, best, clock = faults.fitter, faults.fit, faults.free[len(LENS) :]
    given, offset_s = case.sensors.camera, best.sensors.offset_s
    as_given = _best(fitter, [best.through(given), fitter.retimed(plain, offset_s)], clock)
    slipped = [
        Faults(fitter, fitter.fitted(best.through(mistake.camera), clock), clock, mistake) for mistake in mistakes(case)
    ]
    zoomed = best.through(varied(given, best.sensors.camera.fx / given.fx - 1))
    simpler = [*slipped, Faults(fitter, _best(fitter, [zoomed, as_given], ZOOM + clock), ZOOM + clock)]
    nearly_all_rad = max(_SAME_FIT_RAD, _SHARE_LEFT * _apart_rad(fitter, best, as_given))
    accepted = [
        account
        for account in simpler
        if _gain(fitter, best, account.fit) < _SMALL_LOSS
        or _apart_rad(fitter, best, account.fit) < (nearly_all_rad if account.mistake else _SAME_FIT_RAD)
    ]
    for account in (*accepted, faults):
        if _lens_matters(case, fitter, account.fit) and _gain(fitter, account.fit, as_given) >= _CLEAR_GAIN:
            return account
    return Faults(fitter, as_given, clock)


def _other_offsets(case: Case, fitter: SensorFitter, first: Fit) -> list[Fit]:
    """The best offset with the calibration as it is, and with any. In turns a climb reaches only the nearest peak."""
    if fitter.unknowns == LENS:
        return []
    fits = fitter.sample(_SCAN_EDGES).scan_offsets(case.calibration.T_camera_lidar, first, _OFFSETS_S)
    scores = np.array([fit.guess.score for fit in fits])
    chosen = {(scores[:, 0].argmax(), 0), divmod(scores.argmax(), scores.shape[1])}
    return [replace(fits[at], guess=fits[at].guess[[pose]]) for at, pose in sorted(chosen)]


def _likeliest(case: Case, fits: Sequence[Fit]) -> Fit:
    """The best fit. But where that needs an offset and another extrinsic too, one that needs only the offset.

    Over a long offset the motion changes, so that even the right one lines up only some of the frames.
    """

    def distance(fit: Fit) -> float:
        return float(
            np.linalg.norm(pose_error(fit.T_camera_lidar, case.calibration.T_camera_lidar) / floors(case.settings))
        )

    best = max(fits, key=lambda fit: fit.guess.score[0])
    nearest = min(
        (fit for fit in fits if fit.guess.score[0] >= _NEARLY_AS_GOOD * abs(best.guess.score[0])),
        key=distance,
        default=best,
    )
    return nearest if _offset_matters(best) and distance(nearest) < _SHARE_LEFT * distance(best) else best


def _other_lenses(case: Case, fitter: SensorFitter, start: np.ndarray) -> list[Fit]:
    """The most promising of some lenses that are too far off for a climb to reach."""
    given = case.sensors.camera
    cameras = [mistake.camera for mistake in mistakes(case)]
    cameras += [varied(given, zoom) for zoom in _ZOOMS] + [varied(given, bend=bend) for bend in _BENDS]
    tried = map(Sensors, cameras)
    holds = sorted(
        ((foothold(fitter.under(sensors), start), sensors) for sensors in tried), key=lambda lead: -lead[0].significance
    )
    return [
        Fit(sensors, Guesses.at(hold.T_camera_lidar[None], fitter.evidence))
        for hold, sensors in holds[:_LEADS]
        if hold.significance >= _PROMISING
    ]


def _anchor(case: Case, found: Estimate) -> np.ndarray:
    """The estimate's rotation at the calibration's position, because these faults mislead the position most."""
    turn = found.T_camera_lidar[:3, :3] @ case.calibration.T_camera_lidar[:3, :3].T
    return rigid(turn, (0, 0, 0)) @ case.calibration.T_camera_lidar


def _pinned(found: Estimate) -> Estimate:
    """Without the focal length that the search may have freed, which is decided afresh here."""
    evidence, names = found.evidence, found.evidence.nuisances.names
    if "focal_length" not in names:
        return found
    kept = [at for at, name in enumerate(names) if name != "focal_length"]
    nuisances = replace(evidence.nuisances, names=tuple(names[at] for at in kept))
    evidence = replace(evidence, nuisances=nuisances, drift=evidence.drift[kept])
    return replace(found, evidence=evidence, peaks=replace(found.peaks, nuisance=found.peaks.nuisance[:, kept]))


def _best(fitter: SensorFitter, starts: Sequence[Fit], free: tuple[str, ...]) -> Fit:
    return max((fitter.fitted(start, free) for start in starts), key=lambda fit: fit.guess.score[0])


def _gain(fitter: SensorFitter, better: Fit, worse: Fit) -> float:
    blocks = divide(fitter.under(better.sensors), better.T_camera_lidar)
    return blocks.significance(fitter.scores(better) - fitter.scores(worse))


def _apart_rad(fitter: SensorFitter, one: Fit, other: Fit) -> float:
    """How far apart two fits put the edges, on average."""
    camera, places = one.sensors.camera, []
    for fit in (one, other):
        points = fitter.under(fit.sensors).in_camera(fit.guess.poses, fit.guess.nuisance)[0]
        places.append(fit.sensors.camera.project(np, *points))
    (u, v, seen), (other_u, other_v, also_seen) = places
    both = seen & also_seen & fitter.under(one.sensors).pixels(one.T_camera_lidar)[2]
    return float(np.hypot((u - other_u)[both], (v - other_v)[both]).mean()) / camera.fx if both.any() else math.inf


def _clearly_smeared(fitter: SensorFitter, worse: Fit, better: Fit) -> bool:
    return _gain(fitter, better, worse) >= _CLEAR_GAIN and _apart_rad(fitter, better, worse) >= _LEAST_SMEAR_RAD


def _offset_matters(fit: Fit) -> bool:
    return abs(fit.sensors.offset_s) >= _LEAST_OFFSET_S


def _lens_matters(case: Case, fitter: SensorFitter, fit: Fit) -> bool:
    shift_px, u, v = lens_shift_px(case.sensors.camera, fitter.under(fit.sensors), fit.T_camera_lidar)
    radius_px = np.hypot(u - fit.sensors.camera.cx, v - fit.sensors.camera.cy)
    least = _LEAST_LENS_SHARE if len(np.unique(fitter.evidence.view)) > 1 else _LEAST_LENS_SHARE_IN_ONE_VIEW
    return len(u) > 0 and bool(np.quantile(shift_px, 0.9) >= least * np.quantile(radius_px, 0.9))
