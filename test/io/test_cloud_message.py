from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.io.cloud_message import decode_cloud
from lcc_validator.io.messages import PointField
from lcc_validator.io.ros1_wire import parse
from support.bags import points
from support.messages import DATATYPES, DRIVERS, EPOCH_S, LIVOX_PACKAGES, Messages, driver_points, point_type

XYZ = points(0)
SWEEP_S = np.linspace(0, 0.1, len(XYZ))
ROS1 = Messages()


def decoded(records, stamp=EPOCH_S, **layout):
    return decode_cloud(ROS1.parsed(ROS1.cloud(records, stamp, **layout)))


def random_cloud(seed):
    """Records with fields of any type, order, alignment and byte order, and a shape for them."""
    rng = np.random.default_rng(seed)
    kinds = dict.fromkeys("xyz", rng.choice(["f4", "f4", "f8"]))
    kinds.update({name: rng.choice(list(DATATYPES)) for name in ("intensity", "ring", "normal_x", "label")})
    names = list(kinds) if seed % 2 else rng.permutation(list(kinds))
    fields, offset = [], 0
    for name in names:
        offset += rng.choice([0, 0, 0, 1, 4])
        fields.append(f"{name}:{kinds[name]}@{offset}")
        offset += int(kinds[name][1])
    dtype = point_type(" ".join(rng.permutation(fields)), int(offset + rng.integers(9)), rng.choice(["<", ">"]))
    height, width = rng.integers(1, 6, 2).tolist()
    records = np.zeros(height * width, dtype)
    for name in names:
        records[name] = rng.uniform(0, 100, len(records))
    records["x"][rng.random(len(records)) < 0.2] = np.nan
    return records, {"height": height, "padding": int(rng.choice([0, 0, 3, 16]))}


@pytest.mark.parametrize("ros", [1, 2])
@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("stamp", [EPOCH_S + 0.25, 512.3, 0.2])
def test_every_driver_gives_the_same_cloud_as_views(driver, ros, stamp):
    messages = Messages(ros)
    message = messages.parsed(messages.cloud(driver_points(driver, XYZ, stamp), stamp, height=4))
    cloud = decode_cloud(message)
    assert np.array_equal(cloud.xyz, XYZ) and np.array_equal(cloud.intensity, np.arange(len(XYZ)) % 256)
    assert (cloud.stamp, cloud.frame_id) == (pytest.approx(stamp, abs=1e-6), "lidar")
    assert all(np.shares_memory(view, np.frombuffer(message.data, np.uint8)) for view in (cloud.xyz, cloud.intensity))
    assert cloud.ring is None if driver == "robosense" else np.array_equal(cloud.ring, np.arange(len(XYZ)) % 4)
    if DRIVERS[driver][2] is None:
        assert cloud.time_s is None
    else:
        assert cloud.time_s.dtype == np.float32 and np.allclose(cloud.time_s, SWEEP_S, atol=2e-6)
    assert decode_cloud(message, times=False).time_s is None


@pytest.mark.parametrize("ros", [1, 2])
@pytest.mark.parametrize("package", LIVOX_PACKAGES)
@pytest.mark.parametrize("frame", ["", "l", "livox", "livox_frame"])
def test_livox_custom_message(package, ros, frame):
    messages = Messages(ros)
    cloud = decode_cloud(messages.parsed(messages.livox(XYZ, 512.3, frame, package)))
    assert np.array_equal(cloud.xyz, XYZ) and cloud.frame_id == frame
    assert np.array_equal(cloud.intensity, np.arange(400) % 256) and np.array_equal(cloud.ring, np.arange(400) % 4)
    assert np.allclose(cloud.time_s, np.arange(400) / 4000, atol=1e-6)
    assert len(decode_cloud(messages.parsed(messages.livox(XYZ[:0], 512.3, frame, package)))) == 0


def test_livox_times_count_from_the_timebase_unless_it_is_another_clock():
    message = ROS1.parsed(ROS1.livox(XYZ, 500.0))
    assert decode_cloud(replace(message, timebase_ns=499_900_000_000)).time_s[0] == pytest.approx(-0.1)
    assert decode_cloud(replace(message, timebase_ns=7_000_000_000)).time_s[0] == 0


