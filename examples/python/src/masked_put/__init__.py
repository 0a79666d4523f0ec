"""A copy of x with y[mask] = values, computed by inlay on the memory of PyTorch or NumPy."""

from typing import Any

import numpy as np
import torch

from masked_put._native import backward, forward


class _Put(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, mask: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(mask)
        # PyTorch lends no tensor that requires a gradient.
        return torch.from_dlpack(forward(x.detach(), mask, values.detach()))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_y: torch.Tensor) -> tuple[torch.Tensor, None, torch.Tensor]:
        (mask,) = ctx.saved_tensors
        grad_x, grad_values = backward(grad_y.detach(), mask)
        # If the values were broadcast, PyTorch sums their gradient to their shape.
        return torch.from_dlpack(grad_x), None, torch.from_dlpack(grad_values)


def put(x: torch.Tensor, mask: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """Differentiable in x and values. The mask is of bools, and has the shape of the first axes of x."""
    if mask.dtype != torch.bool:
        raise TypeError(f"the mask must be of bools, but is {mask.dtype}")
    return _Put.apply(x, mask, values)


def put_numpy(x: np.ndarray, mask: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The same for NumPy."""
    return np.from_dlpack(forward(x, mask, values))
