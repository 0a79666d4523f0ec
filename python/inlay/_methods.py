"""Gives Tensor the methods that are written in Python. The op table gives it those that NumPy has no name for."""

import functools
from collections.abc import Callable
from typing import Any

from . import _core, _creation, _elementwise, _manipulation, _numpy_names, _products, _protocols, _reductions, _sorting
from ._core import Tensor, ops
from ._types import ArrayLike, Sizes


def backward(
    self: Tensor, gradient: ArrayLike | None = None, *, create_graph: bool = False, retain_graph: bool = False
) -> None:
    """Adds this tensor's gradient to the `grad` of each leaf that it depends on.

    Unless it has one element, it needs the gradient with respect to itself.
    """
    _core.backward(self, gradient, create_graph, retain_graph)


def requires_grad_(self: Tensor, wanted: bool = True) -> Tensor:
    """Makes the tensor a leaf, whose gradient backward() collects, or stops it being one."""
    self.requires_grad = wanted
    return self


def reshape(self: Tensor, *shape: Any, copy: bool | None = None) -> Tensor:
    """inlay.reshape, with the sizes in a tuple or one by one."""
    sizes = shape[0] if len(shape) == 1 else shape
    return ops.reshape(self, sizes) if copy is None else _manipulation.reshape(self, sizes, copy=copy)


def transpose(self: Tensor, *axes: Any) -> Tensor:
    """inlay.transpose, with the axes in a tuple or one by one."""
    order: Sizes | None = axes[0] if len(axes) == 1 else axes or None
    return _numpy_names.transpose(self, order)


def flatten(self: Tensor) -> Tensor:
    """A copy of the elements, as a vector."""
    return ops.view(ops.clone(self), -1)


def fill(self: Tensor, value: ArrayLike) -> None:
    """Sets every element."""
    self.fill_(value)


def sort(self: Tensor, axis: int = -1) -> None:
    """Sorts in place."""
    self.copy_(_sorting.sort(self, axis))


def also_for_numpy(reduction: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """numpy.sum(x) and its kin call the method of that name, and pass None for what they were not given."""

    @functools.wraps(reduction)
    def method(self: Tensor, /, *arguments: Any, out: None = None, dtype: Any = None, **keywords: Any) -> Tensor:
        if out is not None:
            raise TypeError(f"{reduction.__name__}: inlay has no `out`; assign the result to out[...]")
        if dtype is not None:
            keywords["dtype"] = dtype
        return reduction(self, *arguments, **keywords)

    return method


REDUCTIONS = "all any argmax argmin max mean min prod std sum var".split()

MEMBERS: dict[str, Any] = {
    **{name: also_for_numpy(getattr(_reductions, name)) for name in REDUCTIONS},
    **{function.__name__: function for function in (backward, requires_grad_, reshape, transpose, flatten, fill, sort)},
    "argsort": _sorting.argsort,
    "astype": _creation.astype,
    "clip": _elementwise.clip,
    "conj": _elementwise.conj,
    "copy": ops.clone,
    "cumprod": _numpy_names.cumprod,
    "cumsum": _numpy_names.cumsum,
    "diagonal": _numpy_names.diagonal,
    "dot": _products.dot,
    "nonzero": _sorting.nonzero,
    "ravel": _numpy_names.ravel,
    "repeat": _manipulation.repeat,
    "searchsorted": _sorting.searchsorted,
    "squeeze": _manipulation.squeeze,
    "swapaxes": _numpy_names.swapaxes,
    "take": _manipulation.take,
    "trace": _numpy_names.trace,
    "to_device": _protocols.to_device,
    "T": property(_numpy_names.transpose),
    "mT": property(_manipulation.matrix_transpose),
    "real": property(_elementwise.real),
    "imag": property(_elementwise.imag),
    "itemsize": property(lambda self: self.dtype.itemsize),
    "nbytes": property(lambda self: self.size * self.dtype.itemsize),
    "__array_namespace__": _protocols.namespace,
    "__iter__": _protocols.iterate,
    "__reversed__": _protocols.iterate_backwards,
    "__contains__": _protocols.contains,
    "__complex__": _protocols.as_complex,
    "__format__": _protocols.formatted,
    "__round__": _protocols.rounded,
    "__divmod__": _protocols.quotient_and_remainder,
    "__rdivmod__": lambda self, other: _protocols.quotient_and_remainder(other, self),
    "__imatmul__": _protocols.multiply_in_place,
    "__copy__": lambda self: _protocols.deep_copy(self, None),
    "__deepcopy__": _protocols.deep_copy,
    "__reduce__": _protocols.recipe,
    "__dlpack__": _protocols.lend,
    "__dlpack_device__": _core.dlpack_device,
    "__array__": _protocols.to_numpy,
    "__array_ufunc__": _protocols.run_ufunc,
}


def signature_of(function: Any) -> Any:
    import inspect  # it is slow to import, and whoever asks has done so

    overloads = function.__nb_signature__
    definition = overloads[0][0] if len(overloads) == 1 else f"def {function.__name__}(*arguments, **keywords)"
    defined: dict[str, Any] = {}
    exec(f"from __future__ import annotations\n{definition}: ...", defined)
    return inspect.signature(defined[function.__name__])


FUNCTION_MEMBERS: dict[str, Any] = {
    "__signature__": property(signature_of),
    "__reduce__": lambda function: function.__name__,
    "__repr__": lambda function: f"<function {function.__name__} of inlay>",
}

for owner, members in [(Tensor, MEMBERS), (_core.Function, FUNCTION_MEMBERS)]:
    for name, member in members.items():
        setattr(owner, name, member)
