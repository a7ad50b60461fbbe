"""Small made-up releases, in the layouts of RMN's and GVD's.

Give them the corpora of `tests.corpus.samples`, or real annotations. Each returns the
`ReleaseSettings` that import it.
"""

import json
import pickle

import h5py
import numpy as np

from vidgraph.corpus.boxes import box_frame
from vidgraph.settings.data import ReleaseSettings

DETECTOR_CLASSES = ["tree", "ball", "man", "dog"]


def write_rmn(folder, corpus, *, name="msvd", frames=26, regions=4, widths=(6, 4, 8)):
    """`widths` are of appearance, motion and regions. Row n's first appearance value is n."""
    folder.mkdir(parents=True, exist_ok=True)
    random, rows = np.random.default_rng(0), len(corpus.clips)
    feats = random.random((rows, frames, widths[0] + widths[1]), np.float32)
    feats[:, 0, 0] = np.arange(rows)
    corners = np.sort(random.random((rows, frames, regions, 2, 2), np.float32), axis=-2)
    areas = np.diff(corners, axis=-2).prod(axis=-1)
    with h5py.File(folder / f"{name}_features.h5", "w") as file:
        file["feats"] = feats
    with h5py.File(folder / f"{name.replace('-', '')}_region_feature.h5", "w") as file:
        file["vfeats"] = random.random((rows, frames, regions, widths[2]), np.float32)
        file["sfeats"] = np.concatenate([corners.reshape(rows, frames, regions, 4), areas], -1)
    for split in ("val", "test"):
        lines = [
            f"{row}\t{caption.text}\n"
            for row, clip in enumerate(corpus.clips)
            for caption in clip.captions
            if clip.split == split
        ]
        (folder / f"{name}_{split}_references.txt").write_text("".join(lines), encoding="utf-8")
    return ReleaseSettings("rmn", str(folder), widths[0])


def write_gvd(folder, corpus, *, frames=10, regions=4, widths=(6, 4, 8), clips=None, hw=True):
    """Lists every segment of `corpus`, in a shuffled order, with files for `clips` (or all).

    Frames are 720 x 405. Each annotated box is among its frame's proposals, and a temporal
    row's first value is its number.
    """
    random = np.random.default_rng(0)
    for inner in ("fc6_feat_100rois", "rgb_motion_1d", "detectron_weights"):
        (folder / inner).mkdir(parents=True, exist_ok=True)
    width, classes = widths[2], len(DETECTOR_CLASSES) + 1
    shapes = {
        "fc7_w": (width, width),
        "fc7_b": (width,),
        "cls_score_w": (classes, width),
        "cls_score_b": (classes,),
    }
    layers = {name: random.standard_normal(shape, np.float32) / 2 for name, shape in shapes.items()}
    for name, array in layers.items():
        (folder / "detectron_weights" / f"{name}.pkl").write_bytes(pickle.dumps(array, 2))
    (folder / "vg_object_vocab.txt").write_text("\n".join(DETECTOR_CLASSES) + "\n")

    listed = [corpus.clips[at] for at in random.permutation(len(corpus.clips))]
    splits = {"train": "training", "val": "validation", "test": "testing"}
    videos = [
        {"id": c.id, "vid_id": c.video, "seg_id": str(c.segment), "split": splits[c.split]}
        for c in listed
    ]
    (folder / "dic_anet.json").write_text(json.dumps({"videos": videos}))
    present = {clip.id for clip in (corpus.clips if clips is None else clips)}
    with h5py.File(folder / "anet_detection_vg_fc6_feat_100rois.h5", "w") as file:
        labels = file.create_dataset("dets_labels", (len(listed), frames * regions, 7), np.float64)
        file["dets_num"] = np.array([frames * regions * float(c.id in present) for c in listed])
        if hw:
            file["hw"] = np.tile([405.0, 720.0], (len(listed), 1))
        for row, clip in enumerate(listed):
            if clip.id in present:
                fc6 = random.random((frames, regions, width), np.float32) * 2
                np.save(folder / "fc6_feat_100rois" / f"{clip.id}.npy", fc6)
                labels[row] = _proposals(clip, fc6, layers, random).reshape(-1, 7)
    for video in sorted({clip.video for clip in listed if clip.id in present}):
        rows = round(corpus.durations[video] * 2)
        for ending, size in (("resnet", widths[0]), ("bn", widths[1])):
            features = random.random((rows, size))
            features[:, 0] = np.arange(rows)
            np.save(folder / "rgb_motion_1d" / f"{video[2:]}_{ending}.npy", features)
    return ReleaseSettings("gvd", str(folder))


def _proposals(clip, fc6, layers, random):
    frames, regions = fc6.shape[:2]
    fc7 = np.maximum(np.einsum("oi,fri->fro", layers["fc7_w"], fc6) + layers["fc7_b"], 0)
    odds = np.exp(np.einsum("co,fro->frc", layers["cls_score_w"], fc7) + layers["cls_score_b"])
    labels = np.empty((frames, regions, 7))
    corners = np.sort(random.random((frames, regions, 2, 2)), axis=2) * [719, 404]
    labels[..., :4] = corners.reshape(frames, regions, 4)
    for number, box in enumerate(clip.captions[0].boxes):
        labels[box_frame(box, clip, np.arange(frames)), number % regions, :4] = box.xyxy
    labels[..., 4] = np.arange(frames)[:, None]
    labels[..., 5], labels[..., 6] = odds.argmax(-1), odds.max(-1) / odds.sum(-1)
    return labels
