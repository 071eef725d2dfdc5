"""Places in a scan where the image should show an edge."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Callable, Sequence

import numpy as np

from lcc_validator.alignment.neighbours import Scan, Side
from lcc_validator.geometry.pose import lengths

OUTLINE, SHADE, LINE, SLOPE = range(4)
"""The edge of an object; a step in reflectivity; an edge with two equal sides; any rise of the reflectivity."""

# Outlines.
MIN_STEP_M, MIN_STEP_SHARE = 0.25, 0.04  # Absolute, and of the range: more than a car's body or a facade varies.
GRAZING_FACTOR = 3  # A surface seen at a grazing angle gains range quickly too, but on both sides of a point.
_HALF_BEAM_RAD = math.radians(0.04)  # A beam that only grazes an object still returns, so objects look this much wider.
_VOID_GAPS = 3.5  # So wide a gap is no dropped return but the sky.
_USUAL_GAPS = 1.5  # A gap is usual up to so many medians.
# By whether the surface behind is smooth, and on how many sides the outline goes on. Foliage is neither.
_OUTLINE_WEIGHTS = np.array([[0, 0.25, 0.7], [0, 0.4, 1]], np.float32)

# Steps in reflectivity.
_DARK_OFFSET = 0.5  # Of the median. It keeps noise among the darkest returns from counting, whatever the scale.
_MIN_CONTRAST, _NOISE_MEDIANS = 0.15, 3.75  # In log intensity, and in median jumps, where that is 2.5 std.
_RANGE_NOISE_M, _RANGE_NOISE_SHARE = 0.06, 0.01  # Within these, points lie on one surface.
_SHADE_WEIGHTS = np.array([0.4, 0.7, 1], np.float32)  # By the number of sides on which the step goes on.

# Slopes of reflectivity.
_SLOPE_MEDIANS, _LEAST_SLOPE = (
    6,
    0.02,
)  # A slope of so many medians, plus this much log intensity, counts nearly in full.
_FAINTEST_SLOPE = 0.4  # Of that. Fainter ones are mostly noise, and would treble the work.
_SMOOTH_NOISES = 0.7  # The mean bend of the range on one surface, as a share of the most that noise gives.
_SLOPE_WEIGHT = 0.2  # One step gives about four slopes, which together should not outweigh an outline.

# Creases.
_MIN_ARM_M, _MAX_ARM_BOW = 0.15, 0.05  # Each run of points is long beside the range noise, and straight to this share.
_MAX_DOUBLINGS = 4  # Of the hops along a run, where points lie close together.
_MAX_CREASE_COSINE = math.cos(math.radians(45))  # Gentler bends show no edge in an image.
_MAX_RAY_COSINE = 0.995  # A run along the ray is a jump in depth, and no surface.
_MAX_CORNER_MISS = 0.6  # Of the distance between the runs' ends: further from the point, the corner is another's.
_CREASE_WEIGHT = 0.5  # The two faces are often lit alike.


@dataclass(frozen=True, eq=False)
class Edges:
    """Points on edges. The last axis of each array counts them."""

    xyz: np.ndarray
    """(3, N) metres."""
    crossing: np.ndarray
    """(3, N): a direction that leads over the edge; off an outline, and from dark to bright."""
    kind: np.ndarray
    """`OUTLINE`, `SHADE`, `LINE` or `SLOPE`."""
    gap_rad: np.ndarray
    """The width of the interval in which the true edge lies."""
    weight: np.ndarray
    """Between 0 and 1: how likely the image is to show it."""
    point: np.ndarray
    """The index of the scan's point beside it."""

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def signed(self) -> np.ndarray:
        """Whether it is known which side is the brighter."""
        return (self.kind == SHADE) | (self.kind == SLOPE)

    def select(self, which: np.ndarray) -> Edges:
        return Edges(*(getattr(self, field.name)[..., which] for field in fields(self)))

    @staticmethod
    def joined(parts: Sequence[Edges]) -> Edges:
        none, no_vectors = np.zeros(0, np.float32), np.zeros((3, 0), np.float32)
        parts = [Edges(no_vectors, no_vectors, none.astype(np.uint8), none, none, none.astype(np.intp)), *parts]
        return Edges(*(np.concatenate([getattr(part, field.name) for part in parts], -1) for field in fields(Edges)))


