"""ROS as the host of live/."""

from __future__ import annotations

from typing import Callable

import rospy

from lcc_validator.ros.parameters import FILE_TIME_OFFSET


class RosHost:
    """A `live.host.Host` for a process that has joined ROS."""

    @property
    def name(self) -> str:
        return rospy.get_name()

    @property
    def shutting_down(self) -> bool:
        return rospy.core.is_shutdown_requested()

    def debug(self, text: str) -> None:
        rospy.logdebug("%s", text)

    def info(self, text: str) -> None:
        rospy.loginfo("%s", text)

    def warn(self, text: str) -> None:
        rospy.logwarn("%s", text)

    def parameter(self, name: str) -> str:
        return str(rospy.get_param(f"~{name}", ""))

    def keep_file_time_offset(self, offset_s: float) -> None:
        rospy.set_param(f"~{FILE_TIME_OFFSET}", offset_s)

    def published_topics(self) -> list[tuple[str, str]]:
        return rospy.get_published_topics()

    def subscribe(self, topic: str, receive: Callable[[str, bytes], None]) -> Callable[[], None]:
        subscriber = rospy.Subscriber(
            topic, rospy.AnyMsg, lambda raw: receive(raw._connection_header["type"], raw._buff)
        )
        return subscriber.unregister
