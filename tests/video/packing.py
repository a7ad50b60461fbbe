"""Makes a sampled clip without a video."""

from PIL import Image

from vidgraph.video.sampled import pack_jpegs, to_jpeg


def pack(frames, steps=None, windows=None, *, times=None, size=None, quality=92):
    """The arrays of a clip, from uint8 RGB pictures [height, width, 3], which are not resized.

    Unless given, the time steps are the frames, a window is its step alone, frames are a second
    apart, and the displayed size is that of the first frame.
    """

    def jpegs(pictures):
        return [to_jpeg(Image.fromarray(picture), quality) for picture in pictures]

    frame_jpegs = jpegs(frames)
    step_jpegs = frame_jpegs if steps is None else jpegs(steps)
    return pack_jpegs(
        frame_jpegs,
        step_jpegs,
        [[step] for step in step_jpegs]
        if windows is None
        else [jpegs(window) for window in windows],
        range(len(frames)) if times is None else times,
        frames[0].shape[1::-1] if size is None else size,
    )
