"""Real CuPy without a card, on the stub of CUDA in cuda.c. CuPy 13 and later hold their own runtime, so it needs 12."""

import json
import os
import subprocess
from pathlib import Path

from support.needs import lacking

_HERE = Path(__file__).parent
_LIBRARIES = (
    "cuda.so.1 cudart.so.11.0 nvrtc.so.11.2 cublas.so.11 cufft.so.10 curand.so.10 cusolver.so.11 cusparse.so.11"
)


def python_with_cupy():
    python = Path(os.environ.get("LCC_STACKS", "-"), "noetic-cupy", "bin", "python")
    if not python.exists():
        lacking("scripts/test installs CuPy 12")
    return python


def counts_on_stub(folder, script="count.py"):
    """What one of the scripts here prints, with nothing compiled before."""
    python = python_with_cupy()
    for name in (f"lib{library}" for library in _LIBRARIES.split()):
        # CuPy asks for each symbol in the version that is named after its library.
        link = [f"-Wl,-soname,{name},--default-symver", "-o", folder / name]
        subprocess.run(["gcc", "-shared", "-fPIC", _HERE / "cuda.c", *link], check=True)
    paths = {"LD_LIBRARY_PATH": folder, "CUPY_CACHE_DIR": folder, "PYTHONPATH": _HERE.parents[2] / "src"}
    environment = {**os.environ, **{name: str(path) for name, path in paths.items()}}
    return json.loads(subprocess.check_output([python, _HERE / script], env=environment))
