"""Training tokens a second of the PyTorch peer. It updates by Adam, which is cheaper than Muon."""

import argparse
import statistics
import time

import torch
from encoder import Encoder
from torch import Tensor

from model import Config, Model, gumbel

# A model, and the rows and length of its batches.
SHAPES = {
    "base": (Config(12000, 128, 4, 512, 6, 16, 0.1, [250, 2500], norm="post"), 32, 32),
    "original": (Config(12000, 256, 8, 1024, 12, 32, 0.1, norm="post"), 32, 32),
    "long": (Config(12000, 128, 4, 512, 6, 384, 0.1, [250, 2500], norm="post"), 8, 128),
    "default": (
        Config(
            12000, 128, 4, 512, 6, 16, 0.0, [250, 2500], tie_embeddings=True, architecture="sfsfsf"
        ),
        64,
        32,
    ),
    "mlm": (Config(12000, 128, 4, 512, tie_embeddings=True, architecture="sfsfsf"), 32, 128),
}
# The shares of WikiText-2's training tokens in [0, 250), [250, 2500) and [2500, 12000).
TOKEN_ODDS = torch.cat(
    [torch.full((n,), p / n) for n, p in ((250, 0.685), (2250, 0.218), (9500, 0.097))]
)


def masked_loss(model: Encoder, original: Tensor, is_target: Tensor) -> Tensor:
    x = model.inputs(original.masked_fill(is_target, 0), torch.zeros_like(original))
    return model.masked_loss(model.run(x, torch.ones_like(is_target)), original, is_target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--bfloat16", action="store_true")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    torch.set_default_device(args.device)
    torch.set_num_threads(args.threads)
    config, rows, length = SHAPES[args.shape]
    is_mlm = args.shape == "mlm"
    model = Encoder(config) if is_mlm else Model(config)
    if args.compile and is_mlm:
        model.run = torch.compile(model.run, dynamic=False)
    elif args.compile:
        model.hidden = torch.compile(model.hidden, dynamic=False)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    odds = TOKEN_ODDS.to(args.device)
    memories, seconds, warmup = None, [], 5
    if args.compile and config.mem_len:
        # Each new shape or layout of the memories would compile another graph.
        memories = [torch.zeros(rows, config.mem_len, config.d_model) for _ in model.blocks]
    for _ in range(warmup + args.steps):
        batch = torch.multinomial(odds, rows * (length + 1), replacement=True).view(rows, -1)
        is_target = torch.rand(rows, length) < 0.15
        start = time.perf_counter()
        with torch.autocast(args.device, torch.bfloat16, enabled=args.bfloat16):
            if is_mlm:
                loss = masked_loss(model, batch[:, :-1], is_target)
            else:
                noise = gumbel(config.num_layers)
                loss, memories = model(
                    batch[:, :-1], batch[:, 1:], memories, torch.tensor(1.0), noise
                )
        if args.compile and memories:
            memories = [memory.contiguous() for memory in memories]
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()  # a GPU is waited for once a step, as in parxl
        seconds.append(time.perf_counter() - start)
    print(round(rows * length / statistics.median(seconds[warmup:])))


if __name__ == "__main__":
    main()
