import numpy as np
import pytest

from lcc_validator.live.throttle import Throttle


@pytest.mark.parametrize(("cap_hz", "expected"), [(30, 300), (10, 101)])
def test_the_cap_drops_only_what_is_over_it(cap_hz, expected):
    throttle, taken = Throttle(cap_hz), 0
    for now in np.arange(300) / 30 + np.random.default_rng(0).uniform(0, 0.01, 300):
        throttle.put("pair", now)
        taken += throttle.take(0) is not None
    assert taken == pytest.approx(expected, abs=1)


def test_a_busy_worker_gets_the_newest_pair():
    throttle = Throttle(30)
    for index in range(5):
        throttle.put(index, index / 10)
    assert (throttle.take(0), throttle.take(0), throttle.dropped) == (4, None, 4)
