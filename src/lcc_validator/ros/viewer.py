"""`viewer`: shows the overlay in a window or, given `~save`, keeps the newest one in a picture file."""

from __future__ import annotations

import time
from collections import deque
from pathlib import Path

import cv2
import rospy
from cv_bridge import CvBridge
from sensor_msgs.msg import Image

from lcc_validator.io.atomic import atomic_path
from lcc_validator.settings import STARTUP_PARAMETERS

_WINDOW_PX = 1280


def main() -> int:
    """Run until the window is closed or ROS shuts down."""
    rospy.init_node("validator_viewer")
    topic = rospy.get_param("validator_node/fused_topic", STARTUP_PARAMETERS["fused_topic"].default)
    target = rospy.get_param("~save", "")
    inbox: deque[Image] = deque(maxlen=1)
    rospy.Subscriber(topic, Image, inbox.append, queue_size=1, buff_size=1 << 26)
    bridge, opened = CvBridge(), False
    while not rospy.is_shutdown():
        if opened and cv2.waitKey(1) and cv2.getWindowProperty(topic, cv2.WND_PROP_VISIBLE) == 0:
            break
        if not inbox:
            time.sleep(0.01)
            continue
        picture = bridge.imgmsg_to_cv2(inbox.pop())
        if target:
            with atomic_path(Path(target)) as scratch:
                cv2.imwrite(str(scratch), picture)
            continue
        if not opened:
            cv2.namedWindow(topic, cv2.WINDOW_NORMAL | cv2.WINDOW_KEEPRATIO)
            cv2.resizeWindow(topic, _WINDOW_PX, _WINDOW_PX * picture.shape[0] // picture.shape[1])
            opened = True
        cv2.imshow(topic, picture)
    return 0
