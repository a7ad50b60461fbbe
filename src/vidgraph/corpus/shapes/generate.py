"""Writes the `shapes` data set: videos, annotations, and relations in Visual Genome's layout."""

import csv
import json
import random
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
from PIL import Image
from tqdm import tqdm

from vidgraph.corpus.shapes import BOX_FRAMES, video_names
from vidgraph.corpus.shapes.annotations import captions_of, objects_of, relationships_of
from vidgraph.corpus.shapes.drawing import draw_frames
from vidgraph.corpus.shapes.scenes import FRAME_RATE, HEIGHT, SHAPES, WIDTH, invent_scene
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.settings.data import ShapesSettings


def generate(folder: Path, settings: ShapesSettings) -> None:
    """Writes in place. The corpus names its videos by paths that begin with `folder`."""
    videos, images = folder / "videos", folder / "relations" / "VG_100K"
    videos.mkdir(parents=True, exist_ok=True)
    images.mkdir(parents=True, exist_ok=True)
    clips, files, relationships = [], {}, []
    names = tqdm(video_names(settings).items(), "shapes", unit="clip", disable=None)
    for name, (split, number) in names:
        # A clip has a generator of its own, so that asking for more clips changes no other.
        chance = random.Random(f"{settings.seed}/{name}")
        scene = invent_scene(split, number, chance)
        frames = draw_frames(scene)
        files[name] = str(videos / f"{name}.mp4")
        _write_video(Path(files[name]), frames)
        captions, objects = captions_of(scene, chance), objects_of(scene)
        clips.append(Clip(name, name, split, captions, objects=objects, action=scene.action))
        if split == "train":
            frame, image_id = chance.randrange(len(frames)), number + 1
            frames[frame].save(images / f"{image_id}.jpg", quality=92)
            relationships.append(relationships_of(scene, frame, image_id))

    (images.parent / "relationships.json").write_text(json.dumps(relationships), encoding="utf-8")
    _write_table(folder / "captions.csv", clips)
    source = f"generated shapes, seed {settings.seed}"
    corpus = Corpus(tuple(clips), source, SHAPES, box_frames=BOX_FRAMES, generated=True)
    replace(corpus, files=files).save(folder / "corpus.json")


def _write_video(path: Path, frames: list[Image.Image]) -> None:
    # One thread, as x264's output depends on their number. Its GOPs are closed by default.
    options = {"crf": "16", "preset": "superfast", "g": str(FRAME_RATE), "threads": "1"}
    converter = av.video.reformatter.VideoReformatter()
    with av.open(str(path.absolute()), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", rate=FRAME_RATE, options=options)
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for picture in frames:
            frame = av.VideoFrame.from_ndarray(np.asarray(picture), format="rgb24")
            container.mux(stream.encode(converter.reformat(frame, format="yuv420p")))
        container.mux(stream.encode())


def _write_table(path: Path, clips: list[Clip]) -> None:
    """The captions as a user would bring them."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(("video", "caption", "split"))
        for clip in clips:
            table.writerows((f"{clip.video}.mp4", c.text, clip.split) for c in clip.captions)
