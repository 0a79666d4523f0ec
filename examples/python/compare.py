"""Times masked_put beside PyTorch and NumPy, after checking that all give the same bits."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import masked_put
import numpy as np
import torch

Put = Callable[[Any, Any, Any], Any]
# A call that gives y, and then any gradients.
Case = Callable[[], list[Any]]


def torch_subscript(x: torch.Tensor, mask: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    y = x.clone()
    y[mask] = values
    return y


def numpy_subscript(x: np.ndarray, mask: np.ndarray, values: np.ndarray) -> np.ndarray:
    y = x.copy()
    y[mask] = values
    return y


def numpy_indices(x: np.ndarray, mask: np.ndarray, values: np.ndarray) -> np.ndarray:
    y = x.copy()
    y[np.flatnonzero(mask)] = values
    return y


def torch_indices(x: torch.Tensor, mask: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    return x.index_copy(0, mask.nonzero().squeeze(1), values)


TORCH_SPELLINGS: dict[str, Put] = {
    "inlay, from PyTorch": masked_put.put,
    "PyTorch, `y[mask] = values`": torch_subscript,
    "PyTorch, `masked_scatter`": torch.masked_scatter,
    "PyTorch, `nonzero` and `index_copy`": torch_indices,
}
NUMPY_SPELLINGS: dict[str, Put] = {
    "inlay, from NumPy": masked_put.put_numpy,
    "NumPy, `y[mask] = values`": numpy_subscript,
    "NumPy, `y[flatnonzero(mask)] = values`": numpy_indices,
}


def forward(put: Put, x: Any, mask: Any, values: Any) -> list[Any]:
    return [put(x, mask, values)]


def both_ways(put: Put, x: torch.Tensor, mask: torch.Tensor, values: torch.Tensor, grad_y: torch.Tensor) -> list[Any]:
    x = x.detach().requires_grad_()
    values = values.detach().requires_grad_()
    y = put(x, mask, values)
    return [y.detach(), *torch.autograd.grad(y, [x, values], grad_y)]


def check_agreement(cases: dict[str, Case]) -> None:
    first_name, first_case = next(iter(cases.items()))
    expected = first_case()
    for name, case in cases.items():
        for got, wanted in zip(case(), expected, strict=True):
            if not np.array_equal(np.from_dlpack(got), np.from_dlpack(wanted)):
                raise SystemExit(f"'{name}' and '{first_name}' disagree")


def median_microseconds(case: Case, runs: int) -> str:
    case()
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        case()
        seconds.append(time.perf_counter() - start)
    return f"{statistics.median(seconds) * 1e6:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2**24, help="the number of float32 elements")
    parser.add_argument("--density", type=float, default=0.5, help="the share of them that the mask picks")
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()

    torch.manual_seed(0)
    x = torch.randn(options.size)
    mask = torch.rand(options.size) < options.density
    values = torch.randn(int(mask.sum()))
    grad_y = torch.randn(options.size)

    forwards: dict[str, Case] = {}
    with_gradients: dict[str, Case] = {}
    for name, put in TORCH_SPELLINGS.items():
        forwards[name] = partial(forward, put, x, mask, values)
        with_gradients[name] = partial(both_ways, put, x, mask, values, grad_y)
    for name, put in NUMPY_SPELLINGS.items():
        forwards[name] = partial(forward, put, x.numpy(), mask.numpy(), values.numpy())
    check_agreement(forwards)
    check_agreement(with_gradients)

    print(f"PyTorch {torch.__version__} on {torch.get_num_threads()} threads, NumPy {np.__version__}; microseconds\n")
    print("| Spelling | Forward | Forward and backward |\n|---|--:|--:|")
    for name, case in forwards.items():
        one_way = median_microseconds(case, options.runs)
        two_ways = median_microseconds(with_gradients[name], options.runs) if name in with_gradients else ""
        print(f"| {name} | {one_way} | {two_ways} |")


if __name__ == "__main__":
    main()
