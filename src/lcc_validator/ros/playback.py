"""Playing a bag through the node on a master of its own, so that it reaches no robot."""

from __future__ import annotations

import os
import socket
from pathlib import Path
from typing import Sequence

import rosbag

from lcc_validator.errors import InputError, blaming
from lcc_validator.io.recordings import bag_topics


def launch_command(launch_file: str, bag: Path, arguments: Sequence[str]) -> list[str]:
    """The roslaunch command for a bag, with the topics that the arguments leave open found by their types."""
    given = dict(argument.partition(":=")[::2] for argument in arguments)
    with blaming(bag):
        try:
            with rosbag.Bag(str(bag)) as opened:
                types = {topic: about.msg_type for topic, about in opened.get_type_and_topic_info().topics.items()}
        except (rosbag.ROSBagException, ValueError) as error:
            raise InputError(f"no bag that rosbag can play ({error})") from error
        try:
            given["image_topic"] = bag_topics.image_topic(types, given.get("image_topic", ""))
            given["cloud_topic"] = bag_topics.cloud_topic(types, given.get("cloud_topic", ""))
        except InputError as error:
            message = str(error).replace("--image-topic", "image_topic:=").replace("--cloud-topic", "cloud_topic:=")
            raise InputError(message) from error
    values = [f"{name}:={value}" for name, value in {**given, "bag": bag.resolve()}.items()]
    return ["roslaunch", "-p", str(use_private_master()), "lcc_validator", launch_file, *values]


def use_private_master() -> int:
    """Point this process's environment at a free port on loopback, and return the port."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    os.environ.update(ROS_MASTER_URI=f"http://127.0.0.1:{port}", ROS_IP="127.0.0.1", ROS_HOSTNAME="127.0.0.1")
    os.environ.pop("ROS_NAMESPACE", None)
    return port
