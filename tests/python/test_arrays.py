"""Arrays of NumPy and PyTorch as arguments, and results in both."""

import extension
import numpy as np
import pytest
import torch

NUMPY_DTYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NUMPY_DTYPES += ["float16", "float32", "float64", "complex64", "complex128"]
TORCH_DTYPES = [*NUMPY_DTYPES, "bfloat16", "float8_e4m3fn", "float8_e5m2"]

# Views of a [4, 6] array.
VIEWS = {
    "whole": lambda a: a,
    "offset": lambda a: a[1:, 2:5],
    "stepped": lambda a: a[::2, 1::3],
    "transposed": lambda a: a.T,
    "0-d": lambda a: a[2, 3, ...],
    "empty": lambda a: a[:0],
}
NUMPY_VIEWS = {**VIEWS, "backwards": lambda a: a[::-1, 4:0:-2]}


def grid():
    return np.arange(24.0).reshape(4, 6)


@pytest.mark.parametrize("name", NUMPY_DTYPES)
def test_numpy_dtype_goes_both_ways(name):
    expected = np.arange(5).astype(name)
    result = np.from_dlpack(extension.counting(5, name))
    np.testing.assert_array_equal(result, expected, strict=True)

    target = np.zeros(5, name)
    assert extension.dtype(target) == name
    extension.assign(target, np.arange(5))
    np.testing.assert_array_equal(target, expected, strict=True)


@pytest.mark.parametrize("name", TORCH_DTYPES)
def test_torch_dtype_goes_both_ways(name):
    if name.startswith("float8") and torch.__version__ < "2.9":
        pytest.skip("this PyTorch has no DLPack code for float8")
    dtype = getattr(torch, name)
    expected = torch.arange(5).to(dtype).tolist()
    result = torch.from_dlpack(extension.counting(5, name))
    assert (result.dtype, result.tolist()) == (dtype, expected)

    target = torch.zeros(5, dtype=dtype)
    assert extension.dtype(target) == name
    extension.assign(target, torch.arange(5))
    assert target.tolist() == expected


@pytest.mark.parametrize("name", NUMPY_VIEWS)
def test_a_write_reaches_a_numpy_view(name):
    base, expected = grid(), grid()
    view = NUMPY_VIEWS[name](base)
    assert extension.shape(view) == list(view.shape)
    assert extension.elements(view) == view.ravel().tolist()
    mask = np.asarray(view % 3 != 1)
    extension.fill(view, mask, -1)
    NUMPY_VIEWS[name](expected)[mask] = -1
    np.testing.assert_array_equal(base, expected)


@pytest.mark.parametrize("name", VIEWS)
def test_a_write_reaches_a_torch_view(name):
    base, expected = torch.tensor(grid()), torch.tensor(grid())
    view = VIEWS[name](base)
    assert extension.shape(view) == list(view.shape)
    mask = view % 3 != 1
    extension.fill(view, mask, -1)
    VIEWS[name](expected)[mask] = -1
    assert torch.equal(base, expected)


@pytest.mark.parametrize("name", NUMPY_VIEWS)
def test_a_view_comes_back_to_numpy_as_it_was(name):
    view = NUMPY_VIEWS[name](grid())
    back = np.from_dlpack(extension.same(view), copy=False)
    np.testing.assert_array_equal(back, view, strict=True)
    if view.size > 0:
        assert (back.ctypes.data, back.strides, back.flags.writeable) == (view.ctypes.data, view.strides, True)


@pytest.mark.parametrize("name", NUMPY_VIEWS)
def test_torch_accepts_every_view(name):
    view = NUMPY_VIEWS[name](grid())
    back = torch.from_dlpack(extension.same(view))
    assert (back.shape, back.tolist()) == (view.shape, view.tolist())
    if view.size > 0:
        assert (back.data_ptr() == view.ctypes.data) == (name != "backwards")


def test_any_bool_byte_but_zero_is_true():
    mask = np.array([255, 0, 2], np.uint8).view(bool)
    assert extension.elements(mask) == [1, 0, 1]
    assert extension.elements(extension.doubled(mask)) == [2, 0, 2]
    extension.fill(mask, np.array([False, True, False]), 1)
    assert mask.view(np.uint8).tolist() == [255, 1, 2]


