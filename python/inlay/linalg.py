"""Linear algebra on the last two axes. Any axes before them are a batch, and integers count as float64."""

from typing import NamedTuple

from ._arguments import as_inexact, as_tensor, promoted
from ._core import Tensor, ops
from ._core import linalg as table
from ._core.linalg import lu_factor, lu_solve, solve_triangular
from ._core.ops import cholesky_solve, matmul, matrix_exp, matrix_power, outer
from ._manipulation import matrix_transpose
from ._products import cross, tensordot, vecdot
from ._reductions import sum
from ._types import ArrayLike, DTypeLike, Real, Sizes

__all__ = [
    "cholesky", "cholesky_solve", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "lstsq",
    "lu_factor", "lu_solve", "matmul", "matrix_exp", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose",
    "norm", "outer", "pinv", "qr", "slogdet", "solve", "solve_triangular", "svd", "svdvals", "tensordot", "trace",
    "vecdot", "vector_norm",
]  # fmt: skip


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


def solve(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The x for which x1 @ x is x2, which counts as a vector only if it has one axis."""
    a, b = promoted(as_inexact(x1), as_inexact(x2))
    # The op would also read b as vectors if its shape were that of `a` without the last axis.
    return table.solve(a, b[None] if 1 < b.ndim < a.ndim else b)


def lstsq(a: ArrayLike, b: ArrayLike, /, rcond: Real | None = None) -> table.LeastSquares:
    """The x that brings a @ x nearest to b. A singular value counts if it is above rcond times the largest."""
    return table.lstsq(*promoted(as_inexact(a), as_inexact(b)), rcond)


def inv(x: ArrayLike, /) -> Tensor:
    """The inverse. A matrix that is singular to working precision is refused."""
    return table.inv(as_inexact(x))


def pinv(x: ArrayLike, /, *, rtol: ArrayLike | None = None) -> Tensor:
    """The pseudoinverse. A singular value counts if it is above rtol times the largest."""
    return table.pinv(as_inexact(x), rtol)


def matrix_rank(x: ArrayLike, /, *, rtol: ArrayLike | None = None) -> Tensor:
    """How many singular values count, as in pinv."""
    return table.matrix_rank(as_inexact(x), rtol)


def det(x: ArrayLike, /) -> Tensor:
    """The determinant."""
    return ops.det(as_inexact(x))


def slogdet(x: ArrayLike, /) -> ops.SignAndLog:
    """The sign of the determinant, and the logarithm of its magnitude."""
    return ops.slogdet(as_inexact(x))


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Tensor:
    """The triangle that gives a positive definite matrix when multiplied by its adjoint."""
    return ops.cholesky(as_inexact(x), True if upper else None)


def qr(x: ArrayLike, /, mode: str = "reduced") -> QR:
    """An orthogonal factor and an upper triangle. The mode is "reduced" or "complete"."""
    if mode not in ("reduced", "complete"):
        raise ValueError(f"qr: the mode is 'reduced' or 'complete', not {mode!r}")
    return QR(*table.qr(as_inexact(x), mode))


def svd(x: ArrayLike, /, full_matrices: bool = True) -> SVD:
    """The singular value decomposition. The values descend."""
    return SVD(*table.svd(as_inexact(x), full_matrices))


def svdvals(x: ArrayLike, /) -> Tensor:
    """The singular values alone."""
    return table.svdvals(as_inexact(x))


def eig(x: ArrayLike, /) -> table.Eigenpairs:
    """The eigenvalues and eigenvectors of any square matrix. Both are complex."""
    return table.eig(as_inexact(x))


def eigvals(x: ArrayLike, /) -> Tensor:
    """The eigenvalues of eig alone."""
    return table.eigvals(as_inexact(x))


def eigh(x: ArrayLike, /, UPLO: str | None = None) -> table.Eigenpairs:
    """Those of a Hermitian matrix, with ascending values. To give just one triangle, name it: "L" or "U"."""
    return table.eigh(as_inexact(x), UPLO)


def eigvalsh(x: ArrayLike, /, UPLO: str | None = None) -> Tensor:
    """The eigenvalues of eigh alone."""
    return table.eigvalsh(as_inexact(x), UPLO)


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Tensor:
    """A view of a diagonal of each matrix. A positive offset is above the main one."""
    return ops.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """The sum of that diagonal."""
    return sum(diagonal(x, offset=offset), -1, dtype)


def vector_norm(x: ArrayLike, /, *, axis: Sizes | None = None, keepdims: bool = False, ord: Real = 2) -> Tensor:
    """(The sum of |x| ** ord) ** (1 / ord). An order of 0 counts, and an infinite one picks."""
    return table.vector_norm(as_inexact(x), ord, axis, keepdims)


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Real | str = "fro") -> Tensor:
    """The order is "fro", "nuc", or 1, 2 or infinity of either sign."""
    return table.matrix_norm(as_inexact(x), ord, (-2, -1), keepdims)


def norm(x: ArrayLike, /, ord: Real | str | None = None, axis: Sizes | None = None, keepdims: bool = False) -> Tensor:
    """NumPy's norm: with an order, that of a matrix over two axes or of a vector over one; else the 2-norm."""
    if not isinstance(ord, str):
        return table.norm(as_inexact(x), ord, axis, keepdims)
    if axis is None and as_tensor(x).ndim != 2:
        raise ValueError(f"norm: the order {ord!r} needs a matrix, or two axes")
    return table.matrix_norm(as_inexact(x), ord, (0, 1) if axis is None else axis, keepdims)
