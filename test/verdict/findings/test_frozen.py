"""A sensor that repeats its data under new stamps."""

import json
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pytest

import lcc_validator as lcc
from lcc_validator.cli.main import main
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.io.recording import open_pooled
from lcc_validator.sim.rig import Rig
from support import bags
from support.messages import LIVOX_PACKAGES, Messages
from support.verdicts import RIG, codes, drive, off_by, statuses

COUNT = 10


@lru_cache(maxsize=None)
def frozen(sensor, first, end=COUNT):
    """The drive, in which the frames from `first` up to `end` repeat the one before."""
    frames = list(drive(count=COUNT)[0])
    last = frames[first - 1]
    for index, frame in list(enumerate(frames))[first:end]:
        stale = {"image": last.image} if sensor == "camera" else {"cloud": replace(last.cloud, stamp=frame.cloud.stamp)}
        frames[index] = replace(frame, **stale)
    return frames


def bag_of(frames, folder, calibration=RIG.calibration):
    write_bag(folder / "a.bag", frames, calibration, RIG.trajectory(COUNT))
    return folder / "a.bag"


def freezes(result):
    return [finding for finding in result.to_json()["findings"] if finding["code"] == "sensor_frozen"]


@pytest.mark.parametrize(("sensor", "topic"), [("camera", "/camera/image_raw"), ("lidar", "/cloudpoints")])
def test_a_bag_that_ends_frozen_does_not_pass(tmp_path, capsys, sensor, topic):
    code = main(["check", str(bag_of(frozen(sensor, 4), tmp_path)), "--json", str(tmp_path / "a.json")])

    result = json.loads((tmp_path / "a.json").read_text())
    (finding,) = result["findings"]
    assert (code, result["evidence"]["frames"]) == (4, 4) and topic in capsys.readouterr().out
    assert (finding["code"], finding["sensor"], finding["topic"]) == ("sensor_frozen", sensor, topic)
    assert (finding["lasting"], finding["frames"], finding["at_s"]) == (True, 6, pytest.approx(2.7, abs=0.01))


@pytest.mark.slow
def test_a_folder_and_a_list_of_frames_give_the_same(tmp_path):
    frames = frozen("camera", 4)
    write_folder(tmp_path / "timed", frames, RIG.calibration)
    write_folder(tmp_path / "untimed", [replace(frame, stamp=None) for frame in frames], RIG.calibration)
    listed = lcc.check_frames(frames, RIG.calibration, twists=drive(count=COUNT)[1])
    for result in (listed, lcc.check(tmp_path / "timed"), lcc.check(tmp_path / "untimed")):
        (finding,) = freezes(result)
        assert result.verdict != "pass" and (result.evidence["frames"], finding["frames"]) == (4, 6)


@pytest.mark.slow
def test_a_freeze_hides_no_failure_and_one_that_ended_spoils_no_pass(tmp_path):
    result = lcc.check(bag_of(frozen("camera", 4), tmp_path), off_by([0, 0, 2, 0, 0, 0]))
    assert result.verdict == "fail" and codes(result) == {"sensor_frozen"}

    (tmp_path / "a.bag").unlink()
    result = lcc.check(bag_of(frozen("camera", 2, 7), tmp_path))
    assert result.verdict == "pass" and [finding["lasting"] for finding in freezes(result)] == [False]


@pytest.mark.slow
def test_a_noise_free_simulator_that_stands_still_is_told_what_to_do(tmp_path):
    rig = Rig(motion="standing", seed=4, size=(640, 480), image_noise=0, range_noise_m=0)
    first = rig.frame()
    frames = [replace(first, stamp=at, cloud=replace(first.cloud, stamp=at)) for at in 1000 + np.arange(8) / 10]
    write_bag(tmp_path / "a.bag", frames, rig.calibration)

    result = lcc.check(tmp_path / "a.bag")

    assert result.verdict == "inconclusive" and "pass" in statuses(result)
    assert [finding["sensor"] for finding in freezes(result)] == ["camera", "lidar"]
    assert all("give it noise or move the rig" in finding["message"] for finding in freezes(result))


def test_a_pooled_recording_does_not_repeat_the_one_before(tmp_path):
    with open_pooled([bags.write_set(tmp_path / name, 1) for name in "ab"]) as pool:
        assert not pool.clouds[1].repeats(pool.clouds[0])


def tiny_bag(folder, image_numbers, cloud_numbers, ros=1, driver="velodyne"):
    """At 10 Hz. Equal numbers give equal data."""
    messages = Messages(ros)
    events = bags.rig(messages)
    for index, (image, cloud) in enumerate(zip(image_numbers, cloud_numbers)):
        at, pixels = bags.EPOCH_S + index / 10, bags.picture(0)
        pixels[7, 7, 1] = image
        xyz = bags.points(cloud)
        scan = (
            messages.cloud(bags.driver_points(driver, xyz, at), at)
            if driver == "velodyne"
            else messages.livox(xyz, at, package=driver)
        )
        events += [(at, bags.CLOUD, scan), (at, bags.IMAGE, messages.image(pixels, stamp=at))]
    return bags.write_bag(folder / "a.bag", messages, events, "sqlite3" * (ros == 2))


@pytest.mark.parametrize("ros", [1, 2])
def test_a_livox_that_freezes_is_noticed_although_its_timebase_runs_on(tmp_path, ros):
    bag = tiny_bag(tmp_path, range(8), [0, 1] + [2] * 6, ros, next(iter(LIVOX_PACKAGES)))
    assert [finding["sensor"] for finding in freezes(lcc.check(bag))] == ["lidar"]


@pytest.mark.parametrize(
    ("images", "settings"),
    [
        pytest.param(range(20), {}, id="one byte differs"),
        pytest.param([n // 3 for n in range(21)], {}, id="published at three times its rate"),
        pytest.param([*range(19), 18], {}, id="one repeat at the end"),
        pytest.param([n % 2 for n in range(20)], {}, id="a loop of two"),
        pytest.param(range(20), {"sync_mode": "latest"}, id="each message in two pairs"),
    ],
)
def test_what_is_no_freeze(tmp_path, images, settings):
    bag = tiny_bag(tmp_path, images, range(len(images)))
    assert not freezes(lcc.check(bag, settings=lcc.Settings(**settings)))
