from pathlib import Path

import jsonschema
import pytest
import yaml

from tools.reference import generated_files, page, schema
from vidgraph.bundle import BUNDLE
from vidgraph.errors import VidgraphError
from vidgraph.project.load import load_project, preset_file, preset_names
from vidgraph.workflow.dataset import DatasetPlan

TEXT = """\
# Café
datasets: [001]
data:
  captions: légendes.csv
  videos: NA
dlsg:
  train:
    learning_rate: 0.5
"""


def load(content, **overrides):
    Path("config.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_project(overrides=overrides)


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", " \t\n\n"),
        TEXT.replace("  ", "\xa0\xa0"),
        TEXT.replace("0.5", "0,5"),
        TEXT.replace("0.5", "5e-1"),
        TEXT.replace("learning_rate", "Learning Rate"),
        f"---\n{TEXT}...\n",
    ],
)
def test_a_config_reads_the_same_however_it_was_saved(saved):
    dataset = load(saved).datasets["001"]
    config = dataset.config
    assert (config.data.captions, config.data.videos) == ("légendes.csv", "NA")
    assert dataset.variants["lsg"].recipe.train.learning_rate == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: 1\nshard: 4", "line 2: `shard`.*closest: shards"),
        ("dlsg:\n  decode:\n    beam: 3", "line 3: `dlsg.decode.beam`.*closest: beam_size"),
        ("seeds: 0", "too small"),
        ("seeds: many", "not a whole number"),
        ("shards: 1,000", "read in two ways"),
        ("seeds: 1\nseeds: 2", "line 2: `seeds` is also set on line 1"),
        ("data:\n\tkind: msvd", "line 2: YAML can't indent with tabs"),
        ("data: {kind: msvd", "not valid YAML"),
        ("data: {videos: “clips”}", "curly quotes"),
        ("preset: msdv", "closest: msvd"),
        ("seeds: 1\ndata: {kind: msdv}", "line 2: `data.kind`.*closest: msvd"),
        ("motion:\n  extractor: inflate", "line 2: `motion.extractor`.*closest: inflated"),
        ("papers: [dlsg, hats]", "line 1: `papers`.*closest: hast"),
        ("hast:\n  family: zhou", "line 2: `hast.family`.*closest: zhou-gvd"),
        ("hast: 3", "line 1: `hast`: expected `key: value` lines"),
        ("data: {kind: shapes}\nrelease: {kind: rmn}", "line 2.*no released features"),
        ("run: [dlsg]", "closest: d-lsg"),
        ("variants:\n  mine: {extend: lsg}", "line 2.*closest: extends"),
        ("variants:\n  a: {extends: b}\n  b: {extends: a}", "a -> b -> a is a cycle"),
        ("variants:\n  ../up: {extends: lsg}", "only letters"),
        ("variants:\n  mine: {family: lost.py:Model}", "no file lost.py"),
        ("hast: {graph: {neighbours: 50}}", "kept_neighbours"),
        ("seeds: " + "[" * 5000 + "]" * 5000, "nest"),
        ("variants: &a {b: *a}", "limits"),
        ("# nothing", "holds no settings"),
        ("- a list", "`key: value` lines"),
    ],
)
def test_a_wrong_config_is_refused_with_its_place_and_cure(text, message):
    with pytest.raises(VidgraphError, match=f"^config.yaml.*{message}"):
        load(text)


def test_components_are_named_in_any_letter_case():
    text = "papers: HAST\ndata: {kind: MSVD}\nregions: {extractor: DETR}\nhast: {family: HAST}"
    dataset = load(text).datasets["own-videos"]
    config, recipe = dataset.config, dataset.variants["knn-hast"].recipe
    assert (config.papers, config.data.kind) == (("hast",), "msvd")
    assert (config.regions.extractor, recipe.family) == ("detr", "hast")


