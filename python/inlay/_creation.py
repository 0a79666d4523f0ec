"""New tensors, and casts. The op table has zeros, ones, empty and their _like forms."""

import operator

from . import _core
from ._arguments import as_inexact, as_tensor, promoted
from ._core import Tensor, ops
from ._dtypes import COMPLEX
from ._types import ArrayLike, DeviceLike, DTypeLike, Sizes

__all__ = [
    "arange", "array", "asarray", "astype", "eye", "from_dlpack", "full", "full_like",
    "linspace", "meshgrid", "tril", "triu",
]  # fmt: skip

MaybeDType = DTypeLike | None
MaybeDevice = DeviceLike | None


def as_leaf(new: Tensor, requires_grad: bool) -> Tensor:
    if requires_grad:
        new.requires_grad = True
    return new


def converted(name: str, x: Tensor, is_new: bool, dtype: MaybeDType, device: MaybeDevice, copy: bool | None) -> Tensor:
    if dtype is not None and _core.as_dtype(dtype) is not x.dtype:
        x, is_new = ops.to(x, dtype), True
    if device is not None and _core.Device(device) != x.device:
        x, is_new = ops.to(x, _core.Device(device)), True
    if is_new and copy is not None and not copy:
        raise ValueError(f"{name}: that needs a copy, and copy is False")
    return ops.clone(x) if copy and not is_new else x


def asarray(
    obj: ArrayLike,
    /,
    dtype: MaybeDType = None,
    *,
    device: MaybeDevice = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of a number, nested sequences or any array. Unless `copy` is True, it shares memory where it can."""
    x, is_new = (obj, False) if type(obj) is Tensor else _core.elements_of(obj, dtype)
    x = converted("asarray", x, is_new, dtype, device, copy)
    return as_leaf(x.detach(), True) if requires_grad and not x.requires_grad else x


def array(
    obj: ArrayLike,
    /,
    dtype: MaybeDType = None,
    *,
    device: MaybeDevice = None,
    copy: bool | None = True,
    requires_grad: bool = False,
) -> Tensor:
    """asarray, but a copy by default."""
    return asarray(obj, dtype, device=device, copy=copy, requires_grad=requires_grad)


def from_dlpack(x: object, /, *, device: MaybeDevice = None, copy: bool | None = None) -> Tensor:
    """A tensor on the memory of anything that has __dlpack__."""
    tensor, is_new = (x, False) if type(x) is Tensor else _core.borrow(x)
    if is_new and copy is False:
        raise BufferError("from_dlpack: the array's library lends it only as a copy, and copy is False")
    return converted("from_dlpack", tensor, is_new, None, device, copy)


def astype(x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: MaybeDevice = None) -> Tensor:
    """A cast. If nothing changes and `copy` is False, it is the tensor itself."""
    if device is not None:
        return converted("astype", as_tensor(x), False, _core.as_dtype(dtype), device, True if copy else None)
    x = as_tensor(x)
    cast = ops.to(x, dtype)
    if cast.dtype is not x.dtype:
        return cast
    return ops.clone(x) if copy else x


def full(
    shape: Sizes,
    fill_value: ArrayLike,
    dtype: MaybeDType = None,
    *,
    device: MaybeDevice = None,
    requires_grad: bool = False,
) -> Tensor:
    """Filled with a number, or with an array that broadcasts, which keeps its gradient."""
    if isinstance(fill_value, int | float | complex):
        return ops.full(shape, fill_value, dtype=dtype, device=device, requires_grad=requires_grad)
    value = asarray(fill_value, dtype, device=device)
    return as_leaf(ops.empty(shape, dtype=value.dtype, device=value.device).copy_(value), requires_grad)


def full_like(
    x: ArrayLike,
    /,
    fill_value: ArrayLike,
    dtype: MaybeDType = None,
    *,
    device: MaybeDevice = None,
    requires_grad: bool = False,
) -> Tensor:
    """full, with the shape, and by default the dtype and device, of another."""
    x = as_tensor(x)
    dtype = x.dtype if dtype is None else dtype
    return full(x.shape, fill_value, dtype, device=device or x.device, requires_grad=requires_grad)


def arange(
    start: ArrayLike,
    /,
    stop: ArrayLike | None = None,
    step: ArrayLike = 1,
    dtype: MaybeDType = None,
    *,
    device: MaybeDevice = None,
    requires_grad: bool = False,
) -> Tensor:
    """From `start` up to but not including `stop`; or with one bound, from 0. It is int64 if all three are integers."""
    if stop is None:
        start, stop = 0, start
    return ops.arange(start, stop, step, dtype=dtype, device=device, requires_grad=requires_grad)


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    /,
    num: int = 50,
    *,
    dtype: MaybeDType = None,
    device: MaybeDevice = None,
    endpoint: bool = True,
    requires_grad: bool = False,
) -> Tensor:
    """`num` evenly spaced numbers. The ends may be arrays, whose axes follow the new one, and may have gradients."""
    num = operator.index(num)
    if num < 0:
        raise ValueError(f"linspace: num is {num}, and must not be negative")
    count = num if endpoint else num + 1
    if isinstance(start, int | float | complex) and isinstance(stop, int | float | complex):
        points = ops.linspace(start, stop, count, device=device)
    else:
        first, last = promoted(as_inexact(start), as_inexact(stop))
        weights = ops.linspace(0, 1, count, dtype=first.real.dtype, device=first.device)
        weights = ops.reshape(weights, (count,) + (1,) * max(first.ndim, last.ndim))
        points = first * (1 - weights) + last * weights
    if points.dtype in COMPLEX and dtype is not None and _core.as_dtype(dtype) not in COMPLEX:
        raise TypeError(f"linspace: complex ends would lose their imaginary parts in {dtype}")
    points = points if endpoint else ops.clone(points[:num])
    return as_leaf(converted("linspace", points, False, dtype, device, None), requires_grad)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: MaybeDType = None,
    *,
    device: MaybeDevice = None,
    requires_grad: bool = False,
) -> Tensor:
    """Ones on a diagonal, which is above the main one if `k` is positive, and zeros elsewhere."""
    matrix = ops.zeros((n_rows, n_rows if n_cols is None else n_cols), dtype=dtype, device=device)
    if -matrix.shape[0] < k < matrix.shape[1]:
        ops.diagonal(matrix, k).fill_(1)
    return as_leaf(matrix, requires_grad)


def meshgrid(*arrays: ArrayLike, indexing: str = "xy") -> tuple[Tensor, ...]:
    """The vectors, each repeated to the shape of their grid. "xy" exchanges its first two axes, and "ij" does not."""
    return tuple(map(ops.clone, ops.meshgrid(arrays, indexing))) if arrays else ()


def tril(x: ArrayLike, /, k: int = 0) -> Tensor:
    """A copy with zeros above a diagonal of the last two axes."""
    return ops.tril(x, k)


def triu(x: ArrayLike, /, k: int = 0) -> Tensor:
    """A copy with zeros below a diagonal of the last two axes."""
    return ops.triu(x, k)
