"""Sensor messages in each driver's layout, built and serialised by rosbags for ROS 1 or ROS 2."""

from functools import lru_cache

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from lcc_validator.geometry.pose import to_quaternion
from lcc_validator.io.ros1_wire import parse, read_message
from lcc_validator.io.ros2_wire import CdrCursor

EPOCH_S = 1_700_000_000.0
DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}
_XYZ = "x:f4@0 y:f4@4 z:f4@8 "
# Fields, point step, and the time field's value for (stamp, seconds after it).
DRIVERS = {
    "velodyne": (_XYZ + "intensity:f4@12 ring:u2@16 time:f4@18", 22, lambda stamp, t: t),
    "velodyne_1.5": (_XYZ + "intensity:f4@16 ring:u2@20", 32, None),
    "ouster": (
        _XYZ + "intensity:f4@16 t:u4@20 reflectivity:u2@24 ring:u2@26 ambient:u2@28 range:u4@32",
        48,
        lambda stamp, t: np.round(t * 1e9),
    ),
    "hesai": (_XYZ + "intensity:f4@12 ring:u2@16 timestamp:f8@18", 26, lambda stamp, t: stamp + t),
    "robosense": (_XYZ + "intensity:f4@12", 16, None),
    "robosense_xyzirt": (_XYZ + "intensity:f4@12 ring:u2@16 timestamp:f8@18", 26, lambda stamp, t: stamp + t),
    "livox_1": (_XYZ + "intensity:f4@12 tag:u1@16 line:u1@17", 18, None),
    "livox_2": (_XYZ + "intensity:f4@12 tag:u1@16 line:u1@17 timestamp:f8@18", 26, lambda stamp, t: (stamp + t) * 1e9),
}
LIVOX_PACKAGES = ("livox_ros_driver", "livox_ros_driver2")
LIVOX_POINT = "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\nuint8 reflectivity\nuint8 tag\nuint8 line\n"
LIVOX_MESSAGE = (
    "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 lidar_id\nuint8[3] rsvd\nCustomPoint[] points\n"
)


def point_type(fields, step, order="<"):
    """The dtype of `name:type@offset ...`."""
    names, kinds, offsets = zip(*(field.replace("@", ":").split(":") for field in fields.split()))
    formats, offsets = [order + kind for kind in kinds], [int(offset) for offset in offsets]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": step})


def driver_points(driver, xyz, stamp, time_s=None, intensity=None):
    """Records as the driver fills them."""
    fields, step, clock = DRIVERS[driver]
    points = np.zeros(len(xyz), point_type(fields, step))
    time_s = np.linspace(0, 0.1, len(xyz)) if time_s is None else time_s
    points["x"], points["y"], points["z"] = xyz.T
    points["intensity"] = np.arange(len(xyz)) % 256 if intensity is None else intensity
    for name in points.dtype.names:
        if name in ("ring", "line"):
            points[name] = np.arange(len(xyz)) % 4
        elif name in ("time", "t", "timestamp"):
            points[name] = clock(stamp, np.asarray(time_s, float))
    return points


@lru_cache(maxsize=None)
def typestore(ros):
    store = get_typestore(Stores.ROS1_NOETIC if ros == 1 else Stores.ROS2_HUMBLE)
    definitions = {"velodyne_msgs/msg/VelodyneScan": "std_msgs/Header header"}
    if "tf2_msgs/msg/TFMessage" not in store.types:
        definitions["tf2_msgs/msg/TFMessage"] = "geometry_msgs/TransformStamped[] transforms"
    for package in LIVOX_PACKAGES:
        definitions.update({f"{package}/msg/CustomPoint": LIVOX_POINT, f"{package}/msg/CustomMsg": LIVOX_MESSAGE})
    types = {}
    for name, text in definitions.items():
        types.update(get_types_from_msg(text, name))
    store.register(types)
    return store


