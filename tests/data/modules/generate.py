"""Writes this folder: the state of a model that has every kind of layer, and what PyTorch computes from it."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn


class Turn(nn.Module):
    def forward(self, x):
        return x.mT


class Zoo(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(7, 4, 0)
        self.attention = nn.MultiheadAttention(4, 2)
        self.layers = nn.Sequential(
            nn.Conv1d(4, 6, 3, padding="same", groups=2),
            nn.BatchNorm1d(6),
            nn.SiLU(),
            nn.ConvTranspose1d(6, 4, 2, stride=2, bias=False),
            nn.GroupNorm(2, 4),
            Turn(),
            nn.LayerNorm(4),
            nn.Dropout(0),
            nn.RMSNorm(4),
        )
        self.head = nn.Linear(4, 7)

    def forward(self, ids):
        x, later = self.tokens(ids), torch.ones(len(ids), len(ids), dtype=torch.bool).triu(1)
        x, _ = self.attention(x, x, x, key_padding_mask=ids.T == 0, attn_mask=later, need_weights=False)
        return self.head(self.layers(x.permute(1, 2, 0)))


here = Path(__file__).parent
torch.manual_seed(0)
zoo = Zoo()
for parameter in zoo.parameters():
    parameter.data.normal_(std=0.5)
save_file(zoo.state_dict(), here / "model.safetensors")

ids = torch.randint(1, 7, (9, 2))
ids[6:, 1] = 0
out = zoo(ids)
out.sin().sum().backward()
expected = {"ids": ids, "training": out, "evaluation": zoo.eval()(ids)}
save_file(expected | {name: value.grad for name, value in zoo.named_parameters()}, here / "expected.safetensors")
