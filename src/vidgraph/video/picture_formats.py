"""Tells a picture's format from its first bytes, and opens it if its size is within the limits."""

import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageChops, TiffImagePlugin

from vidgraph.errors import VidgraphError
from vidgraph.video.container import REPLACE, DamagedFrames, decoding_threads

MAX_PIXELS = 250_000_000  # A phone takes up to 200 million.
MAX_PICTURE_SIDE = 65_000  # A sampled frame is a JPEG, which holds little more.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "BMP": rb"BM....\0\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "HEIF": rb"....ftyp(hei[cxms]|mif1|avif)",  # AVIF is HEIF with another codec.
    "AVIF": rb"....ftypavis",  # An animated one.
    "JPEG2000": rb"....jP  ........ftypjp[2x]|\xff\x4f\xff\x51",
    "PPM": rb"P[1-6f]\s",
    "PSD": rb"8BPS",
    "video": rb"....(ftyp|moov|mdat|wide)|\x1a\x45\xdf\xa3|RIFF....AVI ",
}
_UNREADABLE = (OSError, EOFError, ValueError, SyntaxError, RuntimeError)
_END_OF_JPEG = b"\xff\xd9"
# Bytes that a JPEG decoder takes for data, whichever restart marker it expects next.
_FILLER = b"".join(bytes([*range(255), 0xFF, 0xD0 + restart]) for restart in range(8))


def format_by_content(file: Path) -> str | None:
    """Return the picture's format, "video" for a common container, or None if it is unknown."""
    with file.open("rb") as stream:
        head = stream.read(32)
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head, re.S)), None)


@contextmanager
def open_picture(file: Path) -> Iterator[Image.Image]:
    """Open a picture, whatever its extension. Errors in the `with` block get a message too."""
    if Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = _open(file)
        with image:
            _check_size(file, *image.size)
            yield image
    except Image.DecompressionBombError as error:
        raise _too_large(file, "it") from error
    except FileNotFoundError as error:
        raise VidgraphError(f"{file}: there is no such file. Check the path.") from error
    except PermissionError as error:
        raise VidgraphError(f"{file}: you may not read it. Check its permissions.") from error
    except _UNREADABLE as error:
        raise DamagedFrames(
            f"{file}: it is damaged or not a picture ({str(error).strip()}). {REPLACE}"
        ) from error


def _open(file: Path) -> Image.Image:
    match format_by_content(file):
        case "HEIF" | "AVIF":
            _register_plugins(file)
            _check_boxes(file)
            return Image.open(file, formats=["AVIF", "HEIF"])
        case "PNG" | "GIF" as name:  # To open an animation, Pillow may fill its whole canvas.
            with file.open("rb") as stream:
                head = stream.read(24).ljust(24, b"\0")
            _check_size(file, *struct.unpack_from(">16xII" if name == "PNG" else "<6xHH", head))
            return Image.open(file, formats=[name])
        case "TIFF":
            return _open_tiff(file)
        case "video" | None:  # TGA has no signature, and some BMPs fill their reserved bytes.
            return Image.open(file, formats=["TGA" if file.suffix.lower() == ".tga" else "BMP"])
        case name:
            return Image.open(file, formats=[name])


def _register_plugins(file: Path) -> None:
    try:  # A user's own environment needs them only for such a file.
        import pillow_avif  # noqa: F401
        import pillow_heif
    except ModuleNotFoundError as error:
        raise VidgraphError(
            f"{file}: HEIC and AVIF need two plugins. "
            "Run `pip install pillow-heif pillow-avif-plugin`."
        ) from error
    pillow_heif.register_heif_opener(decode_threads=decoding_threads())


def _check_boxes(file: Path) -> None:
    """Refuse a truncated HEIF file, whose missing tiles libheif would fill with green."""
    start, end = 0, file.stat().st_size
    with file.open("rb") as stream:
        while len(header := stream.read(16)) == 16:
            size = int.from_bytes(header[:4])
            size = int.from_bytes(header[8:]) if size == 1 else size
            if header[4:8] == b"mdat" and start + size > end:
                raise EOFError("the file is truncated")
            if size < 8 or start + size >= end:  # A phone may append data that is no box.
                return
            stream.seek(start := start + size)


def _open_tiff(file: Path) -> Image.Image:
    with file.open("rb") as stream:
        header = stream.read(16)
        tags = TiffImagePlugin.ImageFileDirectory_v2(header if b"+" in header[:4] else header[:8])
        stream.seek(tags.next)
        tags.load(stream)
    tag = ExifTags.Base
    if tags.get(tag.NewSubfileType) == 1 and tag.SubIFDs in tags:  # Pillow gives its thumbnail.
        raise VidgraphError(f"{file}: it is a camera's raw file. Export it as JPEG.")
    if 3 not in tags.get(tag.SampleFormat, ()) or tags.get(tag.BitsPerSample) == (32,):
        return Image.open(file, formats=["TIFF"])
    import cv2  # Pillow's only floating-point mode is 32-bit grey.

    _check_size(file, tags.get(tag.ImageWidth, 0), tags.get(tag.ImageLength, 0))
    if (values := cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
        raise ValueError("its floating-point samples can't be decoded")
    if values.ndim == 3:
        values = values[..., [2, 1, 0, 3][: values.shape[2]]]
    return Image.fromarray(to_8_bits(values))


def value_range(values: np.ndarray) -> tuple[float, float]:
    """Return the values of black and white, which floats and 32-bit integers don't state."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    for white in (1, 255, 65535):  # Filters overshoot a little.
        if low >= -white / 4 and white / 16 <= high <= white * 1.25:
            return 0, white
    return (low, high) if low < high else (0, 255)


def to_8_bits(values: np.ndarray) -> np.ndarray:
    black, white = value_range(values)
    levels = (values.astype(np.float32) - black) * 255 / (white - black)
    return np.nan_to_num(levels, copy=False).clip(0, 255).astype(np.uint8)


def load_jpeg(file: Path, image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Decode a JPEG at `size` or a little more. It may lack its end marker, but no pixel."""

    def decoded(jpeg: Image.Image) -> Image.Image:
        jpeg.draft(None, size)
        jpeg.load()
        return jpeg

    try:
        return decoded(image)
    except OSError:
        # It is whole if more data changes nothing. An unfinished download may end in zeros.
        data = re.sub(rb"\xff\Z", b"", file.read_bytes().rstrip(b"\0"))
        ends = _END_OF_JPEG, _FILLER + _END_OF_JPEG
        closed, filled = (decoded(Image.open(BytesIO(data + e), formats=["JPEG"])) for e in ends)
        if ImageChops.difference(closed, filled).getbbox():
            raise
        return closed


def _check_size(file: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_PICTURE_SIDE:
        raise _too_large(file, f"at {width}×{height} it")


def _too_large(file: Path, subject: str) -> VidgraphError:
    return VidgraphError(
        f"{file}: {subject} is over the limit of {MAX_PIXELS // 10**6} megapixels or "
        f"{MAX_PICTURE_SIDE:,} pixels a side. Scale it down."
    )
