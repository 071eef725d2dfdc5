"""play_demo.py BAG [NAME:=VALUE ...] becomes the roslaunch of demo.launch for that bag."""

import os
import sys
from pathlib import Path

from lcc_validator.exits import exit_code_of
from lcc_validator.ros.playback import launch_command

bag, *arguments = sys.argv[1:]
sys.exit(exit_code_of("demo", lambda: os.execvp("roslaunch", launch_command("demo.launch", Path(bag), arguments))))
