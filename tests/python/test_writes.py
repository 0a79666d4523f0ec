"""A write reaches the array's owner, and PyTorch's autograd, or is refused."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import extension
import neighbour
import numpy as np
import pytest
import torch
from capsules import IS_COPIED, Producer, struct_in


def through_kept(write: Callable[[], None]) -> Callable[[torch.Tensor], None]:
    def run(x: torch.Tensor) -> None:
        extension.keep(x)
        write()

    return run


WRITES = {
    "masked": lambda x: extension.fill(x, x < 0, 0),
    "through a view": lambda x: extension.assign(x[1:].detach(), np.zeros(1)),
    "through a result": lambda x: extension.assign(extension.slice(x, "1:"), np.zeros(1)),
    "in another module": lambda x: neighbour.zero(extension.slice(x, "::-1")),
    "in a list, without the lock": lambda x: extension.zero_first([x]),
    "kept from an earlier call": through_kept(extension.zero_kept),
}


def check_that_pytorch_notices(write: Callable[[torch.Tensor], object]) -> None:
    x = torch.tensor([1.0, -2.0])
    loss = (torch.ones(2, requires_grad=True) * x).sum()
    result = write(x)
    assert x[1] == 0
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    del result
    extension.keep(None)


@pytest.mark.parametrize("name", WRITES)
def test_pytorch_is_told_of_a_write_on_any_thread(name: str) -> None:
    check_that_pytorch_notices(WRITES[name])
    with ThreadPoolExecutor(1) as pool:
        pool.submit(check_that_pytorch_notices, WRITES[name]).result()


def test_pytorch_is_told_of_a_write_by_a_thread_of_cpp() -> None:
    check_that_pytorch_notices(through_kept(extension.zero_kept_on_another_thread))


def test_pytorch_is_not_told_of_a_read() -> None:
    x = torch.tensor([1.0, -2.0])
    w = torch.ones(2, requires_grad=True)
    loss = (w * x).sum()
    torch.from_dlpack(extension.same(x))
    extension.fill(np.zeros(2), x < 0, 1)
    extension.assign(np.zeros(2), x)
    loss.backward()
    assert w.grad.tolist() == [1, -2]


def test_a_result_of_another_module_is_the_same_tensor() -> None:
    backwards = extension.slice(extension.counting(3, "int64"), "::-1")
    neighbour.zero(backwards)
    assert extension.elements(backwards) == [0, 0, 0]
    x = extension.leaf(np.ones(2))
    assert extension.elements(extension.grad_of_sum(neighbour.doubled(x), x)) == [2, 2]


class Copier(Producer):
    """Lends only a copy, in the struct that cannot say so."""

    def __dlpack__(self, copy: bool | None = None, **keywords: Any) -> object:
        if copy is False:
            raise BufferError("this must be copied")
        return self.capsule


def test_an_argument_that_its_producer_has_copied_is_read_only() -> None:
    flagged = np.ones(2).__dlpack__(max_version=(1, 0))
    struct_in(flagged).flags = IS_COPIED
    for producer in (Producer(flagged), Copier(np.ones(2).__dlpack__())):
        copy = extension.same(producer)
        assert extension.elements(copy) == [1, 1]
        with pytest.raises(RuntimeError, match="read-only"):
            neighbour.zero(copy)


def test_numpy_shares_a_result_or_refuses_to_write_to_its_copy() -> None:
    array = np.arange(3.0)
    backwards = extension.slice(array, "::-1")
    with pytest.raises(ValueError, match="read-only"):
        np.from_dlpack(backwards)[0] = 9
    np.asarray(backwards)[0] = 9
    assert array.tolist() == [0, 1, 9]

    frozen = np.frombuffer(bytes([1, 2, 3]), np.uint8)
    shared = np.asarray(extension.same(frozen))
    assert np.shares_memory(shared, frozen) and not shared.flags.writeable
    torch.from_dlpack(extension.same(frozen)).zero_()
    assert frozen.tolist() == [1, 2, 3]
