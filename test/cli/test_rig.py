"""Every camera of a bag in one command."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from lcc_validator.cli.main import main
from lcc_validator.geometry.pose import angle_and_distance, from_vector, pose_error
from lcc_validator.io.calibrations.frame_files import read_frame_file
from lcc_validator.io.recordings.bag_topics import all_pairs, pair_names
from lcc_validator.io.recordings.base import Selection
from support import bags
from support.messages import Messages
from support.needs import lacking

pytestmark = pytest.mark.readers

CAMERAS = [f"/{name}/image_raw" for name in ("front", "left", "right")]
TURNED = from_vector([0.5, 0.7, -0.5, 0, 0, 0])


def lcc(command):
    return main(command.split())


def result():
    return json.loads(Path("out.json").read_text())


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    bag = tmp_path_factory.mktemp("drive") / "rig.bag"
    assert lcc(f"simulate {bag} --cameras 3 --motion turns --frames 8 --period 0.6 --size 800x450") == 0
    return bag


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    bag = tmp_path_factory.mktemp("tiny") / "rig.bag"
    assert lcc(f"simulate {bag} --cameras 3 --scene room --lidar spin16 --size 64x36 --frames 1") == 0
    return bag


def with_turned(urdf, child):
    file = read_frame_file(urdf)
    pose = next(link.T_parent_child for link in file.links if link.child == child)
    Path("wrong.urdf").write_bytes(file.with_poses({child: pose @ TURNED}))


@pytest.mark.slow
@pytest.mark.parametrize(("child", "sensor"), [("left_link", CAMERAS[1]), ("lidar", "/cloudpoints")])
def test_the_sensor_that_moved_is_named_and_its_one_line_mended(drive, child, sensor, capsys):
    with_turned(drive.with_suffix(".urdf"), child)
    assert lcc(f"refine {drive} --calibration wrong.urdf --output new.urdf --json out.json") == 0
    assert [each["sensor"] for each in result()["moved"]] == [sensor] and result()["verdict"] == "fail"
    assert [link["child"] for link in result()["links"]] == [child]
    assert f"base_link to {child} ({child}_joint) becomes" in capsys.readouterr().out
    lines = (Path(name).read_text().splitlines() for name in ("wrong.urdf", "new.urdf"))
    assert sum(old != new for old, new in zip(*lines)) == 1
    new, true = (read_frame_file(path).tree() for path in (Path("new.urdf"), drive.with_suffix(".urdf")))
    for camera in ("front_optical", "left_optical", "right_optical"):
        assert (
            angle_and_distance(pose_error(*(tree.lookup(camera, "lidar") for tree in (new, true)))) < (0.1, 0.02)
        ).all()
    assert lcc(f"check {drive} --calibration new.urdf") == 0
    if not shutil.which("check_urdf"):
        lacking("ROS's URDF parser is not installed")
    subprocess.run(["check_urdf", "new.urdf"], check=True, capture_output=True)


@pytest.mark.slow
def test_one_table_one_verdict_and_one_report(drive, capsys):
    with_turned(drive.with_suffix(".urdf"), "left_link")
    assert lcc(f"check {drive} --calibration wrong.urdf --json out.json --report report") == 1
    assert {name: own["verdict"] for name, own in result()["cameras"].items()} == dict(
        zip(CAMERAS, ("pass", "fail", "pass"))
    )
    printed = capsys.readouterr().out
    assert printed.endswith("FAIL: the calibration is wrong for /left/image_raw\n")
    assert printed.count("the bag's tf differs from") == 1
    assert "A camera has moved" in Path("report/index.html").read_text()
    assert 'href="index.html"' in Path("report/left_image_raw_index.html").read_text()
    assert lcc("verify report") == 0


@pytest.mark.slow
def test_from_tf_the_link_that_exists_is_saved():
    knock = "--knock-at -1 --knock 0 0 2 0 0 0 --knocked left"
    assert lcc(f"simulate rig.bag --cameras 2 --frames 5 --period 0.8 --size 640x360 {knock}") == 0
    assert lcc("refine rig.bag --image-topic /left/image_raw --output new.yaml") in (0, 3)
    (link,) = read_frame_file(Path("new_tf.launch")).links
    old = read_frame_file(Path("rig.urdf")).tree().lookup("base_link", "left_link")
    assert (link.parent, link.child) == ("base_link", "left_link") and Path("new.yaml").exists()
    assert angle_and_distance(pose_error(link.T_parent_child, old))[0] == pytest.approx(2, abs=0.2)


def test_a_second_run_replaces_a_rigs_files_and_a_batch_takes_a_rig(tiny):
    for _ in range(2):
        assert lcc(f"check {tiny} --json out.json --report report --junit out.xml --csv out.csv") == 4
    assert list(result()["cameras"]) == CAMERAS
    assert all(camera in Path(name).read_text() for camera in CAMERAS for name in ("out.xml", "out.csv"))
    assert lcc(f"check {tiny} --batch --report fleet") == 4 and lcc("verify fleet") == 0


def test_a_camera_that_cannot_serve_does_not_stop_the_others():
    events = [event for topic in ("/a/image", "/b/image") for event in bags.sensors(Messages(1), image_topic=topic)]
    events = [*{(at, topic): (at, topic, message) for at, topic, message in events}.values()]
    info, *links = bags.rig(Messages(1))
    other_size = Messages(1).camera_info(bags.K, (10, 10))
    bags.write_bag(
        Path("two.bag"),
        Messages(1),
        [*events, *links, (info[0], "/a/camera_info", info[2]), (info[0], "/b/camera_info", other_size)],
    )
    assert lcc("check two.bag --json out.json") == 2
    assert [own["verdict"] for own in result()["cameras"].values()] == ["inconclusive", "error"]


def test_what_is_for_one_camera_is_not_held_against_the_others(tiny, capsys):
    assert lcc(f"convert {tiny} --image-topic {CAMERAS[1]} --to lcc --output left.yaml") == 0
    assert lcc(f"check {tiny} --calibration left.yaml") == 2
    assert "left.yaml is for one; choose one with --image-topic" in capsys.readouterr().err
    assert lcc(f"refine {tiny} --output new.yaml --joint wheel") == lcc(f"refine {tiny} --output new.urdf") == 2


def test_each_camera_gets_its_overlays(tiny):
    assert lcc(f"overlay {tiny} --output out --json cues.json --image-topic {CAMERAS[0]},{CAMERAS[2]}") == 0
    assert sorted(map(str, Path().rglob("*.*"))) == [
        *(f"cues_{name}_image_raw.json" for name in ("front", "right")),
        *(f"out/{name}_image_raw/000000.png" for name in ("front", "right")),
    ]


def test_diff_and_convert_take_a_bag_or_a_urdf(tiny, capsys):
    urdf = tiny.with_suffix(".urdf")
    with_turned(urdf, "left_link")
    for other in (tiny, urdf):
        assert lcc(f"diff wrong.urdf {other} --json out.json") == 0
        turns = [own["rotation_deg"] for own in result()["cameras"].values()]
        assert np.allclose(turns, [0, 0.995, 0], atol=1e-3)
    assert lcc(f"convert {tiny} --image-topic {CAMERAS[1]} --to lcc --output left.yaml") == 0
    assert lcc("convert left.yaml --to robot --robot wrong.urdf --camera left --output new.urdf") == 0
    assert lcc("diff left.yaml new.urdf --camera left --json out.json") == 0 and result()["rotation_deg"] < 1e-3
    capsys.readouterr()
    assert lcc(f"convert left.yaml --to tf --robot {tiny} --image-topic {CAMERAS[1]}") == 0
    assert capsys.readouterr().out.endswith(" base_link left_link\n")


def test_a_camera_counts_once_however_many_topics_it_has():
    images = ["/a/image_raw/compressed", "/a/image_rect_color", "/b/image_rect", "/b/depth/image_raw", "/cam0", "/cam1"]
    types = {**dict.fromkeys(images, "sensor_msgs/Image"), "/top": "sensor_msgs/PointCloud2"}
    assert list(pair_names(all_pairs(types, Selection()))) == [images[0], images[2], "/cam0", "/cam1"]
    both = all_pairs({**types, "/low": "sensor_msgs/PointCloud2"}, Selection(image_topic="/cam0"))
    assert list(pair_names(both)) == ["/cam0 + /low", "/cam0 + /top"]
