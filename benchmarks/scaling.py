"""`python -m benchmarks.scaling [CLIPS]`: each rule's time and memory, at CLIPS and ten times that.

Both runs are of generated clips in one shard, with the same small networks and as many epochs.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml


def measure(clips: int) -> pd.DataFrame:
    config = {
        "preset": "demo",
        "run": ["knn-hast"],
        "shards": 1,
        "shapes": {"train": clips * 8 // 10, "val": clips // 10, "test": clips // 10},
        "detector_training": {"steps": 40},
        "motion_training": {"steps": 20},
        "hast": {"train": {"epochs": 2}},
    }
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "config.yaml").write_text(yaml.safe_dump(config))
        subprocess.run([sys.executable, "-m", "vidgraph", "run", "tables"], cwd=folder, check=True)
        timings = Path(folder) / "results" / "benchmarks"
        jobs = pd.concat(
            pd.read_csv(path, sep="\t", na_values="-").assign(
                rule=path.relative_to(timings).parts[0]
            )
            for path in sorted(timings.rglob("*.tsv"), key=lambda path: path.stat().st_mtime)
        )
    return jobs.groupby("rule", sort=False).agg(seconds=("s", "sum"), peak_mb=("max_rss", "max"))


if __name__ == "__main__":
    few = int(sys.argv[1]) if sys.argv[1:] else 100
    small, large = measure(few), measure(10 * few)
    table = pd.concat({few: small, 10 * few: large, "ratio": large / small}, axis=1)
    print(table.round(1).to_string())
