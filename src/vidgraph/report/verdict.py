"""What a run found, in a few plain lines."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vidgraph.io.escaping import one_line
from vidgraph.metrics.scores import CONTROLS
from vidgraph.project.advice import leakage, too_few, too_small
from vidgraph.report.cells import ONE_SEED, empty_caption_notes
from vidgraph.report.dataset_run import SPLIT_NAMES, DatasetRun, count
from vidgraph.report.inputs import NEGLIGIBLE_LOSS, ignored_inputs
from vidgraph.settings.config import Config
from vidgraph.settings.data import DataSettings
from vidgraph.settings.fields import to_json

ALIKE_PERCENT = 25  # Of all pairs of clips, as with four sentences that take turns.
_FEW_CLIPS = 8  # With fewer, it takes twice that.
_LOST_TO_HOLM = (
    "The 95% interval of its difference from {} excludes zero, but the difference is not "
    "significant after Holm's correction for all pairs of variants."
)


@dataclass(frozen=True)
class Verdict:
    headline: str
    findings: list[str]
    warnings: list[str]
    examples: dict[str, str]  # Clip -> caption.
    command: str  # The next one to run.


def verdict_of(data: DatasetRun, settings: Mapping[str, Any]) -> Verdict:
    """Recommends a model only if validation picks it. `settings` are the data set's config."""
    ranking, variants, corpus = data.measured.ranking, data.variants, data.corpus
    if not ranking.order:
        return Verdict(f"{data.title}: no test clip was scored.", [], [], {}, "")
    best = data.contenders(ranking.order)
    others = [name for name in data.trained(ranking.order) if name not in best]
    tuned = [name for name, variant in variants.items() if variant.pretrained and variant.trains]
    from_scratch = [name for name in best if variants[name].from_scratch]
    small, doubts = too_small(corpus, from_scratch, tuned), [*_doubts(data, best)]
    advice = filter(None, [leakage(corpus), small, too_few(corpus)])
    warnings = [*doubts, *_unproven(data, best), *advice]
    warnings += [note for split in SPLIT_NAMES for note in empty_caption_notes(data, split)]
    findings = [*_doubts(data, others), *_unproven(data, others)]
    if ignored := ignored_inputs(data, data.trained(ranking.order)):
        by_the_best = any(name in best for names in ignored.values() for name in names)
        (warnings if by_the_best else findings).append(_ignoring(ignored))

    own = data.contenders(name for name in ranking.order if not variants[name].outside)
    commands = [] if data.imported else [_captioning(data, name) for name in own]
    command = commands[0] if len(commands) == 1 else ""
    if commands and from_scratch == best and (small or doubts) and not (tuned or corpus.generated):
        command = _finetuning(data.name, settings)
    if best[1:]:
        findings = [*_without_winner(data, best), *findings]
        return Verdict(_no_winner(data, best), findings, warnings, {}, command)
    findings = [*_rivals(data), *findings]
    return Verdict(_headline(data, best[0]), findings, warnings, ranking.examples, command)


def _captioning(data: DatasetRun, name: str) -> str:
    model = data.models[data.variants[name].trained_as][0]
    return f"vidgraph caption VIDEO --model {shlex.quote(str(model))}"


def _finetuning(name: str, settings: Mapping[str, Any]) -> str:
    """A preset starts afresh, so the command repeats what says where the data is."""
    usual, own = to_json(DataSettings()), settings.get("data", {})
    words = [f"data.{key}={json.dumps(own[key])}" for key in own if own[key] != usual[key]]
    words += [f"datasets={name}"] if name not in Config().datasets else []
    words += ["on_bad_video=skip"] if settings.get("on_bad_video") == "skip" else []
    return shlex.join(["vidgraph", "run", "--config", "preset=finetune", *words])


def _headline(data: DatasetRun, best: str) -> str:
    ranking, score = data.measured.ranking, data.summaries[best, "test", "corpus", "CIDEr"]
    if len(data.trained(ranking.order)) == 1:
        which = f"the only model is {best}"
    elif len(models := data.trained(ranking.validation)) > 1:
        variants = len(ranking.validation)
        distinct = f"distinct models ({variants} variants)" if variants > len(models) else "models"
        which = f"the best of {len(models)} {distinct} on validation is {best}"
    else:
        which = f"the only model with a validation score is {best}"
    if score.mean is None:
        return f"{data.title}: {which}. It has no test score: {score.reason}."
    own, clips = ranking.find(best), count(len(data.corpus.split("test")), "test clip")
    interval = f" (95% interval {max(own.low, 0):.1f} to {own.high:.1f})" if own else ""
    return f"{data.title}: {which}, with CIDEr {score.mean:.1f}{interval} on {clips}."


