"""SPICE, from pycocoevalcap's jar, without writing inside the package."""

import json
import os
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import numpy as np

from vidgraph.errors import VidgraphError
from vidgraph.io.files import Format, digest
from vidgraph.metrics.java import START_SECONDS, bundled, running_java
from vidgraph.metrics.measure import Pair, Unavailable
from vidgraph.metrics.spice_jars import find_spice_jars
from vidgraph.settings.config import ScoreSettings

PROGRESS_FORMAT = Format("spice-progress", 1)
_NO_JARS = "SPICE needs CoreNLP's jars; set `scores.spice` or `--spice` to `fetch` or their folder"
_PAIRS_A_RUN = 20_000  # It keeps every scene graph of a run in memory.
_SECONDS_A_SENTENCE = 2.0


def corenlp(settings: ScoreSettings) -> list[Path] | Unavailable:
    return find_spice_jars(settings.spice) or Unavailable(_NO_JARS)


def running_spice(
    pairs: Sequence[Pair], jars: Sequence[Path], saved: Path | None = None
) -> nullcontext[partial[np.ndarray]]:
    """Starts only when it is waited for: it takes too much memory to run beside METEOR."""
    return nullcontext(partial(spice_scores, pairs, jars, saved))


def spice_scores(
    pairs: Sequence[Pair], jars: Sequence[Path], saved: Path | None = None
) -> np.ndarray:
    """The F-score [pair] of tokenized pairs. Those that `saved` holds are not scored again."""
    # The main jar's manifest adds its other libraries.
    class_path = os.pathsep.join(map(str, [bundled("spice/spice-1.0.jar"), *jars]))
    keys = [digest(pair) for pair in pairs]
    scores: dict[str, float] = {}
    for file in saved.glob("spice-*.json") if saved else ():
        with suppress(VidgraphError):  # A damaged one's pairs are simply missing.
            scores |= PROGRESS_FORMAT.read(file)["scores"]
    missing = [(key, pair) for key, pair in zip(keys, pairs, strict=True) if key not in scores]
    with tempfile.TemporaryDirectory(prefix="vidgraph-spice-") as name:
        folder = Path(name)
        (folder / "cache").mkdir()  # Parsed references pass from one run to the next in it.
        for first in range(0, len(missing), _PAIRS_A_RUN):
            names, some = zip(*missing[first : first + _PAIRS_A_RUN], strict=True)
            found = dict(zip(names, _run(some, class_path, folder), strict=True))
            scores |= found
            if saved:
                PROGRESS_FORMAT.write(saved / f"spice-{digest(names)}.json", {"scores": found})
    return np.array([scores[key] for key in keys], float)


def _run(pairs: Sequence[Pair], class_path: str, folder: Path) -> list[float]:
    asked, answered = folder / "pairs.json", folder / "scores.json"
    items = [{"image_id": n, "test": test, "refs": refs} for n, (test, refs) in enumerate(pairs)]
    asked.write_text(json.dumps(items), encoding="ascii")
    answered.unlink(missing_ok=True)
    program = ["-Xmx8G", "-cp", class_path, "edu.anu.spice.SpiceScorer"]
    options = [str(asked), "-cache", str(folder / "cache"), "-out", str(answered), "-silent"]
    with running_java("SPICE (which needs Java 11 or older)", [*program, *options]) as java:
        java.wait(START_SECONDS + _SECONDS_A_SENTENCE * sum(1 + len(refs) for _, refs in pairs))
    try:
        answers = json.loads(answered.read_bytes())
        by_number = {int(item["image_id"]): item["scores"]["All"]["f"] for item in answers}
        return [float(by_number[number]) for number in range(len(pairs))]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise VidgraphError(
            f"SPICE ended without a score for every caption ({error}).\n"
            "Check that the jars are CoreNLP 3.6.0 and that Java is 11 or older."
        ) from error
