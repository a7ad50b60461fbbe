"""Migrates the project in the working folder, without Snakemake."""

from pathlib import Path

from vidgraph.cache.file_hashes import FileHashes
from vidgraph.migrate.project import migrate
from vidgraph.project.load import load_project
from vidgraph.project.overrides import with_recorded_overrides
from vidgraph.workflow.dataset import DatasetPlan

RESULTS = Path("results")


def migrated(name="own", dry=False, **settings):
    dataset = with_recorded_overrides(load_project(overrides=settings).datasets[name], RESULTS)
    hashes = FileHashes(RESULTS / ".jobs/file-hashes.json")
    return migrate(DatasetPlan(dataset, RESULTS, hashes, records=not dry), dry)
