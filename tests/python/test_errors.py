"""Errors arrive as Python's exceptions, with their messages."""

import extension
import numpy as np
import pytest
import torch


def test_a_bad_subscript_is_an_index_error_with_the_line():
    array = np.zeros((2, 3))
    with pytest.raises(IndexError, match=r"\[4\].*\[2, 3\].*extension\.cpp:\d+"):
        extension.fill(array, np.ones(4, bool), 1)
    assert not array.any()
    with pytest.raises(IndexError, match=r"7.*extension\.cpp:\d+"):
        extension.pick(extension.counting(3, "int64"), np.array([7]))


def test_a_lack_of_memory_is_a_memory_error():
    with pytest.raises(MemoryError, match="out of memory"):
        extension.counting(2**55, "int64")
    vast = extension.same(np.broadcast_to(np.zeros(1), (2**55,)))
    with pytest.raises(MemoryError, match="out of memory"):
        np.from_dlpack(vast, copy=True)


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(OSError, match="load_npy.*absent.npy"):
        extension.load_npy(str(tmp_path / "absent.npy"))


def test_any_other_is_a_runtime_error():
    with pytest.raises(RuntimeError, match=r"matmul.*\[2, 3\].*\[4, 5\]"):
        extension.matmul(np.ones((2, 3)), np.ones((4, 5)))
    with pytest.raises(RuntimeError, match="300.*int8"):
        extension.fill(np.zeros(1, np.int8), np.ones(1, bool), 300)


@pytest.mark.parametrize("argument", [[1.0], 1.0, "text"])
def test_an_argument_without_dlpack_is_a_type_error(argument):
    with pytest.raises(TypeError, match="incompatible function arguments"):
        extension.shape(argument)


def test_a_producers_refusal_is_passed_on():
    with pytest.raises(BufferError, match="DLPack"):
        extension.shape(np.array(["text"]))
    parameter = torch.ones(2, requires_grad=True)
    with pytest.raises((BufferError, RuntimeError), match="detach"):  # which one depends on PyTorch's version
        extension.elements(parameter)
    assert extension.address(parameter.detach()) == parameter.data_ptr()


def test_a_sign_that_is_not_in_memory_is_never_lost():
    negated = torch.tensor([1 + 2j]).conj().imag
    with pytest.raises(BufferError, match="resolve_neg"):
        extension.elements(negated)
    assert extension.elements(negated.resolve_neg()) == [-2]


def test_an_array_that_inlay_cannot_hold_is_a_buffer_error():
    with pytest.raises(BufferError, match="ndim is 17"):
        extension.shape(np.zeros((1,) * 17))
    with pytest.raises(BufferError, match="aligned"):
        extension.shape(np.zeros(9, np.uint8)[1:].view(np.float64))


def test_a_meta_tensor_has_a_shape_and_no_memory():
    result = extension.on_meta()
    assert result.shape == (2,)
    for consume in [np.from_dlpack, torch.from_dlpack]:
        with pytest.raises(BufferError, match="meta"):
            consume(result)
