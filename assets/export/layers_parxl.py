"""The weights of a PAR Transformer-XL, under the names that parxl's files give them.

It needs PyTorch alone. parxl's own reference model is built on the same classes.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def sinusoids(key_len: int, d_model: int, dtype: torch.dtype, ahead: int = 0) -> Tensor:
    """Row j encodes the distance key_len - 1 - j, down to -ahead: all sines, then all cosines."""
    distance = torch.arange(key_len - 1, -1 - ahead, -1, dtype=dtype)
    angle = torch.outer(distance, 10000 ** (-torch.arange(0, d_model, 2, dtype=dtype) / d_model))
    return torch.cat([angle.sin(), angle.cos()], -1)


class AttentionWeights(nn.Module):
    def __init__(self, d_model: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(d_model)
        self.q = nn.Linear(d_model, d_model, bias=False)
        self.kv = nn.Linear(d_model, 2 * d_model, bias=False)
        self.pos = nn.Linear(d_model, d_model, bias=False)
        self.out = nn.Linear(d_model, d_model, bias=False)
        self.content_bias = nn.Parameter(torch.zeros(heads, d_model // heads))
        self.position_bias = nn.Parameter(torch.zeros(heads, d_model // heads))


class FeedForward(nn.Module):
    def __init__(self, d_model: int, d_ffn: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(d_model)
        self.up = nn.Linear(d_model, d_ffn)
        self.down = nn.Linear(d_ffn, d_model)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.down(self.up(x).relu())
        return out


class Cluster(nn.Module):
    """Scores `size` tokens. Tied, it has no matrices and uses those tokens' embeddings."""

    def __init__(self, d_model: int, size: int, proj_dim: int | None, is_tied: bool) -> None:
        super().__init__()
        own = not is_tied
        self.proj = nn.Parameter(torch.empty(proj_dim, d_model)) if own and proj_dim else None
        self.weight = nn.Parameter(torch.empty(size, proj_dim or d_model)) if own else None
        self.bias = nn.Parameter(torch.zeros(size))

    def forward(self, x: Tensor, embeddings: Tensor) -> Tensor:
        if self.proj is not None:
            x = F.linear(x, self.proj)
        return F.linear(x, embeddings if self.weight is None else self.weight, self.bias)


class SoftmaxWeights(nn.Module):
    """An adaptive softmax whose clusters end at `edges`. The head has a gate for each tail."""

    def __init__(self, d_model: int, edges: list[int], proj_dims: list[int], is_tied: bool) -> None:
        super().__init__()
        self.edges = edges
        tails = len(edges) - 1
        self.head = Cluster(d_model, edges[0], None, is_tied)
        self.gate = nn.Linear(d_model, tails) if tails else None
        self.tails = nn.ModuleList(
            Cluster(d_model, edges[i + 1] - edges[i], proj_dims[i], is_tied) for i in range(tails)
        )

    def head_logits(self, x: Tensor, embeddings: Tensor) -> Tensor:
        head: Tensor = self.head(x, embeddings[: self.edges[0]])
        return head if self.gate is None else torch.cat([head, self.gate(x)], -1)


class PointerNumbers(nn.Module):
    """The sharpness, bias and slope of a pointer. parxl fits them, and no optimizer moves them."""

    numbers: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("numbers", torch.zeros(3))