class Messages:
    """Makes the messages of one ROS version."""

    def __init__(self, ros=1):
        self.ros, self.store = ros, typestore(ros)

    def make(self, name, *values):
        return self.store.types[name.replace("/", "/msg/")](*values)

    def serialised(self, message):
        serialise = self.store.serialize_ros1 if self.ros == 1 else self.store.serialize_cdr
        return bytes(serialise(message, message.__msgtype__))

    def parsed(self, message):
        """The message after a trip over the wire into our records."""
        name, data = message.__msgtype__.replace("/msg/", "/"), self.serialised(message)
        return parse(name, data) if self.ros == 1 else read_message(name, CdrCursor(data))

    def header(self, stamp, frame):
        time = self.make("builtin_interfaces/Time", *divmod(round(float(stamp) * 1e6) * 1000, 10**9))
        return self.make("std_msgs/Header", *([7] if self.ros == 1 else []), time, frame)

    def image(self, pixels, encoding="bgr8", stamp=EPOCH_S, frame="optical", padding=0, height=None):
        rows = np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8)
        rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
        size, big = (height or len(pixels), pixels.shape[1]), int(pixels.dtype.byteorder == ">")
        header = self.header(stamp, frame)
        return self.make("sensor_msgs/Image", header, *size, encoding, big, rows.shape[1], rows.ravel())

    def compressed(self, data, described, stamp=EPOCH_S, frame="optical"):
        data = np.frombuffer(bytes(data), np.uint8)
        return self.make("sensor_msgs/CompressedImage", self.header(stamp, frame), described, data)

    def cloud(self, points, stamp=EPOCH_S, frame="lidar", height=1, padding=0):
        kinds = points.dtype.fields
        fields = [
            self.make("sensor_msgs/PointField", name, kinds[name][1], DATATYPES[kinds[name][0].str[1:]], 1)
            for name in points.dtype.names
        ]
        width, step = len(points) // height, points.itemsize
        rows = np.pad(points.view(np.uint8).reshape(height, width * step), ((0, 0), (0, padding)))
        big = any(kind.byteorder == ">" for kind, *_ in kinds.values())
        layout = (height, width, fields, big, step, rows.shape[1])
        return self.make("sensor_msgs/PointCloud2", self.header(stamp, frame), *layout, rows.ravel(), False)

    def livox(self, xyz, stamp=EPOCH_S, frame="lidar", package="livox_ros_driver2"):
        points = [
            self.make(f"{package}/CustomPoint", n * 10**8 // len(xyz), *point, n % 256, 16, n % 4)
            for n, point in enumerate(xyz.tolist())
        ]
        values = (round(float(stamp) * 1e6) * 1000, len(points), 0, np.zeros(3, np.uint8), points)
        return self.make(f"{package}/CustomMsg", self.header(stamp, frame), *values)

    def camera_info(self, K, size, D=(0,) * 5, P=None, stamp=EPOCH_S, frame="optical", binning=0, roi=(0, 0, 0, 0)):
        """`roi` is x, y, height, width."""
        P = np.column_stack([K, np.zeros(3)]) if P is None else P
        matrices = (np.ravel(values).astype(float) for values in (D, K, np.eye(3), P))
        region = self.make("sensor_msgs/RegionOfInterest", *roi, False)
        header = self.header(stamp, frame)
        return self.make(
            "sensor_msgs/CameraInfo", header, *size[::-1], "plumb_bob", *matrices, binning, binning, region
        )

    def tf(self, parent, child, pose, stamp=EPOCH_S):
        shift, turn = self.make("geometry_msgs/Vector3", *pose[:3, 3]), self._quaternion(pose)
        transform = self.make("geometry_msgs/Transform", shift, turn)
        stamped = self.make("geometry_msgs/TransformStamped", self.header(stamp, parent), child, transform)
        return self.make("tf2_msgs/TFMessage", [stamped])

    def odometry(self, parent, child, pose, stamp):
        place = self.make("geometry_msgs/Pose", self.make("geometry_msgs/Point", *pose[:3, 3]), self._quaternion(pose))
        still = self.make("geometry_msgs/Twist", *[self.make("geometry_msgs/Vector3", 0.0, 0.0, 0.0)] * 2)
        state = (
            self.make("geometry_msgs/PoseWithCovariance", place, np.zeros(36)),
            self.make("geometry_msgs/TwistWithCovariance", still, np.zeros(36)),
        )
        return self.make("nav_msgs/Odometry", self.header(stamp, parent), child, *state)

    def _quaternion(self, pose):
        return self.make("geometry_msgs/Quaternion", *to_quaternion(pose))
