"""A node beside the validator, in a process of its own so that it can be killed or frozen: a sensor or a viewer.

Each line of JSON on its standard input changes its state. It prints a line when it is up, and ends with its input.
"""

import json
import os
import pickle
import sys
import threading
import time

import rospy


def sense(topic, state):
    """Publish on a beat of the wall clock, which the other sensor shares."""
    with open(state["messages"], "rb") as file:
        variants = pickle.load(file)[topic]
    publisher = rospy.Publisher(topic, type(variants["plain"][0]), queue_size=1, tcp_nodelay=True)
    os.write(1, b"\n")
    while not rospy.is_shutdown():
        beat = int(time.time() * state["rate_hz"]) + 1
        due_s = beat / state["rate_hz"]
        time.sleep(max(due_s - time.time(), 0))
        messages = variants.get(state["variant"], variants["plain"])
        message = messages[beat % len(messages)]
        message.header.stamp = rospy.Time.from_sec(due_s + state["clock_s"])
        publisher.publish(message)


def view():
    seen = threading.Event()
    for topic in ("fused_image/compressed", "colored_cloud", "validation_info", "verdict"):
        rospy.Subscriber(f"validator/{topic}", rospy.AnyMsg)
    rospy.Subscriber("diagnostics", rospy.AnyMsg)
    rospy.Subscriber("validator/fused_image", rospy.AnyMsg, lambda _: seen.set())
    seen.wait()
    os.write(1, b"\n")
    rospy.spin()


def follow(state):
    for line in sys.stdin:
        state.update(json.loads(line))
    os._exit(0)


if __name__ == "__main__":
    role, state = sys.argv[1], json.loads(sys.stdin.readline())
    threading.Thread(target=follow, args=(state,), daemon=True).start()
    rospy.init_node(role, disable_rosout=True)
    view() if role == "viewer" else sense(role, state)
