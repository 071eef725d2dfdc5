import base64
import json
import re
import shlex
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np
import pytest

from lcc_validator import job as job_module
from lcc_validator.alignment.terms.edges import EdgeTerm
from lcc_validator.cli.main import main
from lcc_validator.geometry.pose import perturbed
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.calibration_file import read_calibration
from lcc_validator.overlay.close_ups import close_ups
from lcc_validator.report.evidence import SEED, making
from lcc_validator.report.index import index_page
from lcc_validator.report.pictures import before_after
from lcc_validator.report.plots import trends
from lcc_validator.report.states import camera_states
from lcc_validator.sim.rig import Rig
from lcc_validator.verdict.result import Finding
from support.browser import chromium, seen_by
from support.results import BLANK, MARKUP, record, result, validate, write_blank
from support.verdicts import RIG, at, drive, drive_features, off_by

# A page of the test's own, which works the report as a reader would and writes down what it sees.
PROBE = """<iframe width=1200 height=800 src="index.html" onload="
  const page = contentDocument, figure = page.querySelector('.comparison'), slider = figure.querySelector('input');
  const pane = figure.querySelector('.pane'), box = pane.getBoundingClientRect();
  const clip = () => contentWindow.getComputedStyle(figure.querySelector('.shot + .shot')).clipPath;
  const clips = [clip()];
  slider.value = 20;
  slider.dispatchEvent(new Event('input'));
  clips.push(clip());
  const point = (target, kind, share) =>
    target.dispatchEvent(new PointerEvent(kind, {bubbles: true, buttons: 1, clientX: box.left + share * box.width}));
  point(pane, 'pointerdown', 0.5);
  point(pane, 'pointermove', 0.75);
  clips.push(clip());
  point(pane.nextElementSibling, 'pointermove', 1.05);
  const past = slider.value;
  point(pane, 'click', 1);
  const keys = page.activeElement === slider && slider.step !== 'any';
  const labels = [...figure.querySelectorAll('.control span')].map(label => label.textContent);
  const widths = [...page.images].map(image => image.naturalWidth), text = page.body.innerText;
  const overflow = () => page.documentElement.scrollWidth - page.documentElement.clientWidth, wide = overflow();
  this.width = 390;
  this.offsetWidth;
  const narrow = {overflow: overflow(), panes: [...page.querySelectorAll('.pane')].map(each => each.offsetWidth),
    hidden: [...page.querySelectorAll('.scrolls')].map(each => each.scrollWidth - each.clientWidth)};
  document.querySelector('pre').textContent = JSON.stringify({
    clips, text, widths, overflow: wide, past, keys, labels, narrow});
"></iframe><pre></pre>"""

