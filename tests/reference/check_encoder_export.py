"""Loads exports of encoders in the real transformers, and compares each with parxl and the oracle.

Usage: check_encoder_export.py PARXL TABLE RUN...  Each RUN has been exported to RUN-export.
"""

import contextlib
import csv
import dataclasses
import io
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from encoder import Encoder
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForMaskedLM, AutoModelForSequenceClassification

from model import Config

PARXL, TABLE, *RUNS = sys.argv[1:]
TEXTS = [
    "the old fox",
    "  A\tRed \u3000Ünï\xa0owl 中文 sees <unk> [CLS] it. ",
    "a [MASK]b",
    "fox " * 40,
    "x",
]
SENTENCES = ["the\xa0[MASK] sees", "[MASK][MASK] a\t[MASK]."]


def parxl(*words: str, text: str = "") -> list[Any]:
    done = subprocess.run([PARXL, *words], input=text.encode(), capture_output=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def load(kind: Any, folder: str, new: frozenset[str] = frozenset(), **options: Any) -> Any:
    model, report = kind.from_pretrained(
        folder, trust_remote_code=True, output_loading_info=True, **options
    )
    assert set(report.pop("missing_keys")) == new and not any(report.values()), report
    return model


def load_tokenizer(folder: str) -> Any:
    return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=True)


def batch_of(tokenizer: Any, *texts: list[str], **options: Any) -> Any:
    return tokenizer(*texts, padding=True, truncation=True, return_tensors="pt", **options)


def assert_close(actual: Any, expected: Any) -> None:
    actual, expected = (torch.as_tensor(x, dtype=torch.float64) for x in (actual, expected))
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4)


def check_vectors(run: str, model: Any, tokenizer: Any) -> None:
    ours = [line["embedding"] for line in parxl("embed", run, "-", text="\n".join(TEXTS))]
    for side in "right", "left":
        batch = batch_of(tokenizer, TEXTS, padding_side=side)
        total = (model(**batch).last_hidden_state * batch.attention_mask[..., None]).sum(1)
        assert_close(total / total.norm(dim=1, keepdim=True), ours)


def check_pairs_against_the_oracle(run: str, model: Any, tokenizer: Any) -> None:
    settings = json.loads(Path(run, "config.json").read_text())
    settings["architecture"] = settings["architecture"].replace("-", "")
    names = {field.name for field in dataclasses.fields(Config)} & settings.keys()
    oracle = Encoder(Config(**{name: settings[name] for name in names})).eval()
    missing, _ = oracle.load_state_dict(load_file(f"{run}/best.safetensors"), strict=False)
    assert all(name.startswith("softmax.") for name in missing), missing
    batch = batch_of(tokenizer, ["a fox", "owl"], ["the king", "a"])
    is_real = batch.attention_mask.bool()
    assert batch.token_type_ids[0, 0] == 0 and batch.token_type_ids[0, -1] == 1
    hidden = oracle.run(oracle.inputs(batch.input_ids, batch.token_type_ids), is_real)
    assert_close(model(**batch).last_hidden_state[is_real], hidden[is_real])


def check_guesses(run: str, model: Any, tokenizer: Any) -> None:
    for sentence in SENTENCES:
        inputs = tokenizer(sentence, return_tensors="pt")
        masks = model(**inputs).logits[inputs.input_ids == tokenizer.mask_token_id].exp()
        for odds, ours in zip(masks, parxl("fill", run, sentence, "--json"), strict=True):
            probabilities = [guess["probability"] for guess in ours["guesses"]]
            assert_close(odds.topk(5).values, probabilities)
            assert_close(odds[[guess["id"] for guess in ours["guesses"]]], probabilities)
    (ours,) = parxl("fill", run, SENTENCES[0], "--json")
    best = transformers.pipeline("fill-mask", model, tokenizer=tokenizer)(SENTENCES[0])[0]
    assert_close(best["score"], ours["guesses"][0]["probability"])


