"""What lies around encoder.py in a step: ragged rows, the generator's draws, a teacher, metrics."""

import random
from dataclasses import dataclass

import torch
from encoder import Encoder
from torch import Tensor
from torch.nn import functional as F
from training import Settings, cluster_logits, distilled, random_at, random_uniform

NO_TARGET = -1
RANDOM_REPLACEMENTS = 16


@dataclass
class EncoderSettings(Settings):
    objective: str = "mlm"
    num_labels: int = 0
    generator_architecture: str = "sf"
    disc_weight: float = 3.0
    label_smoothing: float = 0.2
    mem_len: int = 0
    eval_mem_len: int = 0
    batch_size: int = 4
    eval_batch_size: int = 4
    seq_len: int = 7


def encoder_of(s: EncoderSettings) -> Encoder:
    model = Encoder(s, s.generator_architecture if s.objective == "electra" else "", s.num_labels)
    if s.objective == "classify":
        del model.softmax
    return model


def drawn_rows(s: EncoderSettings, rows: int, draw: random.Random) -> dict[str, Tensor]:
    """A full row, and others of any length. The padding is as random as the rest."""

    def ids(limit: int) -> Tensor:
        return torch.tensor(
            [[draw.randrange(limit) for _ in range(s.seq_len)] for _ in range(rows)]
        )

    lengths = [s.seq_len, *(draw.randint(1, s.seq_len) for _ in range(rows - 1))]
    return {
        "inputs": ids(s.vocab_size),
        "targets": torch.where(ids(2) == 0, ids(s.vocab_size), NO_TARGET),
        "segments": ids(2),
        "lengths": torch.tensor([draw.sample(lengths, rows)]).T,
        "labels": ids(max(1, s.num_labels))[:, :1],
    }


def real_places(rows: dict[str, Tensor]) -> Tensor:
    return torch.arange(rows["inputs"].shape[1]) < rows["lengths"]


def cluster_shares(model: Encoder, x: Tensor) -> list[Tensor]:
    """The probabilities within the head, then within each tail."""
    softmax, table = model.softmax, model.embed.weight
    tails = zip(softmax.tails, softmax.edges, softmax.edges[1:], strict=False)
    logits = [softmax.head_logits(x, table), *(tail(x, table[a:b]) for tail, a, b in tails)]
    return [own.detach().softmax(-1) for own in logits]


def token_shares(model: Encoder, x: Tensor) -> Tensor:
    head, *tails = cluster_shares(model, x)
    size = model.softmax.edges[0]
    return torch.cat(
        [head[..., :size], *(head[..., size + i, None] * t for i, t in enumerate(tails))], -1
    )


def draw_token(model: Encoder, x: Tensor, key: int) -> int:
    """As parxl draws it: one uniform picks in the head, and another in the tail."""
    head, *tails = cluster_shares(model, x)
    edges = model.softmax.edges
    column = int((head.cumsum(0) <= random_uniform(key, 0)).sum())
    if column < edges[0]:
        return column
    tail = column - edges[0]
    return edges[tail] + int((tails[tail].cumsum(0) <= random_uniform(key, 1)).sum())


def guessing_states(
    model: Encoder, rows: dict[str, Tensor], tau: float = 1.0, noise: Tensor | None = None
) -> Tensor:
    x = model.inputs(rows["inputs"], rows["segments"])
    if model.c.objective == "electra":
        return model.generator.run(x, real_places(rows))
    return model.run(x, real_places(rows), tau, noise)


