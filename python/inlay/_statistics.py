"""NumPy's statistics that the standard lacks. The op table has their names with PyTorch's arguments."""

from . import _dtypes
from ._arguments import as_inexact, as_tensor
from ._core import Tensor, ops
from ._reductions import cast, max, min, terms_and_dtype
from ._types import ArrayLike, DTypeLike, Sizes

__all__ = [
    "amax", "amin", "corrcoef", "cov", "histogram", "median", "nanmean", "nanmedian", "nanquantile", "nansum",
    "percentile", "ptp", "quantile", "trapezoid",
]  # fmt: skip

Axes = Sizes | None

amax, amin = max, min


def ptp(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The largest values less the smallest."""
    return max(x, axis, keepdims=keepdims) - min(x, axis, keepdims=keepdims)


def nansum(x: ArrayLike, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
    """The sum of all but the NaNs."""
    x = as_tensor(x)
    x, dtype = terms_and_dtype(x if dtype is None else ops.masked_fill(x, ops.isnan(x), 0), dtype)
    return cast(ops.nansum(x, axis, keepdims), dtype)


def nanmean(x: ArrayLike, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
    """The mean of all but the NaNs."""
    return ops.nanmean(as_inexact(x) if dtype is None else ops.to(x, dtype), axis, keepdims)


def quantile(
    x: ArrayLike, /, q: ArrayLike, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """`q` is a number from 0 to 1, or a vector of them, which gives the result a new first axis.

    Between two elements the method is "linear", "lower", "higher", "nearest" or "midpoint".
    """
    return ops.quantile(as_inexact(x), as_fractions(q), axis, keepdims, method)


def nanquantile(
    x: ArrayLike, /, q: ArrayLike, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """The quantiles of all but the NaNs."""
    return ops.nanquantile(as_inexact(x), as_fractions(q), axis, keepdims, method)


def as_fractions(q: ArrayLike) -> ArrayLike:
    return q if isinstance(q, int | float) else as_inexact(q)


def percentile(
    x: ArrayLike, /, q: ArrayLike, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """quantile, with `q` from 0 to 100."""
    return quantile(x, ops.div(q, 100), axis, method=method, keepdims=keepdims)


def median(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The middle value, or the mean of the middle two."""
    return quantile(x, 0.5, axis, method="midpoint", keepdims=keepdims)


def nanmedian(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The median of all but the NaNs."""
    return nanquantile(x, 0.5, axis, method="midpoint", keepdims=keepdims)


def variables_in(x: ArrayLike, y: ArrayLike | None, rowvar: bool) -> Tensor:
    """A row for each."""
    parts = [as_inexact(given) for given in ([x] if y is None else [x, y])]
    rows = [ops.reshape(part, (1, -1)) if part.ndim < 2 else part if rowvar else part.T for part in parts]
    return rows[0] if y is None else ops.cat(rows)


def cov(
    x: ArrayLike,
    /,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
) -> Tensor:
    """The covariances of the rows of x and y, or of their columns. The divisor is the number of samples less `ddof`."""
    correction = int(not bias) if ddof is None else ddof
    return ops.cov(variables_in(x, y, rowvar), correction, fweights, None if aweights is None else as_inexact(aweights))


def corrcoef(x: ArrayLike, /, y: ArrayLike | None = None, rowvar: bool = True) -> Tensor:
    """The correlations of the rows of x and y, or of their columns."""
    return ops.corrcoef(variables_in(x, y, rowvar))


def trapezoid(y: ArrayLike, /, x: ArrayLike | None = None, dx: ArrayLike = 1.0, axis: int = -1) -> Tensor:
    """The integral along an axis by the trapezoid rule, for samples that lie at `x`, or else `dx` apart."""
    if x is not None:
        return ops.trapezoid(y, as_tensor(x), axis)
    if as_tensor(dx).ndim > 0:
        raise TypeError("trapezoid: dx is one number; give the places of uneven samples as x")
    return ops.trapezoid(y, 1, axis) * dx


def histogram(
    x: ArrayLike,
    /,
    bins: ArrayLike = 10,
    range: tuple[float, float] | None = None,
    density: bool = False,
    weights: ArrayLike | None = None,
) -> tuple[Tensor, Tensor]:
    """The counts in so many equal bins, or between the given edges; and those edges."""
    x, bins = as_inexact(x), as_tensor(bins)
    weights = None if weights is None else ops.to(weights, x.dtype)
    range = (0, 1) if range is None and x.size == 0 and bins.ndim == 0 else range
    counts, edges = ops.histogram(x, bins.item() if bins.ndim == 0 else ops.to(bins, x.dtype), range, weights, density)
    return (counts if density or weights is not None else ops.to(counts, _dtypes.int64)), edges
