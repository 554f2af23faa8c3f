"""Checks parxl's WordPiece against BertTokenizer in transformers, cased and uncased.

Usage: check_wordpiece.py PARXL [VOCAB TEXT...]. Without those it makes up a vocabulary and a text
in many scripts. A run's token cache starts with the vocabulary's own ids of its text.
"""

import random
import struct
import subprocess
import sys
import tempfile
import unicodedata
from pathlib import Path

import numpy
from transformers import BertTokenizer

FOOTER_SIZE, TOKENS_IN_FOOTER = 96, 40
SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ALPHABETS = [
    "abcdeABCDE",
    "áÀñÑçÇßẞøØİıǅﬁÅ",
    "ae\u0301\u0308\u0327",
    "σςΣάΆΐω",
    "жЖйЙёЁ",
    "كِتَابأ",
    "שָׁלוֹם",
    "हिन्दीक़ो",
    "ภาษาไทยน้ำ",
    "한국어글",
    "がぎパんー",
    "中文\uf900\U00020000\U0002b820\U0002b920",
    "12３½²€😀👍🏽",
]
BETWEEN = [*"     \n\t\u00a0\u2003\u2028\u3000", *".,-$^`«…¿。、§"]
BETWEEN += [*"\x01\x0c\x85\u00ad\u200b\u200d\ue000\ufffd", "##", "[MASK]", " [UNK]", "[sep]", "["]


def is_bare(piece: str) -> bool:
    parts = unicodedata.normalize("NFD", piece)
    return len(parts) == len(piece) and "Mn" not in map(unicodedata.category, parts)


def make_up(folder: Path) -> list[tuple[Path, Path]]:
    draw = random.Random(1)
    words = [
        "".join(draw.choices(letters, k=draw.randint(1, 6)))
        for letters in ALPHABETS
        for _ in range(150)
    ]
    pieces = [*SPECIALS, "a", "##a", *".,-$#[]«。"]
    for word in words:
        for form in (word, unicodedata.normalize("NFD", word.lower())):
            start = draw.randrange(len(form))
            pieces += [form[: draw.randint(1, 4)], form[start], "##" + form[start]]
            pieces.append("##" + form[start : start + 3])
    text = "".join(draw.choice(words) + draw.choice(BETWEEN) for _ in range(20000))
    text += f" {'a' * 100} {'a' * 101} {'á' * 100}\n"
    (folder / "vocab.txt").write_text("\n".join(pieces) + "\n", encoding="utf-8")
    (folder / "text.txt").write_text(text, encoding="utf-8")
    (folder / "bare.txt").write_text("\n".join(filter(is_bare, pieces)) + "\n", encoding="utf-8")
    return [(folder / name, folder / "text.txt") for name in ("vocab.txt", "bare.txt")]


def ids_of_parxl(parxl: str, vocab: Path, text: Path, lowercase: bool) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        flags = "--architecture=f --d_model=8 --d_ffn=8 --num_heads=1 --batch_size=1 --seq_len=4"
        flags += " --total_steps=1 --num_eval_steps=1 --plot_frequency=0 --threads=1"
        command = [parxl, "train", text, f"--valid_file={text}", f"--vocab_file={vocab}"]
        command += [f"--run_dir={run}", f"--lowercase={str(lowercase).lower()}", *flags.split()]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        cache = (run / "tokens-train.cache").read_bytes()
    (count,) = struct.unpack_from("<q", cache, len(cache) - FOOTER_SIZE + TOKENS_IN_FOOTER)
    size = vocab.read_bytes().count(b"\n")
    return numpy.frombuffer(cache, numpy.min_scalar_type(size - 1), count).tolist()


def check(parxl: str, vocab: Path, text: Path, lowercase: bool) -> None:
    pieces = vocab.read_text(encoding="utf-8").removesuffix("\n").split("\n")
    numbers = {piece: number for number, piece in enumerate(pieces)}
    strips = lowercase and all(map(is_bare, pieces))
    tokenizer = BertTokenizer(vocab=numbers, do_lower_case=lowercase, strip_accents=strips)
    lines = unicodedata.normalize("NFC", text.read_text(encoding="utf-8")).split("\n")
    theirs = [i for row in tokenizer(lines, add_special_tokens=False)["input_ids"] for i in row]
    ours = ids_of_parxl(parxl, vocab, text, lowercase)
    if ours != theirs:
        at = next((i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), -1)
        near = [[pieces[i] for i in ids[max(at - 3, 0) :][:8]] for ids in (ours, theirs)]
        sys.exit(f"{text}, lowercase={lowercase}, token {at}: {near[0]!a}, not {near[1]!a}")
    unknown = ours.count(numbers["[UNK]"])
    print(f"{text.name}, lowercase={lowercase}: {len(ours)} equal ids, {unknown} of them [UNK]")


def main() -> None:
    parxl, *paths = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        given = [(Path(paths[0]), Path(text)) for text in paths[1:]]
        for vocab, text in given or make_up(Path(folder)):
            for lowercase in (True, False):
                check(parxl, vocab, text, lowercase)


if __name__ == "__main__":
    main()
