import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.compute.gpu import CupyBackend
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.overlay.backend_choice import choose_backend
from lcc_validator.overlay.pipeline import OverlayPipeline
from lcc_validator.overlay.renderer import Renderer
from lcc_validator.overlay.renderer_choice import best_time_ms
from support.scenes import camera, frame, off_axis, view

NOISE = np.random.default_rng(0).integers(0, 256, (960, 1280, 3), np.uint8)


def test_a_gpu_frame_is_one_upload_of_the_raw_bytes_and_one_download(stand_in):
    points = np.ones(5000, [("xyz", "f4", 3), ("intensity", "f4"), ("ring", "u2"), ("time", "f4")])
    scene = Frame(NOISE[:96, :128].copy(), Cloud(points["xyz"], points["intensity"]))
    seen = view(camera(focal=60.0, size=(128, 96)), color_by="intensity", remove_hidden_points=True)
    seen = replace(seen, settings=replace(seen.settings, show_edge_overlay=True, projection_cache_ttl_sec=0.0))
    pipeline = OverlayPipeline("cupy", print)
    pipeline.process(scene, seen)
    stand_in.traffic.clear()

    assert pipeline.process(scene, seen).info["backend"] == "cupy"

    assert stand_in.traffic.pop("uploaded_bytes") == pytest.approx(points.nbytes + scene.image.nbytes, abs=1024)
    assert stand_in.traffic == {"uploads": 1, "downloads": 1, "waits": 1}


def test_the_stand_in_refuses_host_arrays(stand_in):
    with pytest.raises(TypeError):
        stand_in.zeros(3) + np.zeros(3)
    with pytest.raises(TypeError):
        np.asarray(stand_in.zeros(3))


def test_a_sound_gpu_is_chosen(gpu):
    backend, reason = choose_backend("auto")
    assert (backend.name, reason) == ("cupy", f"using CuPy on {gpu.card}")


def test_a_gpu_that_gets_it_wrong_is_not_used(stand_in, monkeypatch):
    monkeypatch.setattr(CupyBackend, "near", lambda self, edges, radius_px, wanted, pixel: wanted)
    backend, reason = choose_backend("cupy")
    assert backend.name == "numpy" and "edge_overlap_score" in reason
    said = []
    assert OverlayPipeline("cupy", said.append).process(frame([[0, 0, 5]]), view()).info["backend"] == "numpy"
    assert said[-1] == reason


def test_numpy_serves_while_the_gpu_compiles(stand_in, monkeypatch):
    compiled, said, fuse = threading.Event(), [], CupyBackend.fuse
    monkeypatch.setattr(CupyBackend, "fuse", lambda *arguments: compiled.wait(60) and fuse(*arguments))
    pipeline = OverlayPipeline("cupy", said.append, wait=False)

    def served():
        info = pipeline.process(frame([[0, 0, 5]]), view()).info
        assert info["valid_projections"] == 1
        return info["backend"]

    assert [served(), served()] == ["numpy"] * 2
    assert len(said) == 1 and "compiling for a stand-in" in said[0] and "NumPy meanwhile" in said[0]
    compiled.set()
    assert any(time.sleep(0.05) or served() == "cupy" for _ in range(1000))
    assert said[1:] == ["using CuPy on a stand-in"]


def test_a_bad_first_frame_does_not_cost_the_gpu(gpu):
    pipeline = OverlayPipeline("cupy", print)
    with pytest.raises(InputError):
        pipeline.process(frame([], image=NOISE[:100]), view())
    assert pipeline.process(frame([[0, 0, 5]]), view()).info["backend"] == "cupy"


@pytest.mark.parametrize(("gpu_ms", "chosen"), [(1.0, "cupy"), (3.0, "numpy")])
def test_auto_keeps_the_back_end_that_is_quicker_on_the_first_frame(stand_in, monkeypatch, gpu_ms, chosen):
    times_ms = {"numpy": 2.0, "cupy": gpu_ms}
    timer = "lcc_validator.overlay.renderer_choice.best_time_ms"
    monkeypatch.setattr(timer, lambda renderer, *_: times_ms.pop(renderer.backend.name))
    pipeline = OverlayPipeline("auto", print)
    assert [pipeline.process(frame([[0, 0, 5]]), view()).info["backend"] for _ in range(2)] == [chosen] * 2


def test_timing_a_renderer_does_not_time_its_cache():
    renderer, scene, seen = Renderer(NumpyBackend()), frame([[0, 0, 5]]), view(projection_cache_ttl_sec=10.0)
    assert best_time_ms(renderer, scene, seen) > 0
    assert not renderer.render(scene, seen).projection_reused


def test_without_cupy_the_reason_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    backend, reason = choose_backend("auto")
    assert backend.name == "numpy" and "CuPy cannot run here" in reason


def test_a_gpu_error_in_mid_run_loses_no_frame_and_is_said_once(stand_in, monkeypatch):
    said = []
    pipeline = OverlayPipeline("cupy", said.append)
    pipeline.process(frame([[0, 0, 5]]), view())
    monkeypatch.setenv("STAND_IN_FAULT_FILE", __file__)
    infos = [pipeline.process(frame([[0, 0, 5]]), view()).info for _ in range(3)]
    assert [(info["backend"], info["valid_projections"]) for info in infos] == [("numpy", 1)] * 3
    assert len(said) == 3 and "launch failure" in said[2]


def test_scores_are_repeated_between_intervals_but_not_across_a_change():
    pipeline, seen = OverlayPipeline("numpy", print), view(metrics_compute_interval=3)
    busy, blank = frame(off_axis(0, 10), image=NOISE), frame(off_axis(0, 10))
    steps = [(busy, seen), (blank, seen), (blank, seen), (blank, seen), (busy, view(metrics_compute_interval=3))]
    assert [pipeline.process(*step).info["edge_overlap_score"] for step in steps] == [1, 1, 1, 0, 1]


@pytest.mark.parametrize("size", [(32, 24), (640, 480), (3072, 2048)])
def test_panel_and_bar_fit_any_size_and_leave_the_input_alone(size):
    image = np.zeros((size[1], size[0], 3), np.uint8)
    seen = view(camera(size=size), show_statistics=True, show_depth_colorbar=True, nudge_x=0.1)
    picture = OverlayPipeline("numpy", print).process(frame([], image=image), seen).picture
    assert picture.any() and not image.any()
    if size[0] >= 640:
        text_rows = picture[:, : size[0] // 2].any(axis=(1, 2))
        assert 0.08 < text_rows.mean() < 0.2


def test_the_coloured_cloud_takes_each_points_pixel():
    xyz, colours = OverlayPipeline("numpy", print).coloured_cloud(frame(off_axis(180, 0), image=NOISE), view())
    assert (xyz.tolist(), colours.tolist()) == ([[0, 0, 10]], [NOISE[480, 640].tolist()])
