from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.frames.pairing import Message, Pairer
from lcc_validator.frames.records import Cloud
from lcc_validator.settings import Settings


def message(stamp, arrival=None, size_bytes=0):
    cloud = Cloud(np.full((1000, 3), stamp, np.float32), stamp=stamp)
    return Message(stamp, stamp if arrival is None else arrival, lambda: cloud, size_bytes)


def make_pairer(**changes):
    return Pairer(replace(Settings(), **changes))


def play(images, clouds, **changes):
    """Feed messages in order of arrival, honouring deadlines as the node does."""
    pairer, pairs = make_pairer(**changes), []
    events = [(item, pairer.add_image) for item in images] + [(item, pairer.add_cloud) for item in clouds]
    for item, add in sorted(events, key=lambda event: event[0].arrival):
        while pairer.deadline is not None and pairer.deadline < item.arrival:
            pairs += pairer.poll(pairer.deadline)
        pairs += add(item)
    return pairs + pairer.poll(np.inf)


def stamps(pairs):
    return [(round(pair.image.stamp, 3), round(pair.clouds[0].stamp, 3)) for pair in pairs]


@pytest.mark.parametrize(("image_lag", "cloud_lag"), [(0.005, 0), (0, 0.005), (0.15, 0), (0, 0.3), (0.6, 0.05)])
def test_each_cloud_gets_its_exact_image_whatever_the_transport_lag(image_lag, cloud_lag):
    jitter = np.random.default_rng(0).uniform(0, 0.008, 90)
    images = [message(i / 30, i / 30 + image_lag + jitter[i]) for i in range(90)]
    clouds = [message(i / 10, i / 10 + cloud_lag) for i in range(30)]
    assert stamps(play(images, clouds)) == [(round(i / 10, 3),) * 2 for i in range(30)]


def test_a_slow_camera_gets_the_nearest_cloud_once():
    images, clouds = [message(0.52 + i / 2) for i in range(4)], [message(i / 10) for i in range(25)]
    assert stamps(play(images, clouds)) == [(0.52, 0.5), (1.02, 1.0), (1.52, 1.5), (2.02, 2.0)]


def test_a_cloud_whose_image_was_lost_does_not_take_a_neighbours():
    images, clouds = [message(i / 10 + 0.01) for i in range(8) if i != 4], [message(i / 10) for i in range(8)]
    assert [cloud for _, cloud in stamps(play(images, clouds))] == [0, 0.1, 0.2, 0.3, 0.5, 0.6, 0.7]


def test_equal_stamps_pair_at_once():
    pairer = make_pairer()
    pairer.add_cloud(message(5.0))
    assert stamps(pairer.add_image(message(5.0))) == [(5.0, 5.0)]


def test_the_wait_for_a_nearer_image_is_one_period():
    pairer = make_pairer()
    for index in range(5):
        pairer.add_image(message(index / 10))
    assert pairer.add_cloud(message(0.47)) == []
    assert pairer.deadline == pytest.approx(0.57)
    assert stamps(pairer.poll(pairer.deadline)) == [(0.4, 0.47)]


def test_slop_and_time_offset():
    images, clouds = [message(i + 0.3, i) for i in range(3)], [message(i) for i in range(3)]
    assert play(images, clouds) == []
    assert [pair.stamp for pair in play(images, clouds, time_offset=-0.3)] == pytest.approx([0, 1, 2])
    assert len(play(images, clouds, sync_slop=0.35)) == 3


@pytest.mark.parametrize("mode", ["approximate", "latest", "latest_pair"])
def test_every_lap_of_a_loop_pairs_and_none_mixes_with_the_last(mode):
    images = [message(i % 30 / 10, i / 10 + 0.01) for i in range(90)]
    clouds = [message(i % 30 / 10, i / 10) for i in range(90)]
    pairs = play(images, clouds, sync_mode=mode, enable_accumulation=True, accumulation_time_sec=10.0)
    assert sum(image == cloud for image, cloud in stamps(pairs)) == 90
    assert all(pair.image.arrival // 3 == cloud.arrival // 3 for pair in pairs for cloud in pair.clouds)


def test_pairing_by_arrival_ignores_the_clocks():
    images = [message(1.7e9 + i / 30, i / 30 + 0.001) for i in range(30)]
    clouds = [message(500 + i / 10, i / 10) for i in range(10)]
    assert play(images, clouds) == []
    assert len(play(images, clouds, sync_mode="latest")) == 39
    pairs = play(images, clouds, sync_mode="latest_pair")
    assert len(pairs) == 10 and all(pair.stamp is None and pair.arrival_gap_s < 0.034 for pair in pairs)


@pytest.mark.parametrize(
    ("changes", "points"),
    [
        ({"accumulation_time_sec": 0.25}, 3000),
        ({"accumulation_frames": 5}, 5000),
        ({"accumulation_max_points": 6500}, 6500),
        ({"enable_accumulation": False}, 1000),
    ],
)
def test_accumulation_takes_unpaired_clouds_too_within_each_bound(changes, points):
    wide = {"enable_accumulation": True, "accumulation_time_sec": 5.0, "accumulation_frames": 20}
    clouds = [message(i / 10) for i in range(25)]
    (pair,) = play([message(2.0, 2.45)], clouds, **{**wide, **changes})
    cloud = pair.cloud()
    assert (len(cloud), cloud.stamp, cloud.xyz.max()) == (points, 2.0, 2.0)


def test_a_silent_partner_costs_bounded_memory():
    pairer = make_pairer()
    for index in range(500):
        pairer.add_image(message(index / 30, size_bytes=18 << 20))
    assert len(pairer.images.waiting) == 8
