"""Reductions and scans. An axis of None means every axis, and () means none."""

from . import _core, _dtypes
from ._arguments import as_inexact, as_tensor, from_start
from ._core import DType, Tensor, ops
from ._types import ArrayLike, DTypeLike, Real, Sizes

__all__ = [
    "all", "any", "argmax", "argmin", "count_nonzero", "cumulative_prod", "cumulative_sum", "diff", "max", "mean",
    "min", "prod", "std", "sum", "var",
]  # fmt: skip

Axes = Sizes | None


def terms_and_dtype(x: ArrayLike, dtype: DTypeLike | None) -> tuple[Tensor, DType | None]:
    """What to add up or multiply, and the dtype of the result if the op would not give it."""
    if dtype is not None:
        return ops.to(x, dtype), _core.as_dtype(dtype)
    x = as_tensor(x)
    return x, _dtypes.uint64 if x.dtype is _dtypes.uint8 else None


def cast(x: Tensor, dtype: DType | None) -> Tensor:
    return x if dtype is None else ops.to(x, dtype)


def sum(x: ArrayLike, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
    """The sum. By default, bools and signed integers give int64, and unsigned ones uint64."""
    if dtype is None and type(x) is Tensor and x.dtype is not _dtypes.uint8:  # the calls below would add a third
        return ops.sum(x, axis, keepdims)
    x, dtype = terms_and_dtype(x, dtype)
    return cast(ops.sum(x, axis, keepdims), dtype)


def prod(x: ArrayLike, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
    """The product, in the dtype that a sum would have."""
    x, dtype = terms_and_dtype(x, dtype)
    return cast(ops.prod(x, axis, keepdims), dtype)


def mean(x: ArrayLike, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
    """The mean. Bools and integers give float64."""
    return ops.mean(as_inexact(x) if dtype is None else ops.to(x, dtype), axis, keepdims)


def one_correction(name: str, correction: Real, ddof: Real) -> Real:
    if correction and ddof:
        raise ValueError(f"{name}: ddof is NumPy's name for correction; give just one")
    return correction or ddof


def var(
    x: ArrayLike, /, axis: Axes = None, *, correction: Real = 0.0, keepdims: bool = False, ddof: Real = 0
) -> Tensor:
    """The variance. The divisor is the number of elements less the correction."""
    return ops.var(as_inexact(x), axis, one_correction("var", correction, ddof), keepdims)


def std(
    x: ArrayLike, /, axis: Axes = None, *, correction: Real = 0.0, keepdims: bool = False, ddof: Real = 0
) -> Tensor:
    """The root of var."""
    return ops.std(as_inexact(x), axis, one_correction("std", correction, ddof), keepdims)


def max(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The largest values. NaN wins, and ties share the gradient."""
    return ops.amax(x, axis, keepdims)


def min(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The smallest values. NaN wins, and ties share the gradient."""
    return ops.amin(x, axis, keepdims)


def argmax(x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """Where the first largest value is, along an axis or in the flat tensor."""
    return ops.argmax(x, axis, keepdims)


def argmin(x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """Where the first smallest value is, along an axis or in the flat tensor."""
    return ops.argmin(x, axis, keepdims)


def all(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Whether all elements are non-zero."""
    return ops.all(x, axis, keepdims)


def any(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Whether any element is non-zero."""
    return ops.any(x, axis, keepdims)


def count_nonzero(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not zero."""
    return ops.sum(ops.to(x, _dtypes.bool), axis, keepdims)


def scanned(name: str, x: ArrayLike, axis: int | None, dtype: DTypeLike | None, include_initial: bool) -> Tensor:
    x, dtype = terms_and_dtype(x, dtype)
    if x.ndim == 0:
        x = x[None]
    if axis is None and x.ndim > 1:
        raise ValueError(f"{name}: the shape is {x.shape}, so it needs an axis")
    axis = from_start(name, axis or 0, x.ndim)
    scan, initial = (ops.cumsum, 0) if name == "cumulative_sum" else (ops.cumprod, 1)
    totals = cast(scan(x, axis), dtype)
    if not include_initial:
        return totals
    one_slice = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    return ops.cat([ops.full(one_slice, initial, dtype=totals.dtype, device=x.device), totals], axis)


def cumulative_sum(
    x: ArrayLike, /, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Tensor:
    """The sums so far. With `include_initial` they start with 0."""
    return scanned("cumulative_sum", x, axis, dtype, include_initial)


def cumulative_prod(
    x: ArrayLike, /, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Tensor:
    """The products so far. With `include_initial` they start with 1."""
    return scanned("cumulative_prod", x, axis, dtype, include_initial)


def diff(
    x: ArrayLike, /, n: int = 1, axis: int = -1, prepend: ArrayLike | None = None, append: ArrayLike | None = None
) -> Tensor:
    """Each element less the one before, `n` times over, after joining on two arrays or numbers."""
    x = as_tensor(x)
    one_slice = list(x.shape)
    one_slice[from_start("diff", axis, x.ndim)] = 1

    def joinable(end: ArrayLike | None) -> ArrayLike | None:
        return ops.expand(end, one_slice) if end is not None and as_tensor(end).ndim == 0 else end

    return ops.diff(x, n, axis, joinable(prepend), joinable(append))
