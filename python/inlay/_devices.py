"""Devices, their memory, and what the standard lets a program ask about them."""

from typing import Any, NamedTuple

from . import _core, _dtypes
from ._core import Device, DType
from ._types import DeviceLike

__all__ = ["__array_namespace_info__", "memory_stats", "reset_peak_memory"]

STANDARD_DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128".split()


class MemoryStats(NamedTuple):
    current_bytes: int
    peak_bytes: int
    cached_bytes: int


def memory_stats(device: DeviceLike = "cpu") -> MemoryStats:
    """The bytes that are held now, the most since reset_peak_memory, and those that are free but kept for reuse."""
    return MemoryStats(*_core.memory_stats(device))


def reset_peak_memory(device: DeviceLike = "cpu") -> None:
    """Starts the peak of memory_stats again from what is held now."""
    _core.reset_peak_memory(device)


class NamespaceInfo:
    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 16}

    def default_device(self) -> Device:
        return Device("cpu")

    def devices(self) -> tuple[Device, ...]:
        return (Device("cpu"), *(Device(f"cuda:{index}") for index in range(_core.cuda_device_count())))

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, DType]:
        return {
            "real floating": _dtypes.float64,
            "complex floating": _dtypes.complex128,
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(
        self, *, device: DeviceLike | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        return {name: _core.as_dtype(name) for name in STANDARD_DTYPES if kind is None or _dtypes.isdtype(name, kind)}


def __array_namespace_info__() -> NamespaceInfo:
    """The standard's way to ask about devices, dtypes and capabilities."""
    return NamespaceInfo()
