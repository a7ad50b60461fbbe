"""Beam search and sampling over a batch of clips, for any decoder. One beam is greedy."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from jaxtyping import Float, Int
from torch import Tensor

from vidgraph.corpus.vocabulary import END, PAD, START, UNKNOWN
from vidgraph.errors import VidgraphError
from vidgraph.models.settings import DecodeSettings

Tensors = dict[str, Tensor]
_NEVER = -torch.inf


@dataclass(frozen=True)
class Beams:
    """The live beams at one step, in order of clip. Every clip has at least one."""

    position: int  # Of the word to be chosen, from 0.
    words: Int[Tensor, " beam"]  # Each beam's last word; START at first.
    clip: Int[Tensor, " beam"]  # Into the memory, which holds live clips only.
    slot: Int[Tensor, " beam"]  # Its place among its clip's beams.
    clips: int
    slots: int

    def by_clip(self, values: Tensor, fill: float = 0.0) -> Tensor:
        """[beam, ...] as [clip, slot, ...], so that a clip's beams can share its memory."""
        shape = (self.clips, self.slots, *values.shape[1:])
        if len(values) == self.clips * self.slots:
            return values.reshape(shape)
        return values.new_full(shape, fill).index_put_((self.clip, self.slot), values)

    def by_beam(self, values: Tensor) -> Tensor:
        """The inverse of `by_clip`."""
        if len(self.clip) == self.clips * self.slots:
            return values.flatten(0, 1)
        return values[self.clip, self.slot]


Stepped = tuple[Float[Tensor, "beam word"], Tensors, Tensors]  # Logits, next state, trace to keep.
Step = Callable[[Beams, Tensors, Tensors], Stepped]  # From the beams, the state and the memory.
# What a step read, to follow winners back: words, their beams of the step before, and the trace.
_Visit = tuple[Int[Tensor, " beam"], Int[Tensor, " beam"], Tensors]


@dataclass(frozen=True)
class Found:
    words: list[list[int]]  # Without END.
    scores: Float[Tensor, " clip"]  # Log-probability / length^length_penalty; END counts.
    traces: Tensors  # [clip, step, ...]: step t chose word t. Zeros after the last word.


@dataclass(frozen=True)
class Sampling(DecodeSettings):
    """As `decode`, it has `search` draw `beam_size` sentences a clip, and leave them here."""

    drawn: list[Found] = field(default_factory=list)


def search(
    step: Step, state: Tensors, memory: Tensors, decode: DecodeSettings, max_words: int
) -> Found:
    """The best sentence of 1 to `max_words` words for each clip.

    `state` starts as [clip, ...] and then follows the beams, as does each step's trace. `memory`
    stays [clip, ...] and only loses finished clips. A beam is dropped when it ends, or when
    no continuation could beat its clip's best finished sentence, which changes no result.
    """
    first = next(iter((state | memory).values()))
    count, device = len(first), first.device
    slots = decode.beam_size if isinstance(decode, Sampling) else 1
    live = parents = torch.arange(count, device=device)
    clip, slot = live.repeat_interleave(slots), torch.arange(slots, device=device).repeat(count)
    beams = Beams(0, torch.full_like(clip, START), clip, slot, count, slots)
    if isinstance(decode, Sampling):
        decode.drawn.append(_sample(step, beams, state, memory, max_words))
        return decode.drawn[-1]
    scores = torch.zeros(count, device=device)
    best = torch.full((count,), _NEVER, device=device)
    endings = torch.zeros(count, 3, dtype=torch.long, device=device)  # Position, beam, word.
    visits = []
    for position in range(max_words):
        logits, state, trace = step(beams, state, memory)
        visits.append((beams.words, parents, trace))
        scores, parents, words = _extend(beams, scores, logits, decode.beam_size)
        best = best.to(scores.dtype)

        ended = (words == END) | (position == max_words - 1)
        ranks = scores.masked_fill(~ended, _NEVER) / (position + 1) ** decode.length_penalty
        rank, winner = ranks.max(dim=1, keepdim=True)
        ending = [torch.full_like(winner, position), parents.gather(1, winner)]
        ending.append(words.gather(1, winner))
        better = rank > best[live, None]
        endings[live] = torch.where(better, torch.cat(ending, dim=1), endings[live])
        best[live] = torch.where(better, rank, best[live, None])[:, 0]

        hopeful = ~ended & (scores / max_words**decode.length_penalty > best[live, None])
        clip, place = hopeful.nonzero(as_tuple=True)
        if not len(clip):
            break
        slot = hopeful.cumsum(dim=1)[clip, place] - 1
        scores, parents, words = scores[clip, place], parents[clip, place], words[clip, place]
        state = {name: value[parents] for name, value in state.items()}
        kept, clip = clip.unique_consecutive(return_inverse=True)
        if len(kept) < len(live):
            live = live[kept]
            memory = {name: value[kept] for name, value in memory.items()}
        beams = Beams(position + 1, words, clip, slot, len(live), int(slot.max()) + 1)

    if not best.isfinite().all():
        raise VidgraphError(
            "The model gives no word a probability: its vocabulary is empty, or its training "
            "diverged. Lower `text.min_count` or `train.learning_rate`, and train it again."
        )
    return _follow_back(visits, endings, best)


