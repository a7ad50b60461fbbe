"""Shows what is transparent on white, in pictures and videos alike."""

import av
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream
from PIL import Image

_LIBVPX = {"vp8": "libvpx", "vp9": "libvpx-vp9"}


def decoder_with_alpha(stream: VideoStream) -> VideoCodecContext:
    """Return the stream's decoder, or libvpx for WebM's alpha channel, which FFmpeg's own drop."""
    own = stream.codec_context
    tags = {name.lower(): value for name, value in stream.metadata.items()}
    if tags.get("alpha_mode") != "1" or own.name not in _LIBVPX:
        return own
    decoder = av.CodecContext.create(_LIBVPX[own.name], "r")
    assert isinstance(decoder, VideoCodecContext)
    for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
        setattr(decoder, tag, getattr(own, tag))
    return decoder


def may_be_transparent(frame: av.VideoFrame) -> bool:
    return frame.format.has_palette or any(part.is_alpha for part in frame.format.components)


def frame_on_white(frame: av.VideoFrame) -> av.VideoFrame:
    """Return the frame over a white background, or the frame itself if it is opaque."""
    if not may_be_transparent(frame):
        return frame
    pixels = frame.to_ndarray(format="rgba")
    alpha = pixels[..., 3]
    # Screen recorders write 32-bit RGB whose fourth byte is unused, and 0.
    if alpha.min() == 255 or (frame.format.name == "bgra" and not alpha.any()):
        return frame
    return av.VideoFrame.from_image(on_white(Image.fromarray(pixels)))


def on_white(image: Image.Image) -> Image.Image:
    """Return an RGBA picture over a white background, as RGB."""
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
