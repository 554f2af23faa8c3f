"""Trains each variant for a few steps in float64, and writes fixtures/ for test_reference.c.

With --check it writes nothing, and fails unless the committed files hold what it computes.
"""

import argparse
import copy
import json
import math
import random
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from encoder import Encoder
from encoder_training import (
    NO_TARGET,
    EncoderSettings,
    Step,
    drawn_rows,
    encoder_of,
    make_close_calls,
)
from safetensors import safe_open
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import crc32c
from torch import Tensor
from training import (
    EmbeddingDropout,
    Optimizer,
    Pointing,
    Settings,
    cluster_logits,
    distilled,
    expected_cost,
    gumbel_draws,
    skipped_branches,
)

from model import Model, Pointer

FOLDER = Path(__file__).parent / "fixtures"
LR_SHARES = (0.5, 1.0, 0.8, 0.6)  # of max_lr, a step each
TAUS = (2.0, 1.3, 0.9, 0.6)


@dataclass
class Variant:
    settings: Settings
    teacher: Settings | None = None
    epoch_steps: int = len(LR_SHARES)


def variant(**changes) -> Variant:
    return Variant(Settings(**changes))


def encoder(**changes) -> Variant:
    return Variant(EncoderSettings(**changes))


ADAM = {"opt_name": "adam", "max_lr": 0.012, "arch_lr": 0.05}
ONE = {"num_layers": 1}
TAILS = {"cutoffs": [5, 12], "proj_dims": [7, 3]}
ELECTRA = {"objective": "electra", "max_lr": 0.5}
CLASSIFY = {"objective": "classify", "num_labels": 5}
VARIANTS = {
    "supernet_pre": variant(**TAILS),
    "supernet_post": variant(norm="post", mem_len=12, eval_mem_len=12, cutoffs=[9], proj_factor=3),
    "fixed_pre": variant(architecture="fsfs", mem_len=7, eval_mem_len=17),
    "fixed_post": variant(architecture="ssf", norm="post", mem_len=5, eval_mem_len=0),
    "long_segments": variant(**ONE, d_model=18, num_heads=3, seq_len=37, max_lr=2.0),
    "long_memory": variant(architecture="ss", seq_len=19, mem_len=45, eval_mem_len=70, max_lr=2.0),
    "single_tokens": variant(**ONE, seq_len=1, batch_size=1, mem_len=2, num_heads=10),
    "no_memory": variant(**ONE, mem_len=0, eval_mem_len=0),
    "no_layers": variant(num_layers=0, **TAILS),
    "no_layers_post": variant(num_layers=0, norm="post", tie_embeddings=True),
    "new_epoch": Variant(Settings(**ONE, mem_len=8), epoch_steps=2),
    "straight_through_pre": variant(straight_through=True, seed=3),
    "straight_through_post": variant(straight_through=True, norm="post", tau_is_trainable=True),
    "trainable_tau": variant(tau_is_trainable=True, gumbel_scale=0.3),
    "tau_clamp": variant(**ADAM | {"arch_lr": 0.1}, tau_is_trainable=True, gumbel_scale=0.0),
    "tied_full": variant(**ONE, tie_embeddings=True, gumbel_scale=0.0),
    "tied_adaptive": variant(**ONE, tie_embeddings=True, cutoffs=[3, 20], norm="post"),
    "thin_clusters": variant(architecture="f", cutoffs=[1, 2, 21, 22], proj_dims=[1, 17, 2, 1]),
    "adam": variant(**ONE, **ADAM, **TAILS, beta1=0.8, beta2=0.99, arch_freeze_steps=2),
    "adamw": variant(**ONE, **TAILS, **ADAM | {"opt_name": "adamw"}, weight_decay=0.5),
    "muon": variant(**ONE, **ADAM | {"opt_name": "muon"}, weight_decay=0.3, global_clipnorm=0.5),
    "clipvalue": variant(**ONE, clipvalue=0.02, weight_decay=0.1, max_lr=3.0),
    "global_clipnorm": variant(**ONE, global_clipnorm=0.4, max_lr=3.0, arch_freeze_steps=1),
    "embedding_dropout_pre": Variant(EmbeddingDropout(**ONE, tie_embeddings=True)),
    "embedding_dropout_post": Variant(EmbeddingDropout(architecture="sf", norm="post")),
    "pointer_short": Variant(Pointing(**ONE, **TAILS, eval_batch_size=3, weight_decay=0.1)),
    "pointer_long": Variant(
        Pointing(architecture="sf", tie_embeddings=True, norm="post", seq_len=103, pointer_len=21)
    ),
    "pointer_wide": Variant(
        Pointing(architecture="f", seq_len=21, pointer_len=230, eval_batch_size=4)
    ),
    "cost": variant(cost_weight=3.0),
    "skip_pre": variant(**ADAM, skip_threshold=0.25),
    "skip_post": variant(norm="post", skip_threshold=0.3, seed=5, weight_decay=0.2),
    "distil_full": Variant(Settings(architecture="sf"), Settings(**ONE, d_model=6, norm="post")),
    "distil_adaptive": Variant(
        Settings(**ONE, **TAILS, mem_len=7),
        Settings(architecture="fs", d_model=12, cutoffs=[5, 12], tie_embeddings=True, mem_len=7),
    ),
    "mlm_supernet_pre": encoder(**ONE, **TAILS, num_labels=2, cost_weight=1.0),
    "mlm_fixed_post": encoder(architecture="sf", norm="post", tie_embeddings=True),
    "mlm_long_rows": encoder(architecture="s", seq_len=41, tie_embeddings=True, cutoffs=[3, 12]),
    "mlm_distil": Variant(
        EncoderSettings(architecture="s", cutoffs=[9]),
        EncoderSettings(architecture="s", cutoffs=[9], d_model=6, norm="post"),
    ),
    "electra_supernet_post": encoder(**ELECTRA, **ONE, norm="post", generator_architecture="s"),
    "electra_fixed_pre": encoder(
        **ELECTRA | ADAM | {"opt_name": "muon"},
        architecture="s",
        tie_embeddings=True,
        cutoffs=[5, 12],
    ),
    "electra_distil": Variant(
        EncoderSettings(**ELECTRA, **TAILS, architecture="s", generator_architecture="f"),
        EncoderSettings(**ELECTRA, **TAILS, architecture="f", d_model=6),
    ),
    "classify_supernet_pre": encoder(**CLASSIFY, **ONE, **ADAM, skip_threshold=0.2),
    "classify_fixed_post": encoder(**CLASSIFY, architecture="sf", norm="post", batch_size=37),
    "classify_distil": Variant(
        EncoderSettings(**CLASSIFY, architecture="s", tie_embeddings=True),
        EncoderSettings(**CLASSIFY, **ONE, d_model=6, norm="post"),
    ),
}


