"""The types in which functions take their arguments."""

from collections.abc import Sequence
from os import PathLike
from types import EllipsisType
from typing import Any, Protocol, SupportsFloat, SupportsIndex, TypeAlias

from ._core import Device, DType, Tensor


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


ArrayLike: TypeAlias = Tensor | int | float | complex | Sequence[Any] | SupportsDLPack | SupportsArray
Arrays: TypeAlias = Sequence[ArrayLike]
Number: TypeAlias = complex | SupportsFloat
Real: TypeAlias = SupportsFloat
# A shape or a list of axes.
Sizes: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
DTypeLike: TypeAlias = DType | type | str
DeviceLike: TypeAlias = Device | str
Key: TypeAlias = ArrayLike | SupportsIndex | slice | EllipsisType | None
Path: TypeAlias = str | bytes | PathLike[str] | PathLike[bytes]
