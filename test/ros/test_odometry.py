"""The running node takes its motion from the robot."""

import itertools
import time

import pytest
import rosgraph
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from tf2_msgs.msg import TFMessage

from support.live import drain, header, until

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
    node.configure(monitor_mode="off")
    until(lambda: not subscribed(), "the subscriptions to end")
