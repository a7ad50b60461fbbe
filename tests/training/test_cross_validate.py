from tools.cross_validate import folds
from vidgraph.corpus.types import Clip, Corpus


def test_each_clip_is_held_out_once_and_no_test_clip_is_seen():
    splits = ["train"] * 5 + ["val"] * 2 + ["test"] * 3
    clips = tuple(Clip(str(n), str(n), split, ()) for n, split in enumerate(splits))

    found = folds(Corpus(clips, "pixels"))

    assert sorted(clip.id for fold in found for clip in fold.split("val")) == [*"0123456"]
    assert [sorted(clip.id for clip in fold.clips) for fold in found] == [[*"0123456"]] * 3
    assert [len(fold.split("train")) for fold in found] == [4, 5, 5]
