"""Sorting, searching and sets."""

from typing import NamedTuple

from ._arguments import along, as_tensor
from ._core import Tensor, ops
from ._dtypes import INEXACT
from ._types import ArrayLike

__all__ = [
    "argsort", "isin", "nonzero", "searchsorted", "sort", "unique_all", "unique_counts", "unique_inverse",
    "unique_values",
]  # fmt: skip


def sort(x: ArrayLike, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True) -> Tensor:
    """The elements in order. NaN is above every number."""
    return ops.sort(*along(x, axis), descending).values


def argsort(x: ArrayLike, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True) -> Tensor:
    """The indices that sort the elements. Ties always keep their order."""
    return ops.argsort(*along(x, axis), descending)


def nonzero(x: ArrayLike, /) -> tuple[Tensor, ...]:
    """The coordinates of the non-zero elements, as a vector for each axis."""
    x = as_tensor(x)
    if x.ndim == 0:
        raise ValueError("nonzero: a 0-d tensor has no coordinates; pass x[None]")
    return ops.unbind(ops.nonzero(x), 1)


def searchsorted(x1: ArrayLike, x2: ArrayLike, /, side: str = "left", sorter: ArrayLike | None = None) -> Tensor:
    """Where each of x2 would go in the vector x1, which is sorted, or which `sorter` sorts."""
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted: the side is 'left' or 'right', not {side!r}")
    return ops.searchsorted(x1 if sorter is None else as_tensor(x1)[sorter], x2, side == "right")


def isin(x1: ArrayLike, x2: ArrayLike, /, *, invert: bool = False) -> Tensor:
    """Whether each element of x1 equals any of x2; or with `invert`, none."""
    return ops.isin(x1, x2, invert)


class UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def distinct(x: ArrayLike) -> tuple[Tensor, Tensor, Tensor]:
    """The values, the inverse and the counts. The op counts all NaNs as one, and the standard keeps each."""
    x = as_tensor(x)
    is_nan = ops.isnan(x) if x.dtype in INEXACT else None
    if is_nan is None or not is_nan.any():
        return ops.unique(x)
    nans = x[is_nan]
    values, of_numbers, counts = ops.unique(x[~is_nan])
    inverse = ops.empty_like(x, dtype=counts.dtype)
    inverse[~is_nan] = of_numbers
    inverse[is_nan] = len(values) + ops.arange(len(nans), device=x.device)
    return ops.cat([values, nans]), inverse, ops.cat([counts, ops.ones_like(nans, dtype=counts.dtype)])


def first_places(inverse: Tensor, counts: Tensor) -> Tensor:
    places = ops.arange(inverse.size, device=inverse.device)
    return ops.scatter_reduce(counts, 0, ops.reshape(inverse, -1), places, "amin", False)


def unique_values(x: ArrayLike, /) -> Tensor:
    """The distinct elements, in order. Each NaN counts."""
    return distinct(x)[0]


def unique_counts(x: ArrayLike, /) -> UniqueCounts:
    """unique_values, and how often each occurs."""
    values, _, counts = distinct(x)
    return UniqueCounts(values, counts)


def unique_inverse(x: ArrayLike, /) -> UniqueInverse:
    """unique_values, and the indices that give x from those."""
    values, inverse, _ = distinct(x)
    return UniqueInverse(values, inverse)


def unique_all(x: ArrayLike, /) -> UniqueAll:
    """All of those, and the first place of each value in the flat tensor."""
    values, inverse, counts = distinct(x)
    return UniqueAll(values, first_places(inverse, counts), inverse, counts)
