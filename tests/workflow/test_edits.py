"""What a change to the code reruns. Each test edits a copy of the clone."""

import re
import shlex
import shutil

import pytest

from tests.workflow.projects import CLONE, configure, manuals_class, planned, vidgraph, work

pytestmark = pytest.mark.workflow
CHEAP = {"predict", "score", "scores_csv", "ranking", "table", "figure", "page"}
CHEAP |= {"input_importance", "inputs_table"}


class Clone:
    def __init__(self, folder):
        for name in ("src", "workflow", "profiles", "envs"):
            shutil.copytree(CLONE / name, folder / name)
        shutil.copy(CLONE / "Snakefile", folder)
        self.package, self.env = folder / "src/vidgraph", {"PYTHONPATH": folder / "src"}

    def edit(self, file, pattern, new):
        text, count = re.subn(pattern, new, (self.package / file).read_text(), count=1)
        assert count, f"{file} has no {pattern}"
        (self.package / file).write_text(text)


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path / "clone")


def test_reworded_log_lines_keep_everything_and_are_mentioned_once(project, clone):
    clone.edit("video/shards.py", "Sampling %d", "Taking the frames of %d")
    clone.edit("features/shards.py", "clips done", "clips so far")
    clone.edit("training/fit.py", "resumed at step", "going on at step")
    vidgraph(project, "run", "--list-rules", env=clone.env)  # Nobody reads a notice there.
    first, second = (vidgraph(project, "run", env=clone.env).stderr for _ in range(2))
    assert "Nothing to be done" in first
    [words] = re.findall(r"differs from what made the results of shapes.* --forcerun (.*)", first)
    assert set(words.split()) == {"sample", "regions", "appearance", "motion", "fit"}
    assert "forcerun" not in second


def test_new_settings_with_defaults_keep_everything(project, clone):
    for file, section in [
        ("settings/data.py", "SamplingSettings"),
        ("settings/extractors.py", "RegionSettings"),
        ("settings/extractors.py", "NetworkTrainingSettings"),
        ("models/settings.py", "TrainSettings"),
    ]:
        clone.edit(file, rf"(class {section}\b.*\n)", r'\1    novel: int = setting(1, "New.")\n')
    assert planned(project, env=clone.env).keys() <= CHEAP
    shutil.rmtree(project / "results/.jobs")  # So that every job looks its result up by key.
    assert work(project, "train", env=clone.env) == {}


def test_an_edit_to_one_family_leaves_the_other_alone_and_names_the_repeat(project, clone):
    clone.edit("models/dlsg/decoder.py", r"\Z", "LIMIT = 1\n")
    assert planned(project, "scores", env=clone.env)["predict"] == 1
    said = vidgraph(project, "run", "train", env=clone.env).stderr
    [words] = re.findall(r"The code of the family `dlsg` differs.* add: (.*)", said)
    assert "Nothing to be done" in said
    again = vidgraph(project, "run", "train", *shlex.split(words), env=clone.env).stderr
    assert set(re.findall(r"fit/shapes/(\S+)/seed0\] epoch", again)) == {"d-lsg"}


def test_a_new_version_redoes_its_own_results(project, clone):
    clone.edit("graphs/__init__.py", r'relations", version=1', 'relations", version=2')
    assert work(project, "train", env=clone.env) == {"train_relations": 1, "relation": 20, "fit": 1}


def test_cheap_results_follow_their_code(project, clone):
    clone.edit("report/page_files/report.css", r"\Z", "p { margin: 0; }\n")
    assert planned(project, env=clone.env) == {"page": 1}
    clone.edit("metrics/cider.py", r"\Z", "LIMIT = 1\n")
    assert planned(project, env=clone.env).keys() == CHEAP - {"predict"}


def test_an_own_class_runs_no_detector_and_retrains_when_its_code_changes(trained):
    file = trained / "mean_lstm.py"
    file.write_text(manuals_class())
    configure(
        trained, variants={"mean-lstm": {"extends": "lsg", "family": "mean_lstm.py:MeanLSTM"}}
    )
    assert planned(trained, "train") == {"fit": 1, "model": 1, "train": 1}
    assert work(trained, "train") == {"fit": 1}
    file.write_text(f"# A comment.\n{manuals_class()}")
    assert planned(trained, "train") == {}
    file.write_text(manuals_class().replace(".tanh()", ".relu()"))
    assert work(trained, "train") == {"fit": 1}
