"""Real nodes on a real master, seen from the outside. Import this only in tests marked `ros`."""

import itertools
import json
import os
import queue
import signal
import subprocess
import time

import numpy as np
import rospy
from diagnostic_msgs.msg import DiagnosticArray
from dynamic_reconfigure.client import Client
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

PATIENCE_S = 30
_NAMES = (f"/robot{number}" for number in itertools.count())
_STAMPS = itertools.count(1000, 10)


def until(condition, what="the condition", seconds=PATIENCE_S):
    """The first true result of a function."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


class Process:
    """A command in a workspace's environment, with its output in a file."""

    def __init__(self, setup, command, folder, **environment):
        self._log = folder / f"{time.monotonic_ns()}.log"
        with open(self._log, "w") as log:
            self.popen = subprocess.Popen(
                ["bash", "-c", 'source "$0" --; exec "$@"', setup, *map(str, command)],
                env={**os.environ, "PYTHONUNBUFFERED": "1", **environment},
                stdout=log,
                stderr=subprocess.STDOUT,
                cwd=folder,
                start_new_session=True,
            )

    @property
    def log(self):
        return self._log.read_text()

    def says(self, text):
        until(lambda: text in self.log or self.popen.poll() is not None, f"{text!r} in {self._log}")
        assert text in self.log, self.log

    def stop(self):
        if self.popen.poll() is None:
            self.popen.send_signal(signal.SIGINT)
            try:
                self.popen.wait(PATIENCE_S)
            except subprocess.TimeoutExpired:
                os.killpg(self.popen.pid, signal.SIGKILL)
                raise


class Validator(Process):
    """validator.launch in a namespace of its own, with the sensors' side of its topics."""

    def __init__(self, setup, folder, *arguments, launch="validator.launch", **environment):
        self.namespace, self._topics = next(_NAMES), []
        given = {argument.split(":=")[0] for argument in arguments}
        defaults = {"gui": "false", "image_topic": "image", "cloud_topic": "cloud"}
        arguments = (*arguments, *(f"{name}:={value}" for name, value in defaults.items() if name not in given))
        self.pictures = self.listen("validator/fused_image", Image)
        self.infos = self.listen("validator/validation_info", String)
        self.diagnostics = self.listen("diagnostics", DiagnosticArray)
        self._publishers, self._client = {}, None
        command = ["roslaunch", "lcc_validator", launch, *arguments]
        super().__init__(setup, command, folder, ROS_NAMESPACE=self.namespace, **environment)

    def listen(self, topic, kind):
        inbox = queue.Queue()
        inbox.subscriber = rospy.Subscriber(f"{self.namespace}/{topic}", kind, inbox.put, buff_size=1 << 24)
        self._topics.append(inbox.subscriber)
        return inbox

    def ready(self):
        until(lambda: self.diagnostics.qsize() or self.popen.poll() is not None, "the node")
        assert self.popen.poll() is None, self.log
        until(lambda: all(box.subscriber.get_num_connections() for box in (self.pictures, self.infos)))
        return self

    def publish(self, topic, message, latch=False):
        if topic not in self._publishers:
            name = topic if topic.startswith("/") else f"{self.namespace}/{topic}"
            publisher = self._publishers[topic] = rospy.Publisher(name, type(message), queue_size=4, latch=latch)
            self._topics.append(publisher)
            until(publisher.get_num_connections, f"a subscriber to {topic}")
        self._publishers[topic].publish(message)

    def send(self, frame, stamp=None, cloud_lag_s=0.0):
        stamp = next(_STAMPS) if stamp is None else stamp
        self.publish("cloud", cloud_message(frame.cloud, stamp - cloud_lag_s))
        self.publish("image", image_message(frame.image, stamp))
        return stamp

    def answer(self, stamp):
        """The picture and the JSON for the image of this stamp."""
        while abs((picture := self.pictures.get(timeout=PATIENCE_S)).header.stamp.to_sec() - stamp) > 1e-6:
            pass
        while abs((info := json.loads(self.infos.get(timeout=PATIENCE_S).data))["timestamp"] - stamp) > 1e-6:
            pass
        assert (picture.encoding, picture.header.frame_id) == ("bgr8", "camera")
        return np.frombuffer(picture.data, np.uint8).reshape(picture.height, picture.width, 3), info

    def show(self, frame, **kwargs):
        time.sleep(0.04)  # to stay under the default render rate
        return self.answer(self.send(frame, **kwargs))

    def configure(self, **changes):
        self._client = self._client or Client(f"{self.namespace}/validator_node", timeout=PATIENCE_S)
        return self._client.update_configuration(changes)

    def call(self, service):
        return rospy.ServiceProxy(f"{self.namespace}/validator_node/{service}", Trigger)()

    def status(self, containing="", index=0):
        """The next diagnostic status from now on whose message holds this text."""
        drain(self.diagnostics)
        end = time.monotonic() + PATIENCE_S
        while containing not in (status := self.diagnostics.get(timeout=PATIENCE_S).status[index]).message:
            assert time.monotonic() < end, f"diagnostics say {status.message!r}"
        return status

    def stop(self):
        for topic in self._topics:
            topic.unregister()
        if self._client:
            self._client.close()
        super().stop()


def drain(inbox):
    return [inbox.get() for _ in range(inbox.qsize())]


def header(stamp, frame_id):
    return Header(0, rospy.Time.from_sec(stamp), frame_id)


def image_message(image, stamp):
    height, width = image.shape[:2]
    return Image(header(stamp, "camera"), height, width, "bgr8", False, 3 * width, image.tobytes())


def cloud_message(cloud, stamp):
    rows = np.column_stack([cloud.xyz, cloud.intensity]).astype(np.float32)
    names = ("x", "y", "z", "intensity")
    fields = [PointField(name, 4 * index, PointField.FLOAT32, 1) for index, name in enumerate(names)]
    return PointCloud2(header(stamp, "lidar"), 1, len(rows), fields, False, 16, rows.nbytes, rows.tobytes(), False)


class _CustomMsg(rospy.AnyMsg):
    """A Livox cloud, with no driver installed."""

    _type, _md5sum = "livox_ros_driver2/CustomMsg", "e4d6829bdfe657cb6c21a746c86b21a6"

    def serialize(self, buff):
        self.header.serialize(buff)
        buff.write(self._buff)


def livox_message(cloud, stamp):
    points = np.zeros(len(cloud), [("offset", "<u4"), ("xyz", "<f4", 3), ("rest", "u1", 3)])
    points["xyz"], message = cloud.xyz, _CustomMsg()
    message.header = header(stamp, "lidar")
    message._buff = np.uint32([0, 0, len(points), 0, len(points)]).tobytes() + points.tobytes()
    return message