def test_a_variant_of_another_family_keeps_what_it_inherits():
    Path("own.py").write_text("class Own: ...")
    variants = """
      ignores: {family: temporal-attention, graph: {heads: 2}}
      reads: {extends: ignores, family: hast}
      own: {extends: ignores, family: own.py:Own, model: {options: {My-Rate: 1e-4}}}
    """
    found = load(f"variants:{variants}").datasets["own-videos"].variants
    assert [found[name].recipe.graph.heads for name in ("reads", "own")] == [2, 2]
    assert (found["own"].paper, found["own"].recipe.train.batch_size) == ("hast", 240)
    assert found["own"].recipe.model.options == {"My-Rate": 0.0001}


def test_overrides_go_over_the_file_and_a_named_preset_replaces_it():
    mine = "preset: laptop\nseeds: 2\nshards: 7"
    config = load(mine, seeds=5).datasets["own-videos"].config
    assert (config.seeds, config.shards, config.regions.extractor) == (5, 7, "detr")
    assert load(mine, preset="MSVD").datasets["msvd"].config.shards == 16


def test_the_paper_preset_holds_each_papers_settings():
    datasets = load("preset: paper\nseeds: 2").datasets
    msvd, msrvtt = (datasets[name].variants["d-lsg"].recipe for name in ("msvd", "msrvtt"))
    assert (msvd.model.hidden_width, msvd.model.visual_words, msvd.text.min_count) == (1024, 8, 2)
    assert (msrvtt.model.hidden_width, msrvtt.model.visual_words) == (1536, 5)
    hast = datasets["activitynet"].variants["knn-hast"].recipe
    assert (hast.train.batch_size, hast.train.clip_norm, hast.model.word_width) == (240, 0.1, 512)
    assert [len(dataset.chosen) for dataset in datasets.values()] == [10, 10, 14]
    assert {dataset.config.seeds for dataset in datasets.values()} == {2}


@pytest.mark.parametrize(
    ("preset", "point", "source"),
    [("msvd", "lsg-k8", "lsg"), ("msrvtt", "lsg-k5", "lsg"), ("msrvtt", "lsg-k8", "lsg-k8")],
)
def test_a_sweep_point_that_equals_a_named_variant_trains_once(preset, point, source):
    plan = DatasetPlan(load(f"preset: {preset}").datasets[preset], Path("results"), hashes=None)
    assert plan.models.trained_as(point) == source


def test_scoring_knows_which_points_of_a_sweep_share_their_weights():
    text = "preset: msvd\nsweep: {lsg: {decode.beam_size: [1], model.dropout: [0.1, 0.3]}}"
    plan = DatasetPlan(load(text).datasets["msvd"], Path("results"), hashes=None)
    trainings = plan.tables.trainings(plan.dataset.swept)
    shared = [name for name in trainings if trainings[name] == trainings["lsg"]]
    assert shared == ["lsg", "lsg+beam_size-1+dropout-0.3"]


def test_imported_features_get_no_relation_graph_unless_it_is_asked_for(caplog):
    imported = "preset: activitynet\nrelease: {kind: gvd}"
    assert "rg-hast" not in load(imported).datasets["activitynet"].chosen
    assert "Not training rg-hast" in caplog.text
    assert load(imported, run=["rg-hast"]).datasets["activitynet"].chosen == ("rg-hast",)


def test_the_clones_config_is_the_demo():
    assert load_project([BUNDLE / "config.yaml"]) == load_project([preset_file("demo")])


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_loads_and_fits_the_schema(name):
    assert load_project([preset_file(name)]).datasets
    jsonschema.validate(yaml.safe_load(preset_file(name).read_text()), schema())


@pytest.mark.parametrize(
    "text",
    [
        "shard: 4",
        "seeds: 0",
        "papers: [third]",
        "regions: {extractor: timm}",
        "hast: {graph: {head: 2}}",
        "variants: {mine: {family: lstm}}",
    ],
)
def test_the_schema_refuses_what_a_run_would(text):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(text), schema())


def test_the_reference_page_gives_a_default_only_where_a_family_reads_it():
    rows = {line.split("`")[1]: line for line in page().splitlines() if line.startswith("| `")}
    assert "| `0.6` | `1.0` |  | all but `vlm`, `vlm-zero-shot` |" in rows["train.teacher_floor"]
    assert "| `1024` | `1024` |  |" in rows["model.hidden_width"]
    assert "|  |  | `8` | `vlm` |" in rows["model.lora_rank"]


