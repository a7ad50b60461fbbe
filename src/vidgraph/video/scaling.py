"""Scales a picture, keeping its shape."""

from PIL import Image


def scaled(image: Image.Image, short_side: int) -> Image.Image:
    factor = short_side / min(image.size)
    size = (round(image.width * factor), round(image.height * factor))
    # Pillow's bilinear filter widens as it shrinks, so nothing aliases.
    return image if factor == 1 else image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
