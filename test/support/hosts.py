"""Stand-ins for ROS, for the tests of live/."""

import threading

from lcc_validator.frames.pairing import Message, Pairer
from lcc_validator.frames.repeats import CAMERA, LIDAR
from lcc_validator.io.calibration_file import write_calibration
from lcc_validator.io.calibrations.assembly import Sensor
from lcc_validator.io.calibrations.tf_tree import TfTree
from lcc_validator.live.host import RunningRig
from lcc_validator.live.rig import Rig
from lcc_validator.settings import Settings
from support.results import BLANK


class FakeHost:
    name, shutting_down = "/validator_node", False

    def __init__(self, **parameters):
        self.parameters, self.topics, self.warnings = parameters, [], []
        self.receivers = {}

    def debug(self, text):
        pass

    info = debug

    def warn(self, text):
        self.warnings.append(text)

    def parameter(self, name):
        return str(self.parameters.get(name, ""))

    def keep_file_time_offset(self, offset_s):
        pass

    def published_topics(self):
        return self.topics

    def subscribe(self, topic, receive):
        self.receivers[topic] = receive
        return lambda: self.receivers.pop(topic)


class FakeInputs:
    image_topic, cloud_topic = "/image", "/cloud"

    def __init__(self, **settings):
        self.topics = {CAMERA: self.image_topic, LIDAR: self.cloud_topic}
        self.pairer, self.lock = Pairer(Settings(**settings)), threading.Condition()

    def send(self, stamp, arrival, frame=None, image_lead_s=0.0, image_version=None):
        """An image and a cloud arrive together; gives the pairs that come of it."""
        image = Message(stamp + image_lead_s, arrival, lambda: frame.image, version=image_version)
        return self.pairer.add_image(image) + self.pairer.add_cloud(Message(stamp, arrival, lambda: frame.cloud))


class SilentRobot(RunningRig):
    """It publishes neither CameraInfo nor tf."""

    def __init__(self):
        super().__init__(Sensor(FakeInputs.image_topic, ""), Sensor(FakeInputs.cloud_topic, ""))

    def camera_info(self, camera):
        return None

    def tree(self, *, moving):
        return TfTree(history=False)

    def rest(self):
        pass


def rig_and_host(folder):
    """A node's rig, loaded from a calibration file in this folder."""
    write_calibration(folder / "calibration.yaml", BLANK.calibration)
    host = FakeHost(calibration_file=folder / "calibration.yaml")
    return Rig(SilentRobot(), Settings(), host), host
