"""How a tensor meets Python and other libraries. _methods.py makes each of these functions a method."""

import sys
from collections.abc import Iterator
from typing import Any

from . import _core
from ._core import Tensor, ops
from ._creation import converted
from ._types import ArrayLike, DeviceLike

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


def namespace(self: Tensor, /, *, api_version: str | None = None) -> Any:
    if api_version is not None and api_version not in API_VERSIONS:
        raise ValueError(f"inlay has version {API_VERSIONS[-1]} of the standard and those before it, not {api_version}")
    return sys.modules["inlay"]


def to_device(self: Tensor, device: DeviceLike, /, *, stream: None = None) -> Tensor:
    """The tensor itself if it is on that device already, else a copy."""
    if stream is not None:
        raise ValueError("to_device: inlay orders its own work, so the stream must be None")
    return converted("to_device", self, False, None, _core.Device(device), None)


# Python's containers and numbers


def iterate(self: Tensor) -> Iterator[Tensor]:
    return map(self.__getitem__, range(len(self)))


def iterate_backwards(self: Tensor) -> Iterator[Tensor]:
    return map(self.__getitem__, reversed(range(len(self))))


def contains(self: Tensor, value: ArrayLike) -> bool:
    return bool(ops.any(self == value))


def as_complex(self: Tensor) -> complex:
    if self.size != 1:
        raise TypeError(f"a tensor of shape {self.shape} is not one number")
    return complex(self.item())


def formatted(self: Tensor, specification: str) -> str:
    if self.ndim == 0 and specification:
        return format(self.item(), specification)
    return object.__format__(self, specification)


def rounded(self: Tensor, digits: int | None = None) -> Any:
    return round(self.item(), digits)


def quotient_and_remainder(a: ArrayLike, b: ArrayLike) -> tuple[Tensor, Tensor]:
    return ops.floor_divide(a, b), ops.remainder(a, b)


def multiply_in_place(self: Tensor, matrix: ArrayLike) -> Tensor:
    product = self @ matrix
    if product.shape != self.shape:
        raise ValueError(f"@=: the product has the shape {product.shape}, and the target {self.shape}")
    return self.copy_(product)


# Copies and pickles


def deep_copy(self: Tensor, memo: object) -> Tensor:
    """The copy of a leaf is a leaf of its own."""
    return self.detach().clone().requires_grad_(self.requires_grad) if self.is_leaf else self.clone()


def recipe(self: Tensor) -> tuple[Any, ...]:
    if not self.is_leaf:
        raise TypeError("a pickle cannot hold the graph that made this tensor; pickle its detach()")
    if self.device == "meta":
        raise TypeError("a meta tensor has no values to pickle")
    return unpickle, (_core.to_bytes(self), self.shape, self.dtype.name, str(self.device), self.requires_grad)


def unpickle(elements: bytes, shape: tuple[int, ...], dtype: str, device: str, requires_grad: bool) -> Tensor:
    """Stored pickles name this function, so its place and its arguments must stay as they are."""
    return _core.from_bytes(elements, shape, dtype).to_device(device).requires_grad_(requires_grad)


# DLPack and NumPy


def lend(
    self: Tensor,
    /,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    keywords = {"stream": stream, "max_version": max_version, "dl_device": dl_device, "copy": copy}
    return _core.lend(self, False, (), keywords)


class LoanToNumPy:
    """NumPy takes negative strides and obeys the read-only flag, so it never needs a copy."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __dlpack__(self, **keywords: Any) -> Any:
        return _core.lend(self.tensor, True, (), keywords)


def to_numpy(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    return _core.to_numpy(LoanToNumPy(self), dtype, copy)


# The functions by which NumPy runs its operators.
OPERATORS: dict[str, Any] = {
    **{"add": ops.add, "subtract": ops.sub, "multiply": ops.mul, "divide": ops.div, "power": ops.pow},
    **{"floor_divide": ops.floor_divide, "remainder": ops.remainder, "matmul": ops.matmul},
    **{"less": ops.lt, "less_equal": ops.le, "greater": ops.gt, "greater_equal": ops.ge},
    **{"equal": ops.eq, "not_equal": ops.ne, "left_shift": ops.bitwise_left_shift},
    **{"bitwise_and": ops.bitwise_and, "bitwise_or": ops.bitwise_or, "bitwise_xor": ops.bitwise_xor},
    **{"right_shift": ops.bitwise_right_shift},
}


def run_ufunc(self: Tensor, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
    """`array * tensor` is a tensor, with its gradient. Any other function of NumPy's gets the tensor's memory."""
    if method == "__call__" and not keywords and ufunc.__name__ in OPERATORS:
        return OPERATORS[ufunc.__name__](*inputs)

    def borrowed(given: Any) -> Any:
        if isinstance(given, tuple):
            return tuple(map(borrowed, given))
        return to_numpy(given) if isinstance(given, Tensor) else given

    return getattr(ufunc, method)(*borrowed(inputs), **{name: borrowed(given) for name, given in keywords.items()})