def drawn_model(settings: Settings, draw: random.Random) -> Model | Encoder:
    """No weight is 0 or 1, where a mistake could hide, and each is a float32."""
    model = encoder_of(settings) if isinstance(settings, EncoderSettings) else Model(settings)
    for name, w in model.named_parameters():
        spread = 1.2 / math.sqrt(w.shape[1]) if w.ndim == 2 else 0.4
        centre = 1.0 if name.endswith("norm.weight") else 0.0
        if name.endswith("position_bias"):
            spread = 0.03  # its gradient is small, and would be lost in a larger weight's rounding
        if settings.tau_is_trainable and not settings.gumbel_scale:
            # Starts next to the clamp, with logits so close that the mixture stays soft there.
            spread = 0.03 if name.endswith(("arch_logits", "log_tau")) else spread
            centre = math.log(0.053) if name.endswith("log_tau") else centre
        values = [centre + spread * (2 * draw.random() - 1) for _ in range(w.numel())]
        w.data = torch.tensor(values, dtype=torch.float32).double().view(w.shape)
    if isinstance(settings, Pointing):
        model.pointer = Pointer()
        model.pointer.numbers[:] = torch.tensor([4.5, -0.25, 0.625])
    return model


def drawn_text(settings: Settings, rows: int, length: int, draw: random.Random) -> Tensor:
    ids = [int(draw.random() * settings.vocab_size) for _ in range(rows * (length + 1))]
    return torch.tensor(ids).view(rows, length + 1)


def weights_of(model: Model, prefix: str) -> dict[str, Tensor]:
    return {prefix + name: w.float() for name, w in model.state_dict().items()}


