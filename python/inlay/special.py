"""Special functions, by SciPy's names. scipy.special calls these on a tensor, so that it keeps its gradient."""

import math

from ._arguments import as_inexact, as_tensor
from ._core import Tensor, ops
from ._core.ops import digamma, erf, erfc, erfinv, exp2, expm1, log1p, logit, logsumexp, xlogy
from ._manipulation import broadcast_shapes
from ._types import ArrayLike, Sizes

__all__ = [
    "digamma", "entr", "erf", "erfc", "erfinv", "exp2", "expit", "expm1", "gammaln", "log1p", "log_ndtr", "log_softmax",
    "logit", "logsumexp", "ndtr", "ndtri", "polygamma", "psi", "softmax", "xlog1py", "xlogy",
]  # fmt: skip

expit, gammaln, psi = ops.sigmoid, ops.lgamma, digamma

LOG_ROOT_OF_2_PI = 0.5 * math.log(2 * math.pi)


def polygamma(n: ArrayLike, x: ArrayLike, /) -> Tensor:
    """The n-th derivative of digamma. It is NaN for a negative n."""
    orders, x = as_tensor(n), as_inexact(x)
    result = ops.expand(ops.full_like(x, math.nan), broadcast_shapes(orders.shape, x.shape))
    for order in ops.unique(orders[orders >= 0]).values.tolist():
        result = ops.where(orders == order, ops.polygamma(int(order), x), result)
    return ops.contiguous(result)


def log_softmax(x: ArrayLike, axis: Sizes | None = None) -> Tensor:
    """log(softmax(x)), without its underflow."""
    x = as_inexact(x)
    if isinstance(axis, int):
        return ops.log_softmax(x, axis)
    lowered = x - ops.amax(x.detach(), axis, True)
    return lowered - logsumexp(lowered, axis, True)


def softmax(x: ArrayLike, axis: Sizes | None = None) -> Tensor:
    """exp(x), scaled to sum to 1 over the axes, or over all."""
    return ops.softmax(as_inexact(x), axis) if isinstance(axis, int) else ops.exp(log_softmax(x, axis))


def entr(x: ArrayLike, /) -> Tensor:
    """-x * log(x), which is 0 at 0 and minus infinity below."""
    x = as_inexact(x)
    return ops.where(x < 0, -math.inf, -xlogy(x, x))


def xlog1py(x: ArrayLike, y: ArrayLike, /) -> Tensor:
    """x * log1p(y), which is 0 where x is."""
    logarithm = log1p(y)
    return ops.where(ops.eq(x, 0) & (ops.le(y, -1) | ops.isinf(y)), 0, ops.mul(x, logarithm))


def ndtr(x: ArrayLike, /) -> Tensor:
    """The normal distribution function."""
    return 0.5 * erfc(as_inexact(x) * -math.sqrt(0.5))


def log_ndtr(x: ArrayLike, /) -> Tensor:
    """log(ndtr(x)), which keeps its digits in both tails."""
    x = as_inexact(x)
    # Laplace's continued fraction for the density over the tail; 20 terms reach float64's precision from 8 on.
    ratio = -x
    for term in range(20, 0, -1):
        ratio = term / ratio - x
    far_left = -0.5 * x * x - LOG_ROOT_OF_2_PI - ops.log(ratio)
    return ops.where(x > 0, log1p(-ndtr(-x)), ops.where(x < -8, far_left, ops.log(ndtr(x))))


def ndtri(p: ArrayLike, /) -> Tensor:
    """The inverse of ndtr."""
    p = as_inexact(p)
    # Near 0, 2 * p - 1 loses the digits of p. There Newton's method solves log_ndtr(x) = log(p), from the left.
    log_p = ops.log(p)
    x = -ops.sqrt(-2 * log_p)
    for _ in range(6):
        log_tail = log_ndtr(x)
        x = x - (log_tail - log_p) * ops.exp(log_tail + 0.5 * x * x + LOG_ROOT_OF_2_PI)
    return ops.where((p > 0) & (p < 0.1), x, math.sqrt(2) * erfinv(2 * p - 1))