# Colours on the screen, and then with the rules for paper in the place of those for the screen.
COLOURS = """<iframe src="index.html" onload="
  const page = contentDocument, style = name => contentWindow.getComputedStyle(page.querySelector(name));
  const colours = () => ({
    paper: style('body').backgroundColor, ink: style('body').color, label: style('.button').color});
  const screen = colours();
  for (const rule of page.styleSheets[0].cssRules)
    if (rule.media) rule.media.mediaText = rule.media.mediaText === 'print' ? 'all' : 'not all';
  document.querySelector('pre').textContent = JSON.stringify({screen, print: colours()});
"></iframe><pre></pre>"""
# How far the page, or any verdict or cause on it, reaches beyond the window; and the size of each verdict.
FITS = """<iframe src="index.html" onload="
  const page = contentDocument, root = page.documentElement;
  document.querySelector('pre').textContent = JSON.stringify([390, 1280].map(width => {
    this.width = width;
    this.offsetWidth;
    const boxes = name => [...page.querySelectorAll(name)].map(each => each.getBoundingClientRect());
    const right = Math.max(root.scrollWidth, ...boxes('.badge, .cause').map(box => box.right));
    return {beyond: right - root.clientWidth, badges: boxes('.badge').map(box => [box.width, box.height])};
  }));
"></iframe><pre></pre>"""


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(content.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    """The report on a calibration that is 2 degrees off, from a bag with markup in its names; and the seeds drawn."""
    folder, rig = tmp_path_factory.mktemp("failed"), Rig(size=(480, 270))
    wrong = replace(rig.calibration, T_camera_lidar=perturbed(rig.calibration.T_camera_lidar, [0, 0, 2, 0, 0, 0]))
    bag, seeds, default_rng = folder / f"{MARKUP}.bag", set(), np.random.default_rng
    write_bag(bag, rig.frames(4, 1.0), wrong, rig.trajectory(3.0), cloud_topic="/<b>points")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(np.random, "default_rng", lambda seed=None: seeds.add(seed) or default_rng(seed))
        assert main(["check", str(bag), "--report", str(folder / "out")]) == 1
    return folder / "out", seeds


def test_the_page_stands_alone_and_names_stay_text(failed):
    page = Page((failed[0] / "index.html").read_bytes())
    assert f"{MARKUP}.bag" in page.text and "/<b>points" in page.text and not page.values("onerror")
    assert all(link.startswith("data:") for link in page.values("src") + page.values("href"))
    assert sum(tag == "polyline" for tag, _ in page.tags) == 6
    validate(json.loads((failed[0] / "result.json").read_text()))


def test_the_two_pictures_of_a_close_up_differ_in_their_dots_alone(failed):
    sources = Page((failed[0] / "index.html").read_bytes()).values("src")[2:4]
    before, after = (cv2.imdecode(np.frombuffer(base64.b64decode(s.split(",")[1]), np.uint8), 1) for s in sources)
    dots = [np.ptp(picture, axis=2) > 60 for picture in (before, after)]
    assert all(0.005 < where.mean() < 0.4 for where in dots) and (dots[0] & dots[1]).sum() < 0.5 * dots[1].sum()
    assert np.median(cv2.absdiff(before, after)) <= 2


def test_close_ups_go_to_outlines_that_the_error_moves_points_across():
    """Upright outlines are kept in the left half of the image alone, and level ones in the right."""
    features = drive_features()[0]
    edges = EdgeTerm.prepare(drive_features(), at(features))
    edges = edges.select(edges.points.frame == 0)
    on_right = np.nan_to_num(edges.points.pixels(at(features))[0]) > features.camera.cx
    kept = on_right == edges.plane % 2
    features = replace(features, edges=features.edges.select(kept), edge_time_s=features.edge_time_s[kept])
    for error, right in (([0, 0, 1, 0, 0, 0], False), ([0, 1, 0, 0, 0, 0], True)):
        boxes = close_ups(features, [off_by(error), RIG.calibration], RIG.size).boxes
        assert [left + width / 2 > RIG.size[0] / 2 for left, _, width, _ in boxes] == [right, right]
    assert not close_ups(features, [off_by([0, 0, 40, 0, 0, 0]), RIG.calibration], RIG.size).boxes


def test_before_and_after_stand_side_by_side():
    frame = drive()[0][0]
    wrong, right = np.hsplit(before_after(frame, off_by([0, 0, 2, 0, 0, 0]), RIG.calibration), 2)
    sizeless = replace(RIG.calibration, camera=replace(RIG.calibration.camera, size=None))
    unchanged = np.hsplit(before_after(frame, sizeless, sizeless), 2)
    below_label = slice(100, None)
    assert np.array_equal(unchanged[0][below_label], unchanged[1][below_label])
    assert (wrong != right)[below_label].mean() > 0.02
    blank = next(iter(BLANK.frames(1)))
    assert before_after(blank, BLANK.calibration, BLANK.calibration).any()


def test_the_stated_seed_is_the_one_that_is_used(failed):
    assert failed[1] == {SEED}


@pytest.mark.slow
@pytest.mark.slow
def test_a_page_that_fails_has_a_command_that_runs_and_a_file_that_passes(failed, tmp_path, monkeypatch):
    page, _ = Page((failed[0] / "index.html").read_bytes()), monkeypatch.chdir(tmp_path)
    (link,) = (link for link in page.values("href") if link.startswith("data:"))
    Path("download.yaml").write_bytes(base64.b64decode(link.split(",")[1]))
    _, *command = shlex.split(re.search("lcc refine .*", page.text)[0])
    assert main(command) in (0, 3) and Path("refined.yaml").exists()
    assert main(["check", command[1], "--calibration", "download.yaml", "--axes", "yaw"]) == 0


def test_in_a_browser_the_slider_works_and_the_page_prints(failed, tmp_path):
    shutil.copy(failed[0] / "index.html", tmp_path)
    seen = seen_by(PROBE, tmp_path)
    assert [round(float(re.search(r"([\d.]+)%", clip)[1])) for clip in seen["clips"]] == [50, 20, 75]
    assert len(seen["widths"]) >= 12 and all(seen["widths"]) and seen["overflow"] == 0
    assert seen["past"] == "100" and seen["keys"] and seen["labels"] == ["as given", "best fit"]
    assert seen["narrow"]["overflow"] == 0 == max(seen["narrow"]["hidden"]) and min(seen["narrow"]["panes"]) > 300
    assert "The calibration is wrong" in seen["text"] and MARKUP in seen["text"]
    chromium(tmp_path, f"--print-to-pdf={tmp_path}/a.pdf", (tmp_path / "index.html").as_uri())
    assert 2 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "a.pdf").read_bytes())) <= 5


