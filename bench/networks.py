#!/usr/bin/env python3
"""The cases of networks.cpp, in transformers and PyTorch. Prints `name microseconds`, or bytes."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import torch
from measure import Work, median_us
from models_torch import peak_bytes
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoModelForImageClassification


class Cases:
    def __init__(self, device: torch.device, models: Path, only: str) -> None:
        self.device, self.models, self.only = device, models, only

    def measure(self, name: str, run: Work, count: int = 1) -> None:
        wait: Work = torch.cuda.synchronize if self.device.type == "cuda" else lambda: None
        if self.only in name:
            print(name, f"{median_us(run, wait) / count:.0f}", flush=True)

    @torch.inference_mode()
    def decoding(self, dtype: str) -> None:
        """A plain loop, which is faster than generate()."""
        prompt, more = 32, 64
        model: Any = AutoModelForCausalLM.from_pretrained(self.models / "SmolLM2-135M-Instruct", dtype=dtype)
        start = model.to(self.device)(torch.arange(prompt, device=self.device)[None])

        def decode() -> None:
            token, cache = start.logits[:, -1:].argmax(-1), start.past_key_values
            for _ in range(more):
                token = model(token, past_key_values=cache).logits.argmax(-1)
            cache.crop(-more)

        self.measure(f"llama/token/{dtype}", decode, more)

    def resnet(self) -> None:
        model: Any = AutoModelForImageClassification.from_pretrained(self.models / "resnet-50").to(self.device)
        images, labels = torch.randn(16, 3, 224, 224, device=self.device), torch.arange(16, device=self.device)
        with torch.inference_mode():
            for batch in (1, 16):
                self.measure(f"resnet/forward/{batch}", partial(model.eval(), images[:batch]))
        optimizer = torch.optim.SGD(model.train().parameters(), lr=1e-4, momentum=0.9)

        def step() -> torch.Tensor:
            optimizer.zero_grad()
            loss = functional.cross_entropy(model(images).logits, labels)
            torch.autograd.backward(loss)
            optimizer.step()
            return loss

        self.measure("resnet/step", step)
        if self.only in "resnet/step":
            # On the CPU the profiler sees only what is allocated during the step.
            held = images.nbytes + sum(state["momentum_buffer"].nbytes for state in optimizer.state.values())
            print(
                "resnet/step/bytes", peak_bytes(model, step, self.device) + (held if self.device.type == "cpu" else 0)
            )

    def attention(self) -> None:
        length = 4096
        x = [torch.randn(1, 8, length, 64, device=self.device, requires_grad=True) for _ in range(3)]
        places = torch.arange(length, device=self.device)
        gaps, documents = places[:, None] - places, places // 410

        def attend(mask: torch.Tensor | None) -> None:
            out = functional.scaled_dot_product_attention(x[0], x[1], x[2], mask, is_causal=mask is None)
            torch.autograd.grad(out, x, x[0].detach())

        masks = {"causal": None, "window": (gaps >= 0) & (gaps < 432), "documents": documents[:, None] == documents}
        for name, mask in masks.items():
            self.measure(f"attention/{name}", partial(attend, mask))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", type=torch.device)
    parser.add_argument("models", type=Path, help="a folder that holds SmolLM2-135M-Instruct and resnet-50")
    parser.add_argument("only", nargs="?", default="", help="run only the cases whose name holds this")
    cases = Cases(**vars(parser.parse_args()))
    for dtype in ("float32", "bfloat16"):
        cases.decoding(dtype)
    cases.resnet()
    cases.attention()


if __name__ == "__main__":
    main()
