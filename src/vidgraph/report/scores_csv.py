"""`results/scores.csv`: every measured score, one to a row."""

from pathlib import Path

import pandas as pd

from vidgraph.io.files import write_text
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.report.escaping import for_csv
from vidgraph.report.measured import score_frame
from vidgraph.scores import RunScores

COLUMNS = ["dataset", "variant", "seed", "split", "protocol", "metric", "value"]


def write_scores_csv(datasets: list[DatasetRun], path: Path) -> None:
    frames = [
        score_frame(RunScores.load(run.layout.scores)).assign(dataset=run.name) for run in datasets
    ]
    scores = pd.concat(frames).dropna(subset="value")[COLUMNS]
    for column in ("dataset", "variant"):
        scores[column] = scores[column].map(for_csv)
    write_text(path, scores.to_csv(index=False, lineterminator="\n"))
