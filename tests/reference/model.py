"""The PAR Transformer-XL of docs/model.md in PyTorch: the oracle for the C code and its speed peer.

state_dict() keys are the tensor names of a checkpoint. The weights are declared in layers_parxl.py,
a link to the file that `parxl export` writes.
Letters: B rows, T segment length, M memory length, K = M + T, D d_model, H heads.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import torch
from layers_parxl import AttentionWeights, FeedForward, PointerNumbers, SoftmaxWeights, sinusoids
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass
class Config:
    vocab_size: int
    d_model: int = 128
    num_heads: int = 4
    d_ffn: int = 512
    num_layers: int = 6
    mem_len: int = 16
    dropout_rate: float = 0.0
    cutoffs: list[int] = field(default_factory=list)  # without the vocabulary size
    proj_factor: int = 4
    proj_dims: list[int] = field(default_factory=list)
    straight_through: bool = False
    tau_is_trainable: bool = False
    norm: str = "pre"
    tie_embeddings: bool = False
    architecture: str = ""  # a letter per block, s or f; empty for the supernet


class Attention(AttentionWeights):
    def forward(self, context: Tensor, t: int) -> Tensor:
        """context is memory then segment, (B, K, D); its last t positions are the queries."""
        b, k, d = context.shape
        h = self.heads
        q = self.q(context[:, -t:]).view(b, t, h, -1).transpose(1, 2)
        key, value = self.kv(context).view(b, k, 2, h, -1).permute(2, 0, 3, 1, 4)
        r = self.pos(sinusoids(k, d, context.dtype)).view(k, h, -1).permute(1, 2, 0)
        content = (q + self.content_bias[:, None]) @ key.transpose(-1, -2)
        position = (q + self.position_bias[:, None]) @ r
        position = F.pad(position, (1, 0)).view(b, h, k + 1, t)[:, :, 1:].reshape(b, h, t, k)
        future = torch.full((t, k), -math.inf, dtype=context.dtype).triu(k - t + 1)
        weights = ((content + position) / math.sqrt(d // h) + future).softmax(-1)
        return self.out((weights @ value).transpose(1, 2).reshape(b, t, d))


class Block(nn.Module):
    """kind is s or f for a fixed block, ? for a stochastic one."""

    def __init__(self, c: Config, kind: str) -> None:
        super().__init__()
        self.c, self.kind = c, kind
        if kind in "s?":
            self.attn = Attention(c.d_model, c.num_heads)
        if kind in "f?":
            self.ffn = FeedForward(c.d_model, c.d_ffn)
        if kind == "?":
            self.arch_logits = nn.Parameter(torch.zeros(3))  # attention, feed-forward, identity
        if kind == "?" and c.tau_is_trainable:
            self.log_tau = nn.Parameter(torch.zeros(1))

    def drop(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.c.dropout_rate, self.training)

    def attend(self, x: Tensor, memory: Tensor | None) -> Tensor:
        context = x if memory is None else torch.cat([memory, x], 1)
        if self.c.norm == "pre":
            return x + self.drop(self.attn(self.attn.norm(context), x.shape[1]))
        return self.attn.norm(x + self.drop(self.attn(context, x.shape[1])))

    def feed(self, x: Tensor) -> Tensor:
        if self.c.norm == "pre":
            return x + self.drop(self.ffn(self.ffn.norm(x)))
        return self.ffn.norm(x + self.drop(self.ffn(x)))

    def mixture(self, tau: float | Tensor, noise: Tensor | None) -> Tensor:
        if noise is None:
            return self.arch_logits.softmax(-1)
        if self.c.tau_is_trainable:
            tau = self.log_tau.exp()
        soft = ((self.arch_logits + noise) / tau).softmax(-1)
        if not self.c.straight_through:
            return soft
        return F.one_hot(soft.argmax(), 3).to(soft.dtype) - soft.detach() + soft

    def forward(
        self, x: Tensor, memory: Tensor | None, tau: float | Tensor, noise: Tensor | None
    ) -> Tensor:
        if self.kind == "s":
            return self.attend(x, memory)
        if self.kind == "f":
            return self.feed(x)
        w = self.mixture(tau, noise)
        return w[0] * self.attend(x, memory) + w[1] * self.feed(x) + w[2] * x


class AdaptiveSoftmax(SoftmaxWeights):
    def __init__(self, c: Config) -> None:
        tails = range(len(c.cutoffs))
        dims = c.proj_dims or [max(1, c.d_model // c.proj_factor ** (i + 1)) for i in tails]
        super().__init__(c.d_model, [*c.cutoffs, c.vocab_size], dims, c.tie_embeddings)

    def forward(self, x: Tensor, labels: Tensor, embeddings: Tensor) -> Tensor:
        """The summed negative log-likelihood of labels (N) given x (N, D)."""
        head = self.head_logits(x, embeddings)
        head_labels, loss = labels, x.new_zeros(())
        for i, tail in enumerate(self.tails):
            low, high = self.edges[i], self.edges[i + 1]
            inside = (labels >= low) & (labels < high)
            head_labels = torch.where(inside, self.edges[0] + i, head_labels)
            logits = tail(x[inside], embeddings[low:high])
            loss = loss + F.cross_entropy(logits, labels[inside] - low, reduction="sum")
        return loss + F.cross_entropy(head, head_labels, reduction="sum")


class Pointer(PointerNumbers):
    def forward(self, x: Tensor, labels: Tensor, losses: Tensor, length: int) -> Tensor:
        """The losses (N) of one text, from its states (N, D) and its losses under the softmax."""
        sharpness, bias, slope = self.numbers
        keys, mixed = F.normalize(x, dim=1), losses.clone()
        for t in range(1, len(x) if sharpness > 0 else 0):
            window = slice(max(0, t - length), t)
            w = (sharpness * (keys[window] @ keys[t] - 1)).exp()
            caution = 3 * math.log(min(1, t / min(length, 128)))
            share = (bias + slope * w.sum().log() + caution).sigmoid()
            pointed = w[labels[window] == labels[t]].sum() / w.sum()
            mixed[t] = -((1 - share) * (-losses[t]).exp() + share * pointed).log()
        return mixed


class Model(nn.Module):
    def __init__(self, c: Config) -> None:
        super().__init__()
        self.c = c
        self.embed = nn.Embedding(c.vocab_size, c.d_model)
        self.blocks = nn.ModuleList(Block(c, kind) for kind in c.architecture or "?" * c.num_layers)
        self.final_norm = nn.LayerNorm(c.d_model) if c.norm == "pre" else nn.Identity()
        self.softmax = AdaptiveSoftmax(c)
        for name, p in self.named_parameters():
            if p.ndim == 2 and not name.endswith("_bias"):
                nn.init.normal_(p, std=0.02 if name == "embed.weight" else 0.5 / p.shape[1] ** 0.5)
            elif name.endswith(".bias"):
                nn.init.zeros_(p)

    def hidden(
        self,
        tokens: Tensor,
        memories: list[Tensor] | None,
        tau: float | Tensor,
        noise: Tensor | None,
        masks: Tensor | None = None,
    ) -> tuple[Tensor, list[Tensor] | None]:
        """masks (2, B, 1, D) are the factors of embedding_dropout, at the input and the output."""
        c = self.c
        x = self.embed(tokens) * math.sqrt(c.d_model)
        x = F.dropout(x, c.dropout_rate, self.training) if masks is None else x * masks[0]
        carried = []
        for i, block in enumerate(self.blocks):
            memory = memories[i] if memories else None
            if c.mem_len:
                seen = x if memory is None else torch.cat([memory, x], 1)
                carried.append(seen[:, -c.mem_len :].detach())
            x = block(x, memory, tau, None if noise is None else noise[i])
        x = self.final_norm(x)
        return x if masks is None else x * masks[1], carried or None

    def forward(
        self,
        tokens: Tensor,
        labels: Tensor,
        memories: list[Tensor] | None = None,
        tau: float | Tensor = 1.0,
        noise: Tensor | None = None,
    ) -> tuple[Tensor, list[Tensor] | None]:
        """Mean loss and next memories. noise is (blocks, 3) Gumbel draws; None evaluates."""
        x, memories = self.hidden(tokens, memories, tau, noise)
        total = self.softmax(x.flatten(0, 1), labels.flatten(), self.embed.weight)
        return total / labels.numel(), memories


def gumbel(blocks: int) -> Tensor:
    return -torch.empty(blocks, 3).exponential_().log()
