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

from lcc_validator.errors import EXIT_BAD_INPUT, InputError
from lcc_validator.io.output_kinds import COMMENT_BY_SUFFIX, Seal
from lcc_validator.io.outputs import UNMARKED, Outputs
from lcc_validator.io.pictures import IMAGE_SUFFIXES, picture_bytes
from lcc_validator.settings import STARTUP_PARAMETERS

_WINDOW_PX = (1280, 900)
_ESCAPE = 27
_LOOK_UP_S = 0.2
# By this overlay the panel's rate and time have settled.
_SAVED_FRAME = 10


def main() -> int:
    """Run until the window is closed or ROS shuts down."""
    rospy.init_node("validator_viewer")
    try:
        if target := rospy.get_param("~save", ""):
            _save(_pictures(), Path(target))
        else:
            _show(_pictures())
    except InputError as error:
        rospy.logfatal("%s", error)
        return EXIT_BAD_INPUT
    return 0


def _topic() -> str:
    return str(rospy.get_param("validator_node/fused_topic", STARTUP_PARAMETERS["fused_topic"].default))


def _pictures() -> Iterator[np.ndarray | None]:
    """Each overlay, and None now and then while there is none."""
    inbox: deque[Image] = deque(maxlen=1)
    # The node sets its parameters as it starts, so the topic is looked up until it delivers.
    subscribers: dict[str, rospy.Subscriber] = {}
    while not inbox and not rospy.is_shutdown():
        if (topic := _topic()) not in subscribers:
            subscribers[topic] = rospy.Subscriber(topic, Image, inbox.append, queue_size=1, buff_size=1 << 26)
        time.sleep(_LOOK_UP_S)
    bridge = CvBridge()
    while not rospy.is_shutdown():
        yield bridge.imgmsg_to_cv2(inbox.pop()) if inbox else None
        time.sleep(0.005)


def _save(pictures: Iterator[np.ndarray | None], target: Path) -> None:
    suffix = target.suffix.lower()
    if suffix not in IMAGE_SUFFIXES:
        raise InputError(f"{target}: the name of a picture ends in one of {', '.join(IMAGE_SUFFIXES)}")
    seal = Seal("the viewer of lcc_validator", COMMENT_BY_SUFFIX[suffix]) if suffix in COMMENT_BY_SUFFIX else None
    with Outputs(make_folders=False) as outputs:
        outputs.claim(target, seal.kind if seal else UNMARKED)
        for picture in islice((each for each in pictures if each is not None), _SAVED_FRAME - 1, _SAVED_FRAME):
            content = picture_bytes(suffix, picture)
            outputs.write(target, seal.on(content) if seal else content)


def _show(pictures: Iterator[np.ndarray | None]) -> None:
    window = ""
    for picture in pictures:
        if picture is not None:
            if not window:
                window = _topic()
                cv2.namedWindow(window, cv2.WINDOW_NORMAL | cv2.WINDOW_KEEPRATIO | cv2.WINDOW_GUI_NORMAL)
                size = np.array(picture.shape[1::-1])
                cv2.resizeWindow(window, *(size * min(_WINDOW_PX / size)).astype(int).tolist())
            cv2.imshow(window, picture)
        if window and (cv2.waitKey(1) == _ESCAPE or cv2.getWindowProperty(window, cv2.WND_PROP_VISIBLE) == 0):
            return
