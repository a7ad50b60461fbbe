from dataclasses import replace

import pandas as pd
import pytest

from tests.report.made_up_run import make_run
from vidgraph.corpus.types import Caption, Clip, Corpus
from vidgraph.importance.record import Importance, VariantImportance
from vidgraph.metrics.scores import Difference
from vidgraph.report.dataset_run import OUTSIDE, VariantRun
from vidgraph.report.inputs import inputs_table
from vidgraph.report.provenance import recipes
from vidgraph.report.tables import write_table
from vidgraph.report.verdict import verdict_of

USED, UNUSED = (0.4, 0.3, 0.5, 1e-6), (0.008, -0.002, 0.018, 0.1)  # Change, low, high and p.
SAME_CIDER = (-0.5, -2.0, 1.0, 0.5)


def run_with(folder, regions, cider=SAME_CIDER, videos=40, variant="lsg"):
    """`baseline` uses motion. `variant` does too, and has these changes with other regions."""
    splits = ["train"] + ["val"] * 50 + ["test"] * 2
    clips = (Clip(f"c{n}", f"c{n}", s, (Caption("a dog"),)) for n, s in enumerate(splits))
    run = make_run(folder, Corpus(tuple(clips), ""), ("baseline", "lsg", "d-lsg"), "toy", seeds=2)

    def measured(name, losses, **more):
        changes = [
            Difference(name, corruption, "val", "corpus", metric, *numbers)
            for corruption, loss in {"time reversed": UNUSED, "motion": USED, **losses}.items()
            for metric, numbers in (("loss", loss), ("CIDEr", cider))
        ]
        intact = {"loss": [2.9, 3.1], "CIDEr": [40, 42], **more}
        return VariantImportance(videos, videos, intact, changes)

    own = measured(variant, {"regions": regions}, **{"word cosine": [0.95, 0.97]})
    Importance({"baseline": measured("baseline", {}), variant: own}).save(run.inputs)
    return run


def ignored(lines):
    return [line for line in lines if "ignored" in line]


def test_the_table_gives_the_scores_and_each_change_with_its_interval(tmp_path):
    paths = [tmp_path / f"inputs.{ending}" for ending in ("md", "csv", "tex")]
    write_table("inputs", [run_with(tmp_path, UNUSED)], paths)

    lines = [" ".join(line.split()) for line in paths[0].read_text().splitlines()]
    assert "| lsg | 3.000 ± 0.141 | 41.0 ± 1.4 | 0.96 ± 0.01 |" in lines
    assert "| Variant | motion | regions | time reversed |" in lines
    assert "| baseline | **+0.400** [+0.300, +0.500] | – | +0.008 [−0.002, +0.018] |" in lines
    assert any("a seeded sample of 40 of the 50 validation clips" in line for line in lines)
    row = pd.read_csv(paths[1]).set_index("name").loc["lsg"]
    assert (row["toy loss regions high"], row["toy CIDEr regions difference"]) == (0.018, -0.5)
    assert r"\textbf{+0.400}" in paths[2].read_text()


def test_the_notes_explain_only_the_columns_that_the_table_has(tmp_path):
    notes = " ".join(inputs_table([run_with(tmp_path, UNUSED)]).notes)
    assert "time reversed" in notes and "word cosine" in notes
    assert "HAST" not in notes and "visual tokens" not in notes


def test_the_report_shows_no_training_settings_for_a_model_that_is_never_trained(tmp_path):
    variants = {
        "vlm": VariantRun("video_lm", "vlm", {"family": "vlm", "train": {"epochs": 2}}),
        "vlm-zero-shot": VariantRun(
            "video_lm", "vlm-zero-shot", {"family": "zero", "train": {"epochs": 60}}, trains=False
        ),
    }
    shown = recipes(replace(run_with(tmp_path, UNUSED), variants=variants))
    assert shown["vlm"]["train"] == {"epochs": 2}
    assert shown["vlm-zero-shot"] == {"extends": "vlm", "family": "zero"}


def test_without_validation_videos_the_table_says_why_it_is_empty(tmp_path):
    run = run_with(tmp_path, UNUSED)
    Importance({}).save(run.inputs)
    paths = [tmp_path / f"inputs.{ending}" for ending in ("md", "csv", "tex")]
    write_table("inputs", [run], paths)
    assert all("takes two validation videos" in path.read_text() for path in paths)


def test_the_table_says_why_a_users_class_is_missing(tmp_path):
    run = run_with(tmp_path, UNUSED)
    Importance({}, {"lsg": "RuntimeError: no gradient"}).save(run.inputs)
    [note] = inputs_table([run]).notes
    assert "lsg is not measured" in note and "RuntimeError: no gradient" in note


def test_a_run_of_other_systems_alone_does_not_blame_its_validation_videos(tmp_path):
    run = run_with(tmp_path, UNUSED)
    Importance({}).save(run.inputs)
    run = replace(run, variants={"theirs": VariantRun(OUTSIDE, "theirs", {}, trains=False)})
    [note] = inputs_table([run]).notes
    assert "other systems" in note and "validation videos" not in note


def test_an_ignored_input_is_a_warning_for_the_best_model_and_a_finding_for_another(tmp_path):
    other = verdict_of(run_with(tmp_path / "other", UNUSED), {})
    [line] = ignored(other.findings)
    assert "ignored: `regions` by lsg. " in line and not ignored(other.warnings)
    best = verdict_of(run_with(tmp_path / "best", UNUSED, variant="d-lsg"), {})
    assert len(ignored(best.warnings)) == 1 and not ignored(best.findings)


@pytest.mark.parametrize(
    "evidence",
    [
        {"regions": USED},
        {"regions": (0.008, -0.2, 0.216, 0.9)},  # Not significant, but it may well be large.
        {"regions": (-0.1, -0.15, -0.05, 0.001)},
        {"regions": UNUSED, "cider": (-5.0, -8.0, -2.0, 0.001)},
        {"regions": UNUSED, "videos": 6},
    ],
)
def test_no_input_is_called_ignored_without_evidence(tmp_path, evidence):
    verdict = verdict_of(run_with(tmp_path, **evidence), {})
    assert not ignored([*verdict.findings, *verdict.warnings])
