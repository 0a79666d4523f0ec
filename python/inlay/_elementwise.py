"""The standard's elementwise functions that the op table has by another name, or with another meaning."""

from . import _dtypes
from ._arguments import as_tensor
from ._core import Tensor, ops
from ._dtypes import COMPLEX, INEXACT, INTEGRAL, iinfo
from ._types import ArrayLike

__all__ = [
    "bitwise_invert", "clip", "conj", "divide", "equal", "greater", "greater_equal", "imag", "less", "less_equal",
    "multiply", "negative", "not_equal", "positive", "real", "subtract", "where",
]  # fmt: skip

subtract, multiply, divide, negative, positive = ops.sub, ops.mul, ops.div, ops.neg, ops.clone
equal, not_equal, less, less_equal, greater, greater_equal = ops.eq, ops.ne, ops.lt, ops.le, ops.gt, ops.ge
bitwise_invert, real = ops.bitwise_not, ops.real


def imag(x: ArrayLike, /) -> Tensor:
    """A view of the imaginary parts; zeros for a real tensor."""
    x = as_tensor(x)
    return ops.imag(x) if x.dtype in COMPLEX else ops.zeros_like(x)


def conj(x: ArrayLike, /) -> Tensor:
    """A copy with the imaginary parts negated."""
    x = as_tensor(x)
    return ops.conj(x) if x.dtype in COMPLEX else ops.clone(x)


def clip(x: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Tensor:
    """Limits x to [min, max]. It keeps its dtype, unless that is an integer and a bound is not."""
    x = as_tensor(x)
    if x.dtype in INTEGRAL:  # a bound may be beyond all of its values
        limits = iinfo(x)
        min = None if isinstance(min, int) and min <= limits.min else min
        max = None if isinstance(max, int) and max >= limits.max else max
    if min is None and max is None:
        return ops.clone(x)
    clipped = ops.clamp(x, min, max)
    return ops.to(clipped, x.dtype) if (clipped.dtype in INEXACT) == (x.dtype in INEXACT) else clipped


def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """x1 where the condition is not zero, and x2 elsewhere."""
    condition = as_tensor(condition)
    return ops.where(condition if condition.dtype is _dtypes.bool else ops.to(condition, _dtypes.bool), x1, x2)
