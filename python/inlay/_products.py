"""Products whose arguments differ from those of the op table."""

from ._arguments import as_integers, as_tensor
from ._core import Tensor, linalg, ops
from ._types import ArrayLike, Sizes

__all__ = ["cross", "dot", "einsum", "tensordot", "vecdot"]


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: int | tuple[Sizes, Sizes] = 2) -> Tensor:
    """Sums the products over the last so many axes of x1 and the first of x2, or over pairs of axes."""
    if not isinstance(axes, tuple | list):
        return ops.tensordot(x1, x2, axes)
    of_first, of_second = map(as_integers, axes)
    return ops.tensordot(x1, x2, of_first, of_second) if of_first or of_second else ops.tensordot(x1, x2, 0)


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Tensor:
    """The sum of conj(x1) * x2 along an axis."""
    return linalg.vecdot(x1, x2, axis)


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Tensor:
    """The cross product of vectors that lie along the axis."""
    return linalg.cross(x1, x2, axis)


def dot(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """NumPy's dot: over the last axis of `a`, and the only or the last but one of `b`."""
    a, b = as_tensor(a), as_tensor(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    return a @ b if b.ndim <= 2 else ops.tensordot(a, b, -1, -2)


def einsum(equation: str, /, *operands: ArrayLike, optimize: object = True) -> Tensor:
    """einsum("ij,jk->ik", a, b). The cheapest pair is always multiplied first."""
    return ops.einsum(equation, operands)
