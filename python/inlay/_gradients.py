"""Gradients, forward mode and batching. The transforms nest in any order."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, overload

from . import _core
from ._arguments import as_tensor
from ._core import Tensor, ops
from ._types import ArrayLike

__all__ = ["enable_grad", "grad", "gradcheck", "hessian", "jacobian", "jvp", "no_grad", "vmap"]

Function = Callable[..., Any]


@contextlib.contextmanager
def grad_mode(enabled: bool) -> Iterator[None]:
    before = _core.exchange_grad_mode(enabled)
    try:
        yield
    finally:
        _core.exchange_grad_mode(before)


def no_grad() -> Any:
    """Within this context or decorator, the ops of this thread record nothing, and leaves may be written."""
    return grad_mode(False)


def enable_grad() -> Any:
    """Undoes a surrounding no_grad."""
    return grad_mode(True)


def is_several(given: object) -> bool:
    return isinstance(given, tuple | list)


def as_several(given: Any) -> Sequence[Any]:
    return given if is_several(given) else (given,)


class GivingSeveral:
    """A function whose one result is made a sequence, and which remembers to undo that."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.gave_several = False

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        result = self.function(*inputs)
        self.gave_several = is_several(result)
        return [as_tensor(one) for one in as_several(result)]

    def as_given(self, results: tuple[Tensor, ...]) -> Any:
        return results if self.gave_several else results[0]


def gradient_function(function: Function) -> Callable[..., Tensor]:
    @functools.wraps(function)
    def gradient(x: ArrayLike, /, *others: Any, **keywords: Any) -> Tensor:
        return _core.gradient_at(lambda first: function(first, *others, **keywords), x)

    return gradient


@overload
def grad(function: Function, /) -> Callable[..., Tensor]: ...
@overload
def grad(
    outputs: Tensor | Sequence[Tensor],
    /,
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor] = (),
    *,
    create_graph: bool = False,
    retain_graph: bool = False,
    allow_unused: bool = False,
    materialize_grads: bool = False,
) -> Any: ...
def grad(
    outputs: Any,
    /,
    inputs: Any = None,
    grad_outputs: Any = (),
    *,
    create_graph: bool = False,
    retain_graph: bool = False,
    allow_unused: bool = False,
    materialize_grads: bool = False,
) -> Any:
    """grad(f) is the function that gives the gradient of f, which has one element, by its first argument.

    grad(output, inputs) gives the gradients of a tensor, one for each input, and adds them to no `grad`.
    """
    if callable(outputs) and inputs is None:
        return gradient_function(outputs)
    if callable(outputs) or inputs is None:
        raise TypeError("grad: it takes a function alone, or an output and its inputs")
    flags = (create_graph, retain_graph, allow_unused, materialize_grads)
    gradients = _core.gradients_of(as_several(outputs), as_several(inputs), as_several(grad_outputs), *flags)
    return gradients if is_several(inputs) else gradients[0]


class ValueAndTangent(NamedTuple):
    value: Any
    tangent: Any


def jvp(
    function: Function, x: ArrayLike | Sequence[ArrayLike], dx: ArrayLike | Sequence[ArrayLike | None], /
) -> ValueAndTangent:
    """function(x), and its derivative in the direction dx, in one pass that keeps no history.

    Several arguments, and their tangents, go in tuples. A tangent of None holds its argument still.
    """
    several = GivingSeveral(function)
    values, tangents = _core.jvp(several, as_several(x), as_several(dx))
    return ValueAndTangent(several.as_given(values), several.as_given(tangents))


def vmap(function: Function, /, in_axis: int | Sequence[int | None] = 0, out_axis: int = 0) -> Function:
    """A function that gives what a loop over the samples of its arguments would, in one call of the given one.

    `in_axis` holds the samples of each argument. In a tuple of one for each, None marks an argument that they share.
    """

    @functools.wraps(function)
    def batched(*arguments: Any, **keywords: Any) -> Any:
        axes = in_axis if isinstance(in_axis, Sequence) else [in_axis] * len(arguments)
        if len(axes) != len(arguments):
            raise ValueError(f"vmap: in_axis has {len(axes)} entries, for {len(arguments)} arguments")
        batches = {place: ops.movedim(arguments[place], axis, 0) for place, axis in enumerate(axes) if axis is not None}

        def of_samples(*samples: Tensor) -> Any:
            at_place = dict(zip(batches, samples, strict=True))
            return function(*(at_place.get(place, given) for place, given in enumerate(arguments)), **keywords)

        several = GivingSeveral(of_samples)
        return several.as_given(_core.vmap(several, list(batches.values()), out_axis))

    return batched


def jacobian(function: Callable[[Tensor], Tensor], x: ArrayLike, /, *, create_graph: bool = False) -> Tensor:
    """All first derivatives of a real function, shaped as function(x) followed by x."""
    return _core.jacobian(function, x, create_graph)


def hessian(function: Callable[[Tensor], Tensor], x: ArrayLike, /, *, create_graph: bool = False) -> Tensor:
    """All second derivatives of a real function that has one element, shaped as x twice."""
    return _core.hessian(function, x, create_graph)


class GradcheckResult(NamedTuple):
    passed: bool
    message: str

    def __bool__(self) -> bool:
        return self.passed


def gradcheck(
    function: Function,
    inputs: Tensor | Sequence[ArrayLike],
    /,
    *,
    order: int = 1,
    fast: bool = False,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-4,
    forward: bool = False,
) -> GradcheckResult:
    """Compares the gradients by each floating input with central differences. The result is true if they agree.

    The function gets writable float64 copies. An order of 2 also checks second derivatives, `forward` checks tangents
    too, and `fast` compares random projections.
    """
    several = GivingSeveral(function)
    return GradcheckResult(*_core.gradcheck(several, as_several(inputs), order, fast, eps, atol, rtol, forward))
