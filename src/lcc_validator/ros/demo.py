"""The demo: plays bags through the node on a master of its own, and says what the node makes of them."""

from __future__ import annotations

import json
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np
import rospy
from cv_bridge import CvBridge
from dynamic_reconfigure.client import Client
from sensor_msgs.msg import Image
from std_msgs.msg import String

from lcc_validator.errors import InputError
from lcc_validator.io.outputs import UNMARKED, write_file
from lcc_validator.io.pictures import picture_bytes
from lcc_validator.live.verdict_text import summary
from lcc_validator.ros.playback import launch_command
from lcc_validator.settings import APPLY, STARTUP_PARAMETERS

_PATIENCE_S = 90.0  # For any one step, on a slow machine.
_OWN_BAG_S = 20.0  # Somebody's own data may never give more than `inconclusive`.
_SHOWN_S = 2.0  # How long each verdict is left in sight.
_ENDING_S = 20.0


def main(bags: Sequence[Path], picture: Path | None, arguments: Sequence[str]) -> int:
    """Of two bags, the second is from after a knock. With a `picture` to save it ends; otherwise Ctrl-C ends it."""
    command = [word for word in launch_command("validator.launch", bags[0], arguments) if not word.startswith("bag:=")]
    with ExitStack() as ending:
        demo = _Demo(ending, command)
        shots = demo.tell_story(*bags) if bags[1:] else [demo.judge(bags[0])]
        if picture:
            write_file(picture, picture_bytes(picture.suffix, np.hstack(shots)), UNMARKED, force=True)
        else:
            print("Try the sliders. Ctrl-C ends the demo.", flush=True)
            demo.launch.wait()
    return 0


class _Demo:
    def __init__(self, ending: ExitStack, launch: Sequence[str]) -> None:
        self._ending = ending
        self.launch = self._started(launch)
        self._player: subprocess.Popen[bytes] | None = None
        self._report: dict[str, Any] = {"verdict": "inconclusive"}
        self._overlay: Image | None = None
        self._until(_node_is_up, "the node")
        rospy.init_node("demo", disable_signals=True, disable_rosout=True)
        ending.callback(rospy.signal_shutdown, "the demo is over")
        rospy.Subscriber(_topic("verdict_topic"), String, lambda text: self._report.update(json.loads(text.data)))
        rospy.Subscriber(_topic("fused_topic"), Image, self._take_overlay, queue_size=1, buff_size=1 << 26)

    def judge(self, bag: Path) -> np.ndarray:
        self._play(bag)
        give_up_at = time.monotonic() + _OWN_BAG_S
        return self._step("The verdict", lambda verdict: verdict != "inconclusive" or time.monotonic() > give_up_at)

    def tell_story(self, before: Path, after: Path) -> list[np.ndarray]:
        self._play(before)
        shots = [self._step("1. As calibrated", "pass".__eq__)]
        self._play(after)
        shots.append(self._step("2. The camera is knocked", "fail".__eq__))
        Client("validator_node", timeout=_PATIENCE_S).update_configuration({APPLY.name: True})
        return [*shots, self._step(f"3. After a tick on {APPLY.name}", "pass".__eq__)]

    def _step(self, title: str, reached: Callable[[str], bool]) -> np.ndarray:
        started = time.monotonic()
        self._until(lambda: reached(self._report["verdict"]) and "axes" in self._report, title)
        print(f"{title}, within {time.monotonic() - started:.1f} s: {summary(self._report)}", flush=True)
        time.sleep(_SHOWN_S)
        self._until(lambda: self._overlay is not None, "an overlay")
        return np.asarray(CvBridge().imgmsg_to_cv2(self._overlay))

    def _take_overlay(self, message: Image) -> None:
        self._overlay = message

    def _play(self, bag: Path) -> None:
        if self._player:
            _end(self._player)
        self._player = self._started(["rosbag", "play", "--quiet", "--loop", str(bag)])

    def _started(self, command: Sequence[str]) -> subprocess.Popen[bytes]:
        """Errors still show. In a session of its own it ends when it is told to, and not at the first Ctrl-C."""
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True)
        self._ending.callback(_end, process)
        return process

    def _until(self, condition: Callable[[], bool], what: str) -> None:
        give_up_at = time.monotonic() + _PATIENCE_S
        while not condition():
            if self.launch.poll() is not None or time.monotonic() > give_up_at:
                raise InputError(f"waited in vain for: {what}")
            time.sleep(0.05)


def _node_is_up() -> bool:
    try:
        return bool(rospy.has_param(f"/validator_node/{APPLY.name}"))
    except OSError:  # Nor is the master.
        return False


def _topic(parameter: str) -> str:
    return str(rospy.get_param(f"/validator_node/{parameter}", STARTUP_PARAMETERS[parameter].default))


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        process.send_signal(signal.SIGINT)
        process.wait(_ENDING_S)
