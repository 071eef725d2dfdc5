import numpy as np

from lcc_validator.alignment.map_outlines import map_outlines, visible
from lcc_validator.frames.records import Cloud

ORIGIN = np.zeros(3, np.float32)


def patch(x_m, half_m, count, seed):
    """Points in no order on a square that faces the origin."""
    across = np.random.default_rng(seed).uniform(-half_m, half_m, (count, 2))
    return np.column_stack([np.full(count, x_m), across]).astype(np.float32)


# A board before a wall, of which other viewpoints saw the hidden part too.
MERGED = Cloud(np.vstack([patch(10, 1, 6_000, 0), patch(20, 5, 30_000, 1)]))


def test_what_lies_behind_a_surface_is_not_visible():
    x, y, z = visible(MERGED, ORIGIN, 0.0).xyz.T
    aside = np.maximum(np.abs(y), np.abs(z)) / x
    assert not ((x > 15) & (aside < 0.095)).any()
    assert (x < 15).sum() == 6_000 and ((x > 15) & (aside > 0.105)).sum() > 0.99 * 30_000 * (1 - 0.42**2)


def test_outlines_lie_on_all_four_sides_of_the_board_and_lead_off_it():
    edges = map_outlines(visible(MERGED, ORIGIN, 0.0), ORIGIN, 0.0)

    x, y, z = edges.xyz
    off_m = np.maximum(np.abs(y), np.abs(z)) - 1
    assert np.allclose(x, 10, atol=0.01) and abs(np.median(off_m)) < 0.02 and np.abs(off_m).max() < 0.15
    assert ((edges.crossing[1:] * edges.xyz[1:]).sum(0) > 0).mean() > 0.98
    assert min(np.sum(side > 0.95) for side in (y, -y, z, -z)) > 20


def test_a_slope_has_no_outline():
    y, ahead = np.random.default_rng(0).uniform((-4, 5), (4, 25), (60_000, 2)).T
    road = Cloud(np.column_stack([ahead, y, np.full(len(y), -1.7)]).astype(np.float32))
    assert len(map_outlines(visible(road, ORIGIN, 0.0), ORIGIN, 0.0)) < 5
