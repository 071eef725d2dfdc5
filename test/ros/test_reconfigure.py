"""A real dynamic_reconfigure client changes every parameter, and each has its effect."""

import json
import time
from dataclasses import asdict

import cv2
import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage

from lcc_validator.geometry.pose import AXES
from lcc_validator.settings import PARAMETERS, Settings
from support.live import Validator, drain, image_message, until

pytestmark = pytest.mark.ros

BARE = {"show_statistics": False, "show_depth_colorbar": False, "monitor_mode": "off"}
PILED = {"enable_accumulation": True, "accumulation_time_sec": 10.0}

# The parameter's new value, the settings under which it shows, and what it must do to the picture or a JSON key.
EFFECTS = {
    "point_size": (6, {}, "picture"),
    "point_opacity": (0.5, {}, "picture"),
    "points_shown": ("edges", {}, "picture"),
    "show_inset": (True, {}, "picture"),
    **{f"fine_{axis}": (0.1, {}, "dots") for axis in AXES},
    "color_by": ("intensity", {}, "picture"),
    "min_depth": (4.0, {}, "picture"),
    "max_depth": (15.0, {}, "picture"),
    "max_intensity": (20.0, {"color_by": "intensity"}, "picture"),
    "show_statistics": (True, {}, "picture"),
    "show_edge_overlay": (True, {}, "picture"),
    "show_depth_colorbar": (True, {}, "picture"),
    "filter_by_distance": (False, {"max_distance": 10.0}, "more total_points"),
    "min_distance": (10.0, {}, "less total_points"),
    "max_distance": (10.0, {}, "less max_depth"),
    "remove_hidden_points": (True, {"nudge_y": 1.0}, "less valid_projections"),
    "enable_downsampling": (True, {"max_points": 10_000}, "less total_points"),
    "max_points": (10_000, {"enable_downsampling": True}, "less total_points"),
    "enable_accumulation": (True, {}, "more total_points"),
    "accumulation_time_sec": (0.01, PILED, "less total_points"),
    "accumulation_frames": (2, PILED, "less total_points"),
    "accumulation_max_points": (60_000, PILED, "less total_points"),
    "enable_metrics": (False, {}, "less edge_overlap_score"),
    "edge_threshold": (150, {}, "less edge_overlap_score"),
    "edge_distance_threshold": (15.0, {}, "more edge_overlap_score"),
    "min_points_for_nmi": (100_000, {}, "less normalized_mutual_info"),
    "metrics_compute_interval": (50, {}, "less scored"),
    "image_is_rectified": ("true", {}, "picture"),
    **{f"nudge_{axis}": (0.5, {}, "dots") for axis in AXES},
}
TESTED_BY_NAME = "sync_mode sync_slop time_offset latest_pair_time_threshold image_mask backend".split()  # noqa: SIM905
TESTED_BY_NAME += ["render_rate_hz", "projection_cache_ttl_sec", "jpeg_quality"]
TESTED_BY_NAME += ["scale_points", "correct_motion", "fine_time_offset"]  # In test/overlay and test_odometry.py.
TESTED_WITH_THE_MONITOR = {name for name, item in PARAMETERS.items() if item.group in ("Monitor", "Verdict")}


@pytest.fixture(scope="module")
def shared_node(workspace, calibration_file, tmp_path_factory):
    setup, folder = workspace / "devel" / "setup.bash", tmp_path_factory.mktemp("node")
    validator = Validator(setup, folder, f"calibration_file:={calibration_file}")
    yield validator.ready()
    validator.stop()


@pytest.fixture
def node(shared_node):
    shared_node.configure(reset_to_defaults=True, zero_nudge=True)
    return shared_node


def after_three(node, scene):
    """The answer to the last of three frames 0.05 s apart, so that there is something to accumulate."""
    first = node.send(scene)
    node.answer(first)
    return [node.show(scene, stamp=first + step) for step in (0.05, 0.1)][-1]


def test_no_parameter_is_left_out():
    assert {*EFFECTS, *TESTED_BY_NAME, *TESTED_WITH_THE_MONITOR} == set(PARAMETERS)


@pytest.mark.parametrize("name", EFFECTS)
def test_effect(node, scene, name):
    value, needs, effect = EFFECTS[name]
    node.configure(**BARE, **needs, render_rate_hz=240.0)
    picture, info = after_three(node, scene)
    assert np.array_equal(picture, after_three(node, scene)[0])

    assert node.configure(**{name: value})[name] == value

    new_picture, new_info = after_three(node, scene)
    if effect == "picture":
        assert not np.array_equal(new_picture, picture)
    elif effect == "dots":
        assert not np.array_equal(new_picture[100:], picture[100:])
        assert new_info["nudge"][name.partition("_")[2]] == value and info["nudge"] is None
    else:
        way, key = effect.split()
        assert new_info[key] > info[key] if way == "more" else new_info[key] < info[key]


