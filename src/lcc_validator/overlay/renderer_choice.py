"""Which renderer takes the next frame: NumPy's, or the GPU's once it is ready and for as long as it works."""

from __future__ import annotations

import timeit
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Callable, TypeVar

from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.compute.gpu import CupyBackend
from lcc_validator.errors import InputError, brief
from lcc_validator.frames.records import Frame
from lcc_validator.overlay.backend_choice import compiling, find_gpu, trial_fault
from lcc_validator.overlay.renderer import Renderer, View

T = TypeVar("T")


class RendererChoice:
    """`say` hears, once each, why a back end is or is no longer in use.

    Unless told to `wait`, it compiles for the GPU in the background: at once on trial frames, and then for the lens of
    a real one.
    """

    def __init__(self, wanted: str, say: Callable[[str], None], *, wait: bool) -> None:
        self.renderer = Renderer(NumpyBackend())
        self._races, self._say, self._wait = wanted == "auto", say, wait
        self._gpu, reason = find_gpu(wanted)
        self._warm_up: Future[object] | None = None
        if self._gpu is None:
            say(reason)
            return
        say(compiling(self._gpu) + ("" if wait else "; using NumPy meanwhile"))
        self._compiler = ThreadPoolExecutor(1, "lcc-compile")
        self._trial = self._compiler.submit(trial_fault, self._gpu)
        if wait:
            self._trial.result()

    def advance(self, frame: Frame, view: View) -> None:
        """Change to the GPU if it has become ready. Call it before each frame."""
        gpu = self._gpu
        if gpu is None or not self._trial.done():
            return
        if fault := self._trial.result():
            self._settle(self.renderer, f"using NumPy: {fault}")
            return
        warm_up = self._warm_up = self._warm_up or self._compiler.submit(Renderer(gpu).render, frame, view)
        if self._wait or warm_up.done():
            self._warm_up = None
            try:
                warm_up.result()
                self._settle(*self._quicker(gpu, frame, view))
            except InputError:
                pass  # NumPy's renderer has the same complaint, and a later frame may do.
            except Exception as error:
                self._fall_back(error)

    def guarded(self, work: Callable[[Renderer], T]) -> T:
        """Do the work, on NumPy from now on if the GPU fails at it."""
        try:
            return work(self.renderer)
        except Exception as error:
            if isinstance(error, InputError) or isinstance(self.renderer.backend, NumpyBackend):
                raise
            self._fall_back(error)
        return work(self.renderer)

    def _quicker(self, gpu: CupyBackend, frame: Frame, view: View) -> tuple[Renderer, str]:
        """On small frames a GPU's fixed costs can outweigh its speed, so `auto` times both on a real one."""
        on_gpu = Renderer(gpu)
        if self._races:
            gpu_ms, cpu_ms = (best_time_ms(renderer, frame, view) for renderer in (on_gpu, self.renderer))
            if cpu_ms < gpu_ms:
                return self.renderer, f"using NumPy: it takes {cpu_ms:.1f} ms a frame here, and CuPy {gpu_ms:.1f} ms"
        return on_gpu, f"using CuPy on {gpu.card}"

    def _fall_back(self, error: Exception) -> None:
        self._settle(Renderer(NumpyBackend()), f"using NumPy: the GPU failed ({brief(error)})")

    def _settle(self, renderer: Renderer, reason: str) -> None:
        self.renderer, self._gpu = renderer, None
        self._compiler.shutdown()
        self._say(reason)


def best_time_ms(renderer: Renderer, frame: Frame, view: View) -> float:
    """The quickest of a few renderings, none from the cache."""
    return 1e3 * min(timeit.repeat(lambda: renderer.render(frame, replace(view)), number=1, repeat=4))