def test_the_schema_and_the_reference_page_are_current():
    for path, text in generated_files().items():
        assert path.read_text() == text, "run: python -m tools.reference"


def test_the_pretrained_rows_and_self_critical_training_run_only_when_asked_for():
    def chosen(line):
        return set(load(f"preset: msvd\n{line}").datasets["msvd"].chosen)

    usual = chosen("")
    assert not usual & {"d-lsg-scst", "vlm"}
    assert chosen("papers: [dlsg, video_lm]") - usual == {"vlm-zero-shot", "vlm"}
    assert chosen("also_run: [vlm, d-lsg-scst]") - usual == {"vlm", "d-lsg-scst"}


@pytest.mark.parametrize("name", ["vlm", "vlm-zero-shot", "vlm-scst", "d-lsg-scst"])
def test_a_users_variant_replaces_a_built_in_one_that_is_in_no_published_table(name):
    dataset = load(f"variants: {{{name}: {{extends: lsg}}}}").datasets["own-videos"]
    assert name in dataset.chosen and dataset.variants[name] == dataset.variants["lsg"]


def test_a_users_variant_only_changes_a_row_of_a_published_table():
    variants = load("variants: {d-lsg: {extends: lsg}}").datasets["own-videos"].variants
    assert variants["d-lsg"].recipe.critic.enabled


@pytest.mark.parametrize(
    "text",
    [
        "dlsg: {critic: {enabled: true}}",
        "variants: {lsg: {critic: {enabled: true}}}",
        "variants: {vlm: {extends: d-lsg}}",
    ],
)
def test_an_optional_variant_stops_no_config_that_does_not_ask_for_it(text):
    assert "d-lsg" in load(text).datasets["own-videos"].chosen


def test_self_critical_variants_follow_the_variants_that_they_continue():
    text = "variants: {d-lsg: {decode: {beam_size: 2}}, vlm-scst: {extends: vlm}}"
    variants = load(text).datasets["own-videos"].variants
    assert variants["d-lsg-scst"].recipe.decode.beam_size == 2
    assert variants["vlm-scst"].recipe.train.objective == "self-critical"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("variants: {a: {train: {continues: lgs}}}", "line 1.*no variant 'lgs'"),
        ("variants: {a: {train: {continues: b}}, b: {extends: a}}", "b -> b is a cycle"),
        ("variants: {a: {train: {continues: vlm}}}", "vlm is not of the family `dlsg`"),
        ("also_run: [vml]", "also_run.*closest: vlm"),
        ("run: [vlm]\nrelease: {kind: rmn}", "line 2.*vlm needs the videos"),
    ],
)
def test_a_variant_that_cant_be_trained_is_refused(text, words):
    with pytest.raises(VidgraphError, match=words):
        load(text)


@pytest.mark.parametrize(
    ("line", "frames"),
    [
        ("", 2),
        ("tokens: {model: Qwen/Qwen3-VL-4B-Instruct}", 4),
        ("tokens: {model: XiaomiMiMo/MiMo-VL-7B-RL}", 4),
        ("tokens: {model: smolvlm}", 4),
        ("tokens: {model: qwen}", 2),
        ("per_dataset: {own-videos: {tokens: {model: Qwen/Qwen2.5-VL-3B-Instruct}}}", 4),
        ("tokens: {model: Qwen/Qwen3-VL-4B-Instruct}\nsampling: {frames: 2}", 2),
    ],
)
def test_the_finetune_preset_gives_each_model_two_time_steps(line, frames):
    for folder, kind in {"smolvlm": "qwen2_5_vl", "qwen": "smolvlm"}.items():  # Names mislead.
        Path(folder).mkdir()
        Path(folder, "config.json").write_text(f'{{"model_type": "{kind}"}}')
    dataset = load(f"preset: finetune\n{line}").datasets["own-videos"]
    assert dataset.config.sampling.frames == frames
