"""Checks that TensorBoard's own readers see exactly what a run's metrics.jsonl and plots hold.

Usage: check_tensorboard.py RUN. After a resume that means one clean curve for each tag.
"""

import json
import logging
import math
import sys
from collections import defaultdict
from pathlib import Path

from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.util import tensor_util

SPLITS = ("train", "valid", "test", "partial")
BLOCK_KINDS = ("attention", "feed-forward", "identity")
NO_SCALARS = ("step", "seconds", "epoch", "tokens", "valid_fingerprint", "best_step", "best_loss")
ENCODERS_ONLY = (
    *("label_field", "label_smoothing", "num_labels", "mask_prob", "token_dropout"),
    *("disc_weight", "generator_architecture", "ngram_buckets", "reads_pairs"),
)
EXTREMES = ("loss_min", "loss_max", "grad_norm_max")

Curves = dict[str, list[tuple[int, float]]]


def logged_curves(run: Path, split: str) -> Curves:
    is_supernet = not json.loads((run / "config.json").read_text())["architecture"]
    total_steps = json.loads((run / "status.json").read_text())["total_steps"]
    rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    curves: Curves = defaultdict(list)
    for step, row in {row["step"]: row for row in rows if row["kind"] == split}.items():
        left_out = NO_SCALARS + EXTREMES + (() if is_supernet else ("tau",))
        values = {
            tag: value
            for tag, value in row.items()
            if type(value) in (int, float) and tag not in left_out
        }
        if split == "train":
            values["progress/epoch"] = row["epoch"]
            values["progress/overall_progress"] = step / total_steps
            for block, weights in enumerate(row["mixture"] if is_supernet else [], start=1):
                for kind, weight in zip(BLOCK_KINDS, weights, strict=True):
                    values[f"mixture/block_{block}/{kind}"] = weight
        for tag, value in values.items():
            curves[tag].append((step, value))
    return curves


def compare(reader: str, seen: Curves, logged: Curves) -> list[str]:
    problems = []
    for tag in sorted(seen.keys() | logged.keys()):
        points, rows = seen.get(tag, []), logged.get(tag, [])
        if len(points) != len(rows) or not all(
            step == row_step and math.isclose(value, row_value, rel_tol=1e-6, abs_tol=1e-8)
            for (step, value), (row_step, row_value) in zip(points, rows, strict=True)
        ):
            problems.append(f"{reader}, {tag}: {points}, but metrics.jsonl has {rows}")
    return problems


def check_plots_and_settings(run: Path, reader: event_accumulator.EventAccumulator) -> list[str]:
    problems = []
    files = sorted((int(path.stem[4:]), path.read_bytes()) for path in run.glob("plots/step*.png"))
    images = reader.Images("mixture_plot") if files else []
    if list({image.step: image.encoded_image_string for image in images}.items()) != files:
        problems.append(f"the images at {[image.step for image in images]} are not plots/step*.png")
    text = reader.Tensors("settings")[-1].tensor_proto.string_val[0].decode()
    if reader.SummaryMetadata("settings").plugin_data.plugin_name != "text":
        problems.append("the settings are not marked as text")
    for name in json.loads((run / "config.json").read_text()):
        if name not in ENCODERS_ONLY and f"    {name} = " not in text:
            problems.append(f"the settings lack {name}")
    return problems


def check_split(run: Path, split: str) -> list[str]:
    folder, logged = run / "logs" / split, logged_curves(run, split)
    if not folder.is_dir():
        return [f"{folder} is missing"] if logged else []

    keep_all = event_accumulator.STORE_EVERYTHING_SIZE_GUIDANCE
    scripts = event_accumulator.EventAccumulator(str(folder), keep_all).Reload()
    seen = {
        tag: [(event.step, event.value) for event in scripts.Scalars(tag)]
        for tag in scripts.Tags()["scalars"]
    }
    problems = compare(f"{split}, the scripting reader", seen, logged)

    server = plugin_event_accumulator.EventAccumulator(str(folder), {"tensors": 0}).Reload()
    seen = {
        tag: [
            (event.step, tensor_util.make_ndarray(event.tensor_proto).item())
            for event in server.Tensors(tag)
        ]
        for tag in server.Tags()["tensors"]
        if server.SummaryMetadata(tag).plugin_data.plugin_name == "scalars"
    }
    problems += compare(f"{split}, the server's reader", seen, logged)
    return problems + (check_plots_and_settings(run, scripts) if split == "train" else [])


def main() -> int:
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        return 2
    logging.getLogger("tensorboard").setLevel(logging.ERROR)  # it warns of every restart
    run = Path(sys.argv[1])
    problems = [problem for split in SPLITS for problem in check_split(run, split)]
    points = len(logged_curves(run, "train")["loss"])
    if points == 0:
        problems.append("the run has no train row to compare")
    for problem in problems:
        print(f"FAIL {problem}")
    if not problems:
        starts = len(list(run.glob("logs/train/*tfevents*")))
        print(f"ok   TensorBoard reads one curve of {points} points from {starts} starts")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
