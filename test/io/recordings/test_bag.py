import re
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.io.cloud_message import decode_cloud
from lcc_validator.io.image_message import decode_image
from lcc_validator.io.recording import Selection, open_recording
from lcc_validator.io.recordings import bag_index, bag_topics
from lcc_validator.io.recordings.bag_store import BagStore
from lcc_validator.io.ros1_wire import CLOUD_TYPES, IMAGE_TYPES, parse
from lcc_validator.settings import Settings
from support import bags
from support.bags import CLOUD, IMAGE, need_newer_rosbags, numbers_of, picture, points, rig, sensors, write_bag
from support.messages import EPOCH_S, Messages

ROS1 = Messages()
NEWER = pytest.mark.readers  # These stacks also have the rosbags that writes mcap and opens a lone storage file.


def numbers_in(path, settings=None, **selection):
    with open_recording(path, settings, Selection(**selection)) as recording:
        return [numbers_of(frame) for frame in recording.frames()]


def same(numbers):
    return [(number, number) for number in numbers]


@pytest.mark.parametrize(
    ("ros", "storage", "compression"),
    [
        (1, "", ""),
        (1, "", "bz2"),
        (1, "", "lz4"),
        (2, "sqlite3", ""),
        (2, "sqlite3", "file"),
        (2, "sqlite3", "message"),
        pytest.param(2, "mcap", "", marks=NEWER),
        pytest.param(2, "mcap", "storage", marks=NEWER),
    ],
)
def test_every_kind_of_bag_reads_in_any_order_on_any_thread(tmp_path, ros, storage, compression):
    messages = Messages(ros)
    path = write_bag(tmp_path / "a.bag", messages, rig(messages) + sensors(messages, 50), storage, compression)
    order = [*range(50), *np.random.default_rng(0).permutation(50).tolist()]
    with open_recording(path) as recording, ThreadPoolExecutor(3) as threads:
        frames = list(threads.map(recording.frame, [recording.pairs[number] for number in order]))
        assert np.allclose(recording.calibration().T_camera_lidar, bags.T_CAMERA_LIDAR)
        assert (recording.image_topic, recording.cloud_topic, recording.rectified) == (IMAGE, CLOUD, False)
        assert sorted(recording.files) == sorted(file for file in tmp_path.rglob("*") if file.is_file())
    assert [numbers_of(frame) for frame in frames] == same(order)
    assert frames[3].stamp - frames[3].cloud.stamp == pytest.approx(0.01, abs=1e-6)
    assert numbers_in(path, start_s=1, duration_s=1, every=4) == same([10, 14, 18])


@NEWER
@pytest.mark.parametrize(("storage", "name"), [("mcap", "a.mcap"), ("sqlite3", "a.db3")])
def test_a_ros2_storage_file_serves_with_or_without_its_metadata(tmp_path, storage, name):
    need_newer_rosbags()
    folder = write_bag(tmp_path / "a", Messages(2), sensors(Messages(2)), storage)
    assert numbers_in(folder / name) == numbers_in(folder / "metadata.yaml") == same(range(5))
    (folder / "metadata.yaml").unlink()
    assert numbers_in(folder / name) == numbers_in(folder) == same(range(5))