def _no_winner(data: DatasetRun, tied: Sequence[str]) -> str:
    clips = count(len(data.corpus.split("val")), "validation clip")
    if (score := data.measured.ranking.validation.get(tied[0])) is None:
        why = f"there are too few clips for a validation CIDEr ({clips})"
    else:
        why = f"{len(tied)} models tie with CIDEr {score:.1f} on {clips}"
    return f"{data.title}: no model is recommended, since {why}."


def _without_winner(data: DatasetRun, tied: Sequence[str]) -> Iterator[str]:
    """Yields the test scores, and what to do."""
    means = {name: data.summaries[name, "test", "corpus", "CIDEr"].mean for name in tied}
    scored = sorted((mean, name) for name, mean in means.items() if mean is not None)
    if scores := [f"{name} {mean:.1f}" for mean, name in reversed(scored)]:
        yield (
            f"Test CIDEr on {count(len(data.corpus.split('test')), 'clip')}: {', '.join(scores)}. "
            "If you choose by test scores, expect the winner to score lower on new videos."
        )
    yield (
        "To let validation choose, add videos and run again: an automatic split puts new videos "
        "where there are too few. In a split of your own, mark more videos `val`. To use a model "
        f"now, give `vidgraph caption --model` its folder under results/{data.name}/models."
    )


def _rivals(data: DatasetRun) -> Iterator[str]:
    ranking = data.measured.ranking
    compared = [d for d in ranking.intervals if d.against == ranking.order[0]]
    significant = ranking.significant()
    models = data.trained(ranking.order)
    if same := [name for name in models if ranking.same_captions.get(name) == ranking.order[0]]:
        yield f"It writes the same captions on validation and test as {', '.join(same)}."
    rivals = [d for name in models for d in compared if d.variant == name and name not in same]
    clear = [d for d in rivals if d in significant]
    overlapping = [d for d in rivals if d not in clear and d.low <= 0 <= d.high]
    groups = {
        "On test it beats {}.": [d for d in clear if d.value < 0],
        "On test it loses to {}.": [d for d in clear if d.value > 0],
        "It is not significantly different from {}.": overlapping,
        _LOST_TO_HOLM: [d for d in rivals if d not in clear and d not in overlapping],
    }
    for sentence, differences in groups.items():
        if differences:
            yield sentence.format(", ".join(d.variant for d in differences))
    if data.seeds == 1 and any(variant.trains for variant in data.variants.values()):
        yield ONE_SEED


def _over_controls(data: DatasetRun, name: str) -> tuple[float, float]:
    """Its smaller lead, and the lower bound. It has to beat each, so nothing is corrected."""
    found = [d for control in CONTROLS if (d := data.measured.ranking.find(control, name))]
    return min((-d.value for d in found), default=1), min((-d.high for d in found), default=1)


def _doubts(data: DatasetRun, names: Sequence[str]) -> Iterator[str]:
    ranking = data.measured.ranking
    if beaten := [name for name in names if _over_controls(data, name)[0] <= 0]:
        yield f"{', '.join(beaten)}: no better than the controls, which don't see the clip."
    usual = ALIKE_PERCENT * (2 if len(data.corpus.split("test")) < _FEW_CLIPS else 1)
    least = usual + ranking.references_alike  # Some data has only a few true sentences.
    if alike := [name for name in names if ranking.variety[name].alike >= least]:
        said = one_line(ranking.variety[alike[0]].commonest)
        yield f"{', '.join(alike)}: nearly the same caption for every clip, such as “{said}”"


def _unproven(data: DatasetRun, names: Sequence[str]) -> Iterator[str]:
    leads = {name: _over_controls(data, name) for name in names}
    if unproven := [name for name, (lead, least) in leads.items() if least <= 0 < lead]:
        yield (
            f"{', '.join(unproven)}: may be no better than the controls, which don't see the clip. "
            "The 95% interval of the difference includes zero."
        )


def _ignoring(ignored: Mapping[str, Sequence[str]]) -> str:
    told = "; ".join(f"`{store}` by {', '.join(names)}" for store, names in ignored.items())
    return (
        f"Extracted but nearly ignored: {told}. With another clip's features, the validation loss "
        f"changes by under {NEGLIGIBLE_LOSS} nats per word (95% interval). See the table `inputs`."
    )


def as_text(verdicts: Sequence[Verdict], page: Path) -> str:
    lines = []
    for verdict in verdicts:
        lines += [verdict.headline]
        lines += [
            f"  {one_line(clip)}: {one_line(said)}" for clip, said in verdict.examples.items()
        ]
        lines += [*verdict.findings, *(f"Warning: {warning}" for warning in verdict.warnings), ""]
    commands = dict.fromkeys(verdict.command for verdict in verdicts if verdict.command)
    return "\n".join([*lines, f"Report: {page}", *(f"Next: {c}" for c in commands)]) + "\n"
