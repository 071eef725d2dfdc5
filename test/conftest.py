import signal
import sys
from pathlib import Path

import pytest

from lcc_validator.compute.gpu import CupyBackend
from support.needs import lacking
from support.stand_in import cupy, cupyx

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption("--real-gpu", action="store_true", help="run the GPU tests on CuPy itself, not on its stand-in")


def pytest_configure():
    """A shell's background job ignores SIGINT, and would pass that on to the processes that tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    for item in items:
        if "shared_data" in item.fixturenames:
            item.add_marker(pytest.mark.shared)
        if "gpu" in item.fixturenames:
            item.add_marker(pytest.mark.gpu)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data beside the checkout, which its licences keep out of the project."""
    if not SHARED_DATA.is_dir():
        lacking(f"the real data is not at {SHARED_DATA}")
    return SHARED_DATA


@pytest.fixture
def stand_in(monkeypatch):
    """Makes `import cupy` give the strict stand-in, and returns that module."""
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cupyx", cupyx)
    return cupy


@pytest.fixture
def gpu(request):
    """The CuPy back end: on a real card with --real-gpu, else on the stand-in."""
    if not request.config.getoption("--real-gpu"):
        request.getfixturevalue("stand_in")
    return CupyBackend()
