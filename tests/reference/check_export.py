"""Loads exports in the real transformers, and compares each with parxl.

Usage: check_export.py PARXL TEXT RUN...  Each RUN has been exported to RUN-export.
"""

import contextlib
import io
import json
import re
import subprocess
import sys
import tempfile
import unicodedata
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    logging,
    pipeline,
)

PARXL, TEXT, *RUNS = sys.argv[1:]
LINES = Path(TEXT).read_text().split("\n")[:-1]
PROMPT = "\n".join(LINES[-12:]) + "\n"  # longer than a token's window


def parxl(*words: str) -> list[Any]:
    flags = [] if words[0] == "embed" else ["--json"]
    done = subprocess.run([PARXL, *words, *flags], capture_output=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def load(folder: str, **options: Any) -> tuple[Any, Any]:
    model, report = AutoModelForCausalLM.from_pretrained(
        folder, trust_remote_code=True, output_loading_info=True
    )
    assert not any(report.values()), report
    return model, AutoTokenizer.from_pretrained(folder, trust_remote_code=True, **options)


def assert_close(actual: Any, expected: Any) -> None:
    actual, expected = (torch.as_tensor(x, dtype=torch.float64) for x in (actual, expected))
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4)


def token_losses(model: Any, batch: Any) -> list[torch.Tensor]:
    """Of each row's tokens but the first, without the padding."""
    logits = model(**batch).logits
    rows = zip(logits, batch.input_ids, batch.attention_mask.bool(), strict=True)
    return [-row[real][:-1].gather(1, ids[real][1:, None])[:, 0] for row, ids, real in rows]


def check_lines(run: str, model: Any, tokenizer: Any) -> None:
    lines = [line["per_token"] for line in parxl("eval", run, TEXT, "--per_token")]
    texts = [line + "\n" for line in LINES]
    assert [ids[1:] for ids in tokenizer(texts).input_ids] == [
        [token["id"] for token in line] for line in lines
    ]
    for side in "right", "left":
        batch = tokenizer(texts, padding=True, padding_side=side, return_tensors="pt")
        for losses, line in zip(token_losses(model, batch), lines, strict=True):
            assert_close(losses, [token["loss"] for token in line])


def check_whole_text(run: str, model: Any, tokenizer: Any) -> None:
    (score,) = parxl("eval", run, TEXT, "--eval_batch_size=1")
    text = Path(TEXT).read_text()
    ids = tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids
    assert ids.shape[1] - 1 == score["tokens"]
    loss = model(ids, labels=ids).loss.item()
    print(f"{run}: loss {score['loss']:.6f} in parxl, {loss:.6f} in transformers")
    assert_close(loss, score["loss"])
    if tokenizer.scheme in ("bytes", "subwords") and not tokenizer.lowercase:
        text = unicodedata.normalize("NFC", text) if tokenizer.composes else text
        assert tokenizer.decode(ids[0], skip_special_tokens=True) == text


def check_context(run: str, model: Any, tokenizer: Any) -> None:
    memory = f"--eval_mem_len={model.config.mem_len}"
    lines = parxl("eval", run, TEXT, "--per_token", "--in_context", memory)
    batch = {**tokenizer(Path(TEXT).read_text(), return_tensors="pt"), "slides": True}
    logits = model(**batch).logits[0, :-1]
    losses = -logits.gather(1, batch["input_ids"][0, 1:, None])[:, 0]
    assert_close(losses, [token["loss"] for line in lines for token in line["per_token"]])


def check_vectors(run: str, model: Any, tokenizer: Any) -> None:
    for line, ours in zip(LINES, parxl("embed", run, TEXT), strict=True):
        inputs = tokenizer(line, return_tensors="pt")
        states = model(**inputs, output_hidden_states=True).hidden_states[-1][0]
        mean = states[1:].mean(0) if len(states) > 1 else states[0]
        assert_close(mean / mean.norm(), ours["embedding"])


def check_greedy_text(run: str, model: Any, tokenizer: Any) -> None:
    prompts = [PROMPT, ""]
    batch = tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt")
    start = batch.input_ids.shape[1]
    for penalty, use_cache in (1.0, True), (1.0, False), (1.7, True):
        # The library's penalty also falls on the padding, which may be a token of the text.
        rows = len(prompts) if penalty == 1 else 1
        inputs = {key: value[:rows] for key, value in batch.items()}
        options = {"repetition_penalty": penalty, "use_cache": use_cache, "max_new_tokens": 40}
        for prompt, ids in zip(prompts, model.generate(**inputs, **options), strict=False):
            flags = "--temperature=0", "--tokens=40", f"--repetition_penalty={penalty}"
            (ours,) = parxl("generate", run, f"--prompt={prompt}", *flags)
            assert ids[start:].tolist() == [token["id"] for token in ours["tokens"]], ours
            assert tokenizer.decode([ids[start - 1], *ids[start:]]).endswith(ours["text"])
    assert model.generate(**batch, max_new_tokens=5, num_beams=3).shape == (2, start + 5)


