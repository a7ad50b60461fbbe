"""Makes small videos in which every frame shows its own number."""

import subprocess

import av
import numpy as np

WIDTH, HEIGHT, RATE = 96, 48, 25
H264 = (
    "-c:v libx264 -pix_fmt yuv420p -preset veryfast -g 12 -bf 2 -x264-params b-adapt=0:scenecut=0"
)


def picture(number):
    """Twelve bars in the upper half hold the bits; the lower left corner alone is red."""
    pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    bits = (number >> np.arange(12)) & 1
    pixels[: HEIGHT // 2] = 255 * np.repeat(bits, WIDTH // 12)[:, None]
    pixels[HEIGHT // 2 :, : WIDTH // 4] = (255, 0, 0)
    return pixels


def number_of(pixels):
    height, width, _ = pixels.shape
    red, green, blue = pixels[height * 7 // 8, width // 8]
    assert red > 180 and green < 80 and blue < 80, "not upright, or not RGB"
    bars = pixels[height // 4, (np.arange(12) * 2 + 1) * width // 24, 1] > 127
    return int(bars @ (1 << np.arange(12)))


def ffmpeg(*arguments, data=b""):
    command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, input=data, check=True, stdout=subprocess.PIPE).stdout


def encode(path, options=H264, frames=50, rate=RATE):
    raw = f"-f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r {rate} -i -"
    data = b"".join(picture(number).tobytes() for number in range(frames))
    ffmpeg(*raw.split(), *options.split(), "-threads", 1, path, data=data)
    return path


def remux(source, path, before="", after=""):
    ffmpeg(*before.split(), "-i", source, "-c", "copy", *after.split(), path)
    return path


def middles(frames, parts):
    """In whole numbers, the frame at the middle of each part of a video with a steady rate."""
    return [(2 * part + 1) * frames // (2 * parts) for part in range(parts)]


def plain_decode(path, numbers):
    with av.open(str(path)) as container:
        frames = enumerate(container.decode(video=0))
        return [frame.to_ndarray(format="rgb24") for number, frame in frames if number in numbers]
