import sys
from dataclasses import replace

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from lcc_validator.cli.bag import save_bag
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.geometry.pose import from_quaternion, inverted
from lcc_validator.io.bag_writer import CLOUD_TOPIC, IMAGE_TOPIC, RIGHT_IMAGE_TOPIC, write_bag
from lcc_validator.io.cloud_message import decode_cloud
from lcc_validator.io.image_message import decode_image
from lcc_validator.io.ros1_wire import parse
from lcc_validator.sim.rig import EPOCH_S, Rig

RIG = Rig("room", "spin16", motion="turns", size=(64, 36), baseline_m=0.3)
BARE = Frame(np.zeros((4, 6, 3), np.uint8), Cloud(np.ones((5, 3), np.float32)))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path, frames = tmp_path_factory.mktemp("bag") / "rig.bag", list(RIG.frames(2, start_s=1))
    write_bag(path, frames, RIG.calibration, RIG.trajectory(5), stereo=(RIG.right_camera, RIG.T_right_left))
    return path, frames


def read(path, topic, *, raw=False):
    with AnyReader([path]) as reader:
        found = [(link.msgtype, data) for link, _, data in reader.messages() if link.topic == topic]
        if raw:
            return [parse(kind.replace("/msg", ""), data) for kind, data in found]
        return [reader.deserialize(data, kind) for kind, data in found]


def matrix(position, turn):
    return from_quaternion([turn.x, turn.y, turn.z, turn.w], [position.x, position.y, position.z])


def test_images_and_clouds_come_back_exactly(written):
    path, frames = written
    assert np.array_equal(decode_image(read(path, IMAGE_TOPIC, raw=True)[1]), frames[1].image)
    assert np.array_equal(decode_image(read(path, RIGHT_IMAGE_TOPIC, raw=True)[1]), frames[1].right_image)
    cloud = decode_cloud(read(path, CLOUD_TOPIC, raw=True)[1])
    assert cloud.stamp == pytest.approx(frames[1].stamp, abs=1e-6, rel=0)
    for field in ("xyz", "intensity", "ring", "time_s"):
        assert np.array_equal(getattr(cloud, field), getattr(frames[1].cloud, field))


def test_the_calibration_is_in_camera_info_and_tf(written):
    info, links = read(written[0], "/camera/camera_info")[0], read(written[0], "/tf_static")[0].transforms
    assert np.array_equal(info.K, RIG.calibration.camera.K.ravel())
    assert tuple(info.D) == RIG.calibration.camera.lens.coefficients
    assert (links[0].header.frame_id, links[0].child_frame_id) == ("lidar", info.header.frame_id)
    left, right = (inverted(matrix(link.transform.translation, link.transform.rotation)) for link in links)
    assert np.allclose(left, RIG.calibration.T_camera_lidar)
    assert np.allclose(right, RIG.T_right_left @ left)


def test_odometry_is_true_and_covers_just_the_frames(written):
    messages = read(written[0], "/odom")
    times_s = [message.header.stamp.sec - EPOCH_S + message.header.stamp.nanosec * 1e-9 for message in messages]
    assert 0.7 < times_s[0] < 0.9 and 1.2 < times_s[-1] < 1.4 and np.allclose(np.diff(times_s), 0.02, atol=1e-5)
    pose, twist = messages[5].pose.pose, messages[5].twist.twist
    assert np.allclose(matrix(pose.position, pose.orientation), RIG.pose(times_s[5]), atol=1e-4)
    assert twist.linear.x == pytest.approx(8 * 16 / 56, rel=0.01) and twist.angular.z > 0.3


def test_missing_and_repeated_stamps_rise(tmp_path):
    lap = [replace(BARE, stamp=stamp + 0.01, cloud=replace(BARE.cloud, stamp=stamp)) for stamp in (50.0, 50.2)]
    for frames, steps, lag_s in (([BARE] * 3, [0.1, 0.1], 0), (lap * 2, [0.2, 0.1, 0.2], 0.01)):
        (tmp_path / "a.bag").unlink(missing_ok=True)
        write_bag(tmp_path / "a.bag", frames)
        images, clouds = (
            np.array([message.header.stamp for message in read(tmp_path / "a.bag", topic, raw=True)])
            for topic in (IMAGE_TOPIC, CLOUD_TOPIC)
        )
        assert clouds[0] > 0
        assert np.allclose(np.diff(clouds), steps, atol=1e-5) and np.allclose(images - clouds, lag_s, atol=1e-5)


def test_a_failure_half_way_keeps_the_old_file(tmp_path):
    def broken():
        yield BARE
        raise InputError("cut short")

    (tmp_path / "a.bag").write_text("old")
    for frames in (broken(), [], [replace(BARE, cloud=replace(BARE.cloud, stamp=5e9))]):
        with pytest.raises(InputError):
            save_bag(tmp_path / "a.bag", frames, None, force=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_without_rosbags_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rosbags.rosbag1", None)
    with pytest.raises(InputError, match="pip install rosbags"):
        write_bag(tmp_path / "a.bag", [BARE])


@pytest.mark.ros
def test_ros_reads_it_as_its_own_message_types(written):
    import rosbag
    from sensor_msgs import point_cloud2
    from sensor_msgs.msg import CameraInfo, Image, PointCloud2

    with rosbag.Bag(str(written[0])) as bag:
        sums = bag.get_type_and_topic_info().msg_types
        last = {topic: (data, kind) for topic, (_, data, _, _, kind), _ in bag.read_messages(raw=True)}
    assert all(sums[kind._type] == kind._md5sum for kind in (CameraInfo, Image, PointCloud2))
    assert all(kind().deserialize(data) for data, kind in last.values())
    cloud = PointCloud2().deserialize(last[CLOUD_TOPIC][0])
    assert next(iter(point_cloud2.read_points(cloud)))[2] == written[1][1].cloud.xyz[0, 2]
