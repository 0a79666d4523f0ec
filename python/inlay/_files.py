"""Files. One that cannot be read or written raises OSError, and a save that fails leaves the old file whole."""

import os
from collections.abc import Mapping

from . import _core
from ._core import Tensor
from ._types import ArrayLike, DeviceLike, Path

__all__ = [
    "load_npy", "load_npz", "load_safetensors", "load_safetensors_metadata", "save_npy", "save_npz", "save_safetensors",
]  # fmt: skip


def existing(path: Path) -> Path:
    os.stat(os.fspath(path))  # raises FileNotFoundError
    return path


def load_npy(path: Path, /, *, device: DeviceLike = "cpu") -> Tensor:
    """Reads what numpy.save wrote."""
    return _core.load_npy(existing(path), device)


def save_npy(path: Path, x: ArrayLike, /) -> None:
    """Writes a tensor of any dtype but int4, bfloat16 and float8, which the format lacks."""
    _core.save_npy(path, x)


def load_npz(path: Path, /, *, device: DeviceLike = "cpu") -> dict[str, Tensor]:
    """Reads what numpy.savez or savez_compressed wrote, but for arrays of strings or objects."""
    return _core.load_npz(existing(path), device)


def save_npz(path: Path, arrays: Mapping[str, ArrayLike], /, *, compressed: bool = False) -> None:
    """Writes tensors of the dtypes that save_npy takes."""
    _core.save_npz(path, dict(arrays), compressed)


def load_safetensors(path: Path, /, *, device: DeviceLike = "cpu") -> dict[str, Tensor]:
    """Reads every tensor of a safetensors file."""
    return _core.load_safetensors(existing(path), device)


def load_safetensors_metadata(path: Path, /) -> dict[str, str]:
    """Reads the metadata of a safetensors file, which may have none."""
    return _core.load_safetensors_metadata(existing(path))


def save_safetensors(
    path: Path, arrays: Mapping[str, ArrayLike], /, *, metadata: Mapping[str, str] | None = None
) -> None:
    """Writes tensors of any dtype but int4 and complex128, which the format lacks."""
    _core.save_safetensors(path, dict(arrays), dict(metadata or {}))
