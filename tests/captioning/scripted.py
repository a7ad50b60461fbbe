"""A backend that says a clip's colour, so that tests know what each caption must be."""

from PIL import Image

from tests.video.numbered import H264, ffmpeg
from vidgraph.captioning import backends
from vidgraph.captioning.backends.base import FRAMES, Backend, BackendOptions
from vidgraph.captioning.backends.predict import predict_splits
from vidgraph.models.data import BATCH_CLIPS
from vidgraph.predictions import GroundedWord, Prediction
from vidgraph.settings.data import SamplingSettings
from vidgraph.video.sampled import SampledClip

CHANNELS = ("red", "green", "blue")


class Colours(Backend):
    batch_size = 8
    said, before = [], staticmethod(lambda said: None)

    @classmethod
    def accepts(cls, options):
        return True

    def sampling(self):
        return SamplingSettings(self.options.frames or 2), None

    def settings(self):
        return {"version": 1, "prompt": self.options.prompt}

    def describe(self, clips, data, explain=False):
        return [self._describe(SampledClip(data.stores[FRAMES][clip.id])) for clip in clips]

    def _describe(self, clip):
        self.before(self.said)
        colour = CHANNELS[clip.frame(0).mean(axis=(0, 1)).argmax()]
        self.said.append(f"A {colour} ball lies on {self.options.prompt or 'a table'}.")
        return Prediction(self.said[-1])


def film(path, *shots, speed=4):
    """From (colour, seconds) pairs. A small square crosses each, so none is blank or frozen."""
    square = "color=gray:s=8x8:r=10[o{0}];[c{0}][o{0}]overlay='mod({1}*n,56)':8:shortest=1[s{0}];"
    sources = [
        f"color={colour}:s=64x48:d={time}:r=10[c{n}];{square.format(n, speed)}"
        for n, (colour, time) in enumerate(shots)
    ]
    inputs = "".join(f"[s{n}]" for n in range(len(shots)))
    ffmpeg("-lavfi", f"{''.join(sources)}{inputs}concat={len(shots)}", *H264.split(), path)
    return path


def picture(path, colour, size=(64, 48)):
    """Of one colour but for a small square, so that it is not blank."""
    image = Image.new("RGB", size, colour)
    image.paste("gray", (8, 8, 16, 16))
    image.save(path)


def say_colours(patch, before=lambda said: None):
    """Returns the list of what it has said. `before` sees that list ahead of each caption."""
    patch.setattr(backends, "BACKENDS", ["tests.captioning.scripted:Colours"])
    patch.setattr(Colours, "said", [])
    patch.setattr(Colours, "before", staticmethod(before))
    return Colours.said


def predict(folder, data, explain):
    """What the workflow's `predict` stage gives for a model folder."""
    options = BackendOptions(str(folder), "cpu", trust_code=True, batch_size=BATCH_CLIPS)
    return predict_splits(backends.choose_backend(options), data, explain)


def segment(video, start, end, caption, objects=(), unsupported=None):
    return Prediction(
        caption, objects=[*objects], video=video, start=start, end=end, unsupported=unsupported
    )


def tracked(word, index, track):
    """A word with a box at each of these times, the first being its best."""
    times, boxes = [time for time, _ in track], [[*box] for _, box in track]
    return GroundedWord(index, word, boxes, [1 / (n + 1) for n in range(len(track))], word, times)