def _sample(step: Step, beams: Beams, state: Tensors, memory: Tensors, max_words: int) -> Found:
    """A sentence for each beam. Its score is the log-probability of drawing it, with gradients."""
    state = {name: value[beams.clip] for name, value in state.items()}
    ended = torch.zeros_like(beams.words, dtype=torch.bool)
    drawn, scores, traces = [], [], []
    for position in range(max_words):
        logits, state, trace = step(beams, state, memory)
        logits = logits.index_fill(1, beams.words.new_tensor(_banned(position)), _NEVER)
        log_probs = _log_softmax(logits)
        words = log_probs.detach().exp().multinomial(1)[:, 0].masked_fill(ended, END)
        scores.append(log_probs.gather(1, words[:, None])[:, 0].masked_fill(ended, 0))
        drawn.append(words)
        traces.append(trace)
        beams, ended = replace(beams, position=position + 1, words=words), words == END
        if ended.all():
            break
    sentences = [[word for word in row if word != END] for row in torch.stack(drawn, 1).tolist()]
    joined = {name: torch.stack([trace[name] for trace in traces], 1) for name in traces[0]}
    return Found(sentences, torch.stack(scores).sum(dim=0), joined)


def _banned(position: int) -> list[int]:
    """A sentence has only real words, and at least one."""
    return [PAD, START, UNKNOWN, *([END] if position == 0 else [])]


def _log_softmax(logits: Float[Tensor, "beam word"]) -> Float[Tensor, "beam word"]:
    return logits.log_softmax(dim=-1, dtype=torch.promote_types(logits.dtype, torch.float32))


def _extend(
    beams: Beams, scores: Float[Tensor, " beam"], logits: Float[Tensor, "beam word"], width: int
) -> tuple[Float[Tensor, "clip best"], Int[Tensor, "clip best"], Int[Tensor, "clip best"]]:
    """Each clip's best continuations: their scores, the beams that they extend, their words."""
    log_probs = _log_softmax(logits)
    for banned in _banned(beams.position):
        log_probs[:, banned] = _NEVER
    each = min(width, log_probs.shape[1])
    log_probs, words = log_probs.topk(each, dim=1)
    candidates = beams.by_clip(scores[:, None] + log_probs, fill=_NEVER).flatten(1)
    scores, chosen = candidates.topk(min(width, candidates.shape[1]), dim=1)
    numbers = beams.by_clip(torch.arange(len(words), device=words.device))
    parents = numbers.gather(1, chosen // each)
    return scores, parents, words[parents, chosen % each]


def _follow_back(visits: list[_Visit], endings: Int[Tensor, "clip 3"], scores: Tensor) -> Found:
    last, beam, word = endings.unbind(dim=1)
    lengths = (last + (word != END)).tolist()
    steps = max(lengths)
    words = last.new_zeros(len(last), steps)
    traces = {
        name: value.new_zeros(len(last), steps, *value.shape[1:])
        for name, value in visits[0][2].items()
    }
    for position, (read, parents, trace) in reversed(list(enumerate(visits))):
        reached = last >= position
        if position < steps:
            words[:, position] = word
            (clips,) = (reached & (word != END)).nonzero(as_tuple=True)
            for name, value in trace.items():
                traces[name][clips, position] = value[beam[clips]]
        here = beam * reached
        word = torch.where(reached, read[here], word)
        beam = torch.where(reached, parents[here], beam)
    return Found([row[:n] for row, n in zip(words.tolist(), lengths, strict=True)], scores, traces)
