"""Functions that the standard lacks, with the meaning that their names have in NumPy."""

import itertools
from typing import Any

from ._arguments import along, as_inexact, as_integers, as_tensor, from_start
from ._core import Tensor, ops
from ._manipulation import concat
from ._reductions import cumulative_prod, cumulative_sum, sum
from ._sorting import first_places
from ._types import ArrayLike, DTypeLike, Sizes

__all__ = [
    "array_equal", "concatenate", "copy", "cumprod", "cumsum", "diagonal", "histogram", "median", "nanmedian", "ravel",
    "split", "swapaxes", "trace", "transpose", "unique",
]  # fmt: skip

array_equal, concatenate, copy = ops.equal, concat, ops.clone


def ravel(x: ArrayLike, /) -> Tensor:
    """The elements as a vector: a view where the strides allow one."""
    return ops.reshape(x, -1)


def transpose(x: ArrayLike, /, axes: Sizes | None = None) -> Tensor:
    """A view with the axes in this order, or reversed."""
    x = as_tensor(x)
    return ops.permute(x, tuple(reversed(range(x.ndim))) if axes is None else axes)


def swapaxes(x: ArrayLike, /, axis1: int, axis2: int) -> Tensor:
    """A view with two axes exchanged."""
    return ops.transpose(x, axis1, axis2)


def diagonal(x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A view without two axes, and with their diagonal as the last."""
    return ops.diagonal(x, offset, axis1, axis2)


def trace(x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The sum of that diagonal."""
    return sum(ops.diagonal(x, offset, axis1, axis2), -1)


def split(x: ArrayLike, /, indices_or_sections: Sizes, axis: int = 0) -> list[Tensor]:
    """Views of so many equal pieces along an axis, or of the pieces between these places."""
    x = as_tensor(x)
    axis = from_start("split", axis, x.ndim)
    size, cuts = x.shape[axis], as_integers(indices_or_sections)
    if as_tensor(indices_or_sections).ndim == 0:  # type: ignore[arg-type]
        if cuts[0] <= 0 or size % cuts[0] != 0:
            raise ValueError(f"split: an axis of size {size} has no {cuts[0]} equal pieces")
        cuts = tuple(piece * size // cuts[0] for piece in range(1, cuts[0]))
    return [x[(slice(None),) * axis + (slice(start, stop),)] for start, stop in itertools.pairwise((0, *cuts, size))]


def cumsum(x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """The sums so far, along an axis or the flat tensor."""
    x, axis = along(x, axis)
    return cumulative_sum(x, axis=axis, dtype=dtype)


def cumprod(x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """The products so far, along an axis or the flat tensor."""
    x, axis = along(x, axis)
    return cumulative_prod(x, axis=axis, dtype=dtype)


def median(x: ArrayLike, /, axis: Sizes | None = None, *, keepdims: bool = False) -> Tensor:
    """The middle value, or the mean of the middle two."""
    return ops.quantile(as_inexact(x), 0.5, axis, keepdims, "midpoint")


def nanmedian(x: ArrayLike, /, axis: Sizes | None = None, *, keepdims: bool = False) -> Tensor:
    """The median of all but the NaNs."""
    return ops.nanquantile(as_inexact(x), 0.5, axis, keepdims, "midpoint")


def unique(
    x: ArrayLike,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> Any:
    """The distinct elements or slices, in order, and then each thing that is asked for. All NaNs count as one."""
    values, inverse, counts = ops.unique(x, axis)
    more = [first_places(inverse, counts)] if return_index else []
    more += [inverse] if return_inverse else []
    more += [counts] if return_counts else []
    return (values, *more) if more else values


def histogram(
    x: ArrayLike,
    /,
    bins: int | ArrayLike = 10,
    range: tuple[float, float] | None = None,
    density: bool = False,
    weights: ArrayLike | None = None,
) -> tuple[Tensor, Tensor]:
    """The counts in so many equal bins, or between the given edges; and those edges."""
    x = as_inexact(x)
    weights = None if weights is None else ops.to(weights, x.dtype)
    counts, edges = ops.histogram(x, bins if isinstance(bins, int) else ops.to(bins, x.dtype), range, weights, density)
    return (counts if density or weights is not None else ops.to(counts, "int64")), edges
