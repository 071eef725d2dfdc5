"""A strict stand-in for CuPy, so that the GPU path runs where there is no GPU.

Its arrays refuse to mix with host arrays, as CuPy's do, and whatever would make the host wait for a GPU is counted
in `traffic`. The CUDA kernels are the real ones, compiled for the CPU. It shows that the logic is right, not that a
card agrees.
"""

import ctypes
import os
import re
import subprocess
import tempfile
from collections import Counter
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

traffic = Counter()

_FUNCTIONS = """abs absolute arange arccos arctan arctan2 argmax argmin argsort ascontiguousarray broadcast_to ceil clip
concatenate cos count_nonzero cumsum empty empty_like exp floor full hypot isfinite isnan log matmul maximum mean
minimum ones ones_like rint sign sin sqrt square stack sum take tanh where zeros zeros_like""".split()  # noqa: SIM905
_METHODS = "all any argmax astype copy max mean min ravel reshape sum take transpose view".split()  # noqa: SIM905
_OPERATORS = "add sub mul truediv floordiv mod pow and or xor lshift rshift matmul".split()  # noqa: SIM905
float32, float64, int32, int64, uint8 = np.float32, np.float64, np.int32, np.int64, np.uint8


def _host(value):
    if isinstance(value, ndarray):
        return value._data
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was mixed with device arrays")
    return type(value)(map(_host, value)) if isinstance(value, (list, tuple)) else value


def _device(value):
    if isinstance(value, (np.ndarray, np.generic, int)):
        data = np.asarray(value)
        if not data.flags.aligned:
            raise RuntimeError("misaligned address")
        return ndarray(data)
    return tuple(map(_device, value)) if isinstance(value, tuple) else value


def _on_device(function):
    def call(*args, **kwargs):
        with np.errstate(all="ignore"):
            return _device(function(*_host(args), **{key: _host(value) for key, value in kwargs.items()}))

    return call


def _waiting(convert):
    def call(self):
        traffic["waits"] += 1
        return convert(self._data)

    return call


class ndarray:
    __array_ufunc__ = None
    __bool__, __float__, __int__ = _waiting(bool), _waiting(float), _waiting(int)

    def __init__(self, data):
        self._data = data

    def __array__(self, *args, **kwargs):
        raise TypeError("implicit conversion to a host array")

    def __getattr__(self, name):
        if name in ("shape", "dtype", "size", "ndim", "nbytes", "strides", "flags"):
            return getattr(self._data, name)
        if name == "T":
            return ndarray(self._data.T)
        if name in _METHODS:
            return _on_device(getattr(self._data, name))
        raise AttributeError(name)

    def __len__(self):
        return len(self._data)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key):
        parts = key if isinstance(key, tuple) else (key,)
        traffic["waits"] += any(isinstance(part, ndarray) and part.dtype == bool for part in parts)
        return _device(self._data[_host(key)])

    def __setitem__(self, key, value):
        self._data[_host(key)] = _host(value)

    def set(self, host, stream=None):
        traffic["uploads"] += 1
        traffic["uploaded_bytes"] += host.nbytes
        np.copyto(self._data, host, casting="no")

    def get(self, stream=None, out=None):
        traffic["downloads"] += 1
        # A test of the running node breaks the GPU by making this file.
        if Path(os.environ.get("STAND_IN_FAULT_FILE", "")).is_file():
            raise RuntimeError("cudaErrorLaunchFailure: unspecified launch failure")
        np.copyto(out, self._data, casting="no")
        return out


for _name in [
    side + name for name in _OPERATORS for side in ("", "r", "i")
] + "lt le gt ge eq ne neg invert abs".split():  # noqa: SIM905
    if hasattr(np.ndarray, f"__{_name}__"):
        setattr(ndarray, f"__{_name}__", _on_device(getattr(np.ndarray, f"__{_name}__")))
globals().update({name: _on_device(getattr(np, name)) for name in _FUNCTIONS})


class _Traced(ndarray):
    """What a fused function sees: it can be computed with, but has no shape and no elements."""

    def __getattr__(self, name):
        if name == "astype":
            return super().__getattr__(name)
        raise TypeError(f"{name} is not available inside a fused function")

    __getitem__ = __len__ = __bool__ = None


def fuse(function):
    assert function.__name__.isidentifier(), "CuPy names the kernel after the function"
    return lambda *arrays: function(*(_Traced(np.asarray(_host(array))) for array in arrays))


_CUDA_ON_CPU = """
#include <algorithm>
#include <cstring>
#include <utility>
using std::max; using std::min;
#define __global__
#define __device__
static thread_local struct { int x; } blockIdx, blockDim, threadIdx;
template <class T> T atomicMax(T* at, T value) { T old = *at; *at = max(old, value); return old; }
template <class T> T atomicMin(T* at, T value) { T old = *at; *at = min(old, value); return old; }
template <class T> T atomicAdd(T* at, T value) { T old = *at; *at = old + value; return old; }
static long long __double_as_longlong(double value) { long long bits; memcpy(&bits, &value, 8); return bits; }
template <class... A, size_t... I> void call(void (*kernel)(A...), void** a, std::index_sequence<I...>) {
    kernel(*(A*)a[I]...);
}
// Threads run in a scrambled order, since a GPU promises none.
template <class... A> int launch(void (*kernel)(A...), long blocks, long threads, void** a, int* sizes, int count) {
    const int expected[] = {sizeof(A)...};
    if (count != sizeof...(A) || !std::equal(sizes, sizes + count, expected)) return 1;
    blockDim.x = threads;
    for (long block = 0; block < blocks; ++block)
        for (long thread = 0; thread < threads; ++thread) {
            blockIdx.x = block * 1000003 % blocks;
            threadIdx.x = thread * 1009 % threads;
            call(kernel, a, std::index_sequence_for<A...>());
        }
    return 0;
}
"""


@lru_cache(maxsize=None)
def _compiled(code):
    launchers = "".join(
        f'extern "C" int run_{name}(long b, long t, void** a, int* s, int n)'
        f"{{ return launch({name}, b, t, a, s, n); }}\n"
        for name in re.findall(r"__global__ void (\w+)", code)
    )
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/kernels.so"
        command = [
            "g++",
            "-O1",
            "-fno-strict-aliasing",
            "-std=c++14",
            "-shared",
            "-fPIC",
            "-Wl,-Bsymbolic",
            "-xc++",
            "-",
            "-o",
            library,
        ]
        subprocess.run(command, input=(_CUDA_ON_CPU + code + launchers).encode(), check=True)
        return ctypes.CDLL(library)


class RawModule:
    def __init__(self, *, code):
        self._library = _compiled(code)

    def get_function(self, name):
        def kernel(grid, block, arguments):
            values = [
                np.array(argument.ctypes.data, np.uint64) if isinstance(argument, np.ndarray) else np.array(argument)
                for argument in _host(arguments)
            ]
            addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            sizes = (ctypes.c_int * len(values))(*(value.itemsize for value in values))
            run = getattr(self._library, f"run_{name}")
            if run(ctypes.c_long(*grid), ctypes.c_long(*block), addresses, sizes, len(values)):
                raise TypeError(f"the arguments do not fit the kernel {name}")

        return kernel


cuda = SimpleNamespace(
    get_current_stream=lambda: SimpleNamespace(synchronize=lambda: traffic.update(waits=1)),
    runtime=SimpleNamespace(getDevice=lambda: 0, getDeviceProperties=lambda device: {"name": b"a stand-in"}),
)
