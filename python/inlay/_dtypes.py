"""Dtypes, and the standard's questions about them."""

import builtins
import functools
from typing import NamedTuple

from . import _core
from ._core import DType, Tensor, as_dtype
from ._types import DTypeLike

__all__ = [
    "bfloat16", "bool", "can_cast", "complex128", "complex64", "finfo", "float16", "float32", "float64",
    "float8_e4m3fn", "float8_e5m2", "iinfo", "int16", "int32", "int4", "int64", "int8", "isdtype", "result_type",
    "uint16", "uint32", "uint64", "uint8",
]  # fmt: skip

bool = as_dtype("bool")
int4, int8, int16, int32, int64 = map(as_dtype, ["int4", "int8", "int16", "int32", "int64"])
uint8, uint16, uint32, uint64 = map(as_dtype, ["uint8", "uint16", "uint32", "uint64"])
float16, bfloat16, float32, float64 = map(as_dtype, ["float16", "bfloat16", "float32", "float64"])
float8_e4m3fn, float8_e5m2 = map(as_dtype, ["float8_e4m3fn", "float8_e5m2"])
complex64, complex128 = map(as_dtype, ["complex64", "complex128"])

SIGNED = frozenset([int4, int8, int16, int32, int64])
UNSIGNED = frozenset([uint8, uint16, uint32, uint64])
INTEGRAL = SIGNED | UNSIGNED
FLOATING = frozenset([float8_e4m3fn, float8_e5m2, float16, bfloat16, float32, float64])
COMPLEX = frozenset([complex64, complex128])
INEXACT = FLOATING | COMPLEX
KINDS = {
    "bool": frozenset([bool]),
    "signed integer": SIGNED,
    "unsigned integer": UNSIGNED,
    "integral": INTEGRAL,
    "real floating": FLOATING,
    "complex floating": COMPLEX,
    "numeric": INTEGRAL | INEXACT,
}
Kind = DType | str

# The bits after the point, and the least and the greatest exponent.
FLOAT_FORMATS = {
    float8_e4m3fn: (3, -6, 8),
    float8_e5m2: (2, -14, 15),
    float16: (10, -14, 15),
    bfloat16: (7, -126, 127),
    float32: (23, -126, 127),
    float64: (52, -1022, 1023),
}


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        return self.smallest_normal


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def dtype_of(given: Tensor | DTypeLike) -> DType:
    return given.dtype if isinstance(given, Tensor) else as_dtype(given)


def finfo(type: Tensor | DTypeLike, /) -> FloatInfo:
    """The limits of a floating dtype, or of the parts of a complex one."""
    dtype = dtype_of(type)
    dtype = {complex64: float32, complex128: float64}.get(dtype, dtype)
    if dtype not in FLOATING:
        raise ValueError(f"finfo: {dtype} is not a floating dtype; use iinfo for an integer")
    fraction_bits, least_exponent, greatest_exponent = FLOAT_FORMATS[dtype]
    eps = 2.0**-fraction_bits
    top_step = 2 * eps if dtype is float8_e4m3fn else eps  # its last pattern is NaN
    largest = (2 - top_step) * 2.0**greatest_exponent
    return FloatInfo(8 * dtype.itemsize, eps, largest, -largest, 2.0**least_exponent, dtype)


def iinfo(type: Tensor | DTypeLike, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    dtype = dtype_of(type)
    if dtype not in INTEGRAL:
        raise ValueError(f"iinfo: {dtype} is not an integer dtype; use finfo for a floating one")
    bits = 4 if dtype is int4 else 8 * dtype.itemsize
    least = -(1 << (bits - 1)) if dtype in SIGNED else 0
    return IntegerInfo(bits, least + (1 << bits) - 1, least, dtype)


def isdtype(dtype: DTypeLike, kind: Kind | tuple[Kind, ...]) -> builtins.bool:
    """Whether the dtype is the given one, or of a kind such as "integral" or "real floating", or any of several."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return as_dtype(dtype) is as_dtype(kind)
    if kind not in KINDS:
        raise ValueError(f"isdtype: {kind!r} is no kind of dtype; the kinds are {', '.join(map(repr, KINDS))}")
    return as_dtype(dtype) in KINDS[kind]


def with_number(dtype: DType, number: complex) -> DType:
    """A number of Python's counts only if it is of a higher kind."""
    if isinstance(number, builtins.bool):
        return dtype
    if isinstance(number, int):
        return int64 if dtype is bool else dtype
    if dtype not in INEXACT:
        return float64 if isinstance(number, float) else complex128
    return dtype if isinstance(number, float) else _core.promote_types(dtype, complex64)


def result_type(*arrays_and_dtypes: Tensor | DTypeLike | complex) -> DType:
    """The dtype in which an elementwise op on all of these gives its result."""
    if not arrays_and_dtypes:
        raise ValueError("result_type: it needs at least one array or dtype")
    numbers = [given for given in arrays_and_dtypes if isinstance(given, int | float | complex)]
    others = [given for given in arrays_and_dtypes if not isinstance(given, int | float | complex)]
    dtypes = [dtype_of(given if isinstance(given, type) else getattr(given, "dtype", given)) for given in others]
    return functools.reduce(with_number, numbers, functools.reduce(_core.promote_types, dtypes, bool))


def can_cast(from_: Tensor | DTypeLike, to: DTypeLike, /) -> builtins.bool:
    """Whether promotion takes the one dtype to the other."""
    return _core.promote_types(dtype_of(from_), to) is as_dtype(to)
