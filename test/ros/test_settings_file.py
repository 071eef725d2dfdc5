"""Settings as people type them, and as dynparam and rqt_reconfigure save them."""

from pathlib import Path

import pytest
import rospy
import yaml
from dynamic_reconfigure.client import Client
from sensor_msgs.msg import Image

from lcc_validator.io.calibration_file import read_calibration
from lcc_validator.settings import PARAMETERS
from support.live import PATIENCE_S, until

pytestmark = pytest.mark.ros

TUNING = {"point_size": 7, "color_by": "intensity", "time_offset": 1e-05, "monitor_mode": "off", "show_verdict": False}


@pytest.fixture
def launch_with(launch, tmp_path):
    def start(text, *arguments):
        (tmp_path / "mine.yaml").write_text(text, "utf-8")
        return launch(f"settings_file:={tmp_path / 'mine.yaml'}", *arguments)

    return start


def values(config, names=PARAMETERS):
    return {name: config[name] for name in names}


def test_a_client_can_send_back_its_own_configuration(launch):
    node = launch().ready()
    client = Client(f"{node.namespace}/validator_node", timeout=PATIENCE_S)
    config = client.get_configuration(PATIENCE_S)
    assert config["groups"]["groups"]
    assert values(client.update_configuration({**config, "point_size": 5})) == {**values(config), "point_size": 5}
    client.close()
    assert "Traceback" not in node.log and "ERROR" not in node.log


def test_a_dump_is_loaded_live_and_at_launch(launch, launch_with, run, tmp_path):
    node = launch().ready()
    tuned = values(node.configure(**TUNING))

    def dynparam(verb):
        command = run(
            "rosrun", "dynamic_reconfigure", "dynparam", verb, f"{node.namespace}/validator_node", "dump.yaml"
        )
        assert command.popen.wait(PATIENCE_S) == 0, command.log

    dynparam("dump")
    node.configure(reset_to_defaults=True)
    dynparam("load")
    assert values(node.configure()) == tuned

    second = launch_with((tmp_path / "dump.yaml").read_text()).ready()
    assert values(second.configure()) == tuned and "is ignored" not in second.log


def test_the_panels_dump_starts_without_its_nudge(launch, launch_with):
    dump = yaml.dump(launch().ready().configure(nudge_yaw=1.0, **TUNING))  # as rqt_reconfigure saves it
    node = launch_with(dump).ready()
    assert values(node.configure(), [*TUNING, "nudge_yaw"]) == {**TUNING, "nudge_yaw": 0}
    node.says("nudge_yaw is not applied")


def test_values_are_read_as_people_type_them(launch_with):
    text = '\ufefftime_offset: 3e-2\r\nmax_depth: "20"\ncolor_by: INTENSITY\nmonitor_mode: off\nmax_points: 1e5\n'
    text += "point_size: 99\nimage_is_rectified: true\nsync_mode: latest\npoint_sise: 1\nshow_statistics: No\n"
    text += "fused_topic: $(env ROS_NAMESPACE)/picture\nsave_directory: $(find lcc_validator)/config\n"
    node = launch_with(text, "sync_mode:=latest_pair")
    until(node.diagnostics.qsize, "the node")
    expected = {"time_offset": 0.03, "max_depth": 20.0, "color_by": "intensity", "monitor_mode": "off"}
    expected.update(max_points=100_000, point_size=16, image_is_rectified="true", sync_mode="latest_pair")
    assert values(node.configure(), [*expected, "show_statistics"]) == {**expected, "show_statistics": False}
    for line in ("is clamped", "taken as rectified", "point_sise is no parameter"):
        node.says(line)
    until(node.listen("picture", Image).subscriber.get_num_connections)
    assert Path(rospy.get_param(f"{node.namespace}/validator_node/save_directory"), "settings.yaml").exists()


@pytest.mark.parametrize("line", ["time_offset: 0,03", "sync_mode: exact", "min_depth: 50"])
def test_a_value_that_cannot_be_read_stops_the_launch_with_its_name(launch_with, line):
    node = launch_with(line)
    node.popen.wait(PATIENCE_S)
    (fatal,) = [each for each in node.log.splitlines() if "FATAL" in each]
    assert line.partition(":")[0] in fatal and "Traceback" not in node.log


def test_a_calibrations_time_offset_is_applied_saved_and_reloaded(launch, calibration_file, scene, tmp_path):
    (tmp_path / "late.yaml").write_text(calibration_file.read_text() + "time_offset: -0.5\n")
    node = launch(calibration=tmp_path / "late.yaml").ready()
    node.says("-0.5 s is added to image stamps")
    assert node.configure(reset_to_defaults=True)["time_offset"] == -0.5
    info = node.show(scene, cloud_lag_s=0.5)[1]
    assert info["timestamp"] - info["cloud_timestamp"] == pytest.approx(0.5)
    assert read_calibration(node.call("save_calibration").message).time_offset_s == -0.5

    rospy.set_param(f"{node.namespace}/validator_node/calibration_file", str(calibration_file))
    assert node.call("reload_calibration").success and node.configure(reset_to_defaults=True)["time_offset"] == 0
