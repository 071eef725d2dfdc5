import json

import pytest

from lcc_validator.cli.main import main
from support.results import validate, write_blank


def test_data_that_show_nothing_are_inconclusive(tmp_path):
    out = tmp_path / "out"
    assert main(["falsify", str(write_blank(tmp_path / "set")), "--report", str(out)]) == 4
    content = json.loads((out / "falsification.json").read_text())
    assert content["verdict"] == "inconclusive" and content["declared"] == {"yaw": 5, "x": 0.25}
    validate([content["candidate"], content["known_bad"]])
    assert "made wrong on purpose" in (out / "known_bad/index.html").read_text("utf-8")
    assert main(["verify", str(out)]) == 0

    assert main(["check", str(tmp_path / "set"), "--report", str(out / "known_bad")]) == 4
    assert main(["verify", str(out)]) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kitti_scenes", "kitti_drive"])
def test_on_kitti_the_known_bad_fails_on_yaw_and_x(shared_data, tmp_path, name):
    code = main(["falsify", str(shared_data / name), "--clock-is-exact", "--json", str(tmp_path / "out.json")])
    axes = json.loads((tmp_path / "out.json").read_text())["known_bad"]["axes"]
    assert [name for name, axis in axes.items() if axis["status"] == "fail"] == ["yaw", "x"]
    # The drive's reference is itself a few centimetres off, so it need not pass.
    assert code in ((0,) if name == "kitti_scenes" else (0, 4))