CloudEdgeSource = Callable[[Scan], Edges]


def depth_steps(scan: Scan) -> Edges:
    """Outlines: the last point on a surface before the beam falls on something far behind it, or on nothing."""
    parts, range_m = [], scan.range_m
    least_m = np.maximum(MIN_STEP_M, MIN_STEP_SHARE * range_m)
    for ahead, behind, beside in scan.directions():
        rise_m, run_up_m = range_m[ahead.index] - range_m, range_m - range_m[behind.index]
        solid = behind.found & (np.abs(run_up_m) < least_m)
        expected_m = np.maximum(run_up_m, 0) * ahead.gap_rad / np.maximum(behind.gap_rad, 1e-6)
        step = (rise_m > least_m + GRAZING_FACTOR * expected_m) & (behind.found | (beside is scan.across))
        void = _faces_void(scan, ahead, behind) & solid & scan.inner if beside is scan.across else np.zeros_like(step)
        outline = step | void
        at = np.flatnonzero(outline)
        rays = scan.xyz[:, at] / range_m[at]
        onward = scan.xyz[:, ahead.index[at]] / range_m[ahead.index[at]] - rays
        crossing = np.where(void[at], rays - scan.xyz[:, behind.index[at]] / range_m[behind.index[at]], onward)
        gap_rad = lengths(crossing)
        share = np.maximum(0.5 - _HALF_BEAM_RAD / gap_rad, 0)
        support = sum(_continues(scan, outline, at, side, ahead, behind, least_m) for side in beside)
        smooth = solid[at] & solid[behind.index[at]]
        weight = _OUTLINE_WEIGHTS[smooth.astype(int), support]
        xyz = (rays + crossing * share) * range_m[at]
        parts.append(Edges(xyz, crossing, np.full(len(at), OUTLINE, np.uint8), gap_rad, weight, at).select(weight > 0))
    return Edges.joined(parts)


def _faces_void(scan: Scan, ahead: Side, behind: Side) -> np.ndarray:
    """Where several returns in a row are missing. In an irregular pattern, such as a rosette, that means nothing."""
    even = scan.evenly_spaced
    if not scan.in_lines:
        return np.zeros_like(even)
    usual = behind.gap_rad < _USUAL_GAPS * np.median(behind.gap_rad[even][::8])
    return usual & (~ahead.found | (ahead.gap_rad > _VOID_GAPS * behind.gap_rad))


def _continues(
    scan: Scan, marked: np.ndarray, at: np.ndarray, side: Side, ahead: Side, behind: Side, within_m: np.ndarray
) -> np.ndarray:
    """1 where an edge goes on to one side at much the same range, as an object's does and foliage's does not."""
    beside = side.index[at]
    goes_on = np.zeros(len(at), bool)
    for other in (beside, ahead.index[beside], behind.index[beside]):
        goes_on |= marked[other] & (np.abs(scan.range_m[other] - scan.range_m[at]) < within_m[at])
    return (goes_on & side.found[at]).astype(int)


def reflectivity_steps(scan: Scan) -> Edges:
    """Paint, signs and changes of material: a step in intensity on an unbroken surface."""
    level = _log_intensity(scan)
    if level is None:
        return Edges.joined([])
    along, across = (level[ahead.index] - level for _, ahead in (scan.along, scan.across))
    # Lasers differ in gain, which would draw an edge along every ring.
    across -= (np.bincount(scan.line, across) / np.maximum(np.bincount(scan.line), 1))[scan.line] * scan.across[1].found
    return Edges.joined([_steps(scan, along, *scan.along, scan.across), _steps(scan, across, *scan.across, scan.along)])