def check_labels(run: str, model: Any, tokenizer: Any) -> None:
    classify = transformers.pipeline("text-classification", model, tokenizer=tokenizer)
    lines = parxl("classify", run, "-", "--json", text="\n".join(TEXTS))
    for theirs, ours in zip(classify(TEXTS, truncation=True), lines, strict=True):
        assert theirs["label"] == ours["label"]
        assert_close(theirs["score"], ours["probability"])

    pairs = [("a Fox, the owl", "sees 中文"), ("x", "the old\nking"), ("", "a fox")]
    pairs += [("fox " * 40, "the owl"), ("a", "owl " * 40), ("the " * 30, "fox " * 40)]
    text = "".join(json.dumps({"a": a, "b": b}) + "\n" for a, b in pairs)
    lines = parxl("classify", run, "-", "--json", "--text_field=a", "--text_field=b", text=text)
    batch = tokenizer(pairs, padding=True, truncation=True, return_tensors="pt")
    odds = model(**batch).logits.softmax(1)
    assert_close(odds.amax(1), [line["probability"] for line in lines])

    with Path(TABLE).open() as file:
        rows = list(csv.DictReader(file))
    labels = torch.tensor([model.config.label2id[row["label"]] for row in rows])
    logits = model(**batch_of(tokenizer, [row["text"] for row in rows])).logits
    (score,) = parxl("eval", run, TABLE, "--json")
    assert_close((logits.argmax(1) == labels).float().mean(), score["accuracy"])
    for label, ours in enumerate(score["labels"]):
        assert_close((logits.argmax(1) == label)[labels == label].float().mean(), ours["recall"])
    smoothing = json.loads(Path(run, "config.json").read_text())["label_smoothing"]
    loss = torch.nn.functional.cross_entropy(logits, labels, label_smoothing=smoothing)
    assert_close(loss, score["loss"])


def check_training(kind: Any, model: Any, tokenizer: Any) -> None:
    batch = batch_of(tokenizer, TEXTS)
    masked = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
    batch["labels"] = masked if kind is AutoModelForMaskedLM else torch.arange(len(TEXTS)) % 3
    before = model(**batch).loss.item()
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(5):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    has_generator = getattr(model, "generator", None) is not None
    assert all((weights.grad is None) == has_generator for weights in model.blocks.parameters())
    after = model(**batch).loss.item()
    assert after < before
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        again, its_tokenizer = load(kind, folder), load_tokenizer(folder)
    assert_close(again(**batch_of(its_tokenizer, TEXTS), labels=batch["labels"]).loss.item(), after)


def check_card(folder: str) -> None:
    (snippet,) = re.findall("```python\n(.*?)```", Path(folder, "README.md").read_text(), re.S)
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(snippet, {})
    assert re.match(r"[01]\.\d{4} ", printed.getvalue())


def main() -> None:
    torch.set_num_threads(1)
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    for run in RUNS:
        folder = f"{run}-export"
        encoder, tokenizer = load(AutoModel, folder), load_tokenizer(folder)
        assert len(tokenizer) == encoder.get_input_embeddings().num_embeddings
        has_labels = parxl("inspect", run, "--json")[0]["objective"] == "classify"
        kind = AutoModelForSequenceClassification if has_labels else AutoModelForMaskedLM
        model = load(kind, folder)
        with torch.no_grad():
            check_vectors(run, encoder, tokenizer)
            check_pairs_against_the_oracle(run, encoder, tokenizer)
            (check_labels if has_labels else check_guesses)(run, model, tokenizer)
        check_training(kind, model, tokenizer)
        if not has_labels:
            kind, head = AutoModelForSequenceClassification, {"classify.weight", "classify.bias"}
            check_training(kind, load(kind, folder, frozenset(head), num_labels=3), tokenizer)
        check_card(folder)
        print(f"{run}: as in parxl")


if __name__ == "__main__":
    main()
