"""What real CuPy and NVIDIA's compiler can check without a card."""

import ctypes
from dataclasses import replace
from functools import partial
from importlib.metadata import files

import numpy as np
import pytest

from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.compute.kernels import KERNEL_SOURCE
from lcc_validator.frames.motion import Twist
from lcc_validator.overlay.renderer import Renderer
from support.scenes import camera, frame, view

pytestmark = pytest.mark.newest


def compiled(source, architecture="sm_90"):
    (library,) = (file.locate() for file in files("nvidia-cuda-nvrtc-cu12") if file.name == "libnvrtc.so.12")
    ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
    from cupy_backends.cuda.libs import nvrtc

    program = nvrtc.createProgram(source, "kernels.cu", [], [])
    try:
        nvrtc.compileProgram(program, [f"--gpu-architecture={architecture}"])
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    return nvrtc.getCUBIN(program)


@pytest.mark.parametrize("architecture", ["sm_72", "sm_90"])
def test_the_kernels_compile(architecture):
    assert b"canny_collect" in compiled(KERNEL_SOURCE.read_text(), architecture)


class Recorder(NumpyBackend):
    """Notes each fused formula with its arguments and results."""

    culls = False

    def __init__(self):
        super().__init__()
        self.calls = {}

    def fuse(self, formula):
        def call(*arguments):
            results = formula(np, *arguments)
            self.calls[formula] = arguments, results if isinstance(results, tuple) else (results,)
            return results

        return call


FROM_CUPYS_HEADERS = "__device__ int _floor_divide(int x, int y) { return x / y; }\n"
LENSES = {
    "plumb_bob": 0,
    "rational_polynomial": 12,
    "equidistant": 4,
    "unified": 5,
    "double_sphere": 2,
    "extended_unified": 2,
    "equirectangular": 0,
}


@pytest.mark.parametrize(("model", "count"), LENSES.items())
def test_cupy_fuses_each_formula_into_one_kernel_with_numpys_types(model, count, monkeypatch):
    import cupy
    from cupy._core import _fusion_thread_local, fusion

    backend, lens = Recorder(), camera(model, [0.001] * count, skew=0.5)
    still, twist = frame([[0, 0, 5], [0, 1, 5]], [1, 2]), Twist(np.ones(3), np.ones(3))
    Renderer(backend).render(replace(still, twist=twist), view(lens))
    if model == "plumb_bob":  # The other formulas do not depend on the lens.
        Renderer(backend).render(still, view(lens, color_by="intensity", remove_hidden_points=True))
        timed = replace(still.cloud, time_s=np.float32([0, 0.1]))
        Renderer(backend).render(replace(still, cloud=timed, twist=twist), view(lens))
    nowhere = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(256, 4096, None, device_id=0), 0)
    monkeypatch.setattr(_fusion_thread_local.thread_local, "is_old_fusing", True, raising=False)

    assert len(backend.calls) == (8 if model == "plumb_bob" else 2)
    for formula, (arguments, results) in backend.calls.items():
        history = fusion._FusionHistory()
        monkeypatch.setattr(_fusion_thread_local.thread_local, "history", history, raising=False)
        on_card = tuple(cupy.ndarray((8,), each.dtype, nowhere) if each.ndim else each for each in arguments)
        kernel, _ = history.get_fusion(partial(formula, cupy), on_card, "formula")

        assert [parameter.dtype for parameter in kernel.out_params] == [result.dtype for result in results]
        parameters = ", ".join(f"{item.ctype}& {item.name}" for item in kernel.in_params + kernel.out_params)
        source = f"{kernel.preamble}\n__global__ void formula({parameters}) {{ {kernel.operation} }}"
        assert b"formula" in compiled(FROM_CUPYS_HEADERS + source)
