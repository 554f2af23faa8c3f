"""parxl's tokenizers, for the transformers library. The ids are in order of falling frequency."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from tokenizers import BertWordPieceTokenizer
from transformers import PreTrainedTokenizer
from transformers.utils.import_utils import is_sentencepiece_available

SPACE = "\u2581"  # as SentencePiece writes it
BYTE = re.compile("<0x([0-9A-F]{2})>")
WORD = re.compile("\n|[^ \t-\r]+")
# Spaces and what follows them; or a character that SentencePiece would lose, which is group 1.
SUBWORD_RUN = re.compile("([\0-\x1f\u2581\u2585])| *[^\0- \u2581\u2585]*")
LONGEST_RUN = 256  # bytes
BLANKS = re.compile("[ \t\r\n\xa0\u1680\u2000-\u200a\u202f\u205f\u3000]+")
MASK = "[MASK]"


def spell(text: str) -> list[str]:
    return ["\n" if byte == ord("\n") else f"<0x{byte:02X}>" for byte in text.encode()]


class ParxlTokenizer(PreTrainedTokenizer):
    """A language model's BOS and EOS token is what parxl feeds before a prompt or a line: a newline
    if there is one. It is added only with add_bos_token=True. An encoder's text stands between
    [CLS] and [SEP]. Special tokens' names in a text stay text, but for WordPiece's, and for [MASK]
    where the model guesses it."""

    vocab_files_names = {"vocab_file": "vocab.json", "model_file": "sentencepiece.model"}
    model_input_names = ["input_ids", "attention_mask"]

    def __init__(
        self,
        vocab_file: str,
        model_file: str | None = None,
        add_bos_token: bool | None = None,
        **kwargs: Any,
    ) -> None:
        paths = {"vocab_file": vocab_file, "model_file": model_file}
        self.files = {key: Path(path).read_bytes() for key, path in paths.items() if path}
        stored = json.loads(self.files["vocab_file"])
        self.scheme: str = stored["scheme"]
        self.lowercase: bool = stored["lowercase"]
        self.composes: bool = stored["composes"]
        self.line_end: list[str] = ["\n"] if stored["has_line_end"] else []
        self.spaces_words: bool = stored["spaces_words"]
        self.tokens: list[str] = stored["tokens"]
        self.specials: list[str] = stored["specials"]  # an encoder's
        self.reads_masks: bool = stored["reads_masks"]
        # Of two equal pieces the later counts. No text has a piece with a space in it.
        last = {
            token: rank for rank, token in sorted(zip(stored["ranks"], self.tokens, strict=True))
        }
        self.tokens = [
            token if last[token] == rank else f"{token} {rank}"
            for token, rank in zip(self.tokens, stored["ranks"], strict=True)
        ]
        self.ids = {token: i for i, token in enumerate(self.tokens)}
        # The ids before they were sorted, which for subwords is the order of learning.
        self.ranks: dict[str, int] = dict(zip(self.tokens, stored["ranks"], strict=True))
        self.by_rank = {rank: token for token, rank in self.ranks.items()}
        if self.scheme == "sentencepiece":
            if is_sentencepiece_available():
                import sentencepiece as spm  # type: ignore[import-untyped]

                self.processor = spm.SentencePieceProcessor(model_proto=self.files["model_file"])
            else:
                raise ImportError("This tokenizer needs a package: pip install sentencepiece")
        if self.scheme == "wordpiece":
            self.wordpiece = BertWordPieceTokenizer(
                self.ids, lowercase=self.lowercase, strip_accents=stored["strips_accents"]
            )
        if add_bos_token is not None:
            kwargs["starts_with_bos"] = add_bos_token  # the library saves every name but its own
        start = "bos" if kwargs.get("starts_with_bos") else None
        kwargs["special_tokens_pattern"] = "cls_sep" if self.specials else start
        super().__init__(**kwargs)  # type: ignore[no-untyped-call]

    @property
    def vocab_size(self) -> int:
        return len(self.tokens)

    def get_vocab(self) -> dict[str, int]:
        return dict(self.ids)

    def _convert_token_to_id(self, token: str) -> int | None:
        return self.ids.get(token)

    def _convert_id_to_token(self, index: int) -> str:
        return self.tokens[index]

    def _tokenize(self, text: str, **kwargs: Any) -> list[str]:
        return list(self.row(text)) if self.specials else self.pieces(text)

    def row(self, text: str) -> Iterator[str]:
        """Each run of white space is one space. A mask stands for a token with its space."""
        parts = f" {text}".split(MASK) if self.reads_masks else [f" {text}"]
        for number, part in enumerate(parts, 1):
            spaced = BLANKS.sub(" ", part)
            keeps_end = self.scheme == "bytes" and number < len(parts)
            spaced = spaced if keeps_end else spaced.rstrip(" ")
            yield from self.pieces(spaced.lstrip(" ") if self.spaces_words else spaced)
            if number < len(parts):
                yield MASK

    def pieces(self, text: str) -> list[str]:
        if self.composes:
            text = unicodedata.normalize("NFC", text)
        if self.scheme == "wordpiece":
            return list(self.wordpiece.encode(text, add_special_tokens=False).tokens)
        if self.lowercase:
            text = "".join(letter.lower()[0] for letter in text)
        if self.scheme == "bytes":
            return spell(text)
        if self.scheme == "words":
            words = ("\n" if word == "<eos>" else word for word in WORD.findall(text))
            return [word if self.is_piece(word) else "<unk>" for word in words]
        if self.scheme == "subwords":
            return list(self.subwords(text))
        if self.scheme == "ids":
            return [self.by_rank[int(number)] for number in text.split()]
        tokens = []
        for line in text.split("\n"):
            tokens += [self.by_rank[rank] for rank in self.processor.encode(line)] + self.line_end
        return tokens[: len(tokens) - len(self.line_end)]

    def is_piece(self, token: str) -> bool:
        return token in self.ids and token not in self.specials

    def subwords(self, text: str) -> Iterator[str]:
        at = 0
        while match := SUBWORD_RUN.match(text, at, at + LONGEST_RUN):
            run = match[0].encode()[:LONGEST_RUN].decode(errors="ignore")
            if not run:
                return
            yield from spell(run) if match[1] else self.merge(run)
            at += len(run)

    def merge(self, run: str) -> Iterator[str]:
        """Joins the neighbours whose piece was learned first, until none is left."""
        pieces = list(run.replace(" ", SPACE))
        while pairs := [
            (self.ranks[a + b], i)
            for i, (a, b) in enumerate(pairwise(pieces))
            if self.is_piece(a + b)
        ]:
            _, i = min(pairs)
            pieces[i : i + 2] = [pieces[i] + pieces[i + 1]]
        for piece in pieces:
            yield from [piece] if piece in self.ids else spell(piece)

    def token_bytes(self, token: str) -> bytes:
        if token == "\n":
            return b"\n"
        if self.scheme == "wordpiece" and token.startswith("##") and token != "##":
            return token[2:].encode()
        if self.scheme in ("words", "ids", "wordpiece") or token in self.specials:
            return b" " + token.encode()
        if byte := BYTE.fullmatch(token):
            return bytes.fromhex(byte[1])
        if self.scheme == "sentencepiece" and self.processor.is_control(self.ranks[token]):
            return b""
        return b"<unk>" if token == self.unk_token else token.replace(SPACE, " ").encode()

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        text = b"".join(map(self.token_bytes, tokens)).decode(errors="replace")
        # The first word keeps its space, for the library joins it to a prompt.
        return text.replace("\n ", "\n") if self.spaces_words else text

    def _decode(
        self,
        token_ids: int | list[int],
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: Any,
    ) -> str:
        """Only padding and an encoder's special tokens are skipped: the others are text."""
        skipped = [self.pad_token, *self.specials] if skip_special_tokens else []
        ids = [token_ids] if isinstance(token_ids, int) else token_ids
        tokens = (self.tokens[i] for i in ids)
        return self.convert_tokens_to_string([token for token in tokens if token not in skipped])

    def save_vocabulary(
        self, save_directory: str, filename_prefix: str | None = None
    ) -> tuple[str, ...]:
        prefix = f"{filename_prefix}-" if filename_prefix else ""
        paths = [Path(save_directory, prefix + self.vocab_files_names[key]) for key in self.files]
        for path, content in zip(paths, self.files.values(), strict=True):
            path.write_bytes(content)
        return tuple(map(str, paths))
