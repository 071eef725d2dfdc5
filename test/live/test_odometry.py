"""From the bytes of tf and odometry to the LiDAR's poses around a frame."""

import numpy as np
import pytest

from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.pose import from_vector
from lcc_validator.live.monitor import Monitor
from lcc_validator.live.odometry import Odometry
from lcc_validator.live.pose_inbox import MAX_LINKS, PoseInbox
from lcc_validator.live.solver import Solver
from lcc_validator.settings import Settings
from support.hosts import FakeHost
from support.messages import EPOCH_S, Messages
from support.results import BLANK

ODOMETRY = "nav_msgs/Odometry"
# The LiDAR looks to the left, so the robot's forward is its -y.
T_BASE_LIDAR = from_vector([0, 0, 90, 1, 0, 2])


class Robot:
    """It drives straight on, and publishes to whatever an inbox has subscribed to."""

    def __init__(self, topics=("/odom",), **parameters):
        self.host, self.messages = FakeHost(**parameters), Messages(1)
        self.host.topics = [(topic, ODOMETRY) for topic in topics]
        self.inbox, self.odometry = PoseInbox(self.host), Odometry()
        self.inbox.listen(True, now=0)
        self.publish("/tf_static", self.messages.tf("base", "lidar", T_BASE_LIDAR))

    def publish(self, topic, message):
        if topic in self.host.receivers:
            self.host.receivers[topic](message.__msgtype__.replace("/msg/", "/"), self.messages.serialised(message))

    def drive(self, topic, speed_m_s, start_s=0.0, end_s=1.0, child="base", parent="odom"):
        make = self.messages.tf if topic == "/tf" else self.messages.odometry
        for at in np.arange(start_s, end_s + 0.01, 0.05):
            self.publish(topic, make(parent, child, from_vector([0, 0, 0, speed_m_s * at, 0, 0]), EPOCH_S + at))

    def motion(self, at=0.5):
        return self.odometry.around(self.inbox.take(), "lidar", EPOCH_S + at)

    def reading(self, at=0.5):
        """The origin, and the forward speed."""
        trajectory, origin, _ = self.motion(at)
        return origin, trajectory and round(-trajectory.twist_at(EPOCH_S + at).linear_m_s[1], 3)


@pytest.mark.parametrize(
    ("wanted", "topics", "origin", "speed_m_s"),
    [
        ("", ["/odom"], "/odom", 2),
        ("", [], "tf", 3),
        ("", ["/odom", "/vio"], "tf; odometry_topic can name one of /odom, /vio", 3),
        ("/vio", ["/odom", "/vio"], "/vio", 4),
        ("tf", ["/odom"], "tf", 3),
        ("/typo", ["/odom"], "the scans; no message on /typo", None),
        ("None", ["/odom"], "the scans; odometry_topic is none", None),
    ],
)
def test_the_source_is_chosen_and_never_mixed_with_another(wanted, topics, origin, speed_m_s):
    robot = Robot(topics, odometry_topic=wanted)
    robot.drive("/odom", 2)
    robot.drive("/tf", 3)
    robot.drive("/vio", 4, parent="world")
    assert robot.reading() == (origin, speed_m_s)


def test_a_topic_is_tied_to_the_lidar_by_a_fixed_link_on_tf():
    robot = Robot()
    robot.drive("/tf", 3)
    robot.drive("/tf", 0, parent="base", child="footprint")
    robot.drive("/odom", 2, child="footprint")
    assert robot.reading() == ("/odom", 2)


@pytest.mark.parametrize(
    ("how", "cause"), [({"child": "wheels"}, "does not tie"), ({"start_s": -99, "end_s": -98}, "another clock")]
)
def test_a_topic_that_cannot_serve_gives_way_to_tf_or_the_scans(how, cause):
    robot = Robot()
    robot.drive("/odom", 2, **how)
    trajectory, origin, late = robot.motion()
    assert (trajectory, late) == (None, False) and origin.startswith("the scans; ") and cause in origin
    robot.drive("/tf", 3)
    assert robot.reading() == (origin.replace("the scans", "tf"), 3)


def test_poses_that_lag_are_worth_waiting_for():
    robot = Robot()
    robot.drive("/odom", 2)
    assert [robot.motion(at).late for at in (1.05, 1.3, 2.0)] == [False, True, False]
    robot.drive("/odom", 2, 1.05, 1.4)
    assert robot.reading(1.3) == ("/odom", 2)