def test_zero_strides_are_read_and_not_written():
    expanded = torch.arange(3.0).expand(2, 3)
    assert extension.strides(expanded) == [0, 1]
    assert extension.elements(expanded) == [0, 1, 2, 0, 1, 2]
    assert torch.from_dlpack(extension.same(expanded)).stride() == (0, 1)
    assert np.from_dlpack(extension.same(np.broadcast_to(np.arange(3.0), (2, 3)))).strides == (0, 8)
    with pytest.raises(RuntimeError, match="overlap"):
        extension.fill(expanded, expanded > 0, 5)
    assert expanded[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize("size", [6, 600_000])
def test_arguments_may_overlap(size):
    array = np.arange(size)
    extension.assign(array, array[::-1])
    np.testing.assert_array_equal(array, np.arange(size)[::-1])
    extension.assign(array[1:], torch.from_numpy(array)[:-1])
    np.testing.assert_array_equal(array[1:], np.arange(1, size)[::-1])


def test_a_read_only_array_is_read_and_never_written():
    array = np.arange(3.0)
    array.flags.writeable = False
    assert extension.elements(array) == [0, 1, 2]
    for target in [array, extension.slice(array, "1:"), np.frombuffer(bytes(16)), extension.constants()]:
        with pytest.raises(RuntimeError, match="read-only"):
            extension.assign(target, np.array(7.0))
    assert array.tolist() == [0, 1, 2]
    assert not np.from_dlpack(extension.same(array)).flags.writeable


@pytest.mark.parametrize("size", [6, 600_000])
def test_a_result_has_the_values_of_its_call(size):
    """The larger size is one at which inlay is lazy."""
    own = extension.counting(size, "float32")
    mask = np.ones(size, bool)
    before_the_loan = [extension.pick(own, mask), extension.doubled(own)]
    array = np.from_dlpack(own)
    during_the_loan = [extension.pick(own, mask), extension.doubled(own)]
    of_an_argument = [extension.pick(array, mask), extension.doubled(array)]
    array[:] = -1
    mask[:] = False
    for picked, doubled in [before_the_loan, during_the_loan, of_an_argument]:
        np.testing.assert_array_equal(np.from_dlpack(picked), np.arange(size))
        np.testing.assert_array_equal(np.from_dlpack(doubled), 2 * np.arange(size))
    assert extension.elements(extension.slice(own, ":2")) == [-1, -1]


def test_a_result_keeps_its_history_and_what_that_saved():
    x = extension.leaf(np.ones(3))
    weights = np.array([1.0, 2.0, 3.0])
    y = extension.product(x, weights)
    weights[:] = 0
    for export in (np.asarray, np.from_dlpack, torch.from_dlpack):
        with pytest.raises(BufferError, match="detach"):
            export(y)
    assert np.from_dlpack(y.detach()).tolist() == [1, 2, 3]
    assert np.from_dlpack(extension.grad_of_sum(y, x)).tolist() == [1, 2, 3]


def test_a_result_prints_and_converts():
    result = extension.counting(3, "int64")
    assert (repr(result), result.shape) == ("tensor([0, 1, 2])", (3,))
    assert np.asarray(result).ctypes.data == extension.address(result)
    assert np.array(result).ctypes.data != extension.address(result)
    np.testing.assert_array_equal(np.asarray(result, dtype=float), np.arange(3.0), strict=True)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(result, dtype=float, copy=False)


def test_lists_none_and_overloads():
    joined = extension.join([np.zeros(1), torch.ones(1), extension.constants()])
    assert extension.elements(joined) == [0, 1, 1, 2, 3]
    assert [extension.elements(row) for row in extension.rows(np.eye(2))] == [[1, 0], [0, 1]]
    assert not extension.is_defined(None)
    assert extension.same(None) is None
    assert (extension.kind(np.array(1.0)), extension.kind(1.0)) == ("tensor", "number")