@dataclass
class Step:
    """One batch. `loss` is what parxl reports, and `objective` what it takes the gradient of."""

    model: Encoder
    teacher: Encoder | None
    rows: dict[str, Tensor]
    tau: float = 1.0
    noise: Tensor | None = None
    step: int | None = None  # None scores

    def __post_init__(self) -> None:
        s = self.model.c
        self.is_real = real_places(self.rows)
        self.is_target = self.is_real & (self.rows["targets"] != NO_TARGET)
        self.original = torch.where(self.is_target, self.rows["targets"], self.rows["inputs"])
        self.metrics: dict[str, Tensor] = {}
        self.loss = self.objective = torch.zeros(())
        hidden = guessing_states(self.model, self.rows, self.tau, self.noise)
        taught = guessing_states(self.teacher, self.rows) if self.teacher else None
        if s.objective == "classify":
            self.add_labels("accuracy", hidden, taught, s.label_smoothing)
            return
        self.add_masked(hidden, taught)
        if s.num_labels:
            self.add_labels("next_sentence_accuracy", hidden, None, 0)
        if s.objective == "electra":
            self.add_replaced(hidden)

    def add(
        self, hard: Tensor, own: list[Tensor], taught: list[Tensor] | None, weight: float = 1
    ) -> None:
        self.loss = self.loss + weight * hard
        self.objective = self.objective + weight * (
            distilled(self.model.c, hard, own, taught) if taught else hard
        )

    def add_masked(self, hidden: Tensor, taught: Tensor | None) -> None:
        targets = self.original[self.is_target]
        self.add(
            self.model.masked_loss(hidden, self.original, self.is_target),
            cluster_logits(self.model, hidden[self.is_target], targets),
            None
            if taught is None
            else cluster_logits(self.teacher, taught[self.is_target], targets),
        )
        likeliest = token_shares(self.model, hidden[self.is_target]).argmax(-1)
        self.metrics["masked_lm_accuracy"] = (likeliest == targets).double().mean()

    def add_labels(
        self, name: str, hidden: Tensor, taught: Tensor | None, smoothing: float
    ) -> None:
        logits, labels = self.model.class_logits(hidden, self.is_real), self.rows["labels"][:, 0]
        self.add(
            F.cross_entropy(logits, labels, label_smoothing=smoothing),
            [logits],
            None if taught is None else [self.teacher.class_logits(taught, self.is_real)],
        )
        self.metrics[name] = (logits.argmax(-1) == labels).double().mean()

    def sampled(self, guessed: Tensor) -> Tensor:
        s, sampled = self.model.c, self.original.clone()
        key = 0 if self.step is None else random_at(0, s.seed, RANDOM_REPLACEMENTS, self.step)
        for row, place in self.is_target.nonzero().tolist():
            inputs = self.rows["inputs"][row][self.is_real[row]].tolist()
            sampled[row, place] = draw_token(
                self.model, guessed[row, place], random_at(key, *inputs, place)
            )
        return sampled

    def add_replaced(self, guessed: Tensor) -> None:
        model, is_real, segments = self.model, self.is_real, self.rows["segments"]
        sampled = self.sampled(guessed)

        def two_logits(judge: Encoder, tau: float = 1.0, noise: Tensor | None = None) -> Tensor:
            hidden = judge.run(judge.inputs(sampled, segments), is_real, tau, noise)
            return F.pad(judge.detect(judge.detect_up(hidden[is_real]).relu()), (1, 0))

        logits, is_replaced = (
            two_logits(model, self.tau, self.noise),
            (sampled != self.original)[is_real],
        )
        hard = F.cross_entropy(logits, is_replaced.long())
        is_suspected = logits[:, 1] > 0
        caught = (is_suspected & is_replaced).double().sum()
        self.metrics |= {
            "disc_accuracy": (is_suspected == is_replaced).double().mean(),
            "gen_loss": self.loss,
            "disc_loss": hard,
            "disc_precision": caught / is_suspected.sum(),
            "disc_recall": caught / is_replaced.sum(),
        }
        self.add(
            hard,
            [logits],
            [two_logits(self.teacher)] if self.teacher else None,
            model.c.disc_weight,
        )
        whole = model.electra_loss(
            self.original,
            self.rows["inputs"],
            sampled,
            segments,
            self.is_target,
            is_real,
            model.c.disc_weight,
            self.tau,
            self.noise,
        )
        assert torch.isclose(self.loss, whole)

    def figures(self) -> Tensor:
        """The loss, then the metrics in parxl's order."""
        return torch.stack([self.loss, *self.metrics.values()]).detach()


@torch.no_grad()
def make_close_calls(model: Encoder, rows: dict[str, Tensor], draw: random.Random) -> None:
    """Each target becomes the likeliest token or the next, so that an accuracy says something."""
    ranked = token_shares(model, guessing_states(model, rows)).topk(2).indices
    for row, place in (rows["targets"] != NO_TARGET).nonzero().tolist():
        rows["targets"][row, place] = ranked[row, place, draw.randrange(2)]
