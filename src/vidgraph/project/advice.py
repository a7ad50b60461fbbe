"""Says whether a data set's splits are fit for what is asked of them."""

from collections.abc import Collection

from vidgraph.corpus.types import Corpus

# Rules of thumb. See docs/reference/results.md#the-verdict.
FROM_SCRATCH_CLIPS, FROM_SCRATCH_CAPTIONS = 200, 2000
FINETUNING_CLIPS = 10
TEST_VIDEOS = 50


def too_small(corpus: Corpus, from_scratch: Collection[str], finetuned: Collection[str]) -> str:
    """Returns a warning, or nothing if the training split suits these variants."""
    clips = corpus.split("train")
    captions = sum(len(clip.captions) for clip in clips)
    size = f"The training split (clips: {len(clips):,}, captions: {captions:,}) is too small"
    if corpus.generated:
        return ""
    if from_scratch and (len(clips) < FROM_SCRATCH_CLIPS or captions < FROM_SCRATCH_CAPTIONS):
        return (
            f"{size} for {', '.join(from_scratch)}. A model that learns its language from scratch "
            f"needs some {FROM_SCRATCH_CLIPS} clips and {FROM_SCRATCH_CAPTIONS:,} captions. "
            "The preset finetune learns from a few dozen."
        )
    if finetuned and len(clips) < FINETUNING_CLIPS:
        return (
            f"{size} for {', '.join(finetuned)}: fine-tuning needs a few dozen clips. "
            "To caption without training, use `vidgraph caption`."
        )
    return ""


def too_few(corpus: Corpus) -> str:
    """Returns a warning, or nothing if the test split can tell models apart."""
    if (videos := corpus.distinct_videos("test")) >= TEST_VIDEOS:
        return ""
    return (
        f"There are too few test videos ({videos}) to tell models apart, unless they differ "
        f"greatly. You need {TEST_VIDEOS} or more."
    )


def leakage(corpus: Corpus) -> str:
    """Returns a warning, or nothing if no file has copies in two splits."""
    if not (leaks := corpus.leaks):
        return ""
    splits = {clip.video: clip.split for clip in corpus.clips}
    copy, original = next(iter(leaks.items()))
    return (
        f"The split leaks, which inflates the scores: validation or test videos ({len(leaks):,}) "
        f'are copies of videos in another split, as "{copy}" ({splits[copy]}) is of "{original}" '
        f"({splits[original]}). Put copies in one split, or remove them."
    )
