"""D-LSG's Figure 6: four test clips, each with a true caption and the model's."""

from itertools import chain, zip_longest

import numpy as np

from vidgraph.report.examples import Example, load_examples, spread
from vidgraph.report.frame_drawing import draw_weights, frame_strip, label_frame
from vidgraph.report.measured import Measured
from vidgraph.report.sheet import COLOURS, Sheet
from vidgraph.report.variants import foremost

CLIPS, FRAMES = 4, 4
_PITCH, _WIDTH = 5.2, 4.8
_CHANNELS = {"object_words": "Blues", "motion_words": "Oranges"}


def draw_captions(sheet: Sheet, datasets: list[Measured]) -> None:
    top = end = sheet.title("Captions of test clips")
    by_dataset = [
        load_examples(data, "test", names[:1], CLIPS)
        for data in datasets
        if (names := foremost(data.run, "dlsg"))
    ]
    examples = [example for example in chain(*zip_longest(*by_dataset)) if example][:CLIPS]
    if not examples:
        sheet.note("Nothing to show: no variant of D-LSG was trained.", top)
        return
    for place, example in enumerate(examples):
        left, top = place % 2 * _PITCH, top if place % 2 else end
        end = max(end, _draw_clip(sheet, example, top, left) + 0.25)
    note = "The clips are chosen by a hash of their ids, not for their captions. Seed 0."
    if any(p.insights for example in examples for p in example.predictions.values()):
        note += " Each row of a map is a visual word, darker where it draws more on a frame."
    sheet.note(note, end)


def _draw_clip(sheet: Sheet, example: Example, top: float, left: float) -> float:
    ((variant, prediction),) = example.predictions.items()
    top = sheet.note(f"{example.data.title}: {example.clip.id}", top, left, _WIDTH)
    frames = spread(len(example.times), FRAMES)
    pictures, lacking = example.pictures(frames, 240)
    if lacking:
        top = sheet.note(lacking, top, left, _WIDTH)
    else:
        size = pictures[frames[0]].shape[1::-1]
        strip, top = frame_strip(sheet, list(pictures.values()), size, top, left, _WIDTH)
        for axes, frame in zip(strip, frames, strict=True):
            label_frame(axes, f"{example.times[frame]:.1f} s")
        top += 0.27
    truth = example.clip.captions[0].text
    top = sheet.text([("truth", COLOURS[2]), (f"  {truth}", None)], top, left, _WIDTH)
    top = sheet.text([(variant, COLOURS[0]), (f"  {prediction.caption}", None)], top, left, _WIDTH)
    end = top
    for place, (channel, colours) in enumerate(_CHANNELS.items()):
        if channel in prediction.insights:
            start, width = left + place * (_WIDTH + 0.15) / 2, (_WIDTH - 0.15) / 2
            axes = sheet.axes(start, top + 0.05, width, 0.5)
            draw_weights(axes, np.array(prediction.insights[channel]), [], colours)
            label_frame(axes, f"{channel.replace('_', ' ')}, over time →")
            end = top + 0.75
    return end
