import json
import math
import re
from pathlib import Path

import numpy as np

import lcc_validator
from lcc_validator.io.json_text import json_bytes, json_text


def test_what_is_not_finite_becomes_null():
    value = {"NaN": [math.nan, (math.inf, -math.inf)], "std": np.float64("nan"), "text": "Infinity", "error": 0.1}
    assert json_text(value) == '{"NaN": [null, [null, null]], "std": null, "text": "Infinity", "error": 0.1}'
    assert json.loads(json_bytes(value)) == json.loads(json_text(value))


def test_a_file_keeps_its_layout():
    assert json_bytes({"a": (1, "\xe9")}) == b'{\n  "a": [\n    1,\n    "\\u00e9"\n  ]\n}\n'


def test_no_other_module_writes_json():
    sources = Path(lcc_validator.__file__).parent.rglob("*.py")
    writers = [path.name for path in sources if re.search(r"json\.dumps?\(|from json import", path.read_text())]
    assert writers == ["json_text.py"]
