import numpy as np
import pytest

from lcc_validator.frames.accumulation import merged, thinned
from lcc_validator.frames.records import Cloud


def test_thinning_keeps_every_laser_of_an_interleaved_scan():
    cloud = Cloud(np.ones((64_000, 3), np.float32), ring=np.arange(64_000) % 16)
    counts = np.bincount(thinned(cloud, 4000).ring, minlength=16)
    assert counts.sum() == 4000 and counts.min() > 200


def test_merging_keeps_shared_fields_and_puts_times_on_one_clock():
    xyz, times = np.ones((2, 3), np.float32), np.float32([0, 0.05])
    cloud = merged([Cloud(xyz, np.ones(2), None, times, 1.7e9 + 0.1), Cloud(xyz, None, None, times, 1.7e9)])
    assert cloud.intensity is None
    assert cloud.time_s == pytest.approx([0, 0.05, -0.1, -0.05], abs=1e-6)
