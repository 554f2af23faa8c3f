"""What lies around model.py in a step: noise, skipped branches, the extra terms and the update."""

import math
from dataclasses import dataclass, field, fields

import torch
from torch import Tensor
from torch.nn import functional as F

from model import Block, Config, Model


@dataclass
class Settings(Config):
    """Each field is a flag of parxl. The sizes fill no vector evenly."""

    vocab_size: int = 23
    d_model: int = 10
    num_heads: int = 2
    d_ffn: int = 13
    num_layers: int = 2
    mem_len: int = 3
    batch_size: int = 3
    seq_len: int = 5
    eval_batch_size: int = 2
    eval_mem_len: int = 3
    seed: int = 7
    gumbel_scale: float = 1.0
    skip_threshold: float = 0.0
    cost_weight: float = 0.0
    distill_alpha: float = 0.3
    distill_temperature: float = 2.5
    opt_name: str = "sgd"
    max_lr: float = 1.0
    arch_lr: float = 0.7
    arch_freeze_steps: int = 0
    muon_lr: float = 0.05
    beta1: float = 0.9
    beta2: float = 0.999
    weight_decay: float = 0.0
    clipvalue: float = 0.0
    global_clipnorm: float = 0.0

    def flags(self) -> str:
        """As name=value words."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return " ".join(
            f"{name}={','.join(map(str, value)) if isinstance(value, list) else str(value).lower()}"
            for name, value in values.items()
            if value not in ("", [])
        )


def random_at(key: int, *indices: int) -> int:
    """parxl's own draws. A resumed run depends on them, so the fixtures pin them down too."""
    mask = (1 << 64) - 1
    for index in indices:
        bits = (key + (index + 1) * 0x9E3779B97F4A7C15) & mask
        bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) & mask
        bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) & mask
        key = bits ^ (bits >> 31)
    return key


def random_uniform(key: int, *indices: int) -> float:
    return ((random_at(key, *indices) >> 12) + 0.5) / 2**52


def gumbel_draws(seed: int, step: int, blocks: int) -> Tensor:
    draws = [[random_uniform(0, seed, 1, step, b, i) for i in range(3)] for b in range(blocks)]
    return -(-torch.tensor(draws, dtype=torch.float64).log()).log()


@dataclass
class Pointing(Settings):
    pointer_len: int = 7


@dataclass
class EmbeddingDropout(Settings):
    embedding_dropout: float = 0.25

    def masks(self, step: int) -> Tensor:
        def factor(key: int, feature: int) -> float:
            mask = (1 << 32) - 1
            bits = (feature * 0x9E3779B1 + key) & mask
            bits = ((bits ^ (bits >> 16)) * 0x85EBCA6B & mask) ^ (key >> 32)
            bits = (bits ^ (bits >> 13)) * 0xC2B2AE35 & mask
            is_kept = (bits ^ (bits >> 16)) >> 8 >= self.embedding_dropout * 2**24
            return is_kept / (1 - self.embedding_dropout)

        key = random_at(0, self.seed, 2, step)
        keys = [random_at(key, site, row) for site in (0, -1) for row in range(self.batch_size)]
        factors = [[factor(own, i) for i in range(self.d_model)] for own in keys]
        return torch.tensor(factors).view(2, self.batch_size, 1, self.d_model)


def branch_of(name: str) -> tuple[int, int] | None:
    """The block and the branch that a tensor belongs to."""
    parts = name.split(".")
    if parts[0] != "blocks" or parts[2] not in ("attn", "ffn"):
        return None
    return int(parts[1]), ("attn", "ffn").index(parts[2])


def skipped_branches(model: Model, tau: float, noise: Tensor) -> set[tuple[int, int]]:
    def soft(block: Block, draws: Tensor) -> Tensor:
        own_tau = block.log_tau.exp() if model.c.tau_is_trainable else tau
        return ((block.arch_logits + draws) / own_tau).softmax(-1)

    return {
        (i, branch)
        for i, block in enumerate(model.blocks)
        for branch in range(2)
        if block.kind == "?" and soft(block, noise[i])[branch] < model.c.skip_threshold
    }


