"""The caption metrics, in the order in which they are shown.

A new one is a file and a line of `METRICS`. All need Java, which tokenizes what they are given.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class MetricSpec:
    """Names its functions as "module:name". By `kind`, `compute` is:

    - pairs: (pairs) -> a score [pair] as a fraction, or statistics [pair, statistic] that add up.
    - java: a context manager that may start a program, and yields a function that gives the same.
      Those functions are called last, one at a time, so the program runs beside Python's work.
    - system: (protocol, pairs) -> an outcome, for a score that needs a system's captions whole.
    """

    compute: str
    formula: str = "vidgraph.metrics.measure:mean_formula"  # From summed statistics to the score.
    kind: Literal["pairs", "java", "system"] = "pairs"
    # Each is (score settings) -> a further argument of `compute`, or `Unavailable` without it.
    needs: tuple[str, ...] = ()
    resumes: bool = False  # `compute` takes `saved`: a folder for its progress, or None.


METRICS = {
    "BLEU-4": MetricSpec(
        "vidgraph.metrics.overlap:bleu_statistics", "vidgraph.metrics.overlap:bleu"
    ),
    "METEOR": MetricSpec(
        "vidgraph.metrics.meteor:running_meteor", "vidgraph.metrics.meteor:formula", "java"
    ),
    "ROUGE-L": MetricSpec("vidgraph.metrics.overlap:rouge_l"),
    "CIDEr": MetricSpec("vidgraph.metrics.protocols:cider", kind="system"),
    "SPICE": MetricSpec(
        "vidgraph.metrics.spice:running_spice",
        kind="java",
        needs=("vidgraph.metrics.spice:corenlp",),
        resumes=True,
    ),
}