@dataclass
class TextLessons:
    """A language model's steps over one text. Called, it gives the loss and the objective."""

    model: Model
    teacher: Model | None
    text: Tensor
    epoch_steps: int
    found: dict[str, Tensor] = field(default_factory=dict)

    def __call__(self, step: int, tau: float, noise: Tensor) -> tuple[Tensor, Tensor]:
        model, teacher, s = self.model, self.teacher, self.model.c
        if step % self.epoch_steps == 0:
            self.memories = self.teacher_memories = None
        window = self.text[:, step * s.seq_len : (step + 1) * s.seq_len + 1]
        inputs, labels = window[:, :-1], window[:, 1:].flatten()
        masks = s.masks(step) if isinstance(s, EmbeddingDropout) else None
        x, self.memories = model.hidden(inputs, self.memories, tau, noise, masks)
        if self.memories:
            self.found[f"memory.{step}"] = torch.stack(self.memories, 1).float()
        x = x.flatten(0, 1)
        loss = model.softmax(x, labels, model.embed.weight) / len(labels)
        if not teacher:
            return loss, loss
        with torch.no_grad():
            taught, self.teacher_memories = teacher.hidden(inputs, self.teacher_memories, 1.0, None)
            taught = cluster_logits(teacher, taught.flatten(0, 1), labels)
        return loss, distilled(s, loss, cluster_logits(model, x, labels), taught)


def train(model: Model | Encoder, lessons: Callable, epoch_steps: int) -> dict[str, Tensor]:
    s, optimizer = model.c, Optimizer(model)
    plans, results, gradients, skips = [], [], [], []
    for step, (share, tau) in enumerate(zip(LR_SHARES, TAUS, strict=True)):
        noise = s.gumbel_scale * gumbel_draws(s.seed, step, len(model.blocks))
        skipped = skipped_branches(model, tau, noise)
        for place in skipped:
            noise[place] = -1e6
        loss, objective = lessons(step, tau, noise)
        if s.cost_weight:
            objective = objective + s.cost_weight * expected_cost(model)
        model.zero_grad()
        objective.backward()
        norm = math.sqrt(sum(w.grad.square().sum() for w in model.parameters()))

        lr = share * s.max_lr
        plans.append([lr, tau, step >= s.arch_freeze_steps, step % epoch_steps == 0])
        results.append([loss.item(), norm])
        gradients.append({name: w.grad.float() for name, w in model.named_parameters()})
        skips.append([[(i, b) in skipped for b in range(2)] for i in range(len(model.blocks))])
        optimizer.update(step, lr, norm, skipped)
    found = {f"gradients.{n}": torch.stack([g[n] for g in gradients]) for n in gradients[0]}
    return found | {
        "plans": torch.tensor(plans),
        "results": torch.tensor(results),
        "skipped": torch.tensor(skips, dtype=torch.int32),
    }


@torch.no_grad()
def scored_copy(model: Model | Encoder, is_argmax: bool) -> Model | Encoder:
    model = copy.deepcopy(model)
    model.c = replace(model.c, mem_len=model.c.eval_mem_len)
    for name, w in model.named_parameters():
        if is_argmax and name.endswith("arch_logits"):
            w[w < w.max()] = -math.inf
    return model


@torch.no_grad()
def score(model: Model, inputs: Tensor, targets: Tensor) -> Tensor:
    """The summed loss by segment and row."""
    s = model.c
    memories, losses = None, []
    for ids, labels in zip(inputs.split(s.seq_len, 1), targets.split(s.seq_len, 1), strict=True):
        x, memories = model.hidden(ids, memories, 1.0, None)
        losses += [
            model.softmax(row[own != NO_TARGET], own[own != NO_TARGET], model.embed.weight)
            for row, own in zip(x, labels, strict=True)
        ]
    return torch.stack(losses).view(-1, len(inputs))


@torch.no_grad()
def pointed_losses(
    model: Model, pointer: Pointer, length: int, inputs: Tensor, targets: Tensor
) -> Tensor:
    """Each target's loss. The blocks read each row alone, and the pointer all as one text."""
    memories, states = None, []
    for ids in inputs.split(model.c.seq_len, 1):
        x, memories = model.hidden(ids, memories, 1.0, None)
        states.append(x)
    x, labels = torch.cat(states, 1)[targets != NO_TARGET], targets[targets != NO_TARGET]
    pairs = zip(x.split(1), labels.split(1), strict=True)
    losses = torch.stack([model.softmax(*pair, model.embed.weight) for pair in pairs])
    return pointer(x, labels, losses, length)


