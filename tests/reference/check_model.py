"""Checks a run's files with the real safetensors reader, and a model with the PyTorch reference.

Usage: check_model.py RUN TEXT SCORE. The run has byte tokens, and SCORE is the file that
`parxl eval RUN/model.safetensors TEXT --json` wrote.
"""

import json
import math
import sys
from dataclasses import fields
from pathlib import Path

import torch
from make_fixtures import NO_TARGET, pointed_losses, score, scored_copy
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F
from training import Settings

from model import Model, Pointer

EXTRAS = ("optimizer.", "state.", "tokenizer.")


def load(path: Path) -> tuple[Model, Tensor]:
    """The model, which must take exactly the file's weights, and the byte of each of its ids."""
    with safe_open(path, "pt") as file:
        config = json.loads(file.metadata()["config"])
    model = Model(Settings(**{item.name: config[item.name] for item in fields(Settings)}))
    if config.get("pointer_len"):
        model.pointer, model.pointer_len = Pointer(), config["pointer_len"]
    tensors = load_file(path)
    model.load_state_dict({name: t for name, t in tensors.items() if not name.startswith(EXTRAS)})
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        sys.exit(f"{path} holds a number that is not finite")
    return model.double().eval(), tensors["tokenizer.order"]


def in_rows(ids: Tensor, rows: int, filler: int) -> Tensor:
    return F.pad(ids, (0, -len(ids) % rows), value=filler).view(rows, -1)


def main() -> None:
    run, text, score_file = map(Path, sys.argv[1:])
    torch.set_num_threads(1)
    models = {path: load(path) for path in run.rglob("*.safetensors")}
    model, order = models[run / "model.safetensors"]
    ids = order.argsort()[list(text.read_bytes())]
    inputs = in_rows(ids[:-1], model.c.eval_batch_size, 0)
    targets = in_rows(ids[1:], model.c.eval_batch_size, NO_TARGET)
    ours = json.loads(score_file.read_text())
    if ours["tokens"] != len(ids) - 1:
        sys.exit(f"parxl scored {ours['tokens']} of {len(ids) - 1} targets")
    has_pointer = hasattr(model, "pointer")
    keys = ["perplexity"] + ["argmax_perplexity"] * (not model.c.architecture)
    for key in keys + ["perplexity_without_pointer"] * has_pointer:
        scored = scored_copy(model, is_argmax=key == "argmax_perplexity")
        if has_pointer and key in keys:
            losses = pointed_losses(scored, model.pointer, model.pointer_len, inputs, targets)
        else:
            losses = score(scored, inputs, targets)
        theirs = math.exp(losses.sum() / ours["tokens"])
        print(f"{len(models)} files load; {key} {ours[key]:.6f} in parxl, {theirs:.6f} in PyTorch")
        if not math.isclose(ours[key], theirs, rel_tol=1e-4):
            sys.exit(f"{key} differs")


if __name__ == "__main__":
    main()
