"""The running node takes its motion from the robot."""

import itertools
import json
import time
from dataclasses import replace

import numpy as np
import pytest
import rosgraph
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage

from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.calibration_file import write_calibration
from support.live import drain, header, until
from support.turning import TURNING, misplacement_px

pytestmark = pytest.mark.ros


def link(parent, child, stamp, x_m):
    stamped = TransformStamped(header=header(stamp, parent), child_frame_id=child)
    stamped.transform.translation.x, stamped.transform.rotation.w = x_m, 1.0
    return TFMessage([stamped])


def odometry(stamp, x_m):
    message = Odometry(header=header(stamp, "odom"), child_frame_id="base")
    message.pose.pose.position.x, message.pose.pose.orientation.w = x_m, 1.0
    return message


def test_the_motion_comes_from_tf_then_from_a_topic_that_appears_and_off_ends_it(launch, rig):
    node, steps = launch().ready(), itertools.count()
    frames, topic = list(rig.frames(2)), f"{node.namespace}/odom"
    node.configure(monitor_mode="on_request")
    node.publish("/tf_static", link("base", "lidar", 0, 1.0), latch=True)

    def drives_with(source):
        step = next(steps)
        stamp = 1000 + step / 10
        node.publish("/tf", link("odom", "base", stamp, step / 5))
        if source == topic:
            node.publish(topic, odometry(stamp, step / 5))
        node.send(frames[step % 2], stamp=stamp)
        time.sleep(0.1)
        statuses = [status for message in drain(node.diagnostics) for status in message.status]
        return ("motion", source) in [(value.key, value.value) for status in statuses for value in status.values]

    def subscribed():
        subscribers = rosgraph.Master("/tests").getSystemState()[1]
        names = {name for name, nodes in subscribers if f"{node.namespace}/validator_node" in nodes}
        return names & {"/tf", "/tf_static", topic}

    until(lambda: drives_with("tf"), "the motion from tf")
    until(lambda: drives_with(topic), "the motion from the topic")
    assert len(subscribed()) == 3
    node.configure(monitor_mode="off", correct_motion=False)
    until(lambda: not subscribed(), "the subscriptions to end")


@pytest.mark.parametrize("lag_s", [0.0, 0.03])
def test_in_a_turn_the_coloured_cloud_has_its_colours_from_the_right_pixels(launch, run, tmp_path, lag_s):
    rig = replace(TURNING, time_offset_s=lag_s)
    v, u = np.indices(rig.size[::-1])
    coded = np.dstack([u % 256, v % 256, u // 256 + 16 * (v // 256)]).astype(np.uint8)  # Each pixel says where it is.
    frames = [replace(frame, image=coded + 0) for frame in rig.frames(7, 0.1, 1.1)]
    write_bag(tmp_path / "turn.bag", frames, None, rig.trajectory(2.0))
    write_calibration(tmp_path / "turn.yaml", rig.calibration)
    node = launch(
        "image_topic:=/camera/image_raw", "cloud_topic:=/cloudpoints", calibration=tmp_path / "turn.yaml"
    ).ready()
    node.configure(monitor_mode="off", time_offset=lag_s, fine_time_offset=0.0)
    clouds, frame = node.listen("validator/colored_cloud", PointCloud2), frames[5]
    run("rosbag", "play", "--loop", tmp_path / "turn.bag")

    def corrected_cloud():
        cloud = clouds.get(timeout=30)
        infos = [json.loads(info.data) for info in drain(node.infos)]
        return (
            abs(cloud.header.stamp.to_sec() - frame.stamp) < 1e-3 and infos and infos[-1]["motion_corrected"] and cloud
        )

    rows = np.frombuffer(until(corrected_cloud).data, np.float32).reshape(-1, 4)
    blue, green, red = np.ascontiguousarray(rows[:, 3]).view(np.uint8).reshape(-1, 4).T[:3].astype(int)
    pixel = (green + 256 * (red // 16)) * rig.size[0] + blue + 256 * (red % 16)
    assert misplacement_px(rig, frame, rows[:, :3], pixel).max() < 1.5
