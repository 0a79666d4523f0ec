"""What the other modules do to their arguments."""

import operator
from collections.abc import Sequence

from . import _core
from ._core import IndexingError, Tensor, ops
from ._dtypes import INEXACT, float64
from ._types import ArrayLike, Sizes


def as_tensor(x: ArrayLike) -> Tensor:
    return x if type(x) is Tensor else _core.elements_of(x, None)[0]


def as_inexact(x: ArrayLike) -> Tensor:
    """Bools and integers become float64, as in NumPy."""
    x = as_tensor(x)
    return x if x.dtype in INEXACT else ops.to(x, float64)


def promoted(a: ArrayLike, b: ArrayLike) -> tuple[Tensor, Tensor]:
    a, b = as_tensor(a), as_tensor(b)
    dtype = _core.promote_types(a.dtype, b.dtype)
    return ops.to(a, dtype), ops.to(b, dtype)


def as_integers(sizes: Sizes) -> tuple[int, ...]:
    if isinstance(sizes, Sequence) or getattr(sizes, "ndim", 0) > 0:
        return tuple(map(operator.index, sizes))  # type: ignore[arg-type]
    return (operator.index(sizes),)


def from_start(name: str, axis: int, rank: int) -> int:
    """The axis, counted from the start."""
    if not -rank <= axis < rank:
        raise IndexingError(f"{name}: axis {axis} is out of range for {rank} axes")
    return axis % rank


def distinct_axes(name: str, axes: Sizes, rank: int) -> tuple[int, ...]:
    counted = tuple(from_start(name, axis, rank) for axis in as_integers(axes))
    if len(set(counted)) < len(counted):
        raise ValueError(f"{name}: an axis is repeated in {axes}")
    return counted


def along(x: ArrayLike, axis: int | None) -> tuple[Tensor, int]:
    """With no axis, an op runs along the flat tensor."""
    return (ops.reshape(x, -1), 0) if axis is None else (as_tensor(x), axis)
