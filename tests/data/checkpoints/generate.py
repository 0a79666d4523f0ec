"""Writes this folder: tiny random Llamas and ResNets with unusual settings, and what transformers computes."""

import shutil
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from transformers import LlamaConfig, LlamaForCausalLM, ResNetConfig, ResNetForImageClassification

HERE = Path(__file__).parent


def save(name, model, inputs, shard_size="1GB"):
    for tensor in model.parameters():
        tensor.data.normal_(std=0.5)
    for buffer_name, buffer in model.named_buffers():
        if "running" in buffer_name:
            buffer.uniform_(0.5, 2)
    shutil.rmtree(HERE / name, ignore_errors=True)
    model.eval().save_pretrained(HERE / name, max_shard_size=shard_size)
    (HERE / name / "generation_config.json").unlink(missing_ok=True)
    np.save(HERE / name / "input.npy", inputs.numpy())


def llama(name, shard_size="1GB", **settings):
    model = LlamaForCausalLM(
        LlamaConfig(vocab_size=17, hidden_size=8, intermediate_size=6, num_hidden_layers=2, **settings)
    )
    tokens = torch.randint(17, (2, 11))
    save(name, model, tokens, shard_size)
    logits = model(tokens).logits
    for _ in range(5):
        tokens = torch.cat([tokens, model(tokens).logits[:, -1:].argmax(-1)], 1)
    save_file({"logits": logits, "tokens": tokens}, HERE / name / "expected.safetensors")


def resnet(name, **settings):
    model = ResNetForImageClassification(ResNetConfig(embedding_size=4, num_labels=3, **settings))
    images = torch.randn(2, model.config.num_channels, 19, 22)
    save(name, model, images)
    logits = model(images.requires_grad_()).logits
    logits.amax(1).sum().backward()
    save_file({"logits": logits, "input.grad": images.grad}, HERE / name / "expected.safetensors")


torch.manual_seed(0)
llama("llama_tied", num_attention_heads=2, tie_word_embeddings=True, rms_norm_eps=0.01)
rope = {"rope_type": "llama3", "rope_theta": 50.0, "factor": 4.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
llama(
    "llama_sharded",
    "4KB",
    num_attention_heads=4,
    num_key_value_heads=2,
    head_dim=6,
    attention_bias=True,
    mlp_bias=True,
    rope_parameters=rope | {"original_max_position_embeddings": 32},
)
resnet("resnet_basic", layer_type="basic", hidden_sizes=[4, 6], depths=[2, 1], num_channels=1, hidden_act="gelu")
resnet("resnet_bottleneck", hidden_sizes=[8, 12], depths=[1, 2], downsample_in_first_stage=True)
