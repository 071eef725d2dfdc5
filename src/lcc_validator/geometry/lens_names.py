"""Lens models by the names that files and messages give them."""

from __future__ import annotations

import math
from typing import Callable, Sequence

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.geometry.lens import FisheyeLens, Lens, PinholeLens
from lcc_validator.geometry.wide_lenses import DoubleSphereLens, EquirectangularLens, ExtendedUnifiedLens, UnifiedLens

_PINHOLE_NAMES = ("plumb_bob", "rational_polynomial", "radtan")
_FISHEYE_NAMES = ("equidistant", "fisheye", "kannala_brandt")
# Only by our own names: drivers that call a model `omni` or `mei` do not agree on where its xi stands.
_WIDE: dict[str, Callable[[tuple[float, ...]], Lens]] = {
    UnifiedLens.NAME: UnifiedLens,
    DoubleSphereLens.NAME: DoubleSphereLens,
    ExtendedUnifiedLens.NAME: ExtendedUnifiedLens,
    EquirectangularLens.NAME: lambda terms: EquirectangularLens(terms if any(terms) else (0.0,)),
}


class UnknownLens(InputError):
    """A model that is not among ours. What needs no lens can go on."""

    def __init__(self, model: str, known: Sequence[str], key: str = "") -> None:
        super().__init__(f"unknown lens model {model!r}{f' in {key}' * bool(key)}; known: {', '.join(known)}")


def make_lens(model: str, coefficients: Sequence[float] | np.ndarray) -> Lens:
    """The lens for a model name and its coefficients. A term is never dropped: what does not fit is refused."""
    terms = tuple(float(term) for term in np.ravel(coefficients))
    name = model.strip().lower()
    if not all(map(math.isfinite, terms)):
        raise InputError("a distortion coefficient is not a finite number")
    if name in _WIDE:
        return _WIDE[name](terms)
    if name in _FISHEYE_NAMES:
        if len(terms) < 4 or any(terms[4:]):
            raise InputError(f"the {name} model has 4 distortion coefficients, not {len(terms)}")
        return FisheyeLens(terms[:4])
    if name not in _PINHOLE_NAMES:
        raise UnknownLens(model, [*_PINHOLE_NAMES, *_FISHEYE_NAMES, *_WIDE])
    if len(terms) not in (0, 4, 5, 8, 12, 14):
        raise InputError(f"the {name} model has 4, 5, 8, 12 or 14 distortion coefficients, not {len(terms)}")
    if any(terms[12:]):
        raise InputError("a tilted sensor (distortion coefficients 13 and 14) is not supported")
    return PinholeLens(terms or (0.0,) * 5)