def reflectivity_slopes(scan: Scan) -> Edges:
    """Wherever the reflectivity rises along a ring, sharply or not. Together they correlate it densely with grey."""
    level, (behind, ahead) = _log_intensity(scan), (side.index for side in scan.along)
    if level is None:
        return Edges.joined([])
    smooth, behind, ahead = (level[behind] + 2 * level + level[ahead]) / 4, behind[behind], ahead[ahead]
    rise, range_m = smooth[ahead] - smooth[behind], scan.range_m
    strength = np.tanh(np.abs(rise) / (_SLOPE_MEDIANS * float(np.median(np.abs(rise[::4]))) + _LEAST_SLOPE))
    at = np.flatnonzero((strength > _FAINTEST_SLOPE) & _smooth(scan))
    first, last = (scan.xyz[:, end[at]] / range_m[end[at]] for end in (behind, ahead))
    crossing, kind = (last - first) * np.sign(rise[at]), np.full(len(at), SLOPE, np.uint8)
    return Edges(scan.xyz[:, at], crossing, kind, lengths(crossing), _SLOPE_WEIGHT * strength[at], at)


def _smooth(scan: Scan) -> np.ndarray:
    """Where five points along a ring lie on one surface. Leaves do not: bright to a LiDAR, they look dark."""
    range_m, (behind, ahead) = scan.range_m, (side.index for side in scan.along)
    bend = np.abs(range_m[behind] + range_m[ahead] - 2 * range_m) / (_RANGE_NOISE_M + _RANGE_NOISE_SHARE * range_m)
    return bend + sum(bend[hop] + bend[hop[hop]] for hop in (behind, ahead)) < 5 * _SMOOTH_NOISES


def _log_intensity(scan: Scan) -> np.ndarray | None:
    if scan.intensity is None:
        return None
    intensity: np.ndarray = np.maximum(np.nan_to_num(scan.intensity.astype(np.float32), posinf=0), 0.0)
    return np.log(intensity + _DARK_OFFSET * float(np.median(intensity[intensity > 0]))) if intensity.any() else None


def _steps(scan: Scan, jump: np.ndarray, behind: Side, ahead: Side, beside: tuple[Side, Side]) -> Edges:
    wide = jump[behind.index] + jump + jump[ahead.index]
    contrast = np.minimum(np.abs(jump + wide) / 2, 2 * np.abs(wide))
    sign = np.sign(jump)
    steepest = (np.abs(jump) > sign * jump[behind.index]) & (np.abs(jump) >= sign * jump[ahead.index])
    least = max(_MIN_CONTRAST, _NOISE_MEDIANS * float(np.median(np.abs(jump[::4]))))
    at = np.flatnonzero((contrast > least) & steepest & (jump * wide > 0) & _unbroken(scan, behind, ahead))
    near, far = scan.xyz[:, at], scan.xyz[:, ahead.index[at]]
    # A beam that straddles the step returns a level in between, which places the step within the gap.
    rises: list[np.ndarray] = [sign[at] * jump[side.index[at]] for side in (behind, ahead)]
    before, after = np.maximum(rises, 0)
    share = 0.5 + (after - before) / (before + after + np.abs(jump[at]))
    crossing = (far / scan.range_m[ahead.index[at]] - near / scan.range_m[at]) * sign[at]
    support = sum(side.found[at] & (sign[at] * wide[side.index[at]] > least) for side in beside)
    weight = np.minimum(contrast[at] / least - 0.5, 2) / 2 * _SHADE_WEIGHTS[support]
    kind = np.full(len(at), SHADE, np.uint8)
    return Edges(near + (far - near) * share, crossing, kind, ahead.gap_rad[at], weight, at)


