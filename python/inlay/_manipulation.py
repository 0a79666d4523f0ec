"""Shapes, joins and reads by index."""

import itertools

from . import _dtypes
from ._arguments import along, as_integers, as_tensor, distinct_axes, from_start
from ._core import Tensor, ops
from ._types import ArrayLike, Arrays, Sizes

__all__ = [
    "broadcast_arrays", "broadcast_shapes", "concat", "expand_dims", "flip", "matrix_transpose", "moveaxis",
    "permute_dims", "repeat", "reshape", "roll", "squeeze", "stack", "take", "take_along_axis", "tile", "unstack",
]  # fmt: skip


def broadcast_shapes(*shapes: Sizes) -> tuple[int, ...]:
    """The shape to which all of these broadcast."""
    result = []
    for sizes in itertools.zip_longest(*(reversed(as_integers(shape)) for shape in shapes), fillvalue=1):
        stretched = set(sizes) - {1}
        if len(stretched) > 1 or min(sizes) < 0:
            raise ValueError(f"broadcast_shapes: {', '.join(map(str, shapes))} cannot be broadcast together")
        result.append(stretched.pop() if stretched else 1)
    return tuple(reversed(result))


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Tensor, ...]:
    """Views of the arrays, all in the shape to which they broadcast."""
    tensors = [as_tensor(x) for x in arrays]
    shape = broadcast_shapes(*(x.shape for x in tensors))
    return tuple(ops.expand(x, shape) for x in tensors)


def reshape(x: ArrayLike, /, shape: Sizes, *, copy: bool | None = None) -> Tensor:
    """A view where the strides allow one, else a copy, unless `copy` says which. One size may be -1."""
    if copy is None:
        return ops.reshape(x, shape)
    return ops.view(ops.clone(x) if copy else x, shape)


def expand_dims(x: ArrayLike, /, axis: Sizes = 0) -> Tensor:
    """A view with axes of size 1 at these places of the result."""
    x = as_tensor(x)
    for place in sorted(distinct_axes("expand_dims", axis, x.ndim + len(as_integers(axis)))):
        x = ops.unsqueeze(x, place)
    return x


def squeeze(x: ArrayLike, /, axis: Sizes | None = None) -> Tensor:
    """A view without these axes, which have size 1; or without all that have."""
    if axis is None:
        return ops.squeeze(x)
    x = as_tensor(x)
    axes = distinct_axes("squeeze", axis, x.ndim)
    if any(x.shape[one] != 1 for one in axes):
        raise ValueError(f"squeeze: axis {axis} of the shape {x.shape} does not have size 1")
    return ops.squeeze(x, axes) if axes else x


def permute_dims(x: ArrayLike, /, axes: Sizes) -> Tensor:
    """A view with the axes in this order."""
    return ops.permute(x, axes)


def moveaxis(x: ArrayLike, source: Sizes, destination: Sizes, /) -> Tensor:
    """A view with axes moved to new places. The others keep their order."""
    if not as_integers(source) and not as_integers(destination):
        return as_tensor(x)
    return ops.movedim(x, source, destination)


def matrix_transpose(x: ArrayLike, /) -> Tensor:
    """A view with the last two axes exchanged."""
    x = as_tensor(x)
    if x.ndim < 2:
        raise ValueError(f"matrix_transpose: it needs at least two axes, but the shape is {x.shape}")
    return ops.transpose(x)


def flip(x: ArrayLike, /, axis: Sizes | None = None) -> Tensor:
    """A copy with these axes reversed, or all."""
    x = as_tensor(x)
    axes = range(x.ndim) if axis is None else as_integers(axis)
    return ops.flip(x, tuple(axes)) if axes else ops.clone(x)


def roll(x: ArrayLike, /, shift: Sizes, axis: Sizes | None = None) -> Tensor:
    """Shifts along each axis, or along the flat tensor. What leaves at the end comes back at the start."""
    shifts = as_integers(shift)
    if axis is None:
        return ops.roll(x, sum(shifts))
    axes = as_integers(axis)
    if not axes:
        return ops.clone(x)
    return ops.roll(
        x, shifts * len(axes) if len(shifts) == 1 else shifts, axes * len(shifts) if len(axes) == 1 else axes
    )


def concat(arrays: Arrays, /, axis: int | None = 0) -> Tensor:
    """Joins arrays along an axis that they have; or with None, flat."""
    return ops.cat([ops.reshape(x, -1) for x in arrays]) if axis is None else ops.cat(list(arrays), axis)


def stack(arrays: Arrays, /, axis: int = 0) -> Tensor:
    """Joins arrays along a new axis."""
    return ops.stack(list(arrays), axis)


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Views of the slices along an axis, without that axis."""
    return ops.unbind(x, axis)


def tile(x: ArrayLike, repetitions: Sizes, /) -> Tensor:
    """Copies of the whole, so many along each of the last axes."""
    return ops.tile(x, repetitions)


def repeat(x: ArrayLike, repeats: ArrayLike, /, axis: int | None = None) -> Tensor:
    """Repeats each slice along an axis, or each element, by one count or by a count for each."""
    return ops.repeat_interleave(x, repeats if isinstance(repeats, int) else as_positions(repeats), axis)


def as_positions(indices: ArrayLike) -> Tensor:
    positions = as_tensor(indices)
    if positions.dtype in _dtypes.INEXACT and positions.size > 0:
        raise TypeError(f"the indices or counts must be integers, not {positions.dtype}")
    return positions if positions.dtype is _dtypes.uint64 else ops.to(positions, _dtypes.int64)


def take(x: ArrayLike, indices: ArrayLike, /, axis: int | None = None) -> Tensor:
    """The slices along an axis, or the elements, that the indices name. A negative one counts from the end."""
    x, axis = along(x, axis)
    return x[(slice(None),) * from_start("take", axis, x.ndim) + (as_positions(indices),)]


def take_along_axis(x: ArrayLike, indices: ArrayLike, /, axis: int | None = -1) -> Tensor:
    """out[i, j] = x[i, indices[i, j]] for axis 1, and so on. The other axes broadcast."""
    return ops.take_along_dim(x, as_positions(indices), axis)
