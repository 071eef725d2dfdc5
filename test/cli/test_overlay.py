import json

import cv2
import numpy as np
import pytest

from lcc_validator.cli.main import main
from lcc_validator.io.cloud_files import read_cloud
from support.bags import CLOUD, IMAGE, picture, points, rig, sensors, write_bag, write_set
from support.browser import seen_by
from support.messages import DRIVERS, LIVOX_PACKAGES, Messages

CUES = ("timestamp", "total_points", "valid_projections", "edge_overlap_score", "normalized_mutual_info", "mean_depth")
LAYOUTS = [*DRIVERS, *LIVOX_PACKAGES]


def overlay(*arguments):
    return main(["overlay", *map(str, arguments), "--backend", "numpy"])


def cues(data, *flags):
    target = data.with_name(f"{data.name}.json")
    assert overlay(data, "--json", target, *flags) == 0
    return np.array([[info[key] for key in CUES] for info in json.loads(target.read_text())])


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def data(tmp_path):
    return write_set(tmp_path / "set", 3)


@pytest.fixture
def expected(data):
    table = cues(data)
    assert table.shape == (3, 6) and (table[:, 2] > 100).all() and (table[:, 3:] > 0).all()
    return pytest.approx(table, rel=0, abs=1e-6)


@pytest.mark.parametrize("driver", LAYOUTS)
@pytest.mark.parametrize(
    ("ros", "storage"), [(1, ""), (2, "sqlite3"), pytest.param(2, "mcap", marks=pytest.mark.readers)]
)
def test_a_bag_gives_the_cues_of_the_folder(tmp_path, expected, ros, storage, driver):
    messages = Messages(ros)
    events = rig(messages) + sensors(messages, 3, driver=driver)
    assert cues(write_bag(tmp_path / "a.bag", messages, events, storage)) == expected


@pytest.mark.ros
@pytest.mark.parametrize("driver", LAYOUTS)
def test_a_bag_of_the_real_rosbag_gives_the_cues_of_the_folder(tmp_path, expected, driver):
    import genpy
    import genpy.dynamic
    import rosbag

    messages, compression = Messages(), ("none", "bz2", "lz4")[LAYOUTS.index(driver) % 3]
    with rosbag.Bag(str(tmp_path / "a.bag"), "w", compression) as bag:
        for at, topic, message in rig(messages) + sensors(messages, 3, driver=driver):
            name = message.__msgtype__.replace("/msg/", "/")
            kind = genpy.dynamic.generate_dynamic(name, messages.store.generate_msgdef(message.__msgtype__)[0])[name]
            assert topic != CLOUD or driver in DRIVERS or kind._md5sum == "e4d6829bdfe657cb6c21a746c86b21a6"
            bag.write(topic, kind().deserialize(messages.serialised(message)), genpy.Time.from_sec(at))
    assert cues(tmp_path / "a.bag") == expected


def test_compressed_images_give_the_same_cues(tmp_path, expected):
    messages = Messages()
    events = rig(messages) + sensors(messages, 3)[::2]
    for number, (at, _, _) in enumerate(sensors(messages, 3)[1::2]):
        png = cv2.imencode(".png", picture(number))[1]
        events.append((at, f"{IMAGE}/compressed", messages.compressed(png, "bgr8; png compressed bgr8", at)))
    assert cues(write_bag(tmp_path / "a.bag", messages, events)) == expected


def test_pictures_and_coloured_clouds(data, tmp_path, capsys):
    out = tmp_path / "new/out"
    assert overlay(data, "--output", out, "--cloud-output", out, "--every", 2, "--json", out / "cues.json") == 0
    names = ["000000.ply", "000000.png", "000002.ply", "000002.png", "cues.json"]
    assert sorted(path.name for path in out.iterdir()) == names and not list(tmp_path.rglob(".lcc*"))
    drawn = cv2.imread(str(out / "000002.png"))
    assert drawn.shape == picture(2).shape and (drawn != picture(2)).mean() > 0.1
    seen = read_cloud(out / "000002.ply").xyz
    assert len(seen) > 20 and set(map(tuple, seen)) < set(map(tuple, points(2)))
    assert "2 pairs of images (raw) and clouds" in capsys.readouterr().out
    assert overlay(data, "--output", out, "--image-format", "jpg", "--cloud-output", out, "--cloud-format", "pcd") == 0
    assert (out / "000001.jpg").exists() and np.array_equal(read_cloud(out / "000002.pcd").xyz, seen)


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.mkv", "a.MOV"])
def test_a_video_plays_at_the_sensors_rate(data, tmp_path, name):
    assert overlay(data, "--output", tmp_path / name) == 0
    video = cv2.VideoCapture(str(tmp_path / name))
    assert video.get(cv2.CAP_PROP_FPS) == pytest.approx(10)
    assert [video.read()[0] for _ in range(4)] == [True, True, True, False]


def test_an_mp4_plays_in_a_browser(data, tmp_path):
    assert overlay(data, "--output", tmp_path / "a.mp4") == 0
    probe = """<video src="a.mp4" onerror="this.nextSibling.textContent = 0"
        onloadeddata="this.nextSibling.textContent = this.videoWidth"></video><pre></pre>"""
    assert seen_by(probe, tmp_path) == 96


def test_a_mask_hides_points(data, tmp_path):
    cv2.imwrite(str(tmp_path / "mask.png"), np.uint8(np.indices((64, 96))[0] < 32) * 255)
    share = cues(data, "--image-mask", tmp_path / "mask.png")[:, 2] / cues(data)[:, 2]
    assert ((share > 0.3) & (share < 0.7)).all()


def test_one_bad_frame_is_skipped_and_counted(data, capsys):
    cv2.imwrite(str(data / "images/000000.png"), picture(0)[:32, :48])
    assert len(cues(data)) == 2
    assert "skipped 1 frame: " in capsys.readouterr().err


def test_images_of_another_size_are_refused_with_both_sizes_and_no_output(data, tmp_path, capsys):
    for path in data.glob("images/*"):
        cv2.imwrite(str(path), picture(0)[:32, :48])
    before = contents(tmp_path)
    assert overlay(data, "--output", tmp_path / "out/a.mp4", "--json", tmp_path / "a.json") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "set: the image is 48x32 but the calibration is for 96x64" in line and contents(tmp_path) == before


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "nothing to write"),
        ("--output set/images", "the recording's own frames"),
        ("--cloud-output set/images/../clouds", "the recording's own frames"),
        ("--json set/calibration.yaml", "it is an input"),
        ("--json set/times.txt", "it is an input"),
        ("--json set", "it is a folder"),
        ("--output set/times.txt", "cannot be written"),
        ("--output out --json out", "a path of its own"),
        ("--output out.png", "a folder, or a video"),
        ("--output out.mp4 --fps 0", "--fps must lie between"),
        ("--output out --start nan", "--start must be"),
        ("--output out --calibration none.yaml", "none.yaml: No such file"),
    ],
)
def test_bad_usage_changes_nothing(data, tmp_path, monkeypatch, capsys, flags, cause):
    monkeypatch.chdir(tmp_path)
    before = contents(tmp_path)
    assert overlay("set", *flags.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and contents(tmp_path) == before
