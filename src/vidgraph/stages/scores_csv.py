"""Gathers every data set's scores in results/scores.csv."""

from vidgraph.layout import RESULTS
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.report.tables import write_scores_csv


def run(datasets: tuple[DatasetRun, ...]) -> None:
    write_scores_csv(list(datasets), RESULTS / "scores.csv")
