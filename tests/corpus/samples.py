"""Small made-up data sets, in the layouts of the public ones."""

import json

from vidgraph.corpus.annotations import stop_on
from vidgraph.corpus.read import inspect_annotations

CLASSES = ["man", "dog", "ball", "he"]
_SUBJECTS = ("man", "dog")
_ACTIONS = ("kicks", "drops", "holds", "finds")


def read_annotations(path, kind="table"):
    annotations = inspect_annotations(path, kind)
    stop_on(annotations.problems)
    return annotations.corpus


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content), encoding="utf-8")
    return path


def write_msvd(folder, train=6, val=3, test=3):
    """`sents_*.txt` and the mapping, with the standard split's numbers. Returns the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    mapping = []
    for split, first, count in (("train", 1, train), ("val", 1201, val), ("test", 1301, test)):
        lines = []
        for k in range(first, first + count):
            mapping.append(f"-clip_{k:05d}_5_15 vid{k}")
            lines.append(f"vid{k}\ta {_SUBJECTS[k % 2]} {_ACTIONS[k % 4]} a ball\n")
            lines.append(f"vid{k}\tthe {_SUBJECTS[k % 2]} is in scene {k}\n")
        (folder / f"sents_{split}_lc_nopunc.txt").write_text("".join(lines))
    (folder / "youtube_mapping.txt").write_text("\n".join(mapping))
    return folder


def write_activitynet(folder, train=4, val=2, test=2):
    """Videos of 20 s with two segments each; test boxes are withheld. Returns the folder."""
    counts = {"training": train, "validation": val, "testing": test}
    splits = {
        name: [f"v_{name[:3]}{n:08d}" for n in range(count)] for name, count in counts.items()
    }
    first, second, entities = {}, {}, {}
    for name, videos in splits.items():
        for n, video in enumerate(videos):
            texts = [f"A {_SUBJECTS[(n + k) % 2]} {_ACTIONS[n % 4]} the ball ." for k in range(2)]
            times = [[0, 8.0], [6.0, 20.0]]
            sentences = [" " + text.replace(" .", ".") for text in texts]
            first[video] = {"duration": 20.0, "timestamps": times, "sentences": sentences}
            second[video] = {"duration": 20.0, "timestamps": [[1, 19]], "sentences": ["A game."]}
            segments = {str(k): _segment(texts[k], times[k], name != "testing") for k in (1, 0)}
            entities[video] = {"duration": 20.0, "segments": segments}

    def only(content, *names):
        return {video: content[video] for name in names for video in splits[name]}

    write_json(folder / "split_ids_anet_entities.json", {"hidden_test": ["v_hidden"], **splits})
    write_json(folder / "train.json", only(first, "training"))
    write_json(folder / "val_1.json", only(first, "validation", "testing"))
    write_json(folder / "val_2.json", only(second, "validation", "testing"))
    for ending, names in (("trainval", ["training", "validation"]), ("test_skeleton", ["testing"])):
        content = {"vocab": CLASSES, "annotations": only(entities, *names)}
        write_json(folder / f"anet_entities_cleaned_class_thresh50_{ending}.json", content)
    return folder


def _segment(text, times, boxed):
    tokens = text.split()
    return {
        "timestamps": times,
        "tokens": tokens,
        "process_clss": [[tokens[1]], ["ball"]],
        "process_idx": [[1], [4]],
        "process_bnd_box": [[40, 30, 300, 380], [400, 200, 520, 320]] if boxed else [],
        "frame_ind": [2, 7] if boxed else [],
        "crowds": [0, 0] if boxed else [],
    }
