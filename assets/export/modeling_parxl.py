"""A PAR Transformer-XL from parxl, for the transformers library.

parxl reads a text in segments, and each block remembers its inputs before the segment. Here a mask
gives each token the same keys, so a text of any length takes one call.
Letters: B rows, T new tokens, K those and the cached ones, D d_model, H heads.
"""

# The library has no types for some of what a model must call.
# mypy: allow-untyped-calls, allow-untyped-decorators

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import (
    Cache,
    DynamicCache,
    GenerationMixin,
    PreTrainedConfig,
    PreTrainedModel,
    initialization,
)
from transformers.generation.stopping_criteria import StoppingCriteria
from transformers.modeling_outputs import CausalLMOutputWithPast
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
from transformers.utils.generic import can_return_tuple

from .layers_parxl import AttentionWeights, FeedForward, PointerNumbers, SoftmaxWeights, sinusoids

QUERIES_AT_ONCE = 256  # keeps the memory in proportion to the text
TRUSTED_PLACES = 128  # with fewer in its window, the pointer holds back
TINY = 1e-37


class ParxlConfig(PreTrainedConfig):
    """The fields are parxl's flags, but for `blocks`: s attention, f feed-forward, ? a mixture."""

    model_type = "parxl"
    keys_to_ignore_at_inference = ["past_key_values"]
    attribute_map = {"hidden_size": "d_model", "num_attention_heads": "num_heads"}

    vocab_size: int = 256
    d_model: int = 128
    num_heads: int = 4
    d_ffn: int = 512
    num_layers: int = 2
    blocks: str = "sf"
    generator_blocks: str = ""  # of ELECTRA's generator
    norm: str = "pre"
    seq_len: int = 32
    mem_len: int = 16
    eval_mem_len: int = 16
    pointer_len: int = 0
    ngram_buckets: int = 0
    dropout_rate: float = 0.0
    tie_embeddings: bool = True
    cutoffs: list[int] = field(default_factory=list)
    proj_dims: list[int] = field(default_factory=list)
    use_cache: bool = True
    bos_token_id: int | None = None
    eos_token_id: int | None = None
    pad_token_id: int | None = None

    @property
    def num_hidden_layers(self) -> int:
        """The layers of the library's cache: one for each block that attends, and the pointer's."""
        return len(self.blocks.replace("f", "")) + (self.pointer_len > 0)


@dataclass
class Context:
    """Which keys each token sees."""

    is_real: Tensor  # (B, K): not padding
    position: Tensor  # (B, K): among the row's real tokens
    reach: Tensor  # (B, K): the longest distance that the token sees
    window: int  # more than any reach
    cache: Cache | None
    ahead: int = 0  # how many later tokens it sees, as an encoder's does