def test_a_page_follows_dark_mode_and_still_prints_black_on_white(failed, tmp_path):
    shutil.copy(failed[0] / "index.html", tmp_path)
    seen = seen_by(COLOURS, tmp_path, "--blink-settings=preferredColorScheme=0")
    paper, ink = ([int(part) for part in re.findall(r"\d+", seen["screen"][name])] for name in ("paper", "ink"))
    assert max(paper) < 50 and min(ink) > 200
    assert (seen["print"]["paper"], seen["print"]["label"]) == ("rgb(255, 255, 255)", "rgb(0, 0, 0)")


def test_a_long_name_pushes_no_verdict_or_cause_off_a_phone_or_a_desktop(tmp_path):
    name = "warehouse_north_" * 10
    records = [record(f"/{name}{day}.bag", name, f"2024-03-0{day}T00:00:00Z", yaw=day / 5) for day in (1, 2, 3)]
    (tmp_path / "index.html").write_bytes(index_page(records, camera_states(records), {**making(), "manifests": []}))
    for seen in seen_by(FITS, tmp_path):
        assert seen["beyond"] <= 1 and len(seen["badges"]) >= 4
        assert all(width > 35 and height < 30 for width, height in seen["badges"])


def test_a_correction_is_shown_and_saved_and_goes_when_its_finding_does(tmp_path, monkeypatch):
    right = replace(BLANK.calibration, T_camera_lidar=perturbed(BLANK.calibration.T_camera_lidar, [0, 0, 9, 0, 0, 0]))
    findings = [Finding("inverted_transform", MARKUP, "fail", right), Finding("poor_images", "blurred")]
    out = tmp_path / "out"
    command = ["check", str(write_blank(tmp_path / "set")), "--report", str(out)]
    with monkeypatch.context() as patch:
        patch.setattr(job_module.pipeline, "check", lambda *_, **__: result(findings=findings))
        assert main(command) == 1
    page, file = Page((out / "index.html").read_bytes()), out / "corrected.yaml"
    assert np.allclose(read_calibration(file).T_camera_lidar, right.T_camera_lidar)
    assert file.read_text() in page.text and MARKUP in page.text and "blurred" in page.text
    assert [base64.b64decode(link.split(",")[1]) for link in page.values("href")] == [file.read_bytes()]
    assert main(["verify", str(out)]) == 0
    assert main(command) == 4 and not file.exists()


def test_the_index_has_the_worst_robot_first_and_its_recordings_by_time():
    records = [
        record("/logs/a.bag", "sound"),
        record("/logs/b.bag", "bent", "2024-03-05T00:00:00Z", yaw=0.6),
        record("/logs/c.bag", "bent", "2024-03-01T00:00:00Z"),
        record("/logs/d.bag", MARKUP, error=MARKUP),
        record("/logs/e.bag", "bumped", x=0.3),
        record("/logs/\udcff.bag"),
    ]
    records = [{**each, "page": link} for each, link in zip(records, ["a", "b", "c", "", "e", "f"])]
    page = Page(index_page(records, camera_states(records), {**making(), "manifests": []}))
    assert [link for link in page.values("href") if link[0] != "#"] == ["e", "c", "b", "a", "f"]
    assert page.text.index("bent") < page.text.index(MARKUP) < page.text.index("sound") and not page.values("onerror")


def test_a_trend_is_on_a_scale_of_time_and_leaves_out_what_is_unjudged():
    days = [(1, {}), (2, {"yaw": 9, "unjudged": ["yaw"]}), (5, {"yaw": -0.8})]
    rotation, _ = trends([record(recorded_at=f"2024-03-0{day}T00:00:00Z", **reading) for day, reading in days])
    assert [x for x, _, _ in rotation.lines["roll"]] == [0, 0.25, 1] and rotation.reach == 1
    assert [y for _, y, _ in rotation.lines["yaw"]] == pytest.approx([0.5, 0.1])
    rotation, _ = trends([record(yaw=0.8), record(yaw=70)])
    assert [y for _, y, _ in rotation.lines["yaw"]] == pytest.approx([0.9, 1])