def test_subscriptions_follow_the_monitor_and_the_published_topics():
    robot = Robot(topics=[])
    assert set(robot.host.receivers) == {"/tf", "/tf_static"}
    robot.host.topics = [("/odom", ODOMETRY), ("/imu", "sensor_msgs/Imu")]
    robot.inbox.listen(True, now=3)
    assert set(robot.host.receivers) == {"/tf", "/tf_static", "/odom"}
    robot.inbox.listen(False, now=6)
    assert not robot.host.receivers and not Robot(odometry_topic="none").host.receivers


@pytest.mark.parametrize("topic", ["/odom", "/tf"])
def test_poses_from_before_the_clock_went_back_are_not_used(topic):
    robot = Robot()
    robot.drive(topic, 2, 0, 2)
    assert robot.reading()[1] == 2
    robot.drive(topic, 5, 0, 1)
    assert (robot.reading()[1], robot.reading(1.8)[1]) == (5, None)

    robot.drive(topic, 5, 1.05, 2)
    robot.inbox.clear()
    assert robot.reading()[1] is robot.reading(1.8)[1] is None
    robot.drive(topic, 1, 0, 1)
    assert robot.reading()[1] == 1


def test_memory_is_bounded():
    robot = Robot()
    robot.drive("/odom", 2, 0, 10)
    assert np.ptp(robot.motion(10).trajectory.stamps) == pytest.approx(4, abs=0.06)

    for size_bytes, count in ((100, 10_000), (100_000, 100)):
        for _ in range(count):
            robot.host.receivers["/tf"]("tf2_msgs/TFMessage", bytes(size_bytes))
        kept = robot.inbox.take().tf
        assert len(kept) <= 4000 and 0 < sum(map(len, kept)) <= 4 << 20

    one_stamp = robot.messages.serialised(robot.messages.odometry("odom", "base", np.eye(4), EPOCH_S + 10))
    named = robot.messages.serialised(robot.messages.tf("map", "NNNN", np.eye(4)))
    for lap in range(8):
        for number in range(1000 * lap, 1000 * lap + 1000):
            robot.host.receivers["/tf"]("tf2_msgs/TFMessage", named.replace(b"NNNN", b"%04d" % number))
        robot.motion()
        assert len(robot.odometry._tf) <= 2 * MAX_LINKS + 1000
    for _ in range(2):
        for _ in range(3000):
            robot.host.receivers["/odom"](ODOMETRY, one_stamp)
        robot.motion()
    assert len(robot.odometry._poses._links["odom", "base"].samples) == 8 * 4000


def test_damaged_messages_and_other_types_cost_no_frame():
    robot = Robot(odometry_topic="/odom")
    robot.publish("/odom", robot.messages.tf("odom", "base", np.eye(4)))
    assert robot.reading() == (f"the scans; the type of /odom is tf2_msgs/TFMessage, not {ODOMETRY}", None)

    robot = Robot()
    for receive in robot.host.receivers.values():
        receive(ODOMETRY, b"\xff" * 40)
    robot.drive("/odom", 2)
    assert robot.reading() == ("/odom", 2)
    broken = T_BASE_LIDAR.copy()
    broken[0, 3] = np.nan
    robot.publish("/tf_static", robot.messages.tf("base", "lidar", broken))
    origin, speed_m_s = robot.reading()
    assert speed_m_s is None and "not a finite number" in origin


def test_the_solver_gives_a_frame_the_recorded_motion(monkeypatch):
    robot, solver, taken = Robot(), Solver(), []
    monkeypatch.setattr(Monitor, "add", lambda self, frame, time_s: taken.append(frame))
    robot.drive("/odom", 2)
    frame = BLANK.frame()
    cloud = Cloud(frame.cloud.xyz, stamp=EPOCH_S + 0.5, frame_id="lidar")

    solver.reset(BLANK.calibration, Settings(), None)
    motion = solver.motion(robot.inbox.take(), cloud.frame_id, cloud.stamp)
    solver.add(frame.image, cloud.stamp, [cloud], 0, 0.0, motion.trajectory)

    np.testing.assert_allclose(taken[0].twist.linear_m_s, [0, -2, 0], atol=1e-3)
