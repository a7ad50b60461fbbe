"""Settings of the scores."""

from dataclasses import dataclass

from vidgraph.settings.fields import setting


@dataclass(frozen=True)
class ScoreSettings:
    spice: str | None = setting(
        None, "`fetch` downloads SPICE's CoreNLP jars; a folder supplies them. Empty: no SPICE."
    )
    resamples: int = setting(1000, "Resamples of the paired bootstrap.", 10)