@pytest.mark.parametrize(
    ("field", "values", "expected"),
    [
        ("time:f4", SWEEP_S - 0.1, SWEEP_S - 0.1),
        ("time:f4", SWEEP_S * 1e3, SWEEP_S),
        ("time:f8", EPOCH_S + SWEEP_S, SWEEP_S),
        ("time_offset:u4", SWEEP_S * 1e6, SWEEP_S),
        ("t:u4", SWEEP_S * 1e7, SWEEP_S / 100),
        ("timestamp:f8", EPOCH_S + SWEEP_S - 0.1, SWEEP_S - 0.1),
        ("timestamp:f8", (EPOCH_S + SWEEP_S) * 1e6, SWEEP_S),
        ("timestamp:f8", 1820.3 + SWEEP_S, SWEEP_S),
        ("timestamp:f4", EPOCH_S + SWEEP_S, None),
        ("timestamp:f4", EPOCH_S + 63.95 + SWEEP_S, None),
        ("time:f4", 0 * SWEEP_S, None),
        ("time:f4", np.nan * SWEEP_S, None),
    ],
)
def test_point_times_are_told_by_their_values(field, values, expected):
    records = np.ones(len(values), point_type(f"x:f4@0 y:f4@4 z:f4@8 {field}@12", 20))
    records[field.split(":")[0]] = values
    time_s = decoded(records).time_s
    assert time_s is None if expected is None else np.allclose(time_s, expected, atol=2e-6)


def test_missing_returns_with_no_time_do_not_disturb_the_others():
    records = driver_points("hesai", XYZ, EPOCH_S)
    records[::3] = 0
    records["x"][1] = np.nan
    cloud = decoded(records).returns()
    assert len(cloud) == 265 and 0 <= cloud.time_s.min() < cloud.time_s.max() <= 0.1


def test_a_stray_time_is_unknown_and_a_ring_of_other_numbers_is_dropped():
    records = np.ones(5000, point_type("x:f4@0 y:f4@4 z:f4@8 ring:f4@12 time:f4@16", 20))
    records["time"] = np.linspace(0, 0.1, len(records))
    assert decoded(records).ring is not None
    records["time"][1], records["ring"][1] = 1e9, np.nan
    cloud = decoded(records)
    assert cloud.ring is None and np.flatnonzero(np.isnan(cloud.time_s)).tolist() == [1]


def test_reflectivity_stands_in_for_an_empty_intensity():
    records = driver_points("ouster", XYZ, EPOCH_S, intensity=0)
    records["reflectivity"] = 9
    assert set(decoded(records).intensity) == {9}


def test_any_layout_decodes_to_its_values():
    for seed in range(300):
        records, layout = random_cloud(seed)
        messages = Messages(1 + seed % 3 % 2)
        cloud = decode_cloud(messages.parsed(messages.cloud(records, **layout)))
        np.testing.assert_array_equal(cloud.xyz, np.column_stack([records[axis] for axis in "xyz"]).astype("f4"))
        assert np.array_equal(cloud.intensity, records["intensity"]) and np.array_equal(cloud.ring, records["ring"])
        assert cloud.xyz.dtype == np.float32 and cloud.intensity.dtype.isnative


@pytest.mark.ros
def test_any_layout_agrees_with_sensor_msgs():
    from sensor_msgs.msg import PointCloud2
    from sensor_msgs.point_cloud2 import read_points

    for seed in range(300):
        records, layout = random_cloud(seed)
        data = ROS1.serialised(ROS1.cloud(records, **layout))
        # read_points yields the fields by offset, however they are listed.
        names = sorted(records.dtype.names, key=lambda name: records.dtype.fields[name][1])
        oracle = dict(zip(names, np.array(list(read_points(PointCloud2().deserialize(data)))).T))
        cloud = decode_cloud(parse("sensor_msgs/PointCloud2", data))
        np.testing.assert_array_equal(cloud.xyz.T, np.float32([oracle[axis] for axis in "xyz"]))
        assert np.array_equal(cloud.intensity, oracle["intensity"])


def test_empty_cloud_and_stale_row_step():
    message = ROS1.parsed(ROS1.cloud(driver_points("velodyne", XYZ, EPOCH_S)))
    assert len(decode_cloud(replace(message, width=0, fields=(), data=memoryview(b"")))) == 0
    assert np.array_equal(decode_cloud(replace(message, row_step=0)).xyz, XYZ)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"width": 401}, "claims 401x1 points of 22 bytes but holds 8800"),
        ({"width": 200, "row_step": 4400}, "claims 200x1"),
        ({"width": 10**6, "height": 10**3}, "the limit is 50,000,000"),
        ({"point_step": 10}, "lies outside a point"),
        ({"point_step": 2**32 - 1}, "claims points of"),
        ({"fields": (PointField("x", 0, 7), PointField("y", 4, 7))}, "needs the fields x, y and z"),
        ({"fields": tuple(PointField(axis, 0, 42) for axis in "xyz")}, "unknown datatype 42"),
    ],
)
def test_a_cloud_that_lies_is_refused(change, cause):
    message = ROS1.parsed(ROS1.cloud(driver_points("velodyne", XYZ, EPOCH_S)))
    with pytest.raises(InputError, match=cause):
        decode_cloud(replace(message, **change))
