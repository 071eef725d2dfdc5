"""`viewer`: shows the overlay in a window or, given `~save`, writes one to that file and exits."""

from __future__ import annotations

import time
from collections import deque
from itertools import islice
from pathlib import Path
from typing import Iterator

import cv2
import numpy as np
import rospy
from cv_bridge import CvBridge
from sensor_msgs.msg import Image

from lcc_validator.io.atomic import atomic_path
from lcc_validator.settings import STARTUP_PARAMETERS

_WINDOW_PX = 1280
_ESCAPE = 27
# By this overlay the panel's rate and time have settled.
_SAVED_FRAME = 10


def main() -> int:
    """Run until the window is closed or ROS shuts down."""
    rospy.init_node("validator_viewer")
    topic = rospy.get_param("validator_node/fused_topic", STARTUP_PARAMETERS["fused_topic"].default)
    target = rospy.get_param("~save", "")
    inbox: deque[Image] = deque(maxlen=1)
    rospy.Subscriber(topic, Image, inbox.append, queue_size=1, buff_size=1 << 26)
    pictures = _pictures(inbox)
    if target:
        _save(pictures, Path(target))
    else:
        _show(pictures, topic)
    return 0


def _pictures(inbox: deque[Image]) -> Iterator[np.ndarray | None]:
    """Each overlay, and None now and then while there is none."""
    bridge = CvBridge()
    while not rospy.is_shutdown():
        yield bridge.imgmsg_to_cv2(inbox.pop()) if inbox else None
        time.sleep(0.005)


def _save(pictures: Iterator[np.ndarray | None], target: Path) -> None:
    for picture in islice((picture for picture in pictures if picture is not None), _SAVED_FRAME - 1, _SAVED_FRAME):
        with atomic_path(target) as scratch:
            cv2.imwrite(str(scratch), picture)


def _show(pictures: Iterator[np.ndarray | None], window: str) -> None:
    opened = False
    for picture in pictures:
        if picture is not None:
            if not opened:
                cv2.namedWindow(window, cv2.WINDOW_NORMAL | cv2.WINDOW_KEEPRATIO)
                cv2.resizeWindow(window, _WINDOW_PX, _WINDOW_PX * picture.shape[0] // picture.shape[1])
                opened = True
            cv2.imshow(window, picture)
        if opened and (cv2.waitKey(1) == _ESCAPE or cv2.getWindowProperty(window, cv2.WND_PROP_VISIBLE) == 0):
            return