def test_only_the_frames_used_are_decoded(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(bag_index, "decode_image", lambda message: calls.append("image") or decode_image(message))
    monkeypatch.setattr(bag_index, "decode_cloud", lambda message: calls.append("cloud") or decode_cloud(message))
    assert numbers_in(write_bag(tmp_path / "a.bag", ROS1, sensors(ROS1, 30)), every=20) == same([0, 20])
    assert calls == ["image", "cloud"] * 2


def test_messages_recorded_at_one_instant_stay_apart(tmp_path):
    events = [(EPOCH_S, topic, message) for _, topic, message in sensors(ROS1)]
    assert numbers_in(write_bag(tmp_path / "a.bag", ROS1, events)) == same(range(5))


def test_a_faster_camera_gives_each_cloud_its_nearest_image(tmp_path):
    clouds = [event for event in sensors(ROS1) if event[1] == CLOUD]
    stamps = EPOCH_S + np.arange(15) / 30 - 0.005
    images = [(at + 0.02, IMAGE, ROS1.image(picture(n), stamp=at)) for n, at in enumerate(stamps)]
    assert numbers_in(write_bag(tmp_path / "a.bag", ROS1, clouds + images)) == [(3 * n, n) for n in range(5)]


def test_a_split_set_is_one_recording_with_the_static_tf_of_its_first_file(tmp_path):
    events = rig(ROS1) + sensors(ROS1, 24)
    for part in range(13):
        # Every split falls between a cloud and its image.
        own = [event for event in events if part == int((event[0] - EPOCH_S + 0.095) / 0.2)]
        write_bag(tmp_path / f"run_2024-01-01-10-00-{part:02d}_{part}.bag", ROS1, own)
    assert numbers_in(tmp_path) == same(range(24))
    with open_recording(tmp_path, selection=Selection(start_s=1.0)) as recording:
        assert np.allclose(recording.calibration().T_camera_lidar, bags.T_CAMERA_LIDAR)
        assert numbers_of(recording.pairs[0].frame()) == (10, 10)
    write_bag(tmp_path / "other_0.bag", ROS1, events[:1])
    with pytest.raises(InputError, match="not one split recording"):
        open_recording(tmp_path)


@pytest.mark.parametrize(
    ("clock_s", "advice"),
    [(500 - EPOCH_S, r"1699999500\.00 s behind image stamps; --sync-mode latest_pair"), (37, r"--time-offset 37\.00")],
)
def test_different_clocks_are_named_with_the_setting_that_helps(tmp_path, clock_s, advice):
    path = write_bag(tmp_path / "a.bag", ROS1, sensors(ROS1, cloud_clock_s=clock_s))
    with pytest.raises(InputError, match=f"a.bag: 5 images at 10 Hz and 5 clouds at 10 Hz .*clocks differ.*{advice}"):
        open_recording(path)
    assert numbers_in(path, Settings(sync_mode="latest_pair")) == same(range(5))
    if clock_s == 37:
        assert numbers_in(path, Settings(time_offset=37.0)) == same(range(5))


def test_clocks_a_little_apart_give_pairs_and_a_warning(tmp_path):
    with open_recording(write_bag(tmp_path / "a.bag", ROS1, sensors(ROS1, 20, cloud_clock_s=1))) as recording:
        assert "the pairs may be wrong" in recording.notes[0] and "--time-offset 1.00" in recording.notes[0]


def test_stamps_that_were_never_set_are_not_trusted(tmp_path):
    events = sensors(ROS1)
    for _, _, message in events:
        message.header = ROS1.header(0, "")
    with pytest.raises(InputError, match="carry the same stamp; --sync-mode latest_pair"):
        open_recording(write_bag(tmp_path / "a.bag", ROS1, events))


def test_livox_uptime_that_restarts_pairs_by_arrival_and_empties_the_accumulator(tmp_path):
    events = [event for event in sensors(ROS1, 6) if event[1] == IMAGE]
    uptimes = (500.0, 500.1, 500.2, 0.1, 0.2, 0.3)
    events += [(EPOCH_S + n / 10, CLOUD, ROS1.livox(points(n, 10), stamp)) for n, stamp in enumerate(uptimes)]
    settings = Settings(sync_mode="latest_pair", enable_accumulation=True, accumulation_time_sec=1.0)
    with open_recording(write_bag(tmp_path / "a.bag", ROS1, events), settings) as recording:
        frames = list(recording.frames())
    assert [numbers_of(frame) for frame in frames] == same(range(6)) and frames[0].stamp is None
    assert [len(frame.cloud) for frame in frames] == [10, 20, 30, 10, 20, 30] and "go back" in recording.notes[0]


def test_bad_messages_are_skipped_and_counted(tmp_path):
    events = sensors(ROS1, 6)
    events[2][2].width += 1
    events[7] = (*events[7][:2], b"\0\0")
    with open_recording(write_bag(tmp_path / "a.bag", ROS1, events)) as recording:
        assert [numbers_of(frame) for frame in recording.frames()] == same([0, 2, 4, 5])
    assert sorted(cause.split(": ")[1] for cause in recording.skipped.elements()) == [IMAGE, CLOUD]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[: len(data) // 2], "cut short.*rosbag reindex"),
        (
            lambda data: data[: data.index(b"index_pos=") + 10] + bytes(8) + data[data.index(b"index_pos=") + 18 :],
            "no index",
        ),
        (lambda data: b"", "not a readable bag"),
        (lambda data: b"\xff\xd8" + data, "not a readable bag"),
        (lambda data: data[:5000] + bytes(300) + data[5300:], "a damaged stretch"),
    ],
)
def test_a_damaged_ros1_bag_is_refused(tmp_path, spoil, cause):
    path = write_bag(tmp_path / "a.bag", ROS1, sensors(ROS1), compression="bz2")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=f"a.bag: .*{cause}"):
        open_recording(path)