def expected_cost(model: Model) -> Tensor:
    s = model.c
    d, k = s.d_model, s.seq_len + s.mem_len
    costs = torch.tensor([2 * d * d + 2 * d * d * k / s.seq_len + 3 * d * k, 2 * d * s.d_ffn, 0])
    shares = costs / (costs.sum() * len(model.blocks))
    return sum(block.arch_logits.softmax(-1) @ shares for block in model.blocks)


def cluster_logits(model: Model, x: Tensor, labels: Tensor) -> list[Tensor]:
    """The head's for every token, then each tail's for the tokens whose target it holds."""
    softmax, embeddings = model.softmax, model.embed.weight
    head = softmax.head(x, embeddings[: softmax.edges[0]])
    logits = [head if softmax.gate is None else torch.cat([head, softmax.gate(x)], -1)]
    for tail, low, high in zip(softmax.tails, softmax.edges, softmax.edges[1:], strict=False):
        logits.append(tail(x[(labels >= low) & (labels < high)], embeddings[low:high]))
    return logits


def distilled(s: Settings, hard: Tensor, student: list[Tensor], teacher: list[Tensor]) -> Tensor:
    """The mean loss `hard`, mixed with the divergence of the two models' softened logits."""
    t = s.distill_temperature
    kl = sum(
        F.kl_div((own / t).log_softmax(-1), (taught.detach() / t).softmax(-1), reduction="sum")
        for own, taught in zip(student, teacher, strict=True)
    )
    return (1 - s.distill_alpha) * hard + s.distill_alpha * t**2 * kl / len(student[0])


def orthogonalised(x: Tensor) -> Tensor:
    if x.shape[0] > x.shape[1]:
        return orthogonalised(x.T).T
    x = x / x.norm().clamp(min=1e-30)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return x


@dataclass
class Optimizer:
    """SGD, Adam and AdamW by Keras's rules, and Muon."""

    model: Model
    first: dict[str, Tensor] = field(default_factory=dict)
    second: dict[str, Tensor] = field(default_factory=dict)

    def adam(self, name: str, g: Tensor, t: int) -> Tensor:
        s = self.model.c
        m = self.first[name] = s.beta1 * self.first.get(name, 0) + (1 - s.beta1) * g
        v = self.second[name] = s.beta2 * self.second.get(name, 0) + (1 - s.beta2) * g * g
        return math.sqrt(1 - s.beta2**t) / (1 - s.beta1**t) * m / (v.sqrt() + 1e-7)

    def muon(self, name: str, g: Tensor) -> Tensor:
        s = self.model.c
        m = self.first[name] = 0.95 * self.first.get(name, 0) + 0.05 * g
        stretch = math.sqrt(max(1, g.shape[0] / g.shape[1]))
        return s.muon_lr / s.max_lr * stretch * orthogonalised(0.05 * g + 0.95 * m)

    @torch.no_grad()
    def update(self, step: int, lr: float, norm: float, skipped: set[tuple[int, int]]) -> None:
        s = self.model.c
        for name, w in self.model.named_parameters():
            is_choice = name.endswith(("arch_logits", "log_tau"))
            is_matrix = w.ndim == 2 and name.endswith(("weight", "proj"))
            t = step + 1 - (s.arch_freeze_steps if is_choice else 0)
            if t < 1 or branch_of(name) in skipped:
                continue
            g = w.grad
            if s.global_clipnorm:
                g = g * min(1, s.global_clipnorm / norm)
            elif s.clipvalue:
                g = g.clamp(-s.clipvalue, s.clipvalue)
            if s.opt_name == "muon" and is_matrix and "blocks." in name:
                g = self.muon(name, g)
            elif s.opt_name != "sgd":
                g = self.adam(name, g, t)
            if is_matrix:
                w *= 1 - lr * s.weight_decay
            w -= lr * (s.arch_lr / s.max_lr if is_choice else 1) * g
            if name.endswith("log_tau"):
                w.clamp_(min=math.log(0.05))
