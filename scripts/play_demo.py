"""play_demo.py BAG [KNOCKED_BAG] [save:=PICTURE] [NAME:=VALUE ...] is what scripts/demo runs."""

import sys
from pathlib import Path

from lcc_validator.exits import exit_code_of
from lcc_validator.ros.demo import main

bags = [Path(word) for word in sys.argv[1:] if ":=" not in word]
given = dict(word.split(":=", 1) for word in sys.argv[1:] if ":=" in word)
picture = Path(given.pop("save")) if "save" in given else None
sys.exit(exit_code_of("demo", lambda: main(bags, picture, [f"{name}:={value}" for name, value in given.items()])))
