#!/usr/bin/env python3
"""The cases of fft.cpp, in PyTorch. Prints `name microseconds`."""

import argparse
from collections.abc import Iterator
from functools import partial

import torch
from measure import Work, median_us


def cases(dtype: torch.dtype, device: str) -> Iterator[tuple[str, Work]]:
    for side in (256, 1024):
        grid = torch.randn(side, side, dtype=dtype, device=device)
        yield f"rfft2/{side}x{side}", partial(torch.fft.rfft2, grid)
        yield f"irfft2/{side}x{side}", partial(torch.fft.irfft2, torch.fft.rfft2(grid))
        yield f"fft2/{side}x{side}", partial(torch.fft.fft2, grid)
    for length in (64, 97, 400):
        signals = torch.randn(4096, length, dtype=dtype, device=device)
        yield f"rfft/4096x{length}", partial(torch.fft.rfft, signals)
        yield f"irfft/4096x{length}", partial(torch.fft.irfft, torch.fft.rfft(signals), length)
        yield f"ifft/4096x{length}", partial(torch.fft.ifft, torch.fft.fft(signals))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("only", nargs="?", default="", help="run only the cases whose name holds this")
    arguments = parser.parse_args()
    wait = (lambda: None) if arguments.device == "cpu" else torch.cuda.synchronize
    for dtype in ("float32", "float64"):
        for name, run in cases(getattr(torch, dtype), arguments.device):
            if arguments.only in (label := f"{name}/{dtype}"):
                print(label, f"{median_us(run, wait):.1f}", flush=True)


if __name__ == "__main__":
    main()
