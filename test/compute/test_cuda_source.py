"""What real CuPy and NVIDIA's compiler can check without a card."""

import ctypes
from importlib.metadata import files

import numpy as np
import pytest

from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.compute.gpu import KERNEL_SOURCE
from lcc_validator.geometry.projection import Projector
from support.scenes import camera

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


@pytest.mark.parametrize(("model", "count"), [("plumb_bob", 0), ("rational_polynomial", 12), ("equidistant", 4)])
def test_cupy_fuses_each_lens_into_one_float32_kernel(model, count, monkeypatch):
    import cupy
    from cupy._core import _fusion_thread_local, fusion

    projector = Projector(NumpyBackend(), camera(model, [0.001] * count, skew=0.5))
    nowhere = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(256, 4096, None, device_id=0), 0)
    history = fusion._FusionHistory()
    monkeypatch.setattr(_fusion_thread_local.thread_local, "history", history, raising=False)
    monkeypatch.setattr(_fusion_thread_local.thread_local, "is_old_fusing", True, raising=False)

    arguments = (cupy.ndarray((8,), np.float32, nowhere),) * 3
    kernel, _ = history.get_fusion(lambda *xyz: projector._image_coordinates(cupy, *xyz), arguments, "lens")

    assert [parameter.dtype for parameter in kernel.out_params] == [np.float32, np.float32, bool]
    parameters = ", ".join(f"{item.ctype}& {item.name}" for item in kernel.in_params + kernel.out_params)
    assert b"lens" in compiled(f"{kernel.preamble}\n__global__ void lens({parameters}) {{ {kernel.operation} }}")