@pytest.mark.parametrize(("chunk", "left"), [(0, range(2, 8)), (2, [0, 1, 2, 3, 6, 7]), (3, range(6))])
def test_a_damaged_chunk_costs_only_its_own_frames(tmp_path, chunk, left):
    megabyte = ROS1.compressed(bytes(1 << 20), "png")  # ends a chunk
    events = sensors(ROS1, 8) + [(EPOCH_S + 0.15 + 0.2 * number, "/other", megabyte) for number in range(4)]
    path = write_bag(tmp_path / "a.bag", ROS1, events, compression="lz4")
    data = bytearray(path.read_bytes())
    at = [found.start() for found in re.finditer(b"\x04\x22\x4d\x18", data)][chunk]  # LZ4's magic number
    data[at : at + 300] = bytes(300)
    path.write_bytes(data)
    with open_recording(path, selection=Selection(image_topic=IMAGE)) as recording:
        assert [numbers_of(frame) for frame in recording.frames()] == same(left)
    assert ["a damaged stretch" in cause for cause in recording.skipped.elements()] == [True]


@pytest.mark.parametrize("storage", ["sqlite3", pytest.param("mcap", marks=NEWER)])
def test_a_truncated_ros2_bag_is_refused(tmp_path, storage):
    path = write_bag(tmp_path / "a", Messages(2), sensors(Messages(2)), storage)
    (file,) = path.glob("a.*")
    file.write_bytes(file.read_bytes()[:60000])
    with pytest.raises(InputError, match="a: not a readable bag"):
        open_recording(path)


def test_topics_are_found_by_type_or_listed():
    image, compressed = IMAGE_TYPES
    types = {"/cam/image": image, "/cam/image/compressed": compressed, "/cam/depth/image": image}
    types.update({"/validator/fused_image": image, "/ouster/range_image": image, "/right_cam/image": image})
    assert bag_topics.image_topic(types, "") == "/cam/image"
    assert bag_topics.right_image_topic(types, "/cam/image", "") == "/right_cam/image"
    types["/rear/image/compressed"] = compressed
    assert bag_topics.image_topic(types, "rear/image") == "/rear/image/compressed"
    with pytest.raises(InputError, match=r"choose one with --image-topic: /cam/image, /rear/image/compressed$"):
        bag_topics.image_topic(types, "")
    with pytest.raises(InputError, match="--image-topic /front is not among the image topics: /cam/depth/image"):
        bag_topics.image_topic(types, "/front")
    types = {"/packets": "velodyne_msgs/VelodyneScan", "/points": CLOUD_TYPES[0]}
    assert bag_topics.cloud_topic(types, "") == "/points"
    with pytest.raises(InputError, match="raw LiDAR packets"):
        bag_topics.cloud_topic(types, "/packets")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("embag_luminar_lz4", "no image topic"),
        ("ouster_packets_only", "raw LiDAR packets"),
        ("realsense_depth_color", "no point cloud topic"),
        ("spot_compressed", "no point cloud topic"),
        ("spot_raw", "no point cloud topic"),
    ],
)
def test_real_bags_with_one_sensor_are_refused(shared_data, name, cause):
    with pytest.raises(InputError, match=f"{name}.bag: .*{cause}"):
        open_recording(shared_data / "formats/bags" / f"{name}.bag")


def real_messages(shared_data, name):
    path = shared_data / "formats/bags" / f"{name}.bag"
    store = BagStore(path, [path])
    stored = store.messages(store.topics_of(IMAGE_TYPES + CLOUD_TYPES))
    messages = {place.topic: parse(store.types[place.topic], data) for place, data in stored}
    store.close()
    return messages


def test_real_luminar_cloud(shared_data):
    cloud = decode_cloud(real_messages(shared_data, "embag_luminar_lz4")["/luminar_pointcloud"])
    assert (len(cloud), cloud.frame_id) == (36336, "luminar_lidar")
    assert np.allclose([cloud.time_s.min(), cloud.time_s.max()], [-0.087683, 0], atol=1e-5)


def test_real_images_raw_and_compressed_agree(shared_data):
    raw, compressed = (real_messages(shared_data, name) for name in ("spot_raw", "spot_compressed"))
    assert len(raw) == 4
    for topic, message in raw.items():
        image = decode_image(message)
        assert image.shape == (message.height, message.width, 3) and image.std() > 5
        twin = compressed[f"{topic}/compressed"]
        assert np.corrcoef(image.ravel(), decode_image(twin).ravel())[0, 1] > 0.95
        if "jpeg" in twin.format:
            assert np.array_equal(decode_image(twin), cv2.imdecode(np.frombuffer(twin.data, "u1"), cv2.IMREAD_COLOR))
        else:
            assert np.array_equal(decode_image(twin), image)


def test_real_realsense_colour_is_preferred_to_depth(shared_data):
    messages = real_messages(shared_data, "realsense_depth_color")
    colour = messages[bag_topics.image_topic(dict.fromkeys(messages, IMAGE_TYPES[0]), "")]
    assert colour.encoding == "rgb8" and decode_image(colour)[0, 0].tolist() == list(colour.data[:3])[::-1]
