"""An encoder from parxl, for the transformers library: the same blocks, attending both ways."""

# The library has no types for some of what a model must call.
# mypy: allow-untyped-calls, allow-untyped-decorators

from __future__ import annotations

import math
import re
from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.modeling_outputs import BaseModelOutput, MaskedLMOutput, SequenceClassifierOutput
from transformers.utils.generic import can_return_tuple

from .modeling_parxl import AdaptiveSoftmax, Block, Context, ParxlConfig, ParxlPreTrainedModel


class Generator(nn.Module):
    """ELECTRA's short stack, which alone has learned to guess masked tokens."""

    def __init__(self, c: ParxlConfig) -> None:
        super().__init__()
        letters = c.generator_blocks
        self.blocks = nn.ModuleList(Block(c, letters, i) for i in range(len(letters)))
        self.final_norm = nn.LayerNorm(c.d_model) if c.norm == "pre" else nn.Identity()


class ParxlModel(ParxlPreTrainedModel):
    """Gives the hidden states. Padding may be on either side."""

    _keys_to_ignore_on_load_unexpected = [r"^(softmax|generator|classify|ngrams)\."]

    def __init__(self, config: ParxlConfig) -> None:
        super().__init__(config)
        self.segment = nn.Embedding(2, config.d_model)
        self.add_head(config)
        self.post_init()

    def add_head(self, c: ParxlConfig) -> None:
        pass

    def states(
        self,
        stack: ParxlModel | Generator,
        input_ids: Tensor | None,
        attention_mask: Tensor | None,
        token_type_ids: Tensor | None,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> tuple[Tensor, Any]:
        """The last hidden states, and all of them if they are asked for."""
        c = self.config
        x = self.embed(input_ids) if inputs_embeds is None else inputs_embeds
        x = x + (self.segment.weight[0] if token_type_ids is None else self.segment(token_type_ids))
        x = F.dropout(x * math.sqrt(c.d_model), c.dropout_rate, self.training)
        is_real = (x.new_ones(x.shape[:2]) if attention_mask is None else attention_mask).bool()
        position, length = is_real.cumsum(1) - 1, x.shape[1]
        reach = torch.full_like(position, length - 1)
        context = Context(is_real, position, reach, length, None, ahead=length - 1)
        states = []
        for block in stack.blocks:
            states.append(x)
            x = block(x, context)
        x = stack.final_norm(x)
        wants_all = c.output_hidden_states if output_hidden_states is None else output_hidden_states
        return x, (*states, x) if wants_all else None

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        **kwargs: Any,
    ) -> Any:
        outputs: Any = self.states(self, input_ids, attention_mask, token_type_ids, **kwargs)
        return BaseModelOutput(*outputs)


class ParxlForMaskedLM(ParxlModel):
    """The logits are log-probabilities."""

    def add_head(self, c: ParxlConfig) -> None:
        self.softmax = AdaptiveSoftmax(c)
        self.generator = Generator(c) if c.generator_blocks else None

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **kwargs: Any,
    ) -> Any:
        stack = self.generator or self
        x, states = self.states(stack, input_ids, attention_mask, token_type_ids, **kwargs)
        logits = self.softmax(x, self.embed.weight)
        loss = (
            None
            if labels is None
            else self.loss_function(logits, labels, self.config.vocab_size, **kwargs)
        )
        return MaskedLMOutput(loss, logits, states)


class Ngrams(nn.Module):
    """Logistic regression on hashed counts of a row's words, pairs and groups of letters."""

    START, STEP, SPREAD, MASK = 2166136261, 16777619, 2654435761, 2**32 - 1
    CHARACTER = re.compile(rb".[\x80-\xbf]*", re.S)
    WORD = re.compile(rb"[0-9A-Za-z\x80-\xe1]+|[^\0- ][\x80-\xbf]*")

    def __init__(self, c: ParxlConfig) -> None:
        super().__init__()
        self.spelling = nn.Buffer(torch.zeros(c.vocab_size, 24))
        self.rarity = nn.Buffer(torch.zeros(c.ngram_buckets))
        self.encoder_share = nn.Buffer(torch.ones(1))
        self.weight = nn.Parameter(torch.zeros(c.ngram_buckets + 1, len(c.id2label or {})))

    def hash(self, state: int, text: bytes) -> int:
        for byte in text:
            state = (state ^ byte) * self.STEP & self.MASK
        return state

    def hashes(self, text: bytes) -> tuple[list[int], list[int]]:
        """Of the words and pairs, and of the groups."""
        words, groups = [], []
        for start, field in enumerate(text.split(b"\x1f"), self.START):
            before = start
            for found in self.WORD.findall(field):
                word = self.hash(start, found)
                words += [word, before * self.SPREAD + word & self.MASK]
                before = word
            for chunk in re.findall(rb"[^\0- ]+", field):
                signs = self.CHARACTER.findall(b" " + chunk + b" ")
                for size in range(2, 6):
                    for at in range(len(signs) - size + 1):
                        groups.append(self.hash(start, b"".join(signs[at : at + size])))
        return words, groups

    def forward(self, tokens: Tensor) -> Tensor:
        spelling = self.spelling[tokens].long()
        text = bytes(spelling[(spelling > 0).cumprod(1).bool()].tolist())
        half, logits = len(self.rarity) // 2, self.weight[-1]
        for kind, hashes in enumerate(self.hashes(text)):
            counts = Counter(((h ^ h >> 15) * self.SPREAD & self.MASK) * half >> 32 for h in hashes)
            buckets = tokens.new_tensor(list(counts)) + kind * half
            values = (1 + logits.new_tensor(list(counts.values())).log()) * self.rarity[buckets]
            logits = logits + F.normalize(values, dim=0) @ self.weight[buckets]
        return logits


class ParxlForSequenceClassification(ParxlModel):
    """Labels the mean of a row's real positions, and its n-grams if it has counted them."""

    def add_head(self, c: ParxlConfig) -> None:
        self.classify = nn.Linear(c.d_model, len(c.id2label or {}))
        self.ngrams = Ngrams(c) if c.ngram_buckets else None

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **kwargs: Any,
    ) -> Any:
        x, states = self.states(self, input_ids, attention_mask, token_type_ids, **kwargs)
        is_real = x.new_ones(x.shape[:2]) if attention_mask is None else attention_mask
        logits = self.classify((x * is_real[..., None]).sum(1) / is_real.sum(1, keepdim=True))
        if self.ngrams is not None:
            if input_ids is None:
                raise ValueError("This classifier counts words, so it needs input_ids.")
            rows = zip(input_ids, is_real.bool(), strict=True)
            counted = torch.stack([self.ngrams(tokens[real]) for tokens, real in rows])
            logits = self.ngrams.encoder_share * logits + counted
        loss = None if labels is None else self.loss_function(labels, logits, self.config, **kwargs)
        return SequenceClassifierOutput(loss, logits, states)