def _unbroken(scan: Scan, behind: Side, ahead: Side) -> np.ndarray:
    """Where a point, the one behind it and the two ahead lie on one surface."""
    range_m = scan.range_m
    share = behind.gap_rad / np.maximum(behind.gap_rad + ahead.gap_rad, 1e-6)
    between_m = 1 / ((1 - share) / range_m[behind.index] + share / range_m[ahead.index])
    flat = (np.abs(between_m - range_m) < _RANGE_NOISE_M + _RANGE_NOISE_SHARE * range_m) & ahead.found & behind.found
    return flat & flat[ahead.index]


def creases(scan: Scan) -> Edges:
    """Corners, kerbs and the feet of walls: where two straight runs of points meet at an angle."""
    return Edges.joined([_bends(scan, *sides) for sides in (scan.along, scan.across)])


def _bends(scan: Scan, behind: Side, ahead: Side) -> Edges:
    spacing_m = float(np.median((ahead.gap_rad * scan.range_m)[::8]))
    hops = [behind.index, ahead.index]
    for _ in range(int(np.clip(np.round(np.log2(_MIN_ARM_M / max(spacing_m, 1e-4))), 0, _MAX_DOUBLINGS))):
        hops = [hop[hop] for hop in hops]
    left, right = (scan.xyz.take(hop[hop], axis=1) - scan.xyz for hop in hops)
    at = np.flatnonzero(-(left * right).sum(0) < _MAX_CREASE_COSINE * lengths(left) * lengths(right))
    starts, arms, straight = [], [], np.ones(len(at), bool)
    for side, hop in zip((behind, ahead), hops):
        first = side.index[at]
        start, middle, end = (scan.xyz.take(index, axis=1) for index in (first, hop[first], hop[hop[first]]))
        arm_m = np.maximum(lengths(end - start), 1e-6)
        arm = (end - start) / arm_m
        offset = middle - start
        straight &= (arm_m > _MIN_ARM_M) & (lengths(offset - arm * (offset * arm).sum(0)) < _MAX_ARM_BOW * arm_m)
        straight &= hop[first] != hop[hop[first]]
        straight &= np.abs((arm * start).sum(0)) < _MAX_RAY_COSINE * scan.range_m[first]
        starts.append(start)
        arms.append(arm)
    cosine = (arms[0] * arms[1]).sum(0)
    # A run of points may also bend sideways on one flat surface, as in a rosette.
    sideways = (np.cross(arms[0], arms[1], axis=0) * scan.xyz[:, at]).sum(0) / scan.range_m[at]
    kept = np.flatnonzero(straight & (np.abs(cosine) < _MAX_CREASE_COSINE) & (4 * sideways**2 < 1 - cosine**2))
    at, cosine = at[kept], cosine[kept]
    (a, b), (u, v) = (start[:, kept] for start in starts), (arm[:, kept] for arm in arms)
    on_u, on_v = ((b - a) * u).sum(0), ((b - a) * v).sum(0)
    corner = (a + u * (on_u - cosine * on_v) / (1 - cosine**2) + b + v * (cosine * on_u - on_v) / (1 - cosine**2)) / 2
    miss_m = lengths(corner - scan.xyz[:, at])
    nearest = (miss_m < lengths(corner - a)) & (miss_m <= lengths(corner - b))
    nearest &= miss_m < _MAX_CORNER_MISS * lengths(b - a)
    crossing = b / lengths(b) - a / lengths(a)
    gap_rad = np.minimum(ahead.gap_rad[at], _RANGE_NOISE_M / scan.range_m[at])
    weight = np.full(len(at), _CREASE_WEIGHT, np.float32)
    return Edges(corner, crossing, np.full(len(at), LINE, np.uint8), gap_rad, weight, at).select(nearest)


CLOUD_EDGE_SOURCES: tuple[CloudEdgeSource, ...] = (depth_steps, reflectivity_steps, reflectivity_slopes, creases)
