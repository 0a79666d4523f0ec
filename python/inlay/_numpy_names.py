"""Functions that the standard lacks, with the meaning that their names have in NumPy."""

import itertools
from typing import Any

from . import _dtypes
from ._arguments import along, as_integers, as_tensor, from_start
from ._core import Tensor, ops
from ._creation import eye
from ._manipulation import concat
from ._reductions import cumulative_prod, cumulative_sum, sum
from ._sorting import first_places
from ._types import ArrayLike, Arrays, DTypeLike, Real, Sizes

__all__ = [
    "absolute", "append", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "argwhere",
    "array_equal", "bool_", "column_stack", "concatenate", "copy", "cumprod", "cumsum", "diag", "diagonal",
    "flatnonzero", "hstack", "identity", "mod", "nan_to_num", "power", "ravel", "split", "swapaxes", "trace",
    "transpose", "unique", "vstack",
]  # fmt: skip

absolute, mod, power, bool_ = ops.abs, ops.remainder, ops.pow, _dtypes.bool
arccos, arcsin, arctan, arctan2 = ops.acos, ops.asin, ops.atan, ops.atan2
arccosh, arcsinh, arctanh = ops.acosh, ops.asinh, ops.atanh
argwhere, array_equal, concatenate, copy = ops.nonzero, ops.equal, concat, ops.clone


def identity(n: int, dtype: DTypeLike | None = None) -> Tensor:
    """The identity matrix."""
    return eye(n, dtype=dtype)


def nan_to_num(x: ArrayLike, /, *, nan: Real = 0.0, posinf: Real | None = None, neginf: Real | None = None) -> Tensor:
    """A copy with NaN and each infinity replaced: the latter by default with the nearest finite number."""
    return ops.nan_to_num(x, nan, posinf, neginf)


def flatnonzero(x: ArrayLike, /) -> Tensor:
    """The places of the non-zero elements in the flat tensor."""
    return ravel(ops.nonzero(ravel(x)))


def append(x: ArrayLike, values: ArrayLike, /, axis: int | None = None) -> Tensor:
    """Joins two arrays: flat, or along an axis."""
    return concat([x, values], axis)


def hstack(arrays: Arrays, /) -> Tensor:
    """Joins vectors end to end, or other arrays along their second axis."""
    parts = [x if x.ndim > 0 else x[None] for x in map(as_tensor, arrays)]
    return ops.cat(parts, 1 if parts and parts[0].ndim > 1 else 0)


def vstack(arrays: Arrays, /) -> Tensor:
    """Joins arrays along their first axis. A vector counts as a row."""
    return ops.cat([x if x.ndim > 1 else ravel(x)[None] for x in map(as_tensor, arrays)], 0)


def column_stack(arrays: Arrays, /) -> Tensor:
    """Joins arrays along their second axis. A vector counts as a column."""
    return ops.cat([x if x.ndim > 1 else ravel(x)[:, None] for x in map(as_tensor, arrays)], 1)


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


def diag(x: ArrayLike, /, k: int = 0) -> Tensor:
    """A matrix with this vector on a diagonal, or a copy of a diagonal of this matrix."""
    return ops.diag(x, k)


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
