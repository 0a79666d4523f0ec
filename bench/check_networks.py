#!/usr/bin/env python3
"""Holds the llama and resnet examples to transformers, on published checkpoints and on random ones of other shapes."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import load_file

TOLERANCE = 1e-4
NEW_TOKENS = 8
Tensors = dict[str, torch.Tensor]


def error(found: torch.Tensor, expected: torch.Tensor) -> float:
    """The largest, as a share of the largest value."""
    return float((found - expected).abs().max() / expected.abs().max())


def run(program: Path, folder: Path, inputs: torch.Tensor, *flags: str) -> Tensors:
    with tempfile.TemporaryDirectory() as scratch:
        np.save(f"{scratch}/in.npy", inputs.numpy())
        command = [str(program), str(folder), f"{scratch}/in.npy", f"{scratch}/out", *flags]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        outputs: Tensors = load_file(f"{scratch}/out")
        return outputs


@torch.no_grad()
def llama(examples: Path, folder: Path) -> tuple[Tensors, Tensors]:
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    prompt = tokens = torch.randint(model.config.vocab_size, (2, 70))
    for _ in range(NEW_TOKENS):
        tokens = torch.cat([tokens, model(tokens).logits[:, -1:].argmax(-1)], 1)
    found = run(examples / "llama", folder, prompt, "--generate", str(NEW_TOKENS))
    return found, {"logits": model(prompt).logits, "tokens": tokens}


def resnet(examples: Path, folder: Path) -> tuple[Tensors, Tensors]:
    model: Any = transformers.AutoModelForImageClassification.from_pretrained(folder, dtype="float32")
    images = torch.randn(2, model.config.num_channels, 224, 224)
    found = run(examples / "resnet", folder, images)

    def outputs(pixels: torch.Tensor) -> Tensors:
        logits = model.to(pixels.dtype)(pixels.requires_grad_()).logits
        return {"logits": logits.detach(), "input.grad": torch.autograd.grad(logits.amax(1).sum(), pixels)[0]}

    # Rounding moves a few inputs of ReLU across zero, and the gradient jumps. PyTorch shows by how much.
    expected, exact = outputs(images), outputs(images.detach().double())
    print(
        f"transformers against itself in float64: input.grad {error(expected['input.grad'], exact['input.grad']):.1e}"
    )
    return found, expected


def random_models() -> Iterator[Any]:
    llamas: list[dict[str, Any]] = [
        {"num_attention_heads": 6, "num_key_value_heads": 1, "tie_word_embeddings": True},
        {"num_attention_heads": 3, "head_dim": 20, "attention_bias": True, "hidden_act": "gelu"},
        {"num_attention_heads": 4, "rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 500.0}},
    ]
    for settings in llamas:
        sizes = {"vocab_size": 301, "hidden_size": 48, "intermediate_size": 130, "num_hidden_layers": 3}
        yield transformers.LlamaForCausalLM(transformers.LlamaConfig(initializer_range=0.2, **sizes, **settings))
    resnets: list[dict[str, Any]] = [
        {"layer_type": "basic", "hidden_sizes": [16, 24, 40], "depths": [2, 1, 2], "num_channels": 1},
        {"hidden_sizes": [32, 50], "depths": [2, 2], "downsample_in_bottleneck": True, "hidden_act": "silu"},
    ]
    for settings in resnets:
        yield transformers.ResNetForImageClassification(transformers.ResNetConfig(embedding_size=16, **settings))


def agrees(examples: Path, folder: Path) -> bool:
    kind = transformers.AutoConfig.from_pretrained(folder).model_type
    found, expected = (llama if kind == "llama" else resnet)(examples, folder)
    errors = {name: error(found[name], want) for name, want in expected.items()}
    print(folder.name, *(f"{name} {size:.1e}" for name, size in errors.items()), flush=True)
    return max(errors.values()) <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path, help="the folder of the built examples")
    parser.add_argument("folders", type=Path, nargs="*", help="published checkpoints")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    results = [agrees(arguments.examples, folder) for folder in arguments.folders]
    with tempfile.TemporaryDirectory() as scratch:
        for number, model in enumerate(random_models()):
            folder = Path(scratch, f"random_{number}")
            model.save_pretrained(folder, max_shard_size="100KB")
            results.append(agrees(arguments.examples, folder))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