class Attention(AttentionWeights):
    def __init__(self, c: ParxlConfig, cache_index: int) -> None:
        super().__init__(c.d_model, c.num_heads)
        self.cache_index = cache_index

    def forward(self, x: Tensor, context: Context) -> Tensor:
        b, t, d = x.shape
        h = self.heads
        query = self.q(x).view(b, t, h, -1).transpose(1, 2)
        key, value = self.kv(x).view(b, t, 2, h, -1).permute(2, 0, 3, 1, 4)
        if context.cache is not None:
            key, value = context.cache.update(key, value, self.cache_index)
        k = context.position.shape[1]
        window, ahead = min(context.window, k), context.ahead
        table = sinusoids(window, d, torch.float64, ahead).flip(0).to(x)
        by_distance = self.pos(table).view(ahead + window, h, -1).permute(1, 2, 0)

        mixed = []
        start = k - t
        for q in query.split(QUERIES_AT_ONCE, 2):
            own = slice(start, start + q.shape[2])
            keys = slice(max(0, start - window + 1), own.stop + ahead)
            distance = context.position[:, own, None] - context.position[:, None, keys]
            is_seen = (distance >= -ahead) & (distance <= context.reach[:, own, None])
            is_seen &= context.is_real[:, None, keys]
            column = (distance.clamp(-ahead, window - 1) + ahead)[:, None].expand(-1, h, -1, -1)
            scores = (q + self.content_bias[:, None]) @ key[:, :, keys].transpose(-1, -2)
            scores = scores + ((q + self.position_bias[:, None]) @ by_distance).gather(-1, column)
            scores = scores / math.sqrt(d // h)
            scores = scores.masked_fill(~is_seen[:, None], torch.finfo(scores.dtype).min)
            mixed.append(scores.softmax(-1) @ value[:, :, keys])
            start = own.stop
        out: Tensor = self.out(torch.cat(mixed, 2).transpose(1, 2).reshape(b, t, d))
        return out


class Block(nn.Module):
    def __init__(self, c: ParxlConfig, letters: str, index: int) -> None:
        super().__init__()
        self.kind, self.is_pre_norm = letters[index], c.norm == "pre"
        self.drop = nn.Dropout(c.dropout_rate)
        if self.kind != "f":
            self.attn = Attention(c, len(letters[:index].replace("f", "")))
        if self.kind != "s":
            self.ffn = FeedForward(c.d_model, c.d_ffn)
        if self.kind == "?":
            self.arch_logits = nn.Parameter(torch.zeros(3))  # attention, feed-forward, identity

    def around(self, branch: Attention | FeedForward, x: Tensor, *more: Context) -> Tensor:
        out: Tensor = x + self.drop(branch(branch.norm(x) if self.is_pre_norm else x, *more))
        return out if self.is_pre_norm else branch.norm(out)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        if self.kind == "s":
            return self.around(self.attn, x, context)
        if self.kind == "f":
            return self.around(self.ffn, x)
        w = self.arch_logits.softmax(-1)
        return (
            w[0] * self.around(self.attn, x, context) + w[1] * self.around(self.ffn, x) + w[2] * x
        )


class AdaptiveSoftmax(SoftmaxWeights):
    def __init__(self, c: ParxlConfig) -> None:
        super().__init__(c.d_model, [*c.cutoffs, c.vocab_size], c.proj_dims, c.tie_embeddings)

    def forward(self, x: Tensor, embeddings: Tensor) -> Tensor:
        """The log-probabilities of the whole vocabulary."""
        head = self.head_logits(x, embeddings).log_softmax(-1)
        parts = [head[..., : self.edges[0]]]
        for i, tail in enumerate(self.tails):
            logits = tail(x, embeddings[self.edges[i] : self.edges[i + 1]])
            parts.append(head[..., self.edges[0] + i, None] + logits.log_softmax(-1))
        return torch.cat(parts, -1)


class Pointer(PointerNumbers):
    """Gives a share of the probability to the tokens that followed states like the present one."""

    def __init__(self, c: ParxlConfig) -> None:
        super().__init__()
        self.length, self.cache_index = c.pointer_len, c.num_hidden_layers - 1

    def forward(
        self, logits: Tensor, x: Tensor, ids: Tensor, context: Context, prompt_length: int | None
    ) -> Tensor:
        """The logits are those of the last places of x (B, T, D)."""
        sharpness, bias, slope = self.numbers.float()
        keys, tokens = F.normalize(x.float(), dim=-1)[:, None], ids.float()[:, None, :, None]
        if context.cache is not None:
            keys, tokens = context.cache.update(keys, tokens, self.cache_index)
        keys, following = keys[:, 0], tokens[:, 0, 1:, 0].long()
        if sharpness <= 0:
            return logits
        k = keys.shape[1]
        places = torch.arange(k, device=x.device)
        ends = places.clamp(max=(prompt_length or k) - 1)  # of the keys that each place sees

        mixed = []
        start = k - logits.shape[1]
        for part in logits.float().split(QUERIES_AT_ONCE, 1):
            own = slice(start, start + part.shape[1])
            seen = slice(max(0, int(ends[start]) - self.length), int(ends[own.stop - 1]))
            back = ends[own, None] - places[seen]
            is_seen = (back > 0) & (back <= self.length) & context.is_real[:, None, seen]
            weights = (sharpness * (keys[:, own] @ keys[:, seen].mT - 1)).exp() * is_seen
            total = weights.sum(-1, keepdim=True)
            filled = is_seen.sum(-1, keepdim=True) / min(self.length, TRUSTED_PLACES)
            gate = bias + slope * total.clamp(TINY).log() + 3 * filled.clamp(TINY, 1).log()
            pointed = torch.zeros_like(part).scatter_add(
                -1, following[:, None, seen].expand_as(weights), weights / total.clamp(TINY)
            )
            pointed = (gate.sigmoid() * pointed).clamp(TINY).log()
            mixed.append(torch.logaddexp(part + F.logsigmoid(-gate), pointed))
            start = own.stop
        return torch.cat(mixed, 1)


class ParxlPreTrainedModel(PreTrainedModel):
    """The embeddings and the stack, which a language model and an encoder have alike."""

    config_class = ParxlConfig
    _input_embed_layer = "embed"

    def __init__(self, config: ParxlConfig) -> None:
        super().__init__(config)
        c = config
        self.embed = nn.Embedding(c.vocab_size, c.d_model)
        self.blocks = nn.ModuleList(Block(c, c.blocks, i) for i in range(len(c.blocks)))
        self.final_norm = nn.LayerNorm(c.d_model) if c.norm == "pre" else nn.Identity()

    def _init_weights(self, module: nn.Module) -> None:
        for weights in module.parameters(recurse=False):
            initialization.normal_(weights, std=0.02)
        if isinstance(module, nn.LayerNorm):
            initialization.ones_(module.weight)


class StopStrings(StoppingCriteria):
    """The library's own needs a tokenizer that can spell any word."""

    def __init__(self, tokenizer: Any, strings: str | list[str]) -> None:
        self.decode = tokenizer.decode
        self.strings = [strings] if isinstance(strings, str) else strings

    def is_done(self, ids: Tensor, string: str) -> bool:
        last = ids[-len(string.encode()) - 1 :]
        return bool(self.decode(last).count(string) > self.decode(last[:-1]).count(string))

    def __call__(self, input_ids: Tensor, scores: Any, **kwargs: Any) -> Any:
        done = [any(self.is_done(ids, string) for string in self.strings) for ids in input_ids]
        return torch.tensor(done, device=input_ids.device)


# Trainer's label smoothing shifts the labels only for the classes in this table.
MODEL_FOR_CAUSAL_LM_MAPPING_NAMES["parxl"] = "ParxlForCausalLM"


class ParxlForCausalLM(ParxlPreTrainedModel, GenerationMixin):
    def __init__(self, config: ParxlConfig) -> None:
        super().__init__(config)
        self.softmax = AdaptiveSoftmax(config)
        self.pointer = Pointer(config) if config.pointer_len else None
        self.post_init()

    def generate(self, inputs: Tensor | None = None, *args: Any, **kwargs: Any) -> Any:
        prompt = kwargs.get("input_ids", inputs)
        kwargs.setdefault("prompt_length", 1 if prompt is None else prompt.shape[1])
        if kwargs.get("stop_strings") and "tokenizer" in kwargs:
            stop = StopStrings(kwargs["tokenizer"], kwargs.pop("stop_strings"))
            kwargs["stopping_criteria"] = [*(kwargs.get("stopping_criteria") or []), stop]
        return super().generate(inputs, *args, **kwargs)

    def prepare_inputs_for_generation(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        inputs = super().prepare_inputs_for_generation(*args, **kwargs)
        return {**inputs, "slides": True}

    def context(self, is_real: Tensor, cache: Cache | None, slides: bool) -> Context:
        c = self.config
        position = is_real.cumsum(1) - 1
        window = c.seq_len + (c.mem_len if slides else c.eval_mem_len)
        whole = torch.full_like(position, window - 1)
        reach = whole if slides else c.eval_mem_len + position % c.seq_len
        return Context(is_real, position, reach, window, cache)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        past_key_values: Cache | None = None,
        inputs_embeds: Tensor | None = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        output_hidden_states: bool | None = None,
        logits_to_keep: int = 0,
        slides: bool = False,
        prompt_length: int | None = None,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        """The logits are log-probabilities. Padding may be on either side.

        A token sees its segment and the memory before it, as in `parxl eval`. If it `slides`, as in
        both parxl's `generate` and this model's, it sees the last mem_len + seq_len tokens.

        The pointer looks no further than `prompt_length`, which `generate` sets. As in parxl, it
        takes no part in training. It also needs `input_ids`.
        """
        c = self.config
        x = self.embed(input_ids) if inputs_embeds is None else inputs_embeds
        x = F.dropout(x * math.sqrt(c.d_model), c.dropout_rate, self.training)
        cache = past_key_values
        if cache is None and (c.use_cache if use_cache is None else use_cache):
            cache = DynamicCache()
        if attention_mask is None:
            cached = 0 if cache is None else cache.get_seq_length()
            attention_mask = x.new_ones(x.shape[0], cached + x.shape[1])
        context = self.context(attention_mask.bool(), cache, slides)

        states = []
        for block in self.blocks:
            states.append(x)
            x = block(x, context)
        x = self.final_norm(x)
        logits = self.softmax(x[:, -logits_to_keep:], self.embed.weight)
        if self.pointer is not None and input_ids is not None and not self.training:
            logits = self.pointer(logits, x, input_ids, context, prompt_length)
        outputs = {"logits": logits}
        if labels is not None:
            outputs["loss"] = self.loss_function(logits, labels, c.vocab_size, **kwargs)
        if c.output_hidden_states if output_hidden_states is None else output_hidden_states:
            outputs["hidden_states"] = (*states, x)
        return CausalLMOutputWithPast(past_key_values=cache, **outputs)