@pytest.mark.parametrize(
    "change", [{"sync_mode": "latest"}, {"sync_mode": "latest_pair"}, {"sync_slop": 0.6}, {"time_offset": -0.5}]
)
def test_stamps_half_a_second_apart_pair_only_once_a_setting_allows_it(node, scene, change):
    node.show(scene)
    unpaired = node.send(scene, cloud_lag_s=0.5)
    time.sleep(0.4)
    assert unpaired not in [json.loads(message.data)["timestamp"] for message in drain(node.infos)]
    node.configure(**change, render_rate_hz=240.0)
    _, info = node.show(scene, cloud_lag_s=0.5)
    assert info["timestamp"] - info["cloud_timestamp"] >= 0.5


def test_latest_pair_time_threshold(node, scene):
    node.configure(sync_mode="latest", latest_pair_time_threshold=0.05)
    stamp = node.send(scene)
    time.sleep(0.2)
    node.publish("image", image_message(scene.image, stamp + 1))
    node.says("more than latest_pair_time_threshold")


@pytest.mark.parametrize("life_s", [0.0, 10.0])
def test_projection_cache_ttl_sec(node, scene, life_s):
    node.configure(sync_mode="latest", projection_cache_ttl_sec=life_s, render_rate_hz=240.0)
    stamp = node.show(scene)[1]["timestamp"]
    for step in (1, 2):
        time.sleep(0.1)
        node.publish("image", image_message(scene.image, stamp + step))
    assert node.answer(stamp + 2)[1]["projection_reused"] == bool(life_s)


def test_render_rate_hz_drops_frames_and_delays_none(node, scene):
    node.configure(render_rate_hz=1.0)
    node.show(scene)
    start = time.monotonic()
    for _ in range(10):
        node.send(scene)
        time.sleep(0.03)
    time.sleep(0.3)
    assert len(drain(node.infos)) <= 2 + (time.monotonic() - start)
    time.sleep(1.1)
    assert drain(node.infos) == []


def test_image_mask(node, scene, tmp_path):
    before = node.show(scene)[1]["valid_projections"]
    assert node.configure(image_mask=str(tmp_path / "mask.png"))["image_mask"] == ""
    node.says(f"is refused: {tmp_path / 'mask.png'}")
    cv2.imwrite(str(tmp_path / "mask.png"), np.tile(np.repeat(np.uint8([0, 255]), 320), (480, 1)))
    node.configure(image_mask=str(tmp_path / "mask.png"))
    assert 0.3 < node.show(scene)[1]["valid_projections"] / before < 0.7


def test_backend(node, scene):
    said = node.log.count(": using NumPy\n")
    node.configure(backend="numpy")
    assert node.show(scene)[1]["backend"] == "numpy"
    assert node.log.count(": using NumPy\n") == said + 1


def test_jpeg_quality_and_the_compressed_topic(node, scene):
    inbox = node.listen("validator/fused_image/compressed", CompressedImage)
    until(inbox.subscriber.get_num_connections)
    sizes = []
    for quality in (95, 20):
        node.configure(jpeg_quality=quality)
        picture, info = node.show(scene)
        while (message := inbox.get(timeout=10)).header.stamp.to_sec() != info["timestamp"]:
            pass
        assert cv2.absdiff(cv2.imdecode(np.frombuffer(message.data, np.uint8), 1), picture).mean() < 25
        sizes.append(len(message.data))
    inbox.subscriber.unregister()
    assert sizes[0] > 2 * sizes[1]


def test_reset_to_defaults(node):
    node.configure(**{name: value for name, (value, _, _) in EFFECTS.items() if "distance" not in name})
    config = node.configure(reset_to_defaults=True)
    assert config["nudge_yaw"] == 0.5 and config["fine_x"] == 0.1, "an unsaved nudge is work"
    config = node.configure(zero_nudge=True)
    assert {name: config[name] for name in PARAMETERS} == asdict(Settings())
    assert config["reset_to_defaults"] is False
    assert set(config["groups"]["groups"]) == {item.group for item in PARAMETERS.values()} - {"Nudge"} | {"Reset"}


@pytest.mark.parametrize(
    ("name", "value", "outcome", "line"),
    [
        ("point_size", 500, 16, "point_size = 500 is clamped to 16"),
        ("sync_mode", "exact", "approximate", "sync_mode = 'exact' is refused"),
        ("nudge_x", float("nan"), 0.0, "nudge_x = nan is refused"),
        ("min_depth", 50.0, 0.5, "min_depth = 50 with max_depth = 50 is refused"),
    ],
)
def test_clamped_and_refused_changes_are_logged(node, name, value, outcome, line):
    assert node.configure(**{name: value})[name] == outcome
    node.says(line)


def test_a_paused_bags_last_frame_follows_the_sliders(node, rig):
    stamp = node.show(rig.frame(0.1))[1]["timestamp"]
    node.configure(nudge_yaw=2.0)
    assert node.answer(stamp)[1]["nudge"]["yaw"] == 2.0
    assert node.status("nudged: yaw +2 deg").level == 1
