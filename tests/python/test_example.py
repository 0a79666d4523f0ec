"""The example, as pip has installed it."""

import subprocess
import sys
from pathlib import Path

import extension
import masked_put
import numpy as np
import pytest
import torch

MASK = torch.tensor([[True, False, True], [False, False, True]])


@pytest.mark.parametrize(
    "mask, values_shape",
    [(MASK, (3,)), (MASK, ()), (MASK[:, 0], (1, 3)), (MASK[:, 2], (3,)), (torch.zeros_like(MASK), (0,))],
    ids=["elements", "one value", "rows", "one row for all", "nothing picked"],
)
def test_values_and_gradients(mask, values_shape):
    torch.manual_seed(0)
    x = torch.randn(2, 3, dtype=torch.float64, requires_grad=True)
    values = torch.randn(values_shape, dtype=torch.float64, requires_grad=True)
    assert torch.equal(masked_put.put(x, mask, values), x.index_put((mask,), values))
    assert torch.autograd.gradcheck(masked_put.put, (x, mask, values))


def test_the_gradient_of_a_sum_has_zero_strides():
    x = torch.zeros(2, 3, requires_grad=True)
    masked_put.put(x, MASK, torch.ones(3)).sum().backward()
    assert torch.equal(x.grad, (~MASK).float())


def test_numpy_and_another_modules_result():
    x = np.zeros(3)
    y = masked_put.put_numpy(x, np.array([False, True, True]), extension.counting(2, "float64"))
    assert (x.tolist(), y.tolist()) == ([0, 0, 0], [0, 0, 1])


def test_bad_arguments():
    with pytest.raises(IndexError, match=r"native\.cpp"):
        masked_put.put(torch.zeros(2, 3), MASK, torch.ones(2))
    with pytest.raises(TypeError, match="bools"):
        masked_put.put(torch.zeros(2, 3), MASK.long(), torch.ones(3))


def test_the_comparison_agrees_and_prints_its_table():
    script = Path(__file__).parents[2] / "examples/python/compare.py"
    table = subprocess.check_output([sys.executable, script, "--size", "600000", "--runs", "1"], text=True, timeout=120)
    assert [table.count("| " + library) for library in ["inlay", "PyTorch", "NumPy"]] == [2, 3, 2]
