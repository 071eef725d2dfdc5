"""bag_topics.py BAG [NAME:=VALUE ...] prints the topic arguments for roslaunch that the given ones leave open."""

import sys

import rosbag

from lcc_validator.io.ros1_wire import CLOUD_TYPES, IMAGE_TYPES

path, *given = sys.argv[1:]
try:
    with rosbag.Bag(path) as bag:
        topics = bag.get_type_and_topic_info().topics
except (rosbag.ROSBagException, OSError) as error:
    sys.exit(f"{path}: {error}")

for name, types in (("image_topic", IMAGE_TYPES), ("cloud_topic", CLOUD_TYPES)):
    if not any(argument.startswith(f"{name}:=") for argument in given):
        choices = sorted(topic for topic, about in topics.items() if about.msg_type in types)
        if len(choices) != 1:
            sys.exit(f"{path}: add {name}:=TOPIC; the bag has {', '.join(choices) or 'none of that kind'}")
        print(f"{name}:={choices[0]}")