def check_ways_to_generate(run: str, model: Any, tokenizer: Any) -> None:
    inputs = {
        **tokenizer("the old fox sees the old fox", return_tensors="pt"),
        "max_new_tokens": 20,
    }
    plain, start = model.generate(**inputs)[0], inputs["input_ids"].shape[1]
    if model.config.num_hidden_layers:
        for faster in (
            {"prompt_lookup_num_tokens": 3},
            {"assistant_model": load(f"{run}-export")[0]},
        ):
            assert model.generate(**inputs, **faster)[0].tolist() == plain.tolist(), faster
    stop = tokenizer.decode(plain[start : start + 6]).strip(" ")[-3:]
    stopped = model.generate(**inputs, stop_strings=[stop], tokenizer=tokenizer)[0]
    assert start < len(stopped) <= start + 6 and stop in tokenizer.decode(stopped[start - 3 :])

    ended = model.generate(**inputs, eos_token_id=plain[start + 3].item())[0].tolist()
    assert start < len(ended) <= start + 4 and ended == plain[: len(ended)].tolist()

    write = pipeline("text-generation", model, tokenizer=tokenizer)
    (written,) = write("the fox", max_new_tokens=5, do_sample=False)
    (ours,) = parxl("generate", run, "--prompt=the fox", "--temperature=0", "--tokens=5")
    if tokenizer.scheme == "words":
        assert written["generated_text"] == "the fox" + ours["text"], written
    assert written["generated_text"].startswith("the fox")


def check_trainer(folder: str) -> None:
    """With label smoothing, for which Trainer takes the loss itself."""
    model, tokenizer = load(folder)
    ids = tokenizer(PROMPT, return_tensors="pt").input_ids
    expected = model(ids, labels=ids).loss.item()
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        options = TrainingArguments(
            scratch, max_steps=1, label_smoothing_factor=1e-9, use_cpu=True, disable_tqdm=True
        )
        rows = [{"input_ids": ids[0], "labels": ids[0]}]
        trainer = Trainer(model, options, train_dataset=rows, processing_class=tokenizer)
        assert_close(trainer.evaluate(rows)["eval_loss"], expected)
        trainer.train()
    assert model.generation_config.eos_token_id == [tokenizer.eos_token_id]
    model.generation_config.eos_token_id = None
    assert model.generate(ids, max_new_tokens=60).shape[1] == ids.shape[1] + 60


def check_pointer_rests_in_training(folder: str) -> None:
    losses = []
    for has_pointer in True, False:
        model, tokenizer = load(folder)
        model.pointer = model.pointer if has_pointer else None
        ids = tokenizer(PROMPT * 2, return_tensors="pt").input_ids
        torch.manual_seed(0)
        losses.append([model.train(mode)(ids, labels=ids).loss.item() for mode in (True, False)])
    assert losses[0][0] == losses[1][0] and losses[0][1] != losses[1][1], losses


def check_training(model: Any, tokenizer: Any) -> None:
    batch = tokenizer([f"owl owl {line}" for line in LINES[-8:]], padding=True, return_tensors="pt")
    batch["labels"] = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
    before = model(**batch).loss.item()
    optimizer = torch.optim.Adam(model.train().parameters(), 0.01)
    for _ in range(10):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        assert all(weights.grad.isfinite().all() for weights in model.parameters())
        optimizer.step()
    after = model.eval()(**batch).loss.item()
    assert after < before
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        again, its_tokenizer = load(folder)
    assert_close(again(**batch).loss.item(), after)
    assert its_tokenizer(LINES).input_ids == tokenizer(LINES).input_ids


def check_card(folder: str) -> None:
    (snippet,) = re.findall("```python\n(.*?)```", Path(folder, "README.md").read_text(), re.S)
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(snippet, {})
    assert re.search(r"^loss \d", printed.getvalue(), re.M)


def check_without_text(run: str, model: Any, tokenizer: Any) -> None:
    (ours,) = parxl("generate", run, "--temperature=0", "--tokens=40")
    ids = model.generate(max_new_tokens=40)[0]
    assert tokenizer.decode(ids[1:]).split() == ours["text"].split()
    assert tokenizer(ours["text"]).input_ids == ids.tolist()
    losses = token_losses(model, tokenizer([ours["text"]], return_tensors="pt"))[0]
    assert_close(-losses[:4], [token["log_probability"] for token in ours["tokens"][:4]])


def main() -> None:
    torch.set_num_threads(1)
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    for run in RUNS:
        model, tokenizer = load(f"{run}-export", add_bos_token=True)
        assert len(tokenizer) == model.get_input_embeddings().num_embeddings
        checks = [check_lines, check_whole_text, check_context, check_vectors, check_greedy_text]
        if tokenizer.scheme == "wordpiece":  # it has no --per_token
            checks = [check_whole_text, check_vectors, check_greedy_text]
        checks.append(check_ways_to_generate)
        with torch.no_grad():
            for check in [check_without_text] if tokenizer.scheme == "ids" else checks:
                check(run, model, tokenizer)
        if tokenizer.scheme != "ids":
            check_training(model, tokenizer)
        check_card(f"{run}-export")
    check_trainer(f"{RUNS[1]}-export")
    check_pointer_rests_in_training("points-export")


if __name__ == "__main__":
    main()