def text_tensors(
    model: Model, teacher: Model | None, epoch_steps: int, draw: random.Random
) -> dict[str, Tensor]:
    s = model.c
    text = drawn_text(s, s.batch_size, len(LR_SHARES) * s.seq_len, draw)
    lessons = TextLessons(model, teacher, text, epoch_steps)
    tensors = {"inputs": text[:, :-1].int(), "targets": text[:, 1:].int()}
    tensors |= train(model, lessons, epoch_steps) | lessons.found

    # Four whole segments and a short one, in which the last row ends early.
    text = drawn_text(s, s.eval_batch_size, 4 * s.seq_len + (s.seq_len + 1) // 2, draw)
    inputs, targets = text[:, :-1].clone(), text[:, 1:].clone()
    inputs[-1, -1], targets[-1, -1] = 0, NO_TARGET
    tensors |= {"scored.inputs": inputs.int(), "scored.targets": targets.int()}
    tensors["scored.mixture"] = score(scored_copy(model, is_argmax=False), inputs, targets)
    tensors["scored.argmax"] = score(scored_copy(model, is_argmax=True), inputs, targets)
    if isinstance(s, Pointing):
        scored = scored_copy(model, is_argmax=False)
        losses = pointed_losses(scored, model.pointer, s.pointer_len, inputs, targets)
        by_row = losses.split((targets != NO_TARGET).sum(1).tolist())
        tensors["scored.pointer"] = torch.stack([row.sum() for row in by_row])
    return tensors


def row_tensors(model: Encoder, teacher: Encoder | None, draw: random.Random) -> dict[str, Tensor]:
    """The steps' batches lie side by side, as a text's segments do."""
    s = model.c
    batches = [drawn_rows(s, s.batch_size, draw) for _ in LR_SHARES]

    def lessons(step: int, tau: float, noise: Tensor) -> tuple[Tensor, Tensor]:
        done = Step(model, teacher, batches[step], tau, noise, step)
        return done.loss, done.objective

    tensors = {name: torch.cat([b[name] for b in batches], 1).int() for name in batches[0]}
    tensors |= train(model, lessons, len(LR_SHARES))
    rows = drawn_rows(s, s.eval_batch_size, draw)
    if s.objective != "classify":
        make_close_calls(model, rows, draw)
    tensors |= {f"scored.{name}": ids.int() for name, ids in rows.items()}
    tensors["scored.mixture"] = Step(model, None, rows).figures()
    tensors["scored.argmax"] = Step(scored_copy(model, is_argmax=True), None, rows).figures()
    return tensors


def fixture(name: str, v: Variant) -> tuple[dict[str, Tensor], dict[str, str]]:
    s, draw = v.settings, random.Random(name)
    model = drawn_model(s, draw)
    teacher = drawn_model(v.teacher, draw) if v.teacher else None
    tensors = weights_of(model, "start.") | (weights_of(teacher, "teacher.") if teacher else {})
    if isinstance(model, Encoder):
        tensors |= row_tensors(model, teacher, draw)
    else:
        tensors |= text_tensors(model, teacher, v.epoch_steps, draw)
    tensors |= weights_of(model, "end.")
    return tensors, {"flags": s.flags()} | ({"teacher": v.teacher.flags()} if teacher else {})


def write(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    """With the checksum that parxl's reader demands; docs/checkpoints.md has the layout."""
    kinds = {torch.float64: ("F64", "d"), torch.float32: ("F32", "f"), torch.int32: ("I32", "i")}
    header = {"__metadata__": {"checksum": "crc32c:00000000", "format_version": "1"} | metadata}
    data = b""
    for name, tensor in sorted(tensors.items(), key=lambda item: -item[1].element_size()):
        dtype, code = kinds[tensor.dtype]
        own = struct.pack(f"<{tensor.numel()}{code}", *tensor.flatten().tolist())
        offsets = [len(data), len(data) + len(own)]
        header[name] = {"dtype": dtype, "shape": list(tensor.shape), "data_offsets": offsets}
        data += own
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    before, after = (struct.pack("<Q", len(text)) + text + data).split(b"crc32c:00000000", 1)
    path.write_bytes(before + b"crc32c:%08x" % crc32c(before + b"crc32c:" + after) + after)


def holds(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> bool:
    """To rounding, since the last bits vary with the processor and PyTorch's release."""
    with safe_open(path, "pt") as file:
        return (
            metadata.items() <= file.metadata().items()
            and set(file.keys()) == set(tensors)
            and all(file.get_tensor(name).shape == t.shape for name, t in tensors.items())
            and all(
                file.get_tensor(name).allclose(t, 1e-6, 1e-10, True) for name, t in tensors.items()
            )
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    is_check = parser.parse_args().check
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    stale = {path.stem for path in FOLDER.iterdir()} - set(VARIANTS)
    for name, v in VARIANTS.items():
        path = FOLDER / f"{name}.safetensors"
        if not is_check:
            write(path, *fixture(name, v))
        elif not path.exists() or not holds(path, *fixture(name, v)):
            stale.add(name)
    if stale:
        sys.exit(f"{FOLDER} differs from what {__file__} makes, in: {', '.join(sorted(stale))}")


if __name__ == "__main__":
    main()
