"""Whether a data set is large enough for what is asked of it."""

from collections.abc import Collection

from vidgraph.corpus.types import Corpus

# Rules of thumb. See docs/reference/results.md#the-verdict.
FROM_NOTHING_CLIPS, FROM_NOTHING_CAPTIONS = 200, 2000
FINETUNING_CLIPS = 10
TEST_VIDEOS = 50


def too_small(corpus: Corpus, from_nothing: Collection[str], finetuned: Collection[str]) -> str:
    """Empty if the training split suits these variants."""
    clips = corpus.split("train")
    captions = sum(len(clip.captions) for clip in clips)
    size = f"The training split (clips: {len(clips):,}, captions: {captions:,}) is too small"
    if corpus.generated:
        return ""
    if from_nothing and (len(clips) < FROM_NOTHING_CLIPS or captions < FROM_NOTHING_CAPTIONS):
        return (
            f"{size} for {', '.join(from_nothing)}. A model that learns its language from nothing "
            f"needs some {FROM_NOTHING_CLIPS} clips and {FROM_NOTHING_CAPTIONS:,} captions. "
            "The preset finetune learns from a few dozen."
        )
    if finetuned and len(clips) < FINETUNING_CLIPS:
        return (
            f"{size} for {', '.join(finetuned)}: the preset finetune wants a few dozen clips. "
            "The command vidgraph caption needs none."
        )
    return ""


def too_few(corpus: Corpus) -> str:
    """Empty if the test split can tell models apart."""
    if (videos := len({clip.video for clip in corpus.split("test")})) >= TEST_VIDEOS:
        return ""
    return (
        f"There are too few test videos ({videos}) to tell models apart, unless they differ "
        f"greatly. That takes {TEST_VIDEOS} or more."
    )
